//! A batch that is out: acknowledging it, giving it up, or sending it back.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::delivery::{Fate, Loss};
use crate::state::locked::{Shared, State};
use crate::storage::{BufferCache, Popped};
use crate::sys::Mutex;

/// The records of a batch, with all that it keeps if it comes back.
pub(crate) struct Parcel<T> {
    pub(crate) records: Vec<T>,
    pub(crate) size: usize,
    pub(crate) offset: u64,
    pub(crate) dropped: u64,
    pub(crate) attempt: u32,
}

/// The duty to settle a batch. Its holder calls `settle` or `Home::send_back`, exactly once.
pub(crate) struct Claim {
    shared: Arc<Shared>,
    start: u64,
    len: u64,
    /// Whether the batch can still come back, and so keeps the stream from ending.
    may_return: bool,
}

impl Claim {
    /// Accounts for records that have been popped for a batch.
    pub(crate) fn for_popped(shared: &Arc<Shared>, state: &mut State, popped: Popped) -> Self {
        let (settings, len) = (shared.settings(), popped.amount.count);
        state.capacity.release(popped.amount, settings.acknowledged);
        state.progress.count_batch();
        if settings.redeliver {
            state.handles.add_returnable_batch();
        }
        let start = match settings.acknowledged {
            true => state.progress.open(popped.amount, popped.tracked),
            false => (state.progress).pass(len, popped.tracked, None, &mut state.wakeups),
        };
        Self::new(shared, start, len)
    }

    fn new(shared: &Arc<Shared>, start: u64, len: u64) -> Self {
        Self {
            shared: Arc::clone(shared),
            start,
            len,
            may_return: shared.settings().redeliver,
        }
    }

    /// The same claim again, for a fork. Only one of the two may be settled.
    pub(crate) fn duplicate(&self) -> Self {
        debug_assert!(
            !self.may_return,
            "only a receipt that is split off can fork"
        );
        let shared = Arc::clone(&self.shared);
        Self { shared, ..*self }
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    pub(crate) fn may_return(&self) -> bool {
        self.may_return
    }

    /// Notes that the batch has been taken apart, and so cannot come back.
    pub(crate) fn forgo_return(&mut self) {
        if std::mem::take(&mut self.may_return) {
            self.shared.lock().handles.remove_returnable_batch();
        }
    }

    pub(crate) fn settle(self, fate: &Fate) {
        match (self.shared.settings().acknowledged, fate) {
            (true, _) => self.settle_locked(&mut self.shared.lock(), fate),
            // The batch counted as delivered when it left, and flushes may have passed it. So the
            // rejection is reported as if it were of the next batch.
            (false, Fate::Rejected(failure)) => {
                let state = &mut *self.shared.lock();
                let position = state.progress.taken();
                (state.progress).reject(position, self.len, failure, &mut state.wakeups);
            }
            (false, _) => {}
        }
    }

    fn settle_locked(&self, state: &mut State, fate: &Fate) {
        let bytes = (state.progress).settle(self.start, self.len, fate, &mut state.wakeups);
        state.capacity.release_held(bytes);
        if self.may_return {
            state.handles.remove_returnable_batch();
        }
        if !state.capacity.has_records() {
            // There is room again, and no batch that a refusal could have made due.
            state.readiness.set_refused(false);
        }
    }
}

/// Where a batch goes when it is dropped: its buffer to the cache, or all of it back to the queue.
pub(crate) struct Home<T> {
    cache: Arc<BufferCache<T>>,
    /// These are the batches that `Progress` lists as returned. This is locked only under the
    /// queue's lock, and is apart from the state because it holds records.
    returned: Mutex<BTreeMap<u64, Parcel<T>>>,
}

impl<T> Home<T> {
    pub(crate) fn new(cache: &Arc<BufferCache<T>>) -> Self {
        Self {
            cache: Arc::clone(cache),
            returned: Mutex::default(),
        }
    }

    /// Drops the records, and keeps their buffer.
    pub(crate) fn recycle(&self, records: Vec<T>) {
        self.cache.put_batch(records);
    }

    /// Has a batch handed out again. If no consumer is left, it is abandoned.
    pub(crate) fn send_back(&self, mut parcel: Parcel<T>, claim: Claim) {
        let mut locked = claim.shared.lock();
        let state = &mut *locked;
        if !state.handles.has_consumers() {
            // The records are dropped last, when the state is unlocked.
            return claim.settle_locked(state, &Fate::Lost(Loss::Abandoned));
        }
        parcel.attempt = parcel.attempt.saturating_add(1);
        self.returned.lock().insert(claim.start, parcel);
        state.progress.put_returned(claim.start, &mut state.wakeups);
    }

    /// The batch with the lowest offset of those that have come back.
    pub(crate) fn take_returned(
        &self,
        shared: &Arc<Shared>,
        state: &mut State,
    ) -> Option<(Parcel<T>, Claim)> {
        let start = state.progress.take_returned()?;
        let parcel = self.returned.lock().remove(&start)?;
        let claim = Claim::new(shared, start, parcel.records.len() as u64);
        Some((parcel, claim))
    }

    /// Takes the records of all batches that have come back, which count as lost.
    pub(crate) fn lose_returned(
        &self,
        shared: &Arc<Shared>,
        state: &mut State,
        loss: Loss,
    ) -> Vec<Vec<T>> {
        let mut batches = Vec::new();
        while let Some((parcel, claim)) = self.take_returned(shared, state) {
            claim.settle_locked(state, &Fate::Lost(loss));
            batches.push(parcel.records);
        }
        batches
    }
}
