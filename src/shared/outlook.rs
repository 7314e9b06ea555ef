//! What a yielding thread can learn of the accounts without their lock.
//!
//! It may be out of date, and decides only whether and when a thread takes a lock. So
//! all accesses are relaxed, and loom need not see them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::accounts::Accounts;
use crate::amount::Amount;
use crate::inlet::Word;

#[derive(Default)]
pub(crate) struct Outlook {
    /// A batch may be due when the budget falls below either of these. They rarely change.
    due_below_count: AtomicU64,
    due_below_bytes: AtomicU64,
    is_closed: AtomicBool,
    /// Whether a poll is looking, and is likely to take the batch that there is.
    is_busy: CachePadded<AtomicBool>,
}

impl Outlook {
    #[inline]
    pub(super) fn show(&self, accounts: &Accounts) {
        let room = accounts.limits.queue().min(Word::MAX) + Amount::new(1, 1);
        let due_below = room - accounts.kept() - accounts.look_at;
        if (due_below, accounts.is_closed()) != (self.due_below(), self.is_closed()) {
            self.due_below_count.store(due_below.count, Relaxed);
            self.due_below_bytes.store(due_below.bytes, Relaxed);
            self.is_closed.store(accounts.is_closed(), Relaxed);
        }
    }

    #[inline]
    fn due_below(&self) -> Amount {
        let count = self.due_below_count.load(Relaxed);
        Amount::new(count, self.due_below_bytes.load(Relaxed))
    }

    #[inline]
    pub(crate) fn show_busy(&self, is_busy: bool) {
        self.is_busy.store(is_busy, Relaxed);
    }

    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        self.is_busy.load(Relaxed)
    }

    /// Whether a poll may have something to do, with this `budget`.
    #[inline]
    pub(crate) fn has_batch(&self, budget: Word) -> bool {
        !self.due_below().within(budget.amount())
    }

    /// Whether a consumer will release room without being asked.
    #[inline]
    pub(crate) fn expects_room(&self, budget: Word) -> bool {
        !budget.has(Word::WATCHED) && !self.is_closed() && self.has_batch(budget)
    }

    /// It is true for a thread that has seen a call return which closed the queue.
    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use crate::Builder;

    #[test]
    fn a_producer_expects_room_only_from_a_full_batch_in_an_open_queue() {
        let builder = Builder::new().max_queue_size(8).max_batch_size(4);
        let (producer, consumer) = builder.build().unwrap();
        let shared = &producer.queue().shared;
        let expects_room = || shared.outlook.expects_room(shared.budget.word());
        // The first poll says how much the consumer waits for.
        consumer.try_poll().unwrap();
        producer.enqueue_batch(&mut vec![0; 3]).unwrap();
        assert!(!expects_room());
        producer.enqueue(0).unwrap();
        assert!(expects_room());
        consumer.close();
        assert!(!expects_room());
    }
}
