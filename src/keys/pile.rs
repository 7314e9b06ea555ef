//! A pile: records of one key that are to be one batch.

use std::collections::VecDeque;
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
    records: VecDeque<T>,
    pub(super) notes: VecDeque<Note>,
    /// What the records are charged.
    bytes: u64,
    pub(super) stamp: Stamp,
}

impl<T> Default for Pile<T> {
    fn default() -> Self {
        Self {
            records: VecDeque::new(),
            notes: VecDeque::new(),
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
        self.notes.front().map(|note| note.position)
    }

    /// Whether a record belongs in the same batch as these.
    pub(super) fn takes(&self, size: usize, epoch: Epoch, limit: Amount) -> bool {
        let fits = self.amount().room_for(Amount::one(size), limit).is_some();
        fits && (self.is_empty() || epoch == self.stamp.epoch)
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
        self.records.push_back(record);
        self.notes.push_back(note);
    }

    pub(super) fn pop(&mut self) -> Option<(T, Note)> {
        let (record, note) = self.records.pop_front().zip(self.notes.pop_front())?;
        self.bytes -= Amount::one(note.size).bytes;
        if self.notes.len() <= self.notes.capacity() / 4 {
            self.records.shrink_to_fit();
            self.notes.shrink_to_fit();
        }
        Some((record, note))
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
            records: self.records.into(),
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
