//! A pile: records of one key that are to be one batch.

use std::sync::Arc;

use crate::amount::Amount;
use crate::delivery::{Completion, Positions, Tickets};
use crate::storage::{Contents, Epoch, is_snug};
use crate::wait::Deadline;

/// What the ring knew of a record.
pub(crate) struct Note {
    pub(crate) position: u64,
    pub(crate) size: usize,
    pub(crate) ticket: Option<Arc<Completion>>,
}

/// What all records of a pile have in common.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub(super) epoch: Epoch,
    /// When the first is due by time alone.
    pub(super) due_at: Deadline,
}

impl Stamp {
    pub(super) const NONE: Self = Self {
        epoch: 0,
        due_at: Deadline::Never,
    };
}

/// A batch that has been made of a pile.
pub(crate) struct Taken<T> {
    pub(crate) contents: Contents<T>,
    pub(crate) amount: Amount,
    pub(crate) tickets: Tickets,
}

pub(super) struct Pile<T> {
    /// They are apart from their notes, so that their buffer can become the batch's.
    records: Vec<T>,
    pub(super) notes: Vec<Note>,
    /// What the records are charged.
    bytes: u64,
    pub(super) stamp: Stamp,
}

impl<T> Default for Pile<T> {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            notes: Vec::new(),
            bytes: 0,
            stamp: Stamp::NONE,
        }
    }
}

impl<T> Pile<T> {
    pub(super) fn amount(&self) -> Amount {
        Amount::new(self.notes.len() as u64, self.bytes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.notes.is_empty()
    }

    pub(super) fn first_position(&self) -> Option<u64> {
        self.notes.first().map(|note| note.position)
    }

    #[inline]
    pub(super) fn has_room(&self, next: Amount, limit: Amount) -> bool {
        (self.amount() + next).within(limit)
    }

    /// Makes sure of the memory for one more record, and returns for how many it has that in all.
    /// With many keys, most get no second record. The others get to a batch in few steps.
    pub(super) fn make_space(&mut self, limit: Amount) -> u64 {
        if self.notes.len() == self.notes.capacity() {
            let len = self.notes.len() as u64;
            let more = (3 * len).min(limit.count - len).max(1) as usize;
            self.records.reserve_exact(more);
            self.notes.reserve_exact(more);
        }
        self.notes.capacity() as u64
    }

    #[inline(always)]
    pub(super) fn push(&mut self, record: T, note: Note) {
        self.bytes += Amount::one(note.size).bytes;
        self.records.push(record);
        self.notes.push(note);
    }

    /// Moves the first records of `next` here, as far as they fit and no cut is in between.
    pub(super) fn fill_from(&mut self, next: &mut Self, limit: Amount) {
        let mut moved = Amount::ZERO;
        for one in next.notes.iter().map(|note| Amount::one(note.size)) {
            if next.stamp.epoch != self.stamp.epoch || !self.has_room(moved + one, limit) {
                break;
            }
            moved += one;
        }
        if moved.count > 0 {
            self.records
                .extend(next.records.drain(..moved.count as usize));
            self.notes.extend(next.notes.drain(..moved.count as usize));
            self.bytes += moved.bytes;
            next.bytes -= moved.bytes;
            next.records.shrink_to_fit();
            next.notes.shrink_to_fit();
        }
    }

    pub(super) fn into_records(self) -> impl Iterator<Item = (T, Note)> {
        self.records.into_iter().zip(self.notes)
    }

    /// It must not be empty.
    pub(super) fn into_batch(self) -> Taken<T> {
        let amount = self.amount();
        let positions = self.notes.iter().map(|note| note.position);
        let mut contents = Contents {
            positions: Positions::listed(positions.collect()),
            records: self.records,
            ..Contents::empty(0, 0)
        };
        if !is_snug(contents.records.capacity(), contents.records.len()) {
            contents.records.shrink_to_fit();
        }
        let mut tickets = Tickets::new();
        for (index, note) in self.notes.into_iter().enumerate() {
            contents.size = contents.size.saturating_add(note.size);
            if let Some(ticket) = note.ticket {
                tickets.push((index, ticket));
            }
        }
        Taken {
            contents,
            amount,
            tickets,
        }
    }
}
