//! Where a batch goes when it is dropped: its buffer to the cache, or all of it back to the queue.

use std::sync::Arc;

use crate::delivery::{Fate, Loss};
use crate::redelivery::Returned;
use crate::state::{Claim, Shared, State};
use crate::storage::{BufferCache, Contents};

pub(crate) struct Origin<T> {
    cache: Arc<BufferCache<T>>,
    returned: Returned<T>,
}

impl<T> Origin<T> {
    pub(super) fn new(cache: &Arc<BufferCache<T>>) -> Self {
        Self {
            cache: Arc::clone(cache),
            returned: Returned::default(),
        }
    }

    /// Drops the records, and keeps their buffer.
    pub(crate) fn recycle(&self, records: Vec<T>) {
        self.cache.put_batch(records);
    }

    /// Has a batch handed out again. If no consumer is left, it is abandoned.
    pub(crate) fn send_back(&self, mut batch: Contents<T>, claim: Claim) {
        let mut locked = claim.shared().lock();
        let state = &mut *locked;
        if !state.has_consumers() {
            // The records are dropped last, when the state is unlocked.
            return claim.settle_locked(state, &Fate::Lost(Loss::Abandoned));
        }
        batch.attempt = batch.attempt.saturating_add(1);
        // The queue may be over its limit now, so no lane may use the rest of its lease.
        state.leases.revoke_all();
        self.returned
            .put(batch, &mut state.returns, &mut state.capacity);
        state
            .progress
            .strand_batch(claim.start(), &mut state.wakeups);
    }

    /// The batch with the lowest offset of those that have come back.
    pub(super) fn take_returned(
        &self,
        shared: &Arc<Shared>,
        state: &mut State,
    ) -> Option<(Contents<T>, Claim)> {
        let returns = &mut state.returns;
        let batch = self.returned.take_first(returns, &mut state.capacity)?;
        let claim = Claim::new(shared, batch.offset, batch.records.len() as u64);
        Some((batch, claim))
    }

    /// Takes the records of all batches that have come back, which count as lost.
    pub(super) fn lose_returned(
        &self,
        shared: &Arc<Shared>,
        state: &mut State,
        loss: Loss,
    ) -> Vec<Vec<T>> {
        let mut batches = Vec::new();
        while let Some((batch, claim)) = self.take_returned(shared, state) {
            claim.settle_locked(state, &Fate::Lost(loss));
            batches.push(batch.records);
        }
        batches
    }

    /// Answers the tickets of the batches that have come back, after a failure.
    pub(super) fn strand_returned(&self, state: &mut State) {
        for offset in self.returned.offsets() {
            state.progress.strand_batch(offset, &mut state.wakeups);
        }
    }
}
