//! What a producer offers to the queue. This file has single records; see also `run` and `lane`.

use std::convert::Infallible;
use std::sync::Arc;

use crate::amount::Amount;
use crate::capacity::{Miss, Request};
use crate::delivery::Completion;
use crate::queue::Queue;
use crate::state::locked::State;

/// Records on their way in. None of these methods runs any of the host program's code.
pub(crate) trait Offer<T> {
    /// The room that it asks for, or `None` if it has no record left.
    fn request(&self) -> Option<Request>;

    /// Pushes as much as fits into `room`, which is at least what it asked for, and returns that.
    fn push(&mut self, queue: &Queue<T>, room: Amount) -> Amount;

    /// Takes `room` from the budget, and pushes all records into it.
    #[inline]
    fn push_from_budget(&mut self, queue: &Queue<T>, room: Amount) -> Result<(), Miss> {
        queue.budget.acquire(room)?;
        self.push(queue, room);
        Ok(())
    }

    /// Runs under the lock, before room is looked for.
    fn prepare(&mut self, _queue: &Queue<T>, _state: &mut State) {}

    /// Runs under the lock, to fill `room` and account for it.
    #[inline]
    fn accept(&mut self, queue: &Queue<T>, state: &mut State, room: Amount) {
        state.capacity.admit(self.push(queue, room));
    }
}

/// A record that a fast path did not take, and that is now to be offered.
pub(crate) struct Leftover<T> {
    pub(crate) slot: Option<T>,
    size: usize,
}

impl<T> Leftover<T> {
    #[inline]
    pub(crate) fn new(record: T, size: usize) -> Self {
        let slot = Some(record);
        Self { slot, size }
    }

    pub(crate) fn offer(&mut self) -> Record<'_, T> {
        Record::new(&mut self.slot, self.size)
    }
}

/// One record. It stays in its slot until the moment that it is accepted.
pub(crate) struct Record<'r, T> {
    pub(crate) slot: &'r mut Option<T>,
    pub(crate) size: usize,
}

impl<'r, T> Record<'r, T> {
    pub(crate) fn new(slot: &'r mut Option<T>, size: usize) -> Self {
        Self { slot, size }
    }

    /// Runs the sizer on the record where it is.
    #[inline]
    pub(crate) fn sized(queue: &Queue<T>, slot: &'r mut Option<T>) -> Self {
        let size = slot.as_ref().map_or(0, |record| queue.size_of(record));
        Self { slot, size }
    }

    #[inline]
    fn push_as(&mut self, queue: &Queue<T>, tracked: bool) -> Amount {
        if let Some(record) = self.slot.take() {
            queue.store.push(record, self.size, tracked);
        }
        Amount::one(self.size)
    }
}

impl<T> Offer<T> for Record<'_, T> {
    fn request(&self) -> Option<Request> {
        (self.slot.is_some()).then(|| Request::exactly(Amount::one(self.size)))
    }

    #[inline]
    fn push(&mut self, queue: &Queue<T>, _room: Amount) -> Amount {
        self.push_as(queue, false)
    }
}

/// One record with a ticket.
pub(crate) struct TrackedRecord<'r, T> {
    pub(crate) record: Record<'r, T>,
    pub(crate) ticket: &'r Arc<Completion>,
}

impl<T> Offer<T> for TrackedRecord<'_, T> {
    fn request(&self) -> Option<Request> {
        self.record.request()
    }

    fn push(&mut self, queue: &Queue<T>, _room: Amount) -> Amount {
        let push = || Ok::<_, Infallible>(self.record.push_as(queue, true));
        let Ok(pushed) = queue.tickets.add(self.ticket, push);
        pushed
    }

    /// The permits too are taken under the tickets' lock. Otherwise the ticket could be added
    /// after a failure has answered all that there are.
    #[inline]
    fn push_from_budget(&mut self, queue: &Queue<T>, room: Amount) -> Result<(), Miss> {
        queue.tickets.add(self.ticket, || {
            queue.budget.acquire(room)?;
            self.record.push_as(queue, true);
            Ok(())
        })
    }
}
