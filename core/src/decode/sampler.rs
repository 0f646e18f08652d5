use alloc::string::String;
use alloc::vec::Vec;

use super::Token;

/// Tokens this far below the best, in log-probability, hold under a millionth of the mass even in
/// the largest vocabularies.
const NEGLIGIBLE: f32 = 27.0;
/// Logits are scanned in blocks of one mask word, which the compiler turns into vector code.
const BLOCK: usize = 32;

/// How tokens are picked. The default is greedy, but a model of the catalogue follows its makers'
/// advice in all that is not set.
///
/// The steps apply in the order that transformers uses: penalties, temperature, top-k, top-p and
/// min-p. A grammar's mask comes before them all.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// 0 always picks the best token.
    pub temperature: f32,
    /// Keeps this many of the best tokens. 0 keeps all.
    pub top_k: usize,
    /// Keeps the fewest best tokens that hold this much of the probability.
    pub top_p: f32,
    /// Drops tokens less likely than the best by this factor.
    pub min_p: f32,
    /// Divides the logits of recent tokens. 1 is off.
    pub repetition_penalty: f32,
    /// Is subtracted for each recent use of a token.
    pub frequency_penalty: f32,
    /// Is subtracted once from each recent token.
    pub presence_penalty: f32,
    /// How many of the turn's last tokens count as recent.
    pub penalty_window: usize,
    /// Makes a turn repeatable. Without it, each turn gets a random one.
    pub seed: Option<u64>,
    /// The model may not end its turn before this many tokens.
    pub min_tokens: u32,
    /// The answer ends before the first of these.
    pub stop: Vec<String>,
    /// Tells a temperature of 0 that was asked for from the default.
    has_temperature: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            temperature: 0.0,
            top_k: 0,
            top_p: 1.0,
            min_p: 0.0,
            repetition_penalty: 1.0,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            penalty_window: 64,
            seed: None,
            min_tokens: 0,
            stop: Vec::new(),
            has_temperature: false,
        }
    }
}

impl Sampling {
    /// Sets the temperature.
    #[must_use]
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature, has_temperature: true, ..self }
    }

    /// These settings, with a model's `advice` for those that are left at their defaults. With a
    /// [`temperature`](Self::temperature()) of 0 it takes none, so that the best token is picked.
    #[must_use]
    pub fn or(self, advice: &Self) -> Self {
        fn pick<T: PartialEq>(given: T, usual: T, advised: T) -> T {
            if given == usual { advised } else { given }
        }
        if self.has_temperature && self.temperature == 0.0 {
            return self;
        }
        let usual = Self::default();
        Self {
            temperature: pick(self.temperature, usual.temperature, advice.temperature),
            top_k: pick(self.top_k, usual.top_k, advice.top_k),
            top_p: pick(self.top_p, usual.top_p, advice.top_p),
            repetition_penalty: pick(self.repetition_penalty, usual.repetition_penalty, advice.repetition_penalty),
            presence_penalty: pick(self.presence_penalty, usual.presence_penalty, advice.presence_penalty),
            ..self
        }
    }

    /// Sets the seed.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Names the first setting that is out of range.
    pub fn problem(&self) -> Option<&'static str> {
        let checks = [
            ((0.0..=100.0).contains(&self.temperature), "the temperature must be from 0 to 100"),
            (self.top_p > 0.0 && self.top_p <= 1.0, "top_p must be above 0 and at most 1"),
            ((0.0..=1.0).contains(&self.min_p), "min_p must be from 0 to 1"),
            (
                self.repetition_penalty > 0.0 && self.repetition_penalty.is_finite(),
                "repetition_penalty must be above 0",
            ),
            (self.frequency_penalty.is_finite() && self.presence_penalty.is_finite(), "penalties must be finite"),
            (self.stop.iter().all(|stop| (1..=256).contains(&stop.len())), "a stop string must be 1 to 256 bytes long"),
        ];
        checks.into_iter().find_map(|(sound, problem)| (!sound).then_some(problem))
    }
}

/// Picks tokens. It allocates only when it is made, and never sorts the vocabulary.
#[derive(Debug)]
pub struct Sampler {
    settings: Sampling,
    seed: u64,
    /// The logits after the mask and the penalties.
    adjusted: Vec<f32>,
    recent: Vec<Token>,
    /// Tokens with their logits, and later with their weights.
    candidates: Vec<(f32, Token)>,
}

