//! The list of batches that have come back.

use std::collections::BTreeMap;

use crate::capacity::Semaphore;
use crate::storage::Contents;
use crate::sys::Mutex;

#[derive(Default)]
pub(crate) struct Returns {
    /// The batches that have come back or still could.
    returnable: usize,
    /// The lowest offset in `Returned`.
    first: Option<u64>,
}

impl Returns {
    pub(crate) fn first(&self) -> Option<u64> {
        self.first
    }

    pub(crate) fn are_possible(&self) -> bool {
        self.returnable > 0
    }

    pub(crate) fn expect_one(&mut self) {
        self.returnable += 1;
    }

    pub(crate) fn rule_out_one(&mut self) {
        self.returnable -= 1;
    }
}

/// They are in order of offset. This is locked only under the queue's lock.
pub(crate) struct Returned<T>(Mutex<BTreeMap<u64, Contents<T>>>);

impl<T> Default for Returned<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Returned<T> {
    pub(crate) fn put(&self, batch: Contents<T>, returns: &mut Returns, capacity: &mut Semaphore) {
        let mut batches = self.0.lock();
        capacity.charge_returned(batch.records.len() as u64);
        batches.insert(batch.offset, batch);
        returns.first = batches.keys().next().copied();
    }

    pub(crate) fn take_first(
        &self,
        returns: &mut Returns,
        capacity: &mut Semaphore,
    ) -> Option<Contents<T>> {
        let first = returns.first?;
        let mut batches = self.0.lock();
        let batch = batches.remove(&first)?;
        capacity.release_returned(batch.records.len() as u64);
        returns.first = batches.keys().next().copied();
        Some(batch)
    }

    pub(crate) fn offsets(&self) -> Vec<u64> {
        self.0.lock().keys().copied().collect()
    }
}
