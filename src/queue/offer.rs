//! What a producer offers to the queue. This file has single records; see also `run`.

use std::sync::Arc;

use super::parts::Queue;
use crate::amount::Amount;
use crate::capacity::{Miss, Request, Semaphore};
use crate::delivery::Completion;
use crate::storage::Store;

/// Records on their way in. No method runs any of the host program's code.
pub(crate) trait Offer<T> {
    /// The room that it asks for, or `None` if it has no record left.
    fn request(&self) -> Option<Request>;

    /// Pushes as much as fits into `room`, which is at least what it asked for, and returns that.
    fn push(&mut self, store: &Store<T>, room: Amount) -> Amount;

    /// Takes its room without the lock.
    #[inline(always)]
    fn acquire_unlocked(queue: &Queue<T>, room: Amount) -> Result<(), Miss> {
        queue.budget.acquire(room)
    }

    /// Accounts for what it has pushed under the lock.
    #[inline(always)]
    fn charge(capacity: &mut Semaphore, pushed: Amount, in_bulk: bool) {
        capacity.admit(pushed, in_bulk);
    }
}

/// A record that a fast path did not take, and that is now to be offered.
pub(crate) struct Leftover<T> {
    pub(crate) slot: Option<T>,
    pub(crate) size: usize,
}

impl<T> Leftover<T> {
    #[inline]
    pub(crate) fn new(record: T, size: usize) -> Self {
        let slot = Some(record);
        Self { slot, size }
    }
}

/// One record. It stays in its slot until the moment that it is accepted.
pub(crate) struct Record<'r, T> {
    slot: &'r mut Option<T>,
    size: usize,
    ticket: Option<&'r Arc<Completion>>,
    in_bulk: bool,
}

impl<'r, T> Record<'r, T> {
    #[inline]
    pub(crate) fn new(slot: &'r mut Option<T>, size: usize) -> Self {
        Self {
            slot,
            size,
            ticket: None,
            in_bulk: false,
        }
    }

    #[inline]
    pub(super) fn amount(&self) -> Amount {
        Amount::one(self.size)
    }

    #[inline]
    pub(crate) fn with_ticket(self, ticket: &'r Arc<Completion>) -> Self {
        let ticket = Some(ticket);
        Self { ticket, ..self }
    }

    /// Counts the record toward the share of a producer that sends in bulk.
    #[inline]
    pub(crate) fn in_bulk(self) -> Self {
        let in_bulk = true;
        Self { in_bulk, ..self }
    }
}

impl<T> Offer<T> for Record<'_, T> {
    #[inline]
    fn request(&self) -> Option<Request> {
        self.slot.is_some().then(|| Request {
            in_bulk: self.in_bulk,
            ..Request::single(self.amount())
        })
    }

    #[inline(always)]
    fn push(&mut self, store: &Store<T>, _room: Amount) -> Amount {
        store.push(self.slot, self.size, self.ticket);
        self.amount()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_a_lane_enqueues_plainly_counts_toward_its_share() {
        assert!(
            Record::new(&mut Some(()), 0)
                .in_bulk()
                .request()
                .unwrap()
                .in_bulk
        );
    }
}
