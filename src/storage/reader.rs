//! The way of records out of the ring and into a batch.

use super::cache::BufferCache;
use super::entry::{Entry, Single};
use super::front::Front;
use super::tickets::TicketList;
use crate::amount::{Amount, saturating_usize};
use crate::sys::Ring;

pub(super) struct Reader<'s, T> {
    pub(super) ring: &'s Ring<Entry<T>>,
    pub(super) tickets: &'s TicketList,
    pub(super) cache: &'s BufferCache<T>,
    pub(super) front: &'s mut Front<T>,
    /// Whether the batch may be left unfinished, and so has to be able to shrink.
    pub(super) keeps_sizes: bool,
}

impl<T> Reader<'_, T> {
    /// Pops until the records reach `limit`, or the next one does not fit or is behind a cut.
    /// Returns false if the ring has run out before that.
    pub(super) fn read(&mut self, limit: Amount) -> bool {
        let mut next = None;
        while self.front.popped.amount.count < limit.count {
            let popped = self.front.popped.amount;
            let Some(entry) = next.take().or_else(|| self.pop()) else {
                return popped.reaches(limit);
            };
            if popped.count == 0 {
                self.front.epoch = entry.epoch();
            }
            match popped.room_for(Amount::one(entry.first_size()), limit) {
                Some(room) if entry.epoch() == self.front.epoch => self.add(entry, room),
                _ => {
                    self.front.entries.push_front(entry);
                    return true;
                }
            }
            if self.front.entries.is_empty() {
                next = self.read_singles(limit - self.front.popped.amount);
            }
        }
        true
    }

    #[inline]
    fn pop(&mut self) -> Option<Entry<T>> {
        let next = self.front.entries.pop_front();
        next.or_else(|| self.pop_ring())
    }

    /// Pops an entry from the ring, and joins it with its ticket.
    #[inline]
    pub(super) fn pop_ring(&mut self) -> Option<Entry<T>> {
        match self.ring.pop()? {
            Entry::One(Single { record, header }) if header.is_tracked => {
                let own = self
                    .tickets
                    .take(header.epoch, &mut self.front.early_tickets);
                Some(Entry::new(
                    record,
                    header.size(),
                    own.epoch,
                    Some(own.ticket),
                ))
            }
            entry => Some(entry),
        }
    }

    /// Adds as much of `entry` as fits into `room`, which is at least one record.
    #[inline]
    fn add(&mut self, entry: Entry<T>, room: Amount) {
        let front = &mut *self.front;
        let size = match entry {
            Entry::One(Single { record, header }) => {
                front.records.push(record);
                header.size()
            }
            Entry::Boxed(boxed) => {
                if let Some(ticket) = boxed.ticket {
                    front.popped.tickets.push((front.records.len(), ticket));
                }
                front.records.push(boxed.record);
                boxed.size
            }
            Entry::Many(mut chunk) => {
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
        };
        front.popped.add(Amount::one(size), size);
        if self.keeps_sizes {
            front.sizes.push(size);
        }
    }

    /// The fast path: pops single records for as long as they plainly fit into `room`. Returns
    /// the entry that has stopped it.
    #[inline]
    fn read_singles(&mut self, room: Amount) -> Option<Entry<T>> {
        let front = &mut *self.front;
        let mut added = Amount::ZERO;
        let rest = loop {
            if added.count == room.count {
                break None;
            }
            let (record, header) = match self.ring.pop() {
                Some(Entry::One(Single { record, header })) => (record, header),
                other => break other,
            };
            let size = header.size();
            let fits = added.bytes + (size as u64) < room.bytes;
            if header.is_tracked {
                let own = self.tickets.take(header.epoch, &mut front.early_tickets);
                if !fits || own.epoch != front.epoch {
                    break Some(Entry::new(record, size, own.epoch, Some(own.ticket)));
                }
                front.popped.tickets.push((front.records.len(), own.ticket));
            } else if !fits || header.epoch != front.epoch {
                break Some(Entry::One(Single { record, header }));
            }
            front.records.push(record);
            if self.keeps_sizes {
                front.sizes.push(size);
            }
            added.count += 1;
            added.bytes += size as u64;
        };
        front.popped.add(added, saturating_usize(added.bytes));
        rest
    }
}
