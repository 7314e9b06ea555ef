//! A lane's way in: staging records under a lease, and getting the next lease.

use std::ops::DerefMut;
use std::sync::Arc;

use crate::amount::Amount;
use crate::capacity::{Lease, Miss, Request};
use crate::lanes::stage::{SharedStage, Stage};
use crate::queue::Queue;
use crate::queue::offer::{Leftover, Offer, Record};
use crate::state::locked::State;
use crate::storage::Chunk;
use crate::sys::thread;

/// A lane's first lease is for this many records.
const FIRST_LEASE: u64 = 8;

/// The most records in a lease. Beyond this, the lock that ends a lease hardly shows.
const LARGEST_LEASE: u64 = 512;

/// A lane that could get no lease uses the budget for this many records before it asks again.
const UNLEASED_RECORDS: u32 = 16;

/// What a lane knows of its stage without looking.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Nothing is staged.
    Unleased,
    /// Nothing is staged, because a recall has just kept the lane from getting a lease.
    HeldUp,
    /// A lease has just started.
    Cold,
    /// It has a lease, unless that has been recalled.
    Leased,
}

impl Phase {
    #[inline]
    fn may_have_lease(self) -> bool {
        matches!(self, Self::Cold | Self::Leased)
    }
}

pub(crate) struct LaneState<T> {
    stage: SharedStage<T>,
    lease: Arc<Lease>,
    /// The size of its latest lease.
    leased: Amount,
    /// The size that it has last asked for.
    wish: Amount,
    /// How many more records go through the budget. Meanwhile nothing is staged.
    unleased: u32,
    phase: Phase,
}

impl<T> LaneState<T> {
    pub(crate) fn new() -> Self {
        Self {
            stage: Stage::new(),
            lease: Arc::default(),
            leased: Amount::ZERO,
            wish: Amount::ZERO,
            unleased: 0,
            phase: Phase::Unleased,
        }
    }

    /// The fast path: stages a record if the lease covers it.
    ///
    /// It never has to wake a consumer. A lease starts under the queue's lock, with a record.
    #[inline(always)]
    pub(crate) fn try_stage(&self, queue: &Queue<T>, record: T) -> Result<(), Leftover<T>> {
        let (record, size) = queue.measure(record);
        let Some(mut stage) = self.try_lock_stage() else {
            return Err(Leftover::new(record, size));
        };
        let Some(chunk) = self.room_in(&mut stage, size) else {
            return Err(Leftover::new(record, size));
        };
        chunk.push(record, size);
        Ok(())
    }

    /// The same for a record in a slot. Returns whether the slot is empty now.
    #[cfg(feature = "async")]
    #[inline]
    pub(crate) fn try_stage_from(&self, record: &mut Record<'_, T>) -> bool {
        let mut stage = record.slot.as_ref().and_then(|_| self.try_lock_stage());
        if let Some(chunk) = (stage.as_mut()).and_then(|stage| self.room_in(stage, record.size)) {
            (record.slot.take().into_iter()).for_each(|taken| chunk.push(taken, record.size));
        }
        record.slot.is_none()
    }

