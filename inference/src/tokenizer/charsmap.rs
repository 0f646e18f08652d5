//! SentencePiece's compiled rules of normalization: a double-array trie of texts, and what replaces each.

use unicode_segmentation::UnicodeSegmentation;

/// A longer cluster is looked up letter by letter, as the `tokenizers` library does.
const MAX_CLUSTER_BYTES: usize = 5;
/// Unicode's longest has 33.
const MAX_REPLACEMENT_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Charsmap {
    units: Vec<u32>,
    /// Each ends in a zero.
    replacements: String,
}

impl Charsmap {
    pub(super) fn new(bytes: &[u8]) -> Option<Self> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (units, replacements) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(Self {
            units: units.as_chunks().0.iter().map(|unit| u32::from_le_bytes(*unit)).collect(),
            replacements: String::from_utf8(replacements.into()).ok()?,
        })
    }

    pub(super) fn normalize<'a>(&'a self, text: &'a str) -> impl Iterator<Item = char> {
        text.graphemes(true).flat_map(|cluster| {
            let whole = Some(cluster).filter(|_| cluster.len() <= MAX_CLUSTER_BYTES).and_then(|all| self.replace(all));
            let letters = if whole.is_some() { "" } else { cluster }.split_inclusive(|_| true);
            whole.into_iter().chain(letters.map(|letter| self.replace(letter).unwrap_or(letter))).flat_map(str::chars)
        })
    }

    /// What replaces the shortest start of `text` that has a rule.
    fn replace(&self, text: &str) -> Option<&str> {
        let offset = |unit: u32| ((unit >> 10) << ((unit & 0x200) >> 6)) as usize;
        let mut place = offset(*self.units.first()?);
        for byte in text.bytes().take_while(|byte| *byte != 0) {
            place ^= usize::from(byte);
            let unit = *self.units.get(place).filter(|unit| *unit & 0x8000_00ff == u32::from(byte))?;
            place ^= offset(unit);
            if unit & 0x100 != 0 {
                let rest = self.replacements.get((self.units.get(place)? & 0x7fff_ffff) as usize..)?;
                return Some(&rest[..rest.bytes().take(MAX_REPLACEMENT_BYTES).position(|byte| byte == 0)?]);
            }
        }
        None
    }
}
