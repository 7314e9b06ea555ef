//! A batch that is out, until it is acknowledged or given up.

use std::sync::Arc;

use super::locked::Shared;
use super::parts::State;
use crate::amount::Amount;
use crate::delivery::{Fate, Positions, Tickets};
use crate::list::Key;
use crate::pick::Pick;

/// The duty to settle a batch. Its holder does that or sends the batch back, exactly once.
pub(crate) struct Claim {
    shared: Arc<Shared>,
    positions: Positions,
    /// What its records are charged.
    bytes: u64,
    pub(crate) tickets: Tickets,
    /// The buffer that it came from, on a queue that batches by key.
    key: Option<Key>,
    /// Whether the batch comes back if it is dropped, and so keeps the stream from ending.
    may_return: bool,
}

impl Claim {
    /// Accounts for queued records that leave in a batch.
    #[inline]
    pub(crate) fn new(
        shared: &Arc<Shared>,
        state: &mut State,
        positions: Positions,
        bytes: u64,
        mut tickets: Tickets,
        key: Option<Key>,
    ) -> Self {
        let settings = shared.settings();
        state.release(Amount::new(positions.len(), bytes), settings.acknowledged);
        state.progress.count_batch();
        if !settings.acknowledged && !tickets.is_empty() {
            let tickets = std::mem::take(&mut tickets);
            Fate::Delivered.answer(tickets, &mut state.wakeups);
        }
        let claim = Self {
            shared: Arc::clone(shared),
            positions,
            bytes,
            tickets,
            key,
            may_return: settings.redeliver,
        };
        claim.register(state, claim.positions.first());
        claim
    }

    /// Counts one more part, which begins at `first`.
    #[inline]
    fn register(&self, state: &mut State, first: u64) {
        if self.may_return {
            state.returns.expect_one();
        }
        if let Some(key) = self.key {
            state.keys.add_part(key, first);
        }
    }

    /// The claim on the picked records, which are charged `bytes`. The batch has divided its
    /// positions into those that are `kept` and those that are `picked`.
    pub(crate) fn split_off(
        &mut self,
        pick: Pick<'_>,
        [kept, picked]: [&Positions; 2],
        bytes: u64,
    ) -> Self {
        if self.may_return || self.key.is_some() {
            // One of the two begins where the whole did.
            self.register(&mut self.shared.lock(), kept.first().max(picked.first()));
        }
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.positions = kept.clone();
        Self {
            shared: Arc::clone(&self.shared),
            positions: picked.clone(),
            bytes,
            tickets: pick.take_indexed(&mut self.tickets),
            ..*self
        }
    }

    /// The same claim without the tickets, for a fork. Only one of the two may be settled.
    pub(crate) fn duplicate(&self) -> Self {
        debug_assert!(
            !self.may_return,
            "only a receipt that is split off can fork"
        );
        Self {
            shared: Arc::clone(&self.shared),
            positions: self.positions.clone(),
            tickets: Tickets::new(),
            ..*self
        }
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    pub(crate) fn positions(&self) -> &Positions {
        &self.positions
    }

    pub(crate) fn key(&self) -> Option<Key> {
        self.key
    }

    /// The room that the batch takes again if it comes back. An acknowledged one never gave up its bytes.
    pub(crate) fn return_charge(&self) -> Amount {
        let is_held = self.shared.settings().acknowledged;
        Amount::new(self.positions.len(), if is_held { 0 } else { self.bytes })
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

    pub(crate) fn settle(mut self, fate: &Fate) {
        if self.shared.settings().acknowledged {
            let tickets = std::mem::take(&mut self.tickets);
            self.settle_with(&mut self.shared.lock(), tickets, fate);
        } else if let Fate::Rejected(failure) = fate {
            // The batch counted as delivered when it left, and flushes may have passed it. So the
            // rejection is reported as if it were of the next batch.
            let State {
                progress, wakeups, ..
            } = &mut *self.shared.lock();
            progress.reject(progress.taken(), self.positions.len(), failure, wakeups);
        }
    }

    /// Settles a batch that has come back and will not be handed out.
    pub(crate) fn give_up(mut self, state: &mut State, fate: &Fate) {
        if self.shared.settings().acknowledged {
            let tickets = std::mem::take(&mut self.tickets);
            self.settle_with(state, tickets, fate);
        }
    }

    fn settle_with(&self, state: &mut State, tickets: Tickets, fate: &Fate) {
        let wakeups = &mut state.wakeups;
        state.progress.settle(&self.positions, fate, wakeups);
        fate.answer(tickets, wakeups);
        state.capacity.release_held(self.bytes);
        if self.may_return {
            state.returns.rule_out_one();
        }
        if let Some(key) = self.key {
            let next = state.keys.remove_part(key, self.positions.first());
            if let Some((offset, not_before)) = next {
                state.returns.schedule(offset, not_before);
            }
        }
        state.note_release_if_empty();
    }
}
