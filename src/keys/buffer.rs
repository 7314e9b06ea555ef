//! The sorted records of one key.

use std::collections::VecDeque;
use std::mem;

use super::pile::{Note, Pile, Stamp, Taken};
use crate::amount::Amount;
use crate::storage::Epoch;

pub(super) struct Buffer<T> {
    /// The piles that have taken no more, with the oldest first.
    sealed: VecDeque<Pile<T>>,
    /// The latest pile, which may be empty.
    open: Pile<T>,
    /// The amount of the sealed piles.
    sealed_amount: Amount,
    /// While the open pile stays below this, it takes records *quietly*: it has the memory, the key
    /// does not become full, and the schedule knows that it has grown.
    quiet_below: Amount,
    pub(super) is_out: bool,
    /// Whether the schedule has yet to learn how full it is.
    has_grown: bool,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self {
            sealed: VecDeque::new(),
            open: Pile::default(),
            sealed_amount: Amount::ZERO,
            quiet_below: Amount::ZERO,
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

    /// The position of the oldest record, if it has one and could hand it out.
    pub(super) fn offer(&self) -> Option<u64> {
        self.oldest().first_position().filter(|_| !self.is_out)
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

    fn end_quiet(&mut self) {
        self.quiet_below = Amount::ZERO;
    }

    /// The fast path, which halves the work of sorting a record.
    #[inline(always)]
    pub(super) fn takes_quietly(&self, size: usize, epoch: Epoch) -> bool {
        let Amount { count, bytes } = self.open.amount();
        count + 1 < self.quiet_below.count
            && bytes + Amount::one(size).bytes < self.quiet_below.bytes
            && epoch == self.open.stamp.epoch
    }

    #[inline(always)]
    pub(super) fn push_quietly(&mut self, record: T, note: Note) {
        self.open.push(record, note);
    }

    pub(super) fn push(&mut self, record: T, note: Note, stamp: Stamp, limit: Amount) {
        if !self.open.takes(note.size, stamp.epoch, limit) {
            self.seal();
        }
        if self.open.is_empty() {
            self.open.stamp = stamp;
        }
        let space = Amount::new(self.open.make_space(limit) + 1, u64::MAX);
        self.open.push(record, note);
        self.quiet_below = if self.sealed_amount.reaches(limit) {
            space.min(limit)
        } else {
            space.min(limit - self.sealed_amount)
        };
    }

    fn seal(&mut self) {
        if !self.open.is_empty() {
            self.sealed_amount += self.open.amount();
            self.sealed.push_back(mem::take(&mut self.open));
        }
    }

    pub(super) fn notes_mut(&mut self) -> impl Iterator<Item = &mut Note> {
        let piles = self.sealed.iter_mut().chain([&mut self.open]);
        piles.flat_map(|pile| &mut pile.notes)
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
    fn pop_if(&mut self, is_taken: impl FnOnce(usize, Epoch) -> bool) -> Option<(T, Note)> {
        let oldest = self.oldest();
        let size = oldest.notes.front()?.size;
        if !is_taken(size, oldest.stamp.epoch) {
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
        while let Some((record, note)) = self.pop_if(|size, epoch| batch.takes(size, epoch, limit))
        {
            batch.make_space(limit);
            batch.push(record, note);
        }
        batch.into_batch()
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = (T, Note)> + use<T> {
        self.seal();
        self.sealed_amount = Amount::ZERO;
        self.end_quiet();
        let piles = mem::take(&mut self.sealed).into_iter();
        piles.flat_map(Pile::into_records)
    }
}
