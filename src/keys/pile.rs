//! A pile: records of one key that are to be one batch.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::amount::Amount;
use crate::delivery::{Completion, Positions, Tickets};
use crate::storage::{Contents, Epoch, is_snug};
use crate::wait::Deadline;

#[derive(Clone, Copy)]
pub(crate) struct Note {
    pub(crate) position: u64,
    pub(crate) size: usize,
}

/// A record, with what the ring knew of it.
pub(crate) struct Item<T> {
    pub(crate) record: T,
    pub(crate) note: Note,
    pub(crate) ticket: Option<Arc<Completion>>,
}

/// What all records of a pile have in common.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub(super) epoch: Epoch,
    /// When the first is due by time alone.
    pub(super) due_at: Deadline,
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
    notes: VecDeque<Note>,
    /// Each has the position of its record.
    tickets: VecDeque<(u64, Arc<Completion>)>,
    /// What the records are charged.
    bytes: u64,
    pub(super) stamp: Stamp,
}

impl<T> Default for Pile<T> {
    fn default() -> Self {
        Self {
            records: VecDeque::new(),
            notes: VecDeque::new(),
            tickets: VecDeque::new(),
            bytes: 0,
            stamp: Stamp {
                epoch: 0,
                due_at: Deadline::Never,
            },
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

    pub(super) fn first(&self) -> Option<Note> {
        self.notes.front().copied()
    }

    /// Whether a record belongs in the same batch as these.
    pub(super) fn takes(&self, size: usize, epoch: Epoch, limit: Amount) -> bool {
        let fits = self.amount().room_for(Amount::one(size), limit).is_some();
        fits && (self.is_empty() || epoch == self.stamp.epoch)
    }

    /// Makes sure of the memory for one more record, and returns for how many it has that in all.
    /// It starts with room for the `expected` records, and gets to a batch in few steps.
    pub(super) fn make_space(&mut self, expected: u64, limit: Amount) -> u64 {
        if self.notes.len() == self.notes.capacity() {
            let len = self.notes.len() as u64;
            let capacity = (4 * len).max(expected).min(limit.count).max(len + 1);
            self.records.reserve_exact((capacity - len) as usize);
            self.notes.reserve_exact((capacity - len) as usize);
        }
        self.notes.capacity() as u64
    }

    /// Frees the memory of a pile that is mostly empty.
    pub(super) fn shrink(&mut self) {
        if self.notes.len() <= self.notes.capacity() / 4 {
            self.records.shrink_to_fit();
            self.notes.shrink_to_fit();
            self.tickets.shrink_to_fit();
        }
    }

    #[inline(always)]
    pub(super) fn push_untracked(&mut self, record: T, note: Note) {
        self.bytes += Amount::one(note.size).bytes;
        self.records.push_back(record);
        self.notes.push_back(note);
    }

    pub(super) fn push(&mut self, item: Item<T>) {
        let ticket = item.ticket.map(|ticket| (item.note.position, ticket));
        self.tickets.extend(ticket);
        self.push_untracked(item.record, item.note);
    }

    pub(super) fn pop(&mut self) -> Option<Item<T>> {
        let (record, note) = self.records.pop_front().zip(self.notes.pop_front())?;
        let is_tracked = self
            .tickets
            .front()
            .is_some_and(|own| own.0 == note.position);
        let ticket = is_tracked.then(|| self.tickets.pop_front()).flatten();
        self.bytes -= Amount::one(note.size).bytes;
        self.shrink();
        Some(Item {
            record,
            note,
            ticket: ticket.map(|(_, ticket)| ticket),
        })
    }

    /// Each comes with its record's index.
    pub(super) fn take_tickets(&mut self) -> Tickets {
        let index = |position| self.notes.partition_point(|note| note.position < position);
        let tickets = self.tickets.drain(..);
        Vec::from_iter(tickets.map(|(position, ticket)| (index(position), ticket)))
    }

    /// It must not be empty.
    pub(super) fn into_batch(mut self) -> Taken<T> {
        let amount = self.amount();
        let tickets = self.take_tickets();
        let mut records = Vec::from(self.records);
        if !is_snug(records.capacity(), records.len()) {
            records.shrink_to_fit();
        }
        let notes = Vec::from(self.notes);
        let sizes = notes.iter().map(|note| note.size);
        let contents = Contents {
            positions: Positions::listed(notes.iter().map(|note| note.position).collect()),
            size: sizes.fold(0, usize::saturating_add),
            records,
            epoch: self.stamp.epoch,
            ..Contents::empty(0, 0)
        };
        Taken {
            contents,
            amount,
            tickets,
        }
    }
}