impl Sampler {
    /// A sampler for rows of `vocabulary` logits.
    pub fn new(settings: &Sampling, seed: u64, vocabulary: usize) -> Self {
        Self {
            settings: settings.clone(),
            seed,
            adjusted: Vec::with_capacity(vocabulary),
            recent: Vec::with_capacity(settings.penalty_window.min(1 << 16)),
            candidates: Vec::with_capacity(if settings.temperature > 0.0 { vocabulary } else { 0 }),
        }
    }

    /// The token to follow `history`, the turn so far, or `None` if no token is allowed.
    ///
    /// Bit `t % 32` of word `t / 32` of `mask` allows token `t`. The random draw depends only on
    /// the seed and the length of `history`, so a turn that is continued comes out the same.
    pub fn sample(&mut self, logits: &[f32], mask: Option<&[u32]>, history: &[Token]) -> Option<Token> {
        self.draw(logits, mask, history, |token| Some(token as usize))
    }

    /// Likewise among `tokens`, which are in rising order and have one logit each.
    pub fn sample_among(&mut self, tokens: &[Token], logits: &[f32], history: &[Token]) -> Option<Token> {
        let index = self.draw(logits, None, history, |token| tokens.binary_search(&token).ok())?;
        tokens.get(index as usize).copied()
    }

    /// An index into `logits`. `place` says where a token's logit is.
    fn draw(
        &mut self,
        logits: &[f32],
        mask: Option<&[u32]>,
        history: &[Token],
        place: impl Fn(Token) -> Option<usize>,
    ) -> Option<u32> {
        let Sampling { temperature, top_k, top_p, min_p, .. } = self.settings;
        let logits = match self.adjust(logits, mask, history, place) {
            true => &self.adjusted,
            false => logits,
        };
        let (best, best_token) = best_of(logits)?;
        if temperature <= 0.0 || top_k == 1 || best == f32::INFINITY {
            return Some(best_token);
        }
        // Top-p needs the mass of what min-p would drop, so min-p can prune early only without it.
        let reach = if top_p < 1.0 || min_p <= 0.0 { NEGLIGIBLE } else { NEGLIGIBLE.min(-libm::logf(min_p)) };
        gather(logits, best - reach * temperature, top_k, &mut self.candidates);
        for (value, _) in &mut self.candidates {
            *value = libm::expf((*value - best) / temperature);
        }
        if top_p < 1.0 {
            keep_mass(&mut self.candidates, top_p);
        }
        self.candidates.retain(|(weight, _)| *weight >= min_p);

        let mut rest = mass(&self.candidates) * uniform(self.seed, history.len() as u64);
        let drawn = self.candidates.iter().find(|(weight, _)| {
            rest -= f64::from(*weight);
            rest < 0.0
        });
        Some(drawn.map_or(best_token, |(_, token)| *token))
    }

    /// Fills `adjusted`, unless it would equal `logits`.
    fn adjust(
        &mut self,
        logits: &[f32],
        mask: Option<&[u32]>,
        history: &[Token],
        place: impl Fn(Token) -> Option<usize>,
    ) -> bool {
        let Sampling { repetition_penalty, frequency_penalty, presence_penalty, penalty_window, .. } = self.settings;
        let penalized = repetition_penalty != 1.0 || frequency_penalty != 0.0 || presence_penalty != 0.0;
        if mask.is_none() && !penalized {
            return false;
        }
        self.adjusted.clear();
        self.adjusted.extend_from_slice(logits);
        if let Some(mask) = mask {
            let blocks = self.adjusted.chunks_mut(BLOCK).zip(mask.iter().chain(core::iter::repeat(&0)));
            for (block, word) in blocks.filter(|(_, word)| **word != u32::MAX) {
                for (bit, logit) in block.iter_mut().enumerate() {
                    *logit = if word & (1 << bit) == 0 { f32::NEG_INFINITY } else { *logit };
                }
            }
        }
        if penalized {
            self.recent.clear();
            self.recent.extend_from_slice(&history[history.len().saturating_sub(penalty_window)..]);
            self.recent.sort_unstable();
            for uses in self.recent.chunk_by(Token::eq) {
                let Some(logit) = place(uses[0]).and_then(|place| self.adjusted.get_mut(place)) else { continue };
                *logit = if *logit > 0.0 { *logit / repetition_penalty } else { *logit * repetition_penalty };
                *logit -= frequency_penalty * uses.len() as f32 + presence_penalty;
            }
        }
        true
    }
}

