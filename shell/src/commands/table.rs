//! The built-in commands.

use futures_util::future::LocalBoxFuture;

use super::*;

pub(super) struct Builtin {
    pub(super) name: &'static str,
    pub(super) usage: &'static str,
    /// As [`Args::parse`] takes them.
    pub(super) flags: Option<&'static str>,
    /// bash runs it in the shell's own process, which a broken pipe therefore ends.
    pub(super) in_shell: bool,
    pub(super) run: for<'a> fn(&'a mut Context<'_>, Args) -> LocalBoxFuture<'a, Result<()>>,
}

macro_rules! builtins {
    ($($in_shell:literal: [$($name:literal => $run:path, $flags:expr, $usage:literal;)*])*) => {
        &[$($(Builtin {
            name: $name,
            usage: $usage,
            flags: $flags,
            in_shell: $in_shell,
            run: |context, args| Box::pin($run(context, args)),
        },)*)*]
    };
}

pub(super) static BUILTINS: &[Builtin] = builtins! {
    true: [
        "echo" => printf::echo, None, "[-neE] [TEXT...]";
        "[" => test::bracket, None, "EXPRESSION ]";
        "test" => test::test, None, "[!] -e|-f|-d|-s|-n|-z A | A =|!=|-eq|-ne|-lt|-le|-gt|-ge B, joined by -a or -o";
        ":" => builtins::succeed, None, "";
        "true" => builtins::succeed, None, "";
        "false" => builtins::fail, None, "";
        "read" => read::read, Some("+ r a= d="), "[-r] [-d END] [-a ARRAY] [NAME...]";
        "printf" => printf::printf, Some("+ v="), "[-v NAME] FORMAT [ARGUMENT...]";
        "break" => builtins::leave_loop, None, "[N]";
        "continue" => builtins::leave_loop, None, "[N]";
        "return" => builtins::exit, None, "[STATUS]";
        "exit" => builtins::exit, None, "[STATUS]";
        "shift" => builtins::shift, None, "[N]";
        "set" => builtins::set, None, "[-eufx] [-o pipefail] [-- ARGUMENT...]";
        "cd" => builtins::cd, Some("+ L P"), "[FOLDER | -]";
        "pwd" => builtins::pwd, Some("L P"), "";
        "export" => environment::export, Some("+ n p"), "[-n] [NAME[=VALUE]...]";
        "local" => environment::local, Some("+"), "NAME[=VALUE]...";
        "unset" => environment::unset, Some("+ v f"), "[-f] NAME...";
        "command" => names::command, Some("+ v"), "[-v] NAME [ARGUMENT...]";
        "help" => names::help, Some(""), "[NAME...]";
    ]
    false: [
        "cat" => cat::cat,
            Some("n|number b|number-nonblank s|squeeze-blank E|show-ends T|show-tabs v|show-nonprinting A|show-all e t"),
            "[-nbsAETv] [FILE...]";
        "grep" => grep::grep, Some(grep::FLAGS),
            "[-EFPivwxclLoqsnbHhraIzZ] [-m N] [-A N] [-B N] [-C N] [--include=GLOB] [--exclude=GLOB] [--exclude-dir=GLOB] \
             PATTERN | -e PATTERN... | -f FILE [FILE...]";
        "egrep" => grep::grep, Some(grep::FLAGS), "..., as grep -E";
        "fgrep" => grep::grep, Some(grep::FLAGS), "..., as grep -F";
        "jq" => crate::jq::jq, None,
            "[-rjcnsReSa] [--tab] [--indent N] [--arg NAME TEXT] [--argjson NAME JSON] [--slurpfile NAME FILE] \
             [--rawfile NAME FILE] FILTER [FILE... | --args TEXT... | --jsonargs JSON...]";
        "awk" => crate::awk::awk, Some(crate::awk::FLAGS),
            "[-F SEPARATOR | --csv] [-v NAME=VALUE]... [-i inplace] PROGRAM | -f FILE... [FILE | NAME=VALUE]...";
        "gawk" => crate::awk::awk, Some(crate::awk::FLAGS), "..., as awk";
        "sed" => sed::sed, Some(sed::FLAGS),
            "[-nEsz] [-i[SUFFIX]] SCRIPT | -e SCRIPT... | -f FILE... [FILE...], with all of GNU's commands but e";
        "cut" => cut::cut, Some("f|fields= c|characters= b|bytes= d|delimiter= s|only-delimited complement output-delimiter="),
            "-f LIST [-d CHARACTER] [-s] | -c LIST | -b LIST [--complement] [--output-delimiter=TEXT] [FILE...]";
        "head" => head_tail::head, Some(head_tail::FLAGS), "[-n [-]LINES | -c [-]BYTES] [-qv] [FILE...]";
        "tail" => head_tail::tail, Some(head_tail::FLAGS), "[-n [+]LINES | -c [+]BYTES] [-qv] [FILE...]";
        "wc" => wc::wc, Some("l|lines w|words m|chars c|bytes"), "[-lwmc] [FILE...]";
        "sort" => sort::sort, Some(sort::FLAGS), "[-nrufbdghVscC] [-t CHARACTER] [-k FIELD[,FIELD]]... [-o FILE] [FILE...]";
        "uniq" => uniq::uniq,
            Some("c|count d|repeated D u|unique i|ignore-case f|skip-fields= s|skip-chars= w|check-chars="),
            "[-cdDui] [-f N] [-s N] [-w N] [FILE [OUTPUT]]";
        "tr" => tr::tr, Some("+ d|delete s|squeeze-repeats c|C|complement t|truncate-set1"), "[-cdst] SET [SET]";
        "xargs" => xargs::xargs,
            Some("+ n|max-args= L|max-lines= I= 0|null d|delimiter= r|no-run-if-empty t|verbose a|arg-file="),
            "[-0rt] [-n N | -L N | -I TEXT] [-d CHARACTER] [-a FILE] [COMMAND [ARGUMENT...]]";
        "paste" => cut::paste, Some("s|serial d|delimiters="), "[-s] [-d CHARACTERS] [FILE...]";
        "nl" => cat::nl,
            Some("b|body-numbering= n|number-format= w|number-width= s|number-separator= v|starting-line-number= i|line-increment="),
            "[-b a|t|n] [-n ln|rn|rz] [-w WIDTH] [-s TEXT] [-v FIRST] [-i STEP] [FILE...]";
        "rev" => cat::rev, Some(""), "[FILE...]";
        "tac" => cat::tac, Some(""), "[FILE...]";
        "tee" => cat::tee, Some("a|append"), "[-a] [FILE...]";
        "seq" => seq::seq, Some("+ -# s|separator= w|equal-width"), "[-w] [-s TEXT] [FIRST [STEP]] LAST";
        "base64" => base64::base64, Some("d|decode w|wrap="), "[-d] [-w COLUMNS] [FILE]";
        "date" => date::date, Some("u|utc|universal d|date= I|iso-8601? R|rfc-email"),
            "[-u] [-d DATE] [+FORMAT | -I[date|hours|minutes|seconds] | -R]";
        "ls" => ls::ls,
            Some("1 a|all A|almost-all l h|human-readable R|recursive r|reverse d|directory F|classify p S"),
            "[-1aAlhRrdFpS] [PATH...]; files have no times or owners";
        "find" => find::find, None,
            "[PATH...] [-maxdepth N] [-mindepth N] [-name|-iname|-path|-ipath GLOB] [-type f|d] [-empty] [-size N] \
             [! | -o | ( )] [-print | -print0 | -prune | -delete | -quit | -exec COMMAND {} ;|+]; files have no times";
        "mkdir" => copy::mkdir, Some("p|parents"), "[-p] FOLDER...";
        "rmdir" => copy::rmdir, Some(""), "FOLDER...";
        "touch" => copy::touch, Some("c|no-create"), "[-c] FILE...";
        "rm" => copy::rm, Some("r|R|recursive f|force d|dir v|verbose"), "[-rfdv] PATH...";
        "cp" => copy::cp, Some("r|R|a|recursive|archive f|force n|no-clobber v|verbose t|target-directory="),
            "[-rafnv] [-t FOLDER] SOURCE... TARGET";
        "mv" => copy::mv, Some("f|force n|no-clobber v|verbose t|target-directory="), "[-fnv] [-t FOLDER] SOURCE... TARGET";
        "basename" => names::basename, Some("+ a|multiple s|suffix="), "PATH [SUFFIX] | -a [-s SUFFIX] PATH...";
        "dirname" => names::dirname, Some(""), "PATH...";
        "which" => names::which, Some(""), "NAME...";
        "env" => environment::env, Some("+ i|ignore-environment u|unset="), "[-i] [-u NAME] [NAME=VALUE...] [COMMAND [ARGUMENT...]]";
    ]
};
