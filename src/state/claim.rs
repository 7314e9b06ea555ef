//! A batch that is out, until it is acknowledged or given up.

use std::sync::Arc;

use super::locked::Shared;
use super::parts::State;
use crate::delivery::Fate;
use crate::storage::Popped;

/// The duty to settle a batch. Its holder does that or sends the batch back, exactly once.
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
        let Popped {
            amount, tickets, ..
        } = popped;
        let awaits_ack = shared.settings().acknowledged;
        state.release(amount, awaits_ack);
        if shared.settings().redeliver {
            state.returns.expect_one();
        }
        let wakeups = &mut state.wakeups;
        let start = state
            .progress
            .hand_out(amount, tickets, awaits_ack, wakeups);
        Self::new(shared, start, amount.count)
    }

    /// The claim on a batch that is accounted for already.
    pub(crate) fn new(shared: &Arc<Shared>, start: u64, len: u64) -> Self {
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
            self.shared.lock().returns.rule_out_one();
        }
    }

    pub(crate) fn settle(self, fate: &Fate) {
        if self.shared.settings().acknowledged {
            self.settle_locked(&mut self.shared.lock(), fate);
        } else if let Fate::Rejected(failure) = fate {
            // The batch counted as delivered when it left, and flushes may have passed it. So the
            // rejection is reported as if it were of the next batch.
            let State {
                progress, wakeups, ..
            } = &mut *self.shared.lock();
            progress.reject(progress.taken(), self.len, failure, wakeups);
        }
    }

    pub(crate) fn settle_locked(&self, state: &mut State, fate: &Fate) {
        let wakeups = &mut state.wakeups;
        let bytes = state.progress.settle(self.start, self.len, fate, wakeups);
        state.capacity.release_held(bytes);
        if self.may_return {
            state.returns.rule_out_one();
        }
        if !state.capacity.has_records() {
            state.readiness.note_release();
        }
    }
}