/// The highest logit and its first token, leaving out NaN and minus infinity.
fn best_of(logits: &[f32]) -> Option<(f32, Token)> {
    let (mut best, mut token) = (f32::NEG_INFINITY, None);
    for (index, block) in logits.chunks(BLOCK).enumerate() {
        if block.iter().fold(false, |any, logit| any | (*logit > best)) {
            for (offset, &logit) in block.iter().enumerate() {
                if logit > best {
                    (best, token) = (logit, Some((index * BLOCK + offset) as Token));
                }
            }
        }
    }
    Some((best, token?))
}

/// Collects the best `top_k` tokens among those that reach `floor`.
fn gather(logits: &[f32], mut floor: f32, top_k: usize, candidates: &mut Vec<(f32, Token)>) {
    let top_k = if top_k == 0 { usize::MAX } else { top_k };
    let prune = |candidates: &mut Vec<(f32, Token)>| {
        let kth = candidates.select_nth_unstable_by(top_k - 1, best_first).1.0;
        candidates.truncate(top_k);
        kth
    };
    candidates.clear();
    for (index, block) in logits.chunks(BLOCK).enumerate() {
        if block.iter().fold(false, |any, logit| any | (*logit >= floor)) {
            let tokens = block.iter().copied().zip((index * BLOCK) as Token..);
            candidates.extend(tokens.filter(|(logit, _)| *logit >= floor));
            if candidates.len() / 4 > top_k {
                floor = prune(candidates);
            }
        }
    }
    if candidates.len() > top_k {
        prune(candidates);
    }
}

/// Keeps the fewest best candidates that hold `share` of the weight, by repeated halving.
fn keep_mass(candidates: &mut Vec<(f32, Token)>, share: f32) {
    let mut missing = mass(candidates) * f64::from(share);
    // Everything before `low` is needed, and nothing from `high` on.
    let (mut low, mut high) = (0, candidates.len());
    while high - low > 1 {
        let half = (high - low) / 2;
        let better = mass(candidates[low..high].select_nth_unstable_by(half, best_first).0);
        if better >= missing {
            high = low + half;
        } else {
            (low, missing) = (low + half, missing - better);
        }
    }
    candidates.truncate(high);
}

fn best_first(a: &(f32, Token), b: &(f32, Token)) -> core::cmp::Ordering {
    b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
}

fn mass(candidates: &[(f32, Token)]) -> f64 {
    candidates.iter().map(|(weight, _)| f64::from(*weight)).sum()
}

