//! A lane's own side: staging a record, renewing the lease, and getting a new one.

use std::ops::DerefMut;
use std::sync::Arc;

use super::lease::{Lease, Leases};
use super::stage::{Lanes, Stage, Staged};
use crate::amount::Amount;
use crate::capacity::Budget;
use crate::storage::Store;
use crate::sys::TryLock;

/// A lane's first lease is for this many records.
const FIRST_LEASE: u64 = 8;

/// The most records in a lease.
const LARGEST_LEASE: u64 = 512;

/// What becomes of a record that the lease did not cover.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renewal {
    /// It is staged.
    Done,
    /// It has to wait for the budget, or go to the lock.
    Short,
    /// It has to go to the lock.
    Ask,
    /// Nothing is staged, and it is to be enqueued plainly.
    Skip,
}

pub(crate) struct LaneState<T> {
    stage: Stage<T>,
    lease: Arc<Lease>,
    /// The size of its latest lease.
    leased: Amount,
    /// The size that it has last asked for.
    wish: Amount,
    /// Whether it would get a larger lease at the lock.
    may_grow: bool,
}

impl<T> LaneState<T> {
    pub(crate) fn new() -> Self {
        Self {
            stage: Arc::new(TryLock::new(None).into()),
            lease: Arc::default(),
            leased: Amount::ZERO,
            wish: Amount::ZERO,
            may_grow: false,
        }
    }

    /// The fast path: stages a record if the lease covers it.
    ///
    /// It never has to wake a consumer, because those go by the leases as if they were full.
    #[inline(always)]
    pub(crate) fn try_stage(&self, record: T, size: usize) -> Result<(), T> {
        let Some(mut stage) = self.try_lock_stage() else {
            return Err(record);
        };
        match &mut *stage {
            Some(staged) if self.lease.try_use(size) => staged.chunk.push(record, size),
            _ => return Err(record),
        }
        Ok(())
    }

    /// The same for a record in a slot. Returns whether it is staged.
    #[inline]
    pub(crate) fn try_stage_from(&self, slot: &mut Option<T>, size: usize) -> bool {
        match self.try_lock_stage().as_deref_mut() {
            Some(Some(staged)) if self.lease.try_use(size) => staged.chunk.push_from(slot, size),
            _ => return false,
        }
        true
    }

    /// Whether nothing can be staged, as far as the lane knows without looking.
    #[inline]
    pub(crate) fn is_unleased(&self) -> bool {
        self.leased.count == 0
    }

    #[inline]
    fn try_lock_stage(&self) -> Option<impl DerefMut<Target = Option<Staged<T>>>> {
        if self.is_unleased() {
            return None;
        }
        self.stage.try_lock()
    }

    /// Pushes the staged records if the budget covers them, and stages the one in `slot`. Doing
    /// without the lock is worth 25% at 64 slots.
    #[inline]
    pub(crate) fn renew(
        &mut self,
        slot: &mut Option<T>,
        size: usize,
        budget: &Budget,
        store: &Store<T>,
    ) -> Renewal {
        if self.is_unleased() {
            // A lease is for two records or more.
            return match budget.left().count {
                0 | 1 => Renewal::Skip,
                _ => Renewal::Ask,
            };
        }
        let first = Amount::one(size);
        if self.may_grow || self.lease.is_revoked() || budget.is_rationed() {
            return Renewal::Ask;
        }
        let used = self.leased - self.lease.left();
        if !used.within(budget.left()) {
            return Renewal::Short;
        }
        let Some(mut stage) = self.stage.try_lock() else {
            return Renewal::Ask;
        };
        let Some(staged) = stage.as_mut().filter(|_| first.within(self.leased)) else {
            return Renewal::Ask;
        };
        let mut chunk = store.cache().take_chunk(self.leased.count as usize);
        if !self.lease.renew(budget, used, self.leased - first) {
            store.cache().put_chunk(chunk);
            return Renewal::Short;
        }
        std::mem::swap(&mut staged.chunk, &mut chunk);
        chunk.set_weight(used.bytes);
        store.push_chunk(chunk);
        staged.chunk.warm();
        staged.chunk.push_from(slot, size);
        Renewal::Done
    }

    /// Ends the lease, if it has one, and pushes what is staged.
    pub(crate) fn hand_in(&mut self, lanes: &mut Lanes<'_, T>) {
        if self.is_unleased() {
            return;
        }
        if let Some(staged) = self.lock_stage(lanes.leases).take() {
            lanes.stages.0.lock().vacate(staged.stage);
            lanes.hand_in(staged);
        }
        // Twice what the lease was used for, so that leases grow and shrink with use.
        let used = std::mem::take(&mut self.leased) - self.lease.left();
        let wish = used.times(2).max(self.wish.divided_by(2));
        self.wish = Amount::new(wish.count.min(LARGEST_LEASE), wish.bytes);
    }

    /// Stages the record in `slot` under a new lease of up to `most`, if one is to be had.
    pub(crate) fn start_lease(
        &mut self,
        slot: &mut Option<T>,
        size: usize,
        most: Amount,
        lanes: &mut Lanes<'_, T>,
    ) {
        let Lanes {
            stages,
            store,
            leases,
            capacity,
        } = lanes;
        let first = Amount::one(size);
        // Each lane gets a part of what the others leave of half the queue. So leases together
        // stay well under the limits, and many lanes come to have equal parts. A lone lane gets a
        // larger part, which makes it 50% faster at 64 slots.
        let unleased = capacity.limits().queue().divided_by(2) - capacity.leased();
        let parts = if capacity.has_leases() { 4 } else { 2 };
        let largest = unleased.divided_by(parts).min(capacity.limits().batch());
        let wish = self.wish.max(first.times(FIRST_LEASE));
        let lease = wish.min(largest).min(most).min(capacity.leasable());
        if lease.count < 2 || !first.within(lease) || leases.is_recalling() {
            return;
        }
        self.leased = lease;
        self.may_grow =
            lease.count < largest.count.min(LARGEST_LEASE) && lease.bytes < largest.bytes;
        let mut chunk = store.cache().take_chunk(lease.count as usize);
        chunk.push_from(slot, size);
        *self.lock_stage(leases) = Some(Staged {
            chunk,
            lease: leases.start(&self.lease, lease, first, capacity),
            stage: stages.0.lock().push_back(Arc::clone(&self.stage)),
        });
    }

    /// Readies the stage of a new lease. Call it with the queue unlocked.
    pub(crate) fn warm(&self) {
        if let Some(staged) = self
            .try_lock_stage()
            .as_deref_mut()
            .and_then(Option::as_mut)
        {
            staged.chunk.warm();
        }
    }

    fn lock_stage(
        &self,
        _proof: &Leases,
    ) -> impl DerefMut<Target = Option<Staged<T>>> + use<'_, T> {
        let stage = self.stage.try_lock();
        stage.expect("others lock a stage only while they hold the queue's lock")
    }
}
