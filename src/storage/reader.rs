//! The way of records out of the ring and into a batch.

use super::cache::BufferCache;
use super::entry::{Entry, Single};
use super::front::Front;
use crate::amount::{Amount, saturating_usize};
use crate::sys::Ring;

pub(super) struct Reader<'s, T> {
    pub(super) ring: &'s Ring<Entry<T>>,
    pub(super) cache: &'s BufferCache<T>,
    pub(super) front: &'s mut Front<T>,
    /// Whether the batch may be left unfinished, and so has to be able to shrink.
    pub(super) keeps_sizes: bool,
}

impl<T> Reader<'_, T> {
    /// Pops until the records reach `limit`, or the next one does not fit or is behind a cut.
    /// Returns false if the ring has run out before that.
    pub(super) fn read(&mut self, limit: Amount) -> bool {
        while self.front.popped.amount.count < limit.count {
            if self.front.entries.is_empty() {
                self.front.entries.extend(self.ring.pop());
            }
            let popped = self.front.popped.amount;
            let Some(next) = self.front.entries.front() else {
                return popped.reaches(limit);
            };
            if popped.count == 0 {
                self.front.epoch = next.epoch();
            }
            match popped.room_for(Amount::one(next.first_size()), limit) {
                Some(room) if next.epoch() == self.front.epoch => self.add_next(room),
                _ => return true,
            }
            if self.front.entries.is_empty() {
                self.read_singles(limit - self.front.popped.amount);
            }
        }
        true
    }

    /// Adds as much of the first entry as fits into `room`, which is at least one record.
    fn add_next(&mut self, room: Amount) {
        let front = &mut *self.front;
        let size = match front.entries.pop_front() {
            Some(Entry::One(Single { record, header })) => {
                front.records.push(record);
                header.size()
            }
            Some(Entry::Boxed(boxed)) => {
                let ticket = boxed.ticket.map(|ticket| (front.records.len(), ticket));
                front.popped.tickets.extend(ticket);
                front.records.push(boxed.record);
                boxed.size
            }
            Some(Entry::Many(mut chunk)) => {
                let piece = chunk.piece(room);
                if self.keeps_sizes {
                    let sizes = &chunk.sizes()[..piece.count as usize];
                    front.sizes.extend_from_slice(sizes);
                }
                let size = chunk.unload(piece, &mut front.records);
                front.popped.add(piece, size);
                if chunk.len() == 0 {
                    self.cache.put_chunk(chunk);
                } else {
                    front.entries.push_front(Entry::Many(chunk));
                }
                return;
            }
            None => return,
        };
        front.popped.add(Amount::one(size), size);
        front.sizes.extend(self.keeps_sizes.then_some(size));
    }

    /// The fast path: pops single records for as long as they plainly fit into `room`.
    #[inline]
    fn read_singles(&mut self, room: Amount) {
        let front = &mut *self.front;
        let mut added = Amount::ZERO;
        while added.count < room.count {
            match self.ring.pop() {
                Some(Entry::One(Single { record, header }))
                    if header.epoch == front.epoch
                        && added.bytes + (header.size() as u64) < room.bytes =>
                {
                    front.records.push(record);
                    if self.keeps_sizes {
                        front.sizes.push(header.size());
                    }
                    added.count += 1;
                    added.bytes += header.size() as u64;
                }
                other => {
                    front.entries.extend(other);
                    break;
                }
            }
        }
        front.popped.add(added, saturating_usize(added.bytes));
    }
}
