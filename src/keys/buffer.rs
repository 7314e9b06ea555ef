//! The sorted records of one key.

use std::collections::VecDeque;
use std::mem;

use super::pile::{Item, Pile, Stamp, Taken};
use crate::amount::Amount;
use crate::delivery::Tickets;
use crate::storage::Epoch;

pub(super) struct Buffer<T> {
    /// The piles that have taken no more, with the oldest first, and their amount.
    sealed: VecDeque<Pile<T>>,
    sealed_amount: Amount,
    /// The latest pile, which may be empty.
    open: Pile<T>,
    /// While the open pile stays below this, it takes records *quietly*: it has the memory, the key
    /// does not become full, and the schedule knows that it has grown.
    quiet_below: Amount,
    /// A new pile gets the memory for this many records at once.
    expected: u64,
    pub(super) is_out: bool,
    has_grown: bool,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self {
            sealed: VecDeque::new(),
            sealed_amount: Amount::ZERO,
            open: Pile::default(),
            quiet_below: Amount::ZERO,
            expected: 0,
            is_out: false,
            has_grown: false,
        }
    }
}

impl<T> Buffer<T> {
    pub(super) fn amount(&self) -> Amount {
        self.sealed_amount + self.open.amount()
    }

    pub(super) fn oldest(&self) -> &Pile<T> {
        self.sealed.front().unwrap_or(&self.open)
    }

    pub(super) fn first_position(&self) -> Option<u64> {
        self.oldest().first().map(|note| note.position)
    }

    /// The position of the oldest record, if it has one and could hand it out.
    pub(super) fn offer(&self) -> Option<u64> {
        self.first_position().filter(|_| !self.is_out)
    }

    /// Whether its key can be forgotten.
    pub(super) fn is_idle(&self) -> bool {
        !self.is_out && self.amount().count == 0
    }

    /// Notes whether the schedule has yet to learn how full it is, and returns whether that was so.
    pub(super) fn set_grown(&mut self, has_grown: bool) -> bool {
        self.end_quiet();
        mem::replace(&mut self.has_grown, has_grown)
    }

    pub(super) fn expected(&self) -> u64 {
        self.expected
    }

    /// If that is less than before, the open pile gives up the memory that it got in advance.
    pub(super) fn expect(&mut self, records: u64) {
        if records < mem::replace(&mut self.expected, records) {
            self.end_quiet();
            self.open.shrink();
        }
    }

    fn end_quiet(&mut self) {
        self.quiet_below = Amount::ZERO;
    }

    /// The open pile, if it takes such a record quietly. That halves the work of sorting it.
    #[inline(always)]
    pub(super) fn quiet_pile(&mut self, size: usize, epoch: Epoch) -> Option<&mut Pile<T>> {
        let Amount { count, bytes } = self.open.amount();
        let is_quiet = count + 1 < self.quiet_below.count
            && bytes + Amount::one(size).bytes < self.quiet_below.bytes
            && epoch == self.open.stamp.epoch;
        is_quiet.then_some(&mut self.open)
    }

    pub(super) fn push(&mut self, item: Item<T>, stamp: Stamp, limit: Amount) {
        if !self.open.takes(item.note.size, stamp.epoch, limit) {
            self.open.shrink();
            self.sealed_amount += self.open.amount();
            self.sealed.push_back(mem::take(&mut self.open));
        }
        if self.open.is_empty() {
            self.open.stamp = stamp;
        }
        let space = Amount::new(self.open.make_space(self.expected, limit) + 1, u64::MAX);
        self.open.push(item);
        self.quiet_below = if self.sealed_amount.reaches(limit) {
            space.min(limit)
        } else {
            space.min(limit - self.sealed_amount)
        };
    }

    fn take_oldest(&mut self) -> Pile<T> {
        self.end_quiet();
        let Some(oldest) = self.sealed.pop_front() else {
            return mem::take(&mut self.open);
        };
        self.sealed_amount -= oldest.amount();
        if self.sealed.len() <= self.sealed.capacity() / 4 {
            self.sealed.shrink_to_fit();
        }
        oldest
    }

    /// Takes the oldest record, if `is_taken` holds for its size and epoch.
    pub(super) fn pop_if(
        &mut self,
        is_taken: impl FnOnce(usize, Epoch) -> bool,
    ) -> Option<Item<T>> {
        let size = self.oldest().first()?.size;
        if !is_taken(size, self.oldest().stamp.epoch) {
            return None;
        }
        self.end_quiet();
        let Some(sealed) = self.sealed.front_mut() else {
            return self.open.pop();
        };
        self.sealed_amount -= Amount::one(size);
        let popped = sealed.pop();
        if sealed.is_empty() {
            self.take_oldest();
        }
        popped
    }

    /// Takes a batch out of a buffer that is not empty. That is its oldest pile, unless the limit
    /// has changed since.
    pub(super) fn take_batch(&mut self, limit: Amount) -> Taken<T> {
        let mut batch = Pile::default();
        batch.stamp = self.oldest().stamp;
        if self.oldest().amount().within(limit) {
            batch = self.take_oldest();
        }
        while let Some(item) = self.pop_if(|size, epoch| batch.takes(size, epoch, limit)) {
            batch.make_space(0, limit);
            batch.push(item);
        }
        batch.into_batch()
    }

    pub(super) fn take_tickets(&mut self, tickets: &mut Tickets) {
        let piles = self.sealed.iter_mut().chain([&mut self.open]);
        tickets.extend(piles.flat_map(Pile::take_tickets));
    }
}
