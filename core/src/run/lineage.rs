//! Which Runners wrote which records, so that two copies of a run can be compared.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

/// Older owners are forgotten, to keep exports small.
const REMEMBERED_OWNERS: usize = 64;

/// How a copy of a run relates to the one in the journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ancestry {
    /// The journal has all that matters of it.
    NotNewer,
    /// It has all that the journal has, and more.
    Newer,
    /// Each has records that the other lacks.
    Diverged,
}

/// Each owner's random id and the first sequence number that it wrote, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Lineage(Vec<(u32, u64)>);

impl Lineage {
    pub(super) fn join(&mut self, owner: u32, seq: u64) {
        if self.0.len() >= REMEMBERED_OWNERS {
            self.0.remove(0);
        }
        self.0.push((owner, seq));
    }

    /// The last record that `owner` wrote in this copy, which ends at `seq`.
    pub(super) fn last_of(&self, owner: u32, seq: u64) -> Option<u64> {
        let index = self.0.iter().rposition(|(id, _)| *id == owner)?;
        Some(self.0.get(index + 1).map_or(seq, |(_, next)| next.saturating_sub(1)))
    }

    /// Compares this copy, which ends at `seq` and was last synced at `synced_seq`, with the journal's.
    pub(super) fn compare(&self, seq: u64, synced_seq: u64, journal: &Self, journal_seq: u64) -> Ancestry {
        if seq > journal_seq && self.holds(seq, journal, journal_seq) {
            return Ancestry::Newer;
        }
        // A power cut may have taken records that the copy has, but no effect follows those.
        let has_all_synced = |(owner, _): &(u32, u64)| journal.last_of(*owner, journal_seq) >= Some(synced_seq);
        let is_older = self.0.last().is_some_and(has_all_synced) || journal.holds(journal_seq, self, seq);
        if is_older { Ancestry::NotNewer } else { Ancestry::Diverged }
    }

    fn holds(&self, seq: u64, other: &Self, other_seq: u64) -> bool {
        let forgotten =
            self.0.len() >= REMEMBERED_OWNERS && self.0.first().is_some_and(|(_, first)| other_seq < *first);
        forgotten || other.0.last().is_none_or(|(owner, _)| self.last_of(*owner, seq) >= Some(other_seq))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(copy: &[(u32, u64)], seq: u64, journal: &[(u32, u64)], journal_seq: u64) -> Ancestry {
        Lineage(copy.to_vec()).compare(seq, seq - 2, &Lineage(journal.to_vec()), journal_seq)
    }

    #[test]
    fn copies_are_ordered_by_what_they_hold_and_not_by_their_length() {
        assert_eq!(compare(&[(1, 1)], 5, &[(1, 1)], 5), Ancestry::NotNewer);
        assert_eq!(compare(&[(1, 1)], 5, &[(1, 1), (2, 8)], 9), Ancestry::NotNewer);
        assert_eq!(compare(&[(1, 1)], 7, &[(1, 1)], 5), Ancestry::Newer);
        assert_eq!(compare(&[(1, 1), (2, 6)], 9, &[(1, 1)], 5), Ancestry::Newer);
        assert_eq!(compare(&[(1, 1), (2, 6)], 90, &[(1, 1)], 6), Ancestry::Diverged);
        assert_eq!(compare(&[(1, 1), (2, 6)], 90, &[(1, 1), (3, 6)], 7), Ancestry::Diverged);
        assert_eq!(compare(&[(1, 1)], 7, &[(1, 1), (2, 6)], 9), Ancestry::NotNewer);
        assert_eq!(compare(&[(1, 1)], 8, &[(1, 1), (2, 6)], 9), Ancestry::Diverged);
        assert_eq!(compare(&[(7, 1)], 90, &[(1, 1)], 5), Ancestry::Diverged);
    }

    #[test]
    fn a_copy_from_before_the_remembered_owners_is_older() {
        let mut journal = Lineage::default();
        (1..200).for_each(|owner| journal.join(owner, u64::from(owner) * 10));
        assert_eq!(Lineage([(1, 10)].into()).compare(15, 15, &journal, 2000), Ancestry::NotNewer);
    }
}
