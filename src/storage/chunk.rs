//! A chunk: records that pass through the ring as one entry, from `enqueue_batch` or from a lane.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};

use super::sizer::Sizer;
use crate::amount::{Amount, MAX_RECORDS, MAX_WEIGHT};

/// The number of cuts before an entry. It wraps.
///
/// A position could not mark a cut, because a record that is admitted before the cut can reach the
/// ring behind one that is enqueued after it.
pub(crate) type Epoch = u32;

/// The largest chunk that is warmed.
const WARM_BYTES: usize = 256 << 10;

pub(crate) struct Chunk<T> {
    records: VecDeque<T>,
    /// Ends with the sizes of `records`. They are kept because the chunk may be split, and a sizer
    /// need not give the same answer twice.
    sizes: Vec<usize>,
    /// The bytes that `records` are charged. The sum wraps, and so is exact for as many records as
    /// a queue can hold.
    weight: u64,
    pub(super) epoch: Epoch,
    /// The chunk below this one, while it is in the cache.
    pub(super) below: Option<Box<Self>>,
}

impl<T> Chunk<T> {
    pub(super) fn with_capacity(capacity: usize) -> Box<Self> {
        Box::new(Self {
            records: VecDeque::with_capacity(capacity),
            sizes: Vec::with_capacity(capacity),
            weight: 0,
            epoch: 0,
            below: None,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    /// For how many records it has memory. Records of no size need that only for their sizes.
    pub(super) fn capacity(&self) -> usize {
        match size_of::<T>() {
            0 => self.sizes.capacity(),
            _ => self.records.capacity(),
        }
    }

    /// The bytes that it has allocated.
    pub(super) fn footprint(&self) -> usize {
        let sizes = self.sizes.capacity() * size_of::<usize>();
        size_of::<Self>() + self.capacity() * size_of::<T>() + sizes
    }

    /// Readies an empty chunk for new records.
    pub(super) fn reset(&mut self) {
        debug_assert!(self.records.is_empty());
        self.records.clear();
        self.sizes.clear();
        self.weight = 0;
    }

    /// The amount of all its records, or more than any limit if that cannot be told.
    pub(crate) fn amount(&self) -> Amount {
        match self.len() as u64 {
            count @ ..=MAX_RECORDS => Amount::new(count, self.weight),
            _ => Amount::UNLIMITED,
        }
    }

    pub(crate) fn first_size(&self) -> usize {
        self.sizes()[0]
    }

    /// Adds a record. The caller keeps count of the bytes, and gives them to `set_weight`.
    #[inline]
    pub(crate) fn push(&mut self, record: T, size: usize) {
        self.records.push_back(record);
        self.sizes.push(size);
    }

    /// The same for the record in `slot`, which has to hold one.
    #[inline]
    pub(crate) fn push_from(&mut self, slot: &mut Option<T>, size: usize) {
        if let Some(record) = slot.take() {
            self.records.push_back(record);
            self.sizes.push(size);
        }
    }

    /// Writes to the unused part of its buffers, unless they are too large to stay in a core's cache.
    ///
    /// A consumer has read this memory last. One sweep fetches it from that core faster
    /// than a lane would, whose lock waits for each cache line in turn. That is worth 23% to lanes.
    pub(crate) fn warm(&mut self) {
        // Records of no size have no end to their spare capacity.
        if size_of::<T>() > 0 && self.footprint() <= WARM_BYTES {
            self.with_vec(|records| records.spare_capacity_mut().fill_with(MaybeUninit::zeroed));
            self.sizes
                .spare_capacity_mut()
                .fill_with(MaybeUninit::zeroed);
        }
    }

    pub(crate) fn set_weight(&mut self, weight: u64) {
        self.weight = weight;
    }

    /// Removes the first record.
    pub(super) fn pop(&mut self) -> Option<T> {
        self.records.pop_front()
    }

    /// Runs the sizer on the records that this empty chunk is about to be given.
    pub(crate) fn measure(&mut self, records: &[T], sizer: &dyn Sizer<T>) {
        self.weight = sizer.size_all(records, &mut self.sizes);
    }

    /// Trades buffers with `records`. Nothing is copied unless the chunk has been split.
    pub(crate) fn swap_records(&mut self, records: &mut Vec<T>) {
        let theirs = VecDeque::from(mem::take(records));
        *records = mem::replace(&mut self.records, theirs).into();
        self.sizes.shrink_to(self.capacity().saturating_mul(2));
    }

    /// Moves `records` into this empty chunk, and leaves them their buffer.
    pub(crate) fn copy_from(&mut self, records: &mut Vec<T>) {
        self.with_vec(|own| own.append(records));
    }

    /// `Vec::append` is one `memcpy`, where a deque moves record by record.
    fn with_vec(&mut self, change: impl FnOnce(&mut Vec<T>)) {
        let mut records = Vec::from(mem::take(&mut self.records));
        change(&mut records);
        self.records = records.into();
    }

    /// The longest *piece* that fits into `room`: the amount of so many of its first records.
    pub(crate) fn piece(&self, room: Amount) -> Amount {
        if self.amount().within(room) {
            return self.amount();
        }
        let mut piece = Amount::ZERO;
        for &size in self.sizes() {
            let longer = piece + Amount::one(size);
            if !longer.within(room) {
                break;
            }
            piece = longer;
        }
        piece
    }

    /// Moves the piece into the empty chunk `into`.
    pub(crate) fn split_into(&mut self, piece: Amount, into: &mut Self) {
        let count = piece.count as usize;
        into.sizes.extend_from_slice(&self.sizes()[..count]);
        into.weight = piece.bytes;
        self.weight = self.weight.wrapping_sub(piece.bytes);
        into.with_vec(|records| self.move_records(count, records));
    }

    /// Moves the piece to the end of `batch`, and returns the sum of its sizes.
    pub(super) fn unload(&mut self, piece: Amount, batch: &mut Vec<T>) -> usize {
        let count = piece.count as usize;
        let size = match usize::try_from(piece.bytes) {
            // Below this weight, no record was charged less than its size.
            Ok(size) if piece.bytes < MAX_WEIGHT => size,
            _ => self.sizes()[..count]
                .iter()
                .fold(0, |sum, &size| size.saturating_add(sum)),
        };
        self.move_records(count, batch);
        self.weight -= piece.bytes;
        size
    }

    /// Moves the first `count` records to the end of `into`.
    pub(crate) fn move_records(&mut self, count: usize, into: &mut Vec<T>) {
        if count == self.len() {
            self.with_vec(|records| into.append(records));
        } else {
            into.extend(self.records.drain(..count));
        }
    }

    pub(super) fn sizes(&self) -> &[usize] {
        &self.sizes[self.sizes.len() - self.len()..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_keeps_each_size_with_its_record() {
        let (mut chunk, mut other) = (Chunk::with_capacity(4), Chunk::with_capacity(4));
        let mut records = vec![3, 4, 5, 6];
        chunk.measure(&records, &|&size: &usize| size);
        chunk.copy_from(&mut records);
        let piece = chunk.piece(Amount::new(3, 11));
        chunk.split_into(piece, &mut other);
        assert_eq!(other.amount(), Amount::new(2, 7));
        assert_eq!(chunk.first_size(), 5);
        assert_eq!(chunk.unload(chunk.amount(), &mut records), 11);
        assert_eq!(records, [5, 6]);
    }
}
