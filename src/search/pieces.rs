//! A text in pieces that an embedder can read whole.

use agentlib_core::digest::digest;

/// The default embedder reads 128 tokens, and one vector says little about several things.
const PIECE_BYTES: usize = 320;
const HEADING_BYTES: usize = 80;
/// A shorter paragraph says too little by itself.
const SHORT_BYTES: usize = 80;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    Passages,
    /// Each line is a thing of its own.
    Lines,
}

pub(super) struct Piece {
    pub(super) line: usize,
    pub(super) text: String,
    /// The heading that it stands under, unless it begins with that.
    heading: String,
}

impl Piece {
    pub(super) fn headed_text(&self) -> String {
        [&self.heading, &self.text].map(|text| text.trim_start_matches(['#', ' '])).join("\n").trim().into()
    }

    pub(super) fn digest(&self) -> String {
        digest(format!("{}\n{}", self.heading, self.text))
    }
}

pub(super) fn pieces(text: &str, cut: Cut) -> Vec<Piece> {
    let (mut pieces, mut heading, mut is_open, mut follows_gap) = (Vec::<Piece>::new(), "", false, false);
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).map(str::trim).zip(1..) {
        if !line.contains(char::is_alphanumeric) {
            follows_gap = true;
            continue;
        }
        let is_heading = cut == Cut::Passages && line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        heading = if is_heading { "" } else { heading };
        for (index, part) in parts(line).enumerate() {
            let ends = |last: &Piece| {
                let is_new_thing = is_heading && index == 0 || follows_gap && last.text.len() >= SHORT_BYTES;
                is_new_thing || last.text.len() + part.len() > PIECE_BYTES
            };
            match pieces.last_mut().filter(|last| is_open && !ends(last)) {
                Some(last) => last.text.extend([if index == 0 { "\n" } else { "" }, part]),
                None => pieces.push(Piece { line: number, text: part.into(), heading: heading.into() }),
            }
            (is_open, follows_gap) = (true, false);
        }
        heading = if is_heading { &line[..line.floor_char_boundary(HEADING_BYTES)] } else { heading };
        is_open = cut == Cut::Passages;
    }
    pieces.iter_mut().for_each(|piece| piece.text.truncate(piece.text.trim_end().len()));
    pieces
}

/// The words of a file's path, which often say what its text leaves out. A line stands for itself, and gets none.
pub(super) fn title_of(path: &str, cut: Cut) -> String {
    let without_kind = path.rsplit_once('.').filter(|(_, kind)| !kind.contains('/')).map_or(path, |(rest, _)| rest);
    let words = without_kind.split(|sign: char| sign.is_ascii() && !sign.is_alphanumeric());
    let named = words.filter(|word| cut == Cut::Passages && !word.is_empty() && !word.contains(char::is_numeric));
    let title = named.collect::<Vec<_>>().join(" ");
    title[title.ceil_char_boundary(title.len().saturating_sub(HEADING_BYTES))..].into()
}

/// What is embedded of a piece.
pub(super) fn titled(title: &str, text: &str) -> String {
    format!("{title}\n{text}").trim().into()
}

/// A line's sentences, each with the space after it. One that is longer than a piece is cut between words.
fn parts(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let start = &line[..line.floor_char_boundary(PIECE_BYTES)];
        let ends_sentence = |(at, mark): &(usize, &str)| !mark.is_ascii() || line[at + 1..].starts_with(' ');
        let sentence = start
            .match_indices(['.', '!', '?', '。'])
            .find(ends_sentence)
            .map(|(at, mark)| at + mark.len() + usize::from(mark.is_ascii()));
        let words = || start.rfind(' ').filter(|_| start.len() < line.len()).map(|space| space + 1);
        let part;
        (part, line) = line.split_at(sentence.or_else(words).unwrap_or(start.len()));
        Some(part).filter(|part| !part.is_empty())
    })
}

#[test]
fn a_title_has_the_last_words_of_a_path_and_no_numbers() {
    let cases = [("/home/gas_boiler-2.md", "home gas boiler"), ("/v1.x/Küche", "x Küche"), ("/2031-04-02.txt", "")];
    for (path, title) in cases {
        assert_eq!((title_of(path, Cut::Passages), title_of(path, Cut::Lines)), (title.into(), String::new()));
    }
    let long = title_of(&format!("{}/last.md", "/größer".repeat(99)), Cut::Passages);
    assert!(long.len() <= HEADING_BYTES && long.ends_with("größer last"), "{long}");
}

#[test]
fn no_word_is_lost_and_no_piece_is_long() {
    let mut random = fastrand::Rng::with_seed(7);
    let bits = ["word ", "Ünï ", "end. ", "\n", "\n\n", "\r\n", "# Head\n", "字字字。", "- item\n", &"x".repeat(500)];
    for cut in [Cut::Passages, Cut::Lines].repeat(100) {
        let text: String = (0..random.usize(..200)).map(|_| bits[random.usize(..bits.len())]).collect();
        let (all, letters) = (pieces(&text, cut), |text: &str| text.replace(|it: char| !it.is_alphanumeric(), ""));
        assert_eq!(letters(&all.iter().map(|piece| &*piece.text).collect::<String>()), letters(&text));
        assert!(all.iter().all(|piece| (1..=PIECE_BYTES + 1).contains(&piece.text.len())));
        assert!(all.iter().all(|piece| {
            text.lines().nth(piece.line - 1).unwrap().contains(piece.text.lines().next().unwrap().trim())
        }));
    }
}
