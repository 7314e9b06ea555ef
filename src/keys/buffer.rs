//! The sorted records of one key.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::amount::Amount;
use crate::delivery::{Completion, Positions, Tickets};
use crate::storage::{BufferCache, Contents, Epoch};
use crate::wait::Deadline;

/// A record, with all that the ring knew of it.
pub(crate) struct Item<T> {
    pub(crate) record: T,
    pub(crate) position: u64,
    pub(crate) size: usize,
    pub(crate) epoch: Epoch,
    /// When it is due by time alone.
    pub(crate) due_at: Deadline,
    pub(crate) ticket: Option<Arc<Completion>>,
}

/// A batch that has been taken from a buffer.
pub(crate) struct Taken<T> {
    pub(crate) contents: Contents<T>,
    pub(crate) amount: Amount,
    pub(crate) tickets: Tickets,
}

pub(super) struct Buffer<T> {
    items: VecDeque<Item<T>>,
    amount: Amount,
    pub(super) is_out: bool,
    /// Whether the schedule has yet to learn how full it is.
    pub(super) has_grown: bool,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self {
            items: VecDeque::new(),
            amount: Amount::ZERO,
            is_out: false,
            has_grown: false,
        }
    }
}

impl<T> Buffer<T> {
    pub(super) fn amount(&self) -> Amount {
        self.amount
    }

    pub(super) fn oldest(&self) -> Option<&Item<T>> {
        self.items.front()
    }

    /// The position of the oldest record, if it has one and could hand it out.
    pub(super) fn offer(&self) -> Option<u64> {
        let oldest = self.oldest().filter(|_| !self.is_out);
        oldest.map(|item| item.position)
    }

    /// Whether its key can be forgotten.
    pub(super) fn is_idle(&self) -> bool {
        !self.is_out && self.items.is_empty()
    }

    #[inline]
    pub(super) fn push(&mut self, item: Item<T>) {
        self.amount += Amount::one(item.size);
        if self.items.capacity() == 0 {
            // With many keys, most get no second record.
            self.items.reserve_exact(1);
        }
        self.items.push_back(item);
    }

    pub(super) fn items_mut(&mut self) -> impl Iterator<Item = &mut Item<T>> {
        self.items.iter_mut()
    }

    /// The oldest records that are before the next cut and fit into `limit`.
    fn first_batch(&self, limit: Amount) -> Amount {
        let epoch = self.oldest().map(|item| item.epoch);
        let mut batch = Amount::ZERO;
        for item in &self.items {
            let next = Amount::one(item.size);
            if Some(item.epoch) != epoch || batch.room_for(next, limit).is_none() {
                break;
            }
            batch += next;
        }
        batch
    }

    /// Takes a batch out of a buffer that is not empty.
    pub(super) fn take_batch(&mut self, limit: Amount, cache: &BufferCache<T>) -> Taken<T> {
        let amount = self.first_batch(limit);
        let count = amount.count as usize;
        let positions = self.items.range(..count).map(|item| item.position);
        let mut contents = Contents {
            positions: Positions::listed(positions.collect()),
            records: cache.take_batch(count),
            ..Contents::empty(0, 0)
        };
        let mut tickets = Tickets::new();
        for (index, item) in self.items.drain(..count).enumerate() {
            contents.records.push(item.record);
            contents.size = contents.size.saturating_add(item.size);
            if let Some(ticket) = item.ticket {
                tickets.push((index, ticket));
            }
        }
        self.amount -= amount;
        if self.items.len() <= self.items.capacity() / 4 {
            self.items.shrink_to(2 * self.items.len());
        }
        Taken {
            contents,
            amount,
            tickets,
        }
    }

    pub(super) fn take_all(&mut self) -> VecDeque<Item<T>> {
        self.amount = Amount::ZERO;
        std::mem::take(&mut self.items)
    }
}
