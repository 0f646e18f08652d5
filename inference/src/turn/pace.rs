//! What batches cost on this engine now, and so how long a draft is worth.

use std::time::Duration;

/// The sizes of batch whose cost is measured.
pub(crate) const BATCHES: [usize; 3] = [2, 4, 8];
pub(super) const MAX_DRAFT: usize = BATCHES[BATCHES.len() - 1] - 1;
/// A draft must promise this share of a step, which covers errors in the estimates.
const LEAST_GAIN: f32 = 0.1;
/// What each drafted token is taken to add to a step, until that has been measured.
const ASSUMED_EXTRA: f32 = 0.35;

pub(crate) struct Pace {
    /// A recent step of one token.
    step: Option<f32>,
    /// For drafts of 1 token and more, what they add to a step, in steps.
    extra: [f32; MAX_DRAFT],
}

impl Pace {
    /// `costs` are those of [`BATCHES`], in steps.
    pub(crate) fn new(costs: Option<[f32; BATCHES.len()]>) -> Self {
        let extra = |draft: usize| {
            let at = BATCHES.partition_point(|batch| *batch <= draft);
            let each = costs.map_or(ASSUMED_EXTRA, |costs| (costs[at] - 1.0) / (BATCHES[at] - 1) as f32);
            each.max(0.02) * draft as f32
        };
        Self { step: None, extra: std::array::from_fn(|index| extra(index + 1)) }
    }

    pub(crate) fn costs(&self) -> [f32; BATCHES.len()] {
        BATCHES.map(|batch| 1.0 + self.extra[batch - 2])
    }

    /// The length of the best draft and the steps that it should save, if any is worth making.
    pub(super) fn best_draft(&self, chances: impl Iterator<Item = f32>) -> Option<(usize, f32)> {
        let accepted = chances.scan(0.0, |sum, chance| {
            *sum += chance;
            Some(*sum)
        });
        let gains = (1..).zip(accepted.zip(self.extra).map(|(accepted, extra)| accepted - extra));
        gains.filter(|(_, gain)| *gain > LEAST_GAIN).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Takes the time of one token and a draft of this length, with whole rows of logits.
    pub(super) fn observe(&mut self, draft: usize, time: Duration) {
        let time = time.as_secs_f32().max(f32::MIN_POSITIVE);
        // One stall must not count for much, because a size that looks dear is not tried again.
        match (draft, self.step) {
            (0, step) => self.step = Some(step.map_or(time, |step| step + (time.min(2.0 * step) - step) / 4.0)),
            (_, None) => {}
            (_, Some(step)) => {
                let surprise = ((time / step - 1.0).max(0.02) / self.extra[draft - 1]).clamp(0.5, 2.0);
                for (size, extra) in (1..).zip(&mut self.extra) {
                    *extra *= surprise.powf(if size == draft { 0.3 } else { 0.1 });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn length(pace: &Pace, rate: f32) -> usize {
        pace.best_draft((1..).map(|count| rate.powi(count))).map_or(0, |(length, _)| length)
    }

    #[test]
    fn drafts_are_long_only_when_they_come_true_and_batches_are_cheap() {
        let (cheap, dear) = (Pace::new(Some([1.1, 1.3, 1.7])), Pace::new(Some([2.0, 4.0, 8.0])));
        assert_eq!([0.15, 0.5, 0.95].map(|rate| length(&cheap, rate)), [0, 3, 7]);
        assert_eq!(length(&dear, 0.95), 0);
    }

    #[test]
    fn it_backs_off_when_batches_turn_out_dear_but_not_for_one_stall() {
        let (mut pace, step) = (Pace::new(Some([1.1, 1.3, 1.7])), Duration::from_millis(10));
        pace.observe(0, step);
        pace.observe(7, step * 100);
        assert_eq!(length(&pace, 0.95), 7);
        let mut drafts = 0;
        while let draft @ 1.. = length(&pace, 0.95) {
            pace.observe(draft, step * (1 + draft as u32));
            drafts += 1;
            assert!(drafts < 40);
        }
    }
}
