use agentlib_models::gguf::Gguf;

use super::strings::Strings;

const NONE: u32 = u32::MAX;

/// The order of a vocabulary's merges. Each is filed under the token that it makes, so its text is not kept.
pub(super) struct Ranks {
    /// For each token, the last merge that makes it.
    last: Vec<u32>,
    /// For each merge, the length of its left part, and the merge before it that makes the same token.
    merges: Vec<(u32, u32)>,
    /// The few that make no token, as `left right`, and their ranks.
    strays: (Strings, Vec<u32>),
}

impl Ranks {
    pub(super) fn new(gguf: &Gguf, names: &Strings) -> Result<Self, String> {
        let listed = gguf.strings("tokenizer.ggml.merges").ok_or("its tokenizer has no merges")?;
        let (mut last, mut merges) = (vec![NONE; names.count()], Vec::with_capacity(listed.len()));
        let (mut strays, mut stray_ranks, mut both) = (Vec::new(), Vec::new(), Vec::new());
        for (rank, merge) in (0..).zip(listed) {
            let middle = merge.iter().skip(1).position(|byte| *byte == b' ').map_or(0, |before| before + 1);
            both.clear();
            both.extend_from_slice(&merge[..middle]);
            both.extend_from_slice(merge.get(middle + 1..).unwrap_or_default());
            let mut earlier = NONE;
            match names.find(&both).map(|token| &mut last[token as usize]) {
                Some(last) if find(&merges, *last, middle).is_none() => earlier = std::mem::replace(last, rank),
                // Of equal merges the first counts.
                Some(_) => {}
                None => {
                    strays.push(merge);
                    stray_ranks.push(rank);
                }
            }
            merges.push((middle as u32, earlier));
        }
        Ok(Self { last, merges, strays: (Strings::new(strays.into_iter())?, stray_ranks) })
    }

    /// The rank of the merge that makes `both` of its first `middle` bytes and the rest.
    pub(super) fn of(&self, both: &str, middle: usize, names: &Strings) -> Option<u32> {
        let (strays, ranks) = &self.strays;
        match names.find(both.as_bytes()) {
            Some(token) => find(&self.merges, self.last[token as usize], middle),
            None if ranks.is_empty() => None,
            None => Some(ranks[strays.find([&both[..middle], &both[middle..]].join(" ").as_bytes())? as usize]),
        }
    }
}

fn find(merges: &[(u32, u32)], mut rank: u32, middle: usize) -> Option<u32> {
    loop {
        match *merges.get(rank as usize)? {
            (left, _) if left as usize == middle => return Some(rank),
            (_, earlier) => rank = earlier,
        }
    }
}
