//! What a batch holds.

use super::cache::is_snug;
use super::chunk::Epoch;
use crate::delivery::Positions;
use crate::pick::Pick;

/// The records of a batch, with all that it keeps if it comes back.
pub(crate) struct Contents<T> {
    pub(crate) records: Vec<T>,
    pub(crate) positions: Positions,
    pub(crate) size: usize,
    pub(crate) dropped: u64,
    pub(crate) attempt: u32,
    pub(crate) epoch: Epoch,
}

impl<T> Contents<T> {
    pub(crate) fn empty(offset: u64, dropped: u64) -> Self {
        Self {
            records: Vec::new(),
            positions: Positions::in_a_row(offset, 0),
            size: 0,
            dropped,
            attempt: 1,
            epoch: 0,
        }
    }

    /// Takes some of the records out, but neither none nor all. The two parts get these sizes.
    pub(crate) fn split_off(&mut self, pick: Pick<'_>, [kept, size]: [usize; 2]) -> Self {
        self.size = kept;
        let records = pick.take(&mut self.records);
        if !is_snug(self.records.capacity(), self.records.len()) {
            self.records.shrink_to_fit();
        }
        Self {
            records,
            positions: self.positions.split_off(pick),
            size,
            dropped: 0,
            attempt: self.attempt,
            epoch: self.epoch,
        }
    }
}
