//! Random scripts that end, and whose outcome does not depend on how processes are scheduled.

use fastrand::Rng;

/// Each rule's alternatives are parted by `¦`, and `‹name›` stands for another rule. Once a script
/// is deep enough, only the first three of each are taken.
const RULES: &[(&str, &str)] = &[
    (
        "list",
        "‹command› ¦ ‹command›; ‹command› ¦ ‹command›; echo $? ¦ ‹command› && ‹command› ¦ ‹command› || ‹command› ¦ ‹command›\n‹list›",
    ),
    (
        "command",
        "printf '[%s]' ‹word› ‹word› ¦ ‹name›=‹word› ¦ ‹pipeline› ¦ echo ‹word› ‹word› ¦ ‹name›+=‹word› ¦ ! ‹test› ¦ ‹test› ¦ unset ‹name› \
         ¦ if ‹test›; then ‹list›; else ‹list›; fi ¦ if ‹list›; then ‹list›; fi ¦ for ‹name› in ‹word› ‹word›; do ‹list›; done \
         ¦ for i in 1 2 3; do ‹test› && ‹leave›; ‹list›; done ¦ case ‹word› in ‹pattern›|‹pattern›) ‹list›;; ‹pattern›) ‹list›;; esac \
         ¦ ( ‹list› ) ¦ { ‹list›; } ¦ ( set -e; ‹list›; echo on ) ¦ ( ‹list›; exit ‹digit› ) ¦ { ‹list›; } | ‹filter› | cat; : \
         ¦ ‹pipeline› | while ‹read›; do printf '<%s|%s>' \"$a\" \"$b\"; done ¦ ‹read› <<< ‹word› ¦ ( IFS=‹separators›; ‹list› ) \
         ¦ set -- ‹word› ‹word› ¦ f ‹word› ‹word› ¦ : $((n = ‹sum›)) ¦ ‹pipeline› > saved; cat saved ¦ echo ‹word› >> log ¦ false",
    ),
    ("leave", "break ¦ continue"),
    ("read", "read a ¦ read -r a b ¦ IFS=‹separators› read a b ¦ IFS= read -r a"),
    ("separators", ", ¦ ', ' ¦ a ¦ ''"),
    ("name", "a ¦ b ¦ c"),
    ("digit", "0 ¦ 1 ¦ 2 ¦ 3 ¦ 5"),
    ("count", "1 ¦ 2 ¦ 3"),
    (
        "word",
        "‹text› ¦ ‹expansion› ¦ \"‹expansion›\" ¦ ‹word›‹word› ¦ \"‹expansion› ‹expansion›\" ¦ \"$@\" ¦ \"$*\" ¦ x{1,2} ¦ s*/*.md ¦ ?????",
    ),
    ("text", "apple ¦ 'a  b' ¦ '' ¦ a,b,,c ¦ ' pad ' ¦ 'w*' ¦ é ¦ x\\ y ¦ $'1\\n2' ¦ 12 ¦ \"it's\" ¦ a.b.c ¦ 'b\\a'"),
    (
        "expansion",
        "${‹name›} ¦ ${#‹name›} ¦ ${1} ¦ ${‹name›:-d e} ¦ ${‹name›-\"$b\"} ¦ ${‹name›:+${‹name›}z} ¦ ${‹name›#‹pattern›} ¦ ${‹name›##‹pattern›} \
         ¦ ${‹name›%‹pattern›} ¦ ${‹name›%%‹pattern›} ¦ ${‹name›/‹pattern›/R} ¦ ${‹name›//‹pattern›/-} ¦ ${‹name›:‹digit›:‹count›} \
         ¦ ${‹name›: -‹count›} ¦ ${‹name›^^} ¦ $((‹sum›)) ¦ $( ‹list› ) ¦ ${#} ¦ ${?}",
    ),
    ("pattern", "a* ¦ *[,.]* ¦ ? ¦ * ¦ *b ¦ [!a]* ¦ *' '* ¦ ?*p ¦ [[:alpha:]] ¦ p"),
    (
        "sum",
        "‹digit› ¦ n ¦ ${#a} ¦ ‹sum› ‹operator› ‹sum› ¦ (‹sum›) ¦ - ‹sum› ¦ ! ‹sum› ¦ (‹sum› ? ‹sum› : ‹sum›) ¦ ‹sum› / ‹count› ¦ ‹sum› % ‹count›",
    ),
    ("operator", "+ ¦ - ¦ * ¦ < ¦ >= ¦ == ¦ != ¦ && ¦ || ¦ & ¦ | ¦ ^"),
    (
        "test",
        "[ -n \"$‹name›\" ] ¦ [ \"$a\" = ‹text› ] ¦ ((‹sum›)) ¦ [ $((‹sum›)) -lt ‹digit› ] ¦ [[ $‹name› == ‹pattern› ]] ¦ [ -f \"$‹name›\" -o -d sub ] \
         ¦ [[ -z $a || $b < $c ]] ¦ grep -q ‹regex› ‹file›",
    ),
    (
        "pipeline",
        "cat ‹file› ¦ ‹filter› < ‹file› ¦ seq 8 12 ¦ ‹pipeline› | ‹filter› ¦ ‹pipeline› | ‹filter› | ‹filter› ¦ cat ‹file› ‹file› | ‹filter›",
    ),
    ("file", "words ¦ people ¦ gaps ¦ open"),
    (
        "filter",
        "sort ‹order› ¦ grep ‹search› ‹regex› ¦ sed '‹address›‹edit›' ¦ sed -n '‹address›p' ¦ sed '‹address›‹edit›;‹edit›' ¦ uniq -c ¦ uniq -d ¦ tail -n ‹digit› \
         ¦ tail -n +‹count› ¦ head -n -‹count› ¦ sed -n 1,‹count›p ¦ cut -d, -f‹count› ¦ cut -d' ' -f‹count›- ¦ tr a-c A-C ¦ tr -s 'p\\n' ¦ tr -d ,e ¦ wc -l ¦ wc -w \
         ¦ nl ¦ cat -n ¦ paste -sd+ ¦ paste - - ¦ tac ¦ base64 ¦ sort -t, -k‹count›,‹count› ‹order› ¦ grep -E '(a|ap|B)+[a-n]?' ‹search› ¦ jq -Rc 'split(\",\")'",
    ),
    ("order", "-r ¦ -n ¦ -u ¦ -f ¦ -nr ¦ -s -k2 ¦ -V ¦ -b"),
    ("search", "-v ¦ -i ¦ -n ¦ -o ¦ -c ¦ -w ¦ -x ¦ -A1 ¦ -nB1 ¦ -vC1"),
    ("regex", "a ¦ '^[A-C]' ¦ 'p*l' ¦ 'e$' ¦ '[0-9]\\{2\\}' ¦ 'b\\|an' ¦ '.' ¦ '^$' ¦ 'a.*e'"),
    ("address", "2 ¦ $ ¦ /a/ ¦ 2,3 ¦ /B/,/c/ ¦ 1! ¦ /p/,+1 ¦ 1~2 ¦ 3,$"),
    ("edit", "d ¦ s/a/X/ ¦ s/[a-p]*/<&>/g ¦ p ¦ s/\\(.\\)\\(.\\)/\\2\\1/2 ¦ y/ab/ba/ ¦ s/$/!/ ¦ = ¦ N ¦ n"),
];
const DEPTH: usize = 7;

