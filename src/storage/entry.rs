//! What a slot of the ring holds.

use std::sync::Arc;

use super::chunk::{Chunk, Epoch};
use crate::amount::Amount;
use crate::delivery::Completion;

/// Whether each move of a record takes much stack.
pub(super) const fn is_large<T>() -> bool {
    size_of::<T>() > 4096
}

/// Runs `work`, which moves entries. Large ones get a frame of their own, because the compiler
/// keeps a place for each move in a function for as long as any of its calls lasts.
#[inline(always)]
pub(super) fn apart<T, R>(work: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn call<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    if const { is_large::<T>() } {
        call(work)
    } else {
        work()
    }
}

pub(super) enum Entry<T> {
    One(Single<T>),
    Boxed(Box<Boxed<T>>),
    Many(Box<Chunk<T>>),
}

/// The record comes first, so that copying it out of a popped entry reads just what the pop has
/// written. A read across two recent writes would stall the processor.
#[repr(C)]
pub(super) struct Single<T> {
    pub(super) record: T,
    pub(super) header: Header,
}

/// A record that a header cannot describe: it has a size of 16 MiB or more, or it has left the
/// ring with a ticket.
pub(super) struct Boxed<T> {
    pub(super) record: T,
    pub(super) size: usize,
    pub(super) epoch: Epoch,
    pub(super) ticket: Option<Arc<Completion>>,
}

/// A record's size and epoch in one word. A second word in each slot costs a tenth of the speed.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct Header {
    size: [u8; 3],
    /// The compiler uses the other values of this byte to tell the kinds of entry apart.
    pub(super) is_tracked: bool,
    /// For a tracked record in the ring, this is the number of its ticket.
    pub(super) epoch: Epoch,
}

impl Header {
    /// Returns `None` from 16 MiB up.
    #[inline]
    pub(super) fn new(size: usize, epoch: Epoch) -> Option<Self> {
        let [size_bytes @ .., _] = (size as u32).to_le_bytes();
        (size < 1 << 24).then_some(Self {
            size: size_bytes,
            is_tracked: false,
            epoch,
        })
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        let [low, middle, high] = self.size;
        u32::from_le_bytes([low, middle, high, 0]) as usize
    }
}

impl<T> Entry<T> {
    /// The size of a slot, which is an entry and the ring's stamp.
    pub(super) const SLOT: usize = size_of::<(usize, Self)>();

    pub(super) fn new(
        record: T,
        size: usize,
        epoch: Epoch,
        ticket: Option<Arc<Completion>>,
    ) -> Self {
        match Header::new(size, epoch) {
            Some(header) if ticket.is_none() => Self::One(Single { record, header }),
            _ => Self::Boxed(Box::new(Boxed {
                record,
                size,
                epoch,
                ticket,
            })),
        }
    }

    pub(super) fn epoch(&self) -> Epoch {
        match self {
            Self::One(single) => single.header.epoch,
            Self::Boxed(boxed) => boxed.epoch,
            Self::Many(chunk) => chunk.epoch,
        }
    }

    /// The room that `popped` leaves under `limit`, if its first record fits into that.
    #[inline]
    pub(super) fn room_after(&self, popped: Amount, limit: Amount) -> Option<Amount> {
        let first_size = match self {
            Self::One(single) => single.header.size(),
            Self::Boxed(boxed) => boxed.size,
            // Its sizes are in another core's cache, and fetching one takes a tenth of a poll.
            Self::Many(chunk) if (popped + chunk.amount()).within(limit) => {
                return Some(limit - popped);
            }
            Self::Many(chunk) => chunk.first_size(),
        };
        popped.room_for(Amount::one(first_size), limit)
    }

    pub(super) fn len(&self) -> u64 {
        match self {
            Self::One(_) | Self::Boxed(_) => 1,
            Self::Many(chunk) => chunk.len() as u64,
        }
    }

    /// Puts back the ticket of a single record.
    pub(super) fn with_ticket(self, ticket: Option<Arc<Completion>>) -> Self {
        match self {
            Self::One(Single { record, header }) if ticket.is_some() => {
                Self::new(record, header.size(), header.epoch, ticket)
            }
            Self::Boxed(mut boxed) => {
                boxed.ticket = ticket;
                Self::Boxed(boxed)
            }
            entry => entry,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The manual gives this formula.
    #[test]
    #[cfg(target_pointer_width = "64")]
    fn a_slot_is_the_record_in_whole_words_and_16_bytes() {
        assert_eq!([Entry::<()>::SLOT, Entry::<u8>::SLOT], [24, 24]);
        assert_eq!([Entry::<u64>::SLOT, Entry::<String>::SLOT], [24, 40]);
        assert_eq!(Entry::<[u8; 33]>::SLOT, 56);
    }

    #[test]
    fn a_header_holds_sizes_below_16_mib() {
        let size = |size| Header::new(size, 0).map(Header::size);
        assert_eq!(size(0xab_cdef), Some(0xab_cdef));
        assert_eq!(size((1 << 24) - 1), Some((1 << 24) - 1));
        assert_eq!(size(1 << 24), None);
    }

    #[test]
    fn a_record_is_large_beyond_a_page() {
        assert!(!is_large::<[u8; 4096]>() && is_large::<[u8; 4097]>());
    }
}
