//! The way of records out of the ring and into a batch.

use std::collections::VecDeque;
use std::sync::Arc;

use super::cache::BufferCache;
use super::chunk::Epoch;
use super::entry::{Entry, Single};
use crate::amount::{Amount, saturating_usize};
use crate::delivery::Completion;
use crate::sys::{Backoff, Ring};

/// What to do at a *gap*: a record that has been admitted, but is not in the ring yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnGap {
    Wait,
    /// End the batch there, unless it would be empty.
    EndBatch,
}

/// What was taken out of the store.
#[derive(Default)]
pub(crate) struct Popped {
    pub(crate) amount: Amount,
    /// The sum of the records' sizes, which unlike their charges have no upper bound.
    pub(crate) size: usize,
    pub(crate) tickets: Vec<Arc<Completion>>,
}

/// The entries that have left the ring and are still queued: those that were popped ahead, and one
/// that did not fit its batch, since the ring cannot peek.
pub(super) struct Front<T> {
    pub(super) entries: VecDeque<Entry<T>>,
    /// The records in them.
    pub(super) count: u64,
}

impl<T> Default for Front<T> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            count: 0,
        }
    }
}

pub(super) struct Reader<'s, T> {
    pub(super) ring: &'s Ring<Entry<T>>,
    pub(super) cache: &'s BufferCache<T>,
    pub(super) front: &'s mut Front<T>,
    pub(super) records: &'s mut Vec<T>,
    pub(super) popped: Popped,
}

impl<T> Reader<'_, T> {
    /// Pops until the records reach `limit`, or the next one does not fit or is behind a cut. At
    /// least `limit.count` records have to be queued.
    pub(super) fn read(&mut self, limit: Amount, on_gap: OnGap) {
        let mut epoch = None;
        let mut backoff = Backoff::default();
        while self.popped.amount.count < limit.count {
            let Some(next) = self.peek() else {
                let may_end = on_gap == OnGap::EndBatch && epoch.is_some();
                if may_end || self.popped.amount.reaches(limit) {
                    return;
                }
                // The producer is between its compare-and-swap and its push.
                backoff.snooze();
                continue;
            };
            let (own, first) = (next.epoch(), Amount::one(next.first_size()));
            match self.popped.amount.room_for(first, limit) {
                Some(room) if *epoch.get_or_insert(own) == own => self.add_next(room),
                _ => return,
            }
            self.read_singles(own, limit);
        }
    }

    fn peek(&mut self) -> Option<&Entry<T>> {
        if self.front.count == 0 {
            self.front.push_back(self.ring.pop()?);
        }
        self.front.entries.front()
    }

    /// Adds as much of the first entry as fits into `room`, which is at least one record.
    fn add_next(&mut self, room: Amount) {
        match self.front.pop_front() {
            Some(Entry::One(Single { record, header })) => {
                self.records.push(record);
                self.count(Amount::one(header.size()), header.size());
            }
            Some(Entry::Boxed(boxed)) => {
                self.records.push(boxed.record);
                self.count(Amount::one(boxed.size), boxed.size);
                self.popped.tickets.extend(boxed.ticket);
            }
            Some(Entry::Many(mut chunk)) => {
                let piece = chunk.front(room);
                let size = chunk.unload(piece, self.records);
                self.count(piece, size);
                if chunk.len() == 0 {
                    self.cache.put_chunk(chunk);
                } else {
                    self.front.push_front(Entry::Many(chunk));
                }
            }
            None => {}
        }
    }

    /// The fast path: adds single records for as long as they plainly belong in the batch.
    #[inline]
    fn read_singles(&mut self, epoch: Epoch, limit: Amount) {
        let room = limit - self.popped.amount;
        let (added, rest) = if self.front.count == 0 {
            take_singles(|| self.ring.pop(), self.records, epoch, room)
        } else {
            take_singles(|| self.front.pop_front(), self.records, epoch, room)
        };
        self.count(added, saturating_usize(added.bytes));
        if let Some(entry) = rest {
            self.front.push_front(entry);
        }
    }

    fn count(&mut self, amount: Amount, size: usize) {
        self.popped.amount += amount;
        self.popped.size = self.popped.size.saturating_add(size);
    }
}

/// Returns the amount that it has added to `records`, and the entry that has stopped it.
#[inline]
fn take_singles<T>(
    mut next: impl FnMut() -> Option<Entry<T>>,
    records: &mut Vec<T>,
    epoch: Epoch,
    room: Amount,
) -> (Amount, Option<Entry<T>>) {
    let mut added = Amount::ZERO;
    while added.count < room.count {
        match next() {
            Some(Entry::One(Single { record, header }))
                if header.epoch == epoch && added.bytes + (header.size() as u64) < room.bytes =>
            {
                records.push(record);
                added.count += 1;
                added.bytes += header.size() as u64;
            }
            rest => return (added, rest),
        }
    }
    (added, None)
}

impl<T> Front<T> {
    #[inline]
    pub(super) fn push_back(&mut self, entry: Entry<T>) {
        self.count += entry.len();
        self.entries.push_back(entry);
    }

    fn push_front(&mut self, entry: Entry<T>) {
        self.count += entry.len();
        self.entries.push_front(entry);
    }

    #[inline]
    fn pop_front(&mut self) -> Option<Entry<T>> {
        let entry = self.entries.pop_front()?;
        self.count -= entry.len();
        Some(entry)
    }
}