/// Draw number `index` of the SplitMix64 stream of `seed`, in [0, 1).
fn uniform(seed: u64, index: u64) -> f64 {
    let mut bits = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

#[cfg(test)]
mod tests {
    use alloc::collections::BTreeSet;
    use alloc::vec;

    use super::*;

    fn warm() -> Sampling {
        Sampling::default().temperature(1.0)
    }

    /// The distribution by the book: sort everything, then filter.
    fn reference(logits: &[f32], settings: &Sampling) -> Vec<(f32, Token)> {
        let mut all: Vec<_> = logits.iter().map(|logit| (logit / settings.temperature).exp()).zip(0..).collect();
        all.sort_by(best_first);
        if settings.top_k > 0 {
            all.truncate(settings.top_k);
        }
        let total = mass(&all);
        let needed = (1..=all.len()).find(|&count| mass(&all[..count]) >= total * f64::from(settings.top_p));
        all.truncate(needed.unwrap_or(all.len()));
        let best = all[0].0;
        all.retain(|(weight, _)| *weight >= best * settings.min_p);
        all
    }

    #[test]
    fn every_mix_of_filters_gives_the_reference_distribution() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let logits: Vec<f32> = (0..random.usize(1..400)).map(|_| random.f32() * 12.0 - 6.0).collect();
            let mut settings = warm().temperature(0.4 + random.f32());
            settings.top_k = random.choice([0, 2, 7, 40, 1000]).unwrap();
            settings.top_p = random.choice([1.0, 0.9, 0.5, 0.01]).unwrap();
            settings.min_p = random.choice([0.0, 0.05, 0.5]).unwrap();
            let expected = reference(&logits, &settings);

            let mut counts = vec![0.0; logits.len()];
            for seed in 0..3000 {
                counts[Sampler::new(&settings, seed, logits.len()).sample(&logits, None, &[]).unwrap() as usize] +=
                    1.0 / 3000.0;
            }
            for (token, share) in (0..).zip(counts) {
                match expected.iter().find(|(_, kept)| *kept == token) {
                    Some((weight, _)) => {
                        assert!((share - f64::from(*weight) / mass(&expected)).abs() < 0.04, "{settings:?}")
                    }
                    None => assert_eq!(share, 0.0, "token {token} is filtered out by {settings:?}"),
                }
            }
        }
    }

    #[test]
    fn the_mask_comes_before_top_k() {
        let mut logits = vec![10.0; 100];
        logits[70] = -1000.0;
        for top_k in [1, 2] {
            let mut sampler = Sampler::new(&Sampling { top_k, ..warm() }, 0, 100);
            assert_eq!(sampler.sample(&logits, Some(&[0, 0, 1 << 6]), &[]), Some(70));
            assert_eq!(sampler.sample(&logits, Some(&[0; 4]), &[]), None);
        }
    }

    #[test]
    fn sampling_among_some_tokens_equals_masking_the_others() {
        let mut random = fastrand::Rng::with_seed(2);
        let settings = Sampling { repetition_penalty: 1.5, min_p: 0.01, ..warm() };
        for seed in 0..200 {
            let logits: Vec<f32> = (0..32).map(|_| random.f32() * 6.0).collect();
            let (mask, history) = (random.u32(..), [random.u32(..32), random.u32(..32)]);
            let tokens: Vec<_> = (0..32).filter(|token| mask & (1 << token) != 0).collect();
            let some: Vec<_> = tokens.iter().map(|token| logits[*token as usize]).collect();
            let mut sampler = Sampler::new(&settings, seed, 32);
            assert_eq!(
                sampler.sample_among(&tokens, &some, &history),
                sampler.sample(&logits, Some(&[mask]), &history)
            );
        }
    }

    #[test]
    fn broken_logits_never_win_or_panic() {
        for settings in [Sampling::default(), Sampling { top_p: 0.5, top_k: 2, ..warm() }] {
            let mut sampler = Sampler::new(&settings, 0, 3);
            assert_eq!(sampler.sample(&[f32::NAN, -3.0, f32::NEG_INFINITY], None, &[]), Some(1));
            assert_eq!(sampler.sample(&[0.0, f32::INFINITY], None, &[]), Some(1));
            assert_eq!(sampler.sample(&[f32::NAN; 3], None, &[]), None);
            assert_eq!(sampler.sample(&[], None, &[]), None);
        }
    }

    #[test]
    fn penalties_count_only_the_window() {
        let pick =
            |settings: Sampling, history: &[Token]| Sampler::new(&settings, 0, 2).sample(&[3.0, 2.0], None, history);
        let repetition = Sampling { repetition_penalty: 2.0, penalty_window: 2, ..Sampling::default() };
        assert_eq!(pick(repetition.clone(), &[0, 9]), Some(1));
        assert_eq!(pick(repetition, &[0, 9, 9]), Some(0));
        let frequency = Sampling { frequency_penalty: 0.6, ..Sampling::default() };
        assert_eq!(pick(frequency.clone(), &[0]), Some(0));
        assert_eq!(pick(frequency, &[0, 0]), Some(1));
        assert_eq!(pick(Sampling { presence_penalty: 0.6, ..Sampling::default() }, &[0, 0]), Some(0));
        assert_eq!(pick(Sampling { presence_penalty: 1.1, ..Sampling::default() }, &[0]), Some(1));
    }

    #[test]
    fn a_draw_depends_on_the_seed_and_the_position_and_grows_no_buffer() {
        let logits = vec![0.0; 5000];
        let settings = Sampling { top_p: 0.9, presence_penalty: 0.1, ..warm() };
        let mut sampler = Sampler::new(&settings, 7, logits.len());
        let buffers =
            |sampler: &Sampler| (sampler.adjusted.capacity(), sampler.recent.capacity(), sampler.candidates.capacity());
        let before = buffers(&sampler);
        let mut history = Vec::new();
        for _ in 0..100 {
            history.push(sampler.sample(&logits, None, &history).unwrap());
        }
        assert_eq!(buffers(&sampler), before);
        assert!(history.iter().collect::<BTreeSet<_>>().len() > 90);
        assert_eq!(Sampler::new(&settings, 7, 5000).sample(&logits, None, &history[..60]), Some(history[60]));
        assert_ne!(Sampler::new(&settings, 8, 5000).sample(&logits, None, &history[..60]), Some(history[60]));
    }
}
