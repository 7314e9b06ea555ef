//! A run: records that are admitted together and pass through the ring as one entry.

use std::collections::VecDeque;
use std::mem;

use crate::load::{Load, MAX_RECORDS, MAX_WEIGHT};
use crate::sizer::Sizer;

pub(crate) struct Run<T> {
    records: VecDeque<T>,
    /// Ends with the sizes of `records`. They are kept because the consumer may split the run,
    /// and a sizer need not give the same answer twice.
    sizes: Vec<usize>,
    /// The weight of `records`, wrapped: it is exact for as many as a queue can hold.
    weight: u64,
    /// The footprint that `Stock` has on its account for this run.
    pub(crate) accounted: usize,
}

impl<T> Default for Run<T> {
    fn default() -> Self {
        Self {
            records: VecDeque::new(),
            sizes: Vec::new(),
            weight: 0,
            accounted: 0,
        }
    }
}

impl<T> Run<T> {
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.records.capacity()
    }

    /// For how many records or sizes it has memory.
    pub(crate) fn footprint(&self) -> usize {
        self.records.capacity().max(self.sizes.capacity())
    }

    /// Whether it has little more memory than its records need.
    pub(crate) fn is_snug(&self) -> bool {
        self.records.capacity() / 2 <= self.len()
    }

    /// Makes this empty run the holder of `records`. If the sizer panics, they stay where they are.
    pub(crate) fn load(&mut self, records: &mut Vec<T>, sizer: &dyn Sizer<T>) {
        self.sizes.clear();
        self.weight = sizer.size_all(records, &mut self.sizes);
        self.swap_records(records);
    }

    /// Makes this empty run the holder of one record.
    pub(crate) fn load_one(&mut self, record: T, size: usize) {
        self.sizes.clear();
        self.sizes.push(size);
        self.records.push_back(record);
        self.weight = Load::one(size).bytes;
    }

    /// Trades buffers with `records`. Nothing is copied unless the run has been split.
    pub(crate) fn swap_records(&mut self, records: &mut Vec<T>) {
        let theirs = VecDeque::from(mem::take(records));
        *records = mem::replace(&mut self.records, theirs).into();
    }

    /// The longest front of the run that may join `present`, or `None` if no record may.
    pub(crate) fn front(&self, present: Load, limit: Load) -> Option<Load> {
        let whole = Load {
            count: self.len() as u64,
            bytes: self.weight,
        };
        if whole.count <= MAX_RECORDS && present.fits(whole, limit) {
            return Some(whole);
        }
        let (mut front, mut total) = (Load::EMPTY, present);
        for one in self.sizes().iter().map(|&size| Load::one(size)) {
            if !total.fits(one, limit) {
                break;
            }
            front += one;
            total += one;
        }
        (front.count > 0).then_some(front)
    }

    /// Moves the front into the empty run `piece`.
    pub(crate) fn split_into(&mut self, front: Load, piece: &mut Self) {
        let count = front.count as usize;
        piece.sizes.clear();
        piece.sizes.extend_from_slice(&self.sizes()[..count]);
        piece.records.extend(self.records.drain(..count));
        piece.weight = front.bytes;
        self.weight = self.weight.wrapping_sub(front.bytes);
    }

    /// Moves the front to the end of `batch`, and returns the sum of its sizes.
    pub(crate) fn unload(&mut self, front: Load, batch: &mut Vec<T>) -> usize {
        let count = front.count as usize;
        let size = match usize::try_from(front.bytes) {
            // No record was weighed at less than its size.
            Ok(size) if front.bytes < MAX_WEIGHT => size,
            _ => (self.sizes()[..count].iter()).fold(0, |sum, &size| size.saturating_add(sum)),
        };
        if count == self.len() {
            // `append` is one `memcpy`, where `extend` moves record by record.
            let mut records = Vec::from(mem::take(&mut self.records));
            batch.append(&mut records);
            self.records = records.into();
        } else {
            batch.extend(self.records.drain(..count));
        }
        self.weight -= front.bytes;
        size
    }

    fn sizes(&self) -> &[usize] {
        &self.sizes[self.sizes.len() - self.len()..]
    }
}
