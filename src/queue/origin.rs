//! Where a batch goes when it is dropped: its buffer to the cache, or all of it back to the queue.

use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::amount::Amount;
use crate::delivery::{Fate, Loss};
use crate::state::{Claim, State};
use crate::storage::{BufferCache, Contents, Sizer};
use crate::sys::Mutex;
use crate::wait::Deadline;

pub(crate) struct Origin<T> {
    cache: Arc<BufferCache<T>>,
    pub(super) sizer: Arc<dyn Sizer<T>>,
    /// The batches that have come back, by offset. This is locked only under the queue's lock.
    returned: Mutex<BTreeMap<u64, (Contents<T>, Claim)>>,
}

// The sizer runs before anything is changed.
impl<T> UnwindSafe for Origin<T> {}
impl<T> RefUnwindSafe for Origin<T> {}

impl<T> Origin<T> {
    pub(super) fn new(cache: &Arc<BufferCache<T>>, sizer: &Arc<dyn Sizer<T>>) -> Self {
        Self {
            cache: Arc::clone(cache),
            sizer: Arc::clone(sizer),
            returned: Mutex::default(),
        }
    }

    /// Drops the records, and keeps their buffer.
    pub(super) fn recycle(&self, records: Vec<T>) {
        self.cache.put_batch(records);
    }

    /// Has a batch handed out again, `not_before` a time. If no consumer is left, it is abandoned.
    pub(super) fn send_back(
        &self,
        batch: Contents<T>,
        mut claim: Claim,
        not_before: Deadline,
        charge: Amount,
    ) {
        let shared = Arc::clone(claim.shared());
        let mut locked = shared.lock();
        let state = &mut *locked;
        if !state.has_consumers() {
            // The records are dropped last, when the state is unlocked.
            return claim.give_up(state, &Fate::Lost(Loss::Abandoned));
        }
        let offset = batch.positions.first();
        // The queue may be over its limit now, so no lane may use the rest of its lease.
        state.leases.revoke_all();
        state.capacity.charge_returned(charge);
        let key = claim.key();
        if key.is_none_or(|key| state.keys.return_part(key, offset, not_before)) {
            state.returns.schedule(offset, not_before);
        }
        state.strand(offset, &mut claim.tickets);
        self.returned.lock().insert(offset, (batch, claim));
    }

    /// The due batch with the lowest offset. It still counts as returned.
    pub(super) fn take_due(&self, state: &mut State) -> Option<(Contents<T>, Claim)> {
        let offset = state.returns.take_due()?;
        self.returned.lock().remove(&offset)
    }

    /// Takes the records of all batches that have come back, which count as lost.
    pub(super) fn lose_returned(&self, state: &mut State, loss: Loss) -> Vec<Contents<T>> {
        let returned = std::mem::take(&mut *self.returned.lock());
        let batches = Vec::from_iter(returned.into_values().map(|(batch, claim)| {
            state.release_returned(claim.return_charge());
            claim.give_up(state, &Fate::Lost(loss));
            batch
        }));
        state.returns.clear();
        batches
    }

    /// Tells those who wait for the batches that have come back of a failure.
    pub(super) fn strand_returned(&self, state: &mut State) {
        for (&offset, (_, claim)) in &mut *self.returned.lock() {
            state.strand(offset, &mut claim.tickets);
        }
    }
}