    /// Takes the permits for a record from the lease, and returns the chunk to put it in.
    #[inline]
    fn room_in<'s>(&self, stage: &'s mut Stage<T>, size: usize) -> Option<&'s mut Chunk<T>> {
        let (chunk, _) = stage.staged.as_mut()?;
        self.lease.try_use(size).then_some(chunk)
    }

    pub(crate) fn offer<'r>(&'r mut self, record: Record<'r, T>) -> LaneRecord<'r, T> {
        LaneRecord { record, lane: self }
    }

    /// Does what an offer has left for when the queue is unlocked.
    pub(crate) fn after_offer(&mut self, may_yield: bool) {
        match self.phase {
            Phase::Cold => {
                self.phase = Phase::Leased;
                let mut stage = self.stage.try_lock();
                if let Some((chunk, _)) = stage.as_mut().and_then(|stage| stage.staged.as_mut()) {
                    chunk.warm();
                }
            }
            // A recall that lasts is waiting for a thread that has lost its core. Going on without
            // a lease would keep it waiting for the rest of this thread's time slice.
            Phase::HeldUp if may_yield => {
                (self.phase, self.unleased) = (Phase::Unleased, 0);
                thread::yield_now();
            }
            Phase::HeldUp => self.phase = Phase::Unleased,
            Phase::Unleased | Phase::Leased => {}
        }
    }

    /// Hands in what is staged, for a lane that is dropped.
    pub(crate) fn retire(&self, queue: &Queue<T>) {
        let mut state = queue.shared.lock();
        let mut stage = self.lock_stage(&state);
        queue.hand_in(&mut stage, &mut state);
        queue.stages.unlist(&mut stage);
    }

    #[inline]
    fn try_lock_stage(&self) -> Option<impl DerefMut<Target = Stage<T>>> {
        (self.phase.may_have_lease()).then(|| self.stage.try_lock())?
    }

    fn lock_stage(&self, _proof: &State) -> impl DerefMut<Target = Stage<T>> + use<'_, T> {
        let stage = self.stage.try_lock();
        stage.expect("others lock a stage only while they hold the queue's lock")
    }

    /// Twice what the last lease was used for, so that leases grow and shrink with use.
    fn next_wish(&mut self, record: Amount) -> Amount {
        let used = self.leased - self.lease.left();
        let wish = (used.times(2)).max(self.wish.divided_by(2));
        self.wish = Amount::new(wish.count.min(LARGEST_LEASE), wish.bytes);
        self.wish.max(record.times(FIRST_LEASE))
    }
}

/// One record of a lane, which its lease did not cover.
pub(crate) struct LaneRecord<'r, T> {
    record: Record<'r, T>,
    lane: &'r mut LaneState<T>,
}

impl<T> Offer<T> for LaneRecord<'_, T> {
    fn request(&self) -> Option<Request> {
        self.record.request()
    }

    fn push(&mut self, queue: &Queue<T>, room: Amount) -> Amount {
        self.lane.unleased = self.lane.unleased.saturating_sub(1);
        self.record.push(queue, room)
    }

    fn push_from_budget(&mut self, queue: &Queue<T>, room: Amount) -> Result<(), Miss> {
        match self.lane.unleased {
            // It has records to hand in, or a lease to ask for. A full queue has no lease out.
            0 => Err(queue.budget.miss()),
            _ => (queue.budget.acquire(room)).map(|()| _ = self.push(queue, room)),
        }
    }

    /// The lane's earlier records go first.
    fn prepare(&mut self, queue: &Queue<T>, state: &mut State) {
        if std::mem::replace(&mut self.lane.phase, Phase::Unleased).may_have_lease() {
            queue.hand_in(&mut self.lane.lock_stage(state), state);
        }
    }

    /// Starts a new lease with the record, if one is to be had.
    fn accept(&mut self, queue: &Queue<T>, state: &mut State, room: Amount) {
        let first = Amount::one(self.record.size);
        let is_worthwhile = |lease: Amount| lease.count > 1 && first.within(lease);
        let available = state.capacity.largest_lease(room);
        let mut size = available.min(self.lane.next_wish(first));
        // The record that fills this batch or the next comes to the lock, and wakes a consumer.
        // With more than that queued, consumers have no time to sleep.
        let (queued, batch) = (state.capacity.queued(), state.due_at());
        let due = [batch, batch.times(2)]
            .into_iter()
            .find(|&due| !queued.reaches(due));
        size = (size.min(batch)).min(due.map_or(batch, |due| queued.short_of(due)));
        if !is_worthwhile(size) {
            state.capacity.admit(self.record.push(queue, room));
            self.lane.unleased = if is_worthwhile(available) {
                0
            } else {
                UNLEASED_RECORDS
            };
            if state.capacity.is_recalling() {
                self.lane.phase = Phase::HeldUp;
            }
            return;
        }
        let lane = &mut *self.lane;
        (lane.leased, lane.unleased, lane.phase) = (size, 0, Phase::Cold);
        let mut chunk = queue.store.cache().take_chunk(size.count as usize);
        if let Some(record) = self.record.slot.take() {
            chunk.push(record, self.record.size);
        }
        let mut stage = lane.lock_stage(state);
        stage.staged = Some((chunk, state.capacity.start_lease(&lane.lease, size, first)));
        queue.stages.list(&lane.stage, &mut stage);
    }
}