pub(super) struct Generator(Rng, &'static [(&'static str, &'static str)]);

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self::with_rules(RULES, seed)
    }

    pub(super) fn with_rules(rules: &'static [(&str, &str)], seed: u64) -> Self {
        Self(Rng::with_seed(seed), rules)
    }

    pub(super) fn script(&mut self) -> String {
        let function = "f() { local c=$2; printf '(%s)' \"$@\" $c; return $#; }";
        self.fill(
            &format!(
                "{function}; a=‹text› b=‹text› n=2\n‹list›\n‹list›\n‹list›\nprintf '{{%s}}' $? \"$a\" \"$b\" \"$c\" $n"
            ),
            0,
        )
    }

    pub(super) fn fill(&mut self, text: &str, depth: usize) -> String {
        let mut pieces = text.split('‹');
        let start = pieces.next().unwrap().to_owned();
        pieces.fold(start, |done, piece| {
            let (name, rest) = piece.split_once('›').unwrap();
            let choices: Vec<_> =
                self.1.iter().find(|(rule, _)| *rule == name).unwrap().1.split('¦').map(str::trim).collect();
            let choice = choices[self.0.usize(..choices.len().min(if depth < DEPTH { usize::MAX } else { 3 }))];
            done + &self.fill(choice, depth + 1) + rest
        })
    }
}
