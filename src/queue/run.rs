//! A run: the records of one call of `enqueue_batch`, on their way in, piece by piece.

use super::offer::Offer;
use super::parts::Queue;
use crate::amount::Amount;
use crate::capacity::Request;
use crate::storage::{Chunk, Store, is_snug};

/// When this is dropped, the records that were not accepted are back in the caller's vector.
pub(crate) struct Run<'a, T> {
    store: &'a Store<T>,
    vector: &'a mut Vec<T>,
    /// The capacity that the caller's vector is to keep.
    capacity: usize,
    /// How many records it began with.
    records: u32,
    /// The records that are still to go.
    rest: Option<Box<Chunk<T>>>,
    /// Whether the records have to be accepted all at once.
    whole: bool,
}

impl<'a, T> Run<'a, T> {
    /// Sizes all records before any is admitted, so a panicking sizer leaves the queue as it was.
    pub(crate) fn new(queue: &'a Queue<T>, vector: &'a mut Vec<T>) -> Self {
        let (len, capacity) = (vector.len(), vector.capacity());
        // The caller's buffer goes along uncopied if it is well filled, and the caller gets a
        // spare one. A buffer with more records than the ring has slots is only borrowed.
        let is_too_long = len > queue.store.slots();
        let swap = is_too_long || is_snug(capacity, len);
        let spare = if is_too_long {
            1
        } else if swap {
            capacity
        } else {
            len
        };
        // This is built first, so that its drop returns the chunk if the sizer panics.
        let mut run = Self {
            rest: (len > 0).then(|| queue.store.cache().take_chunk(spare)),
            store: &queue.store,
            vector,
            capacity,
            records: u32::try_from(len).unwrap_or(u32::MAX),
            whole: false,
        };
        if let Some(chunk) = &mut run.rest {
            chunk.measure(run.vector, &*queue.sizer);
            if swap {
                chunk.swap_records(run.vector);
            } else {
                chunk.copy_from(run.vector);
            }
        }
        run
    }

    pub(crate) fn all_or_nothing(mut self) -> Self {
        self.whole = true;
        self
    }

    fn is_buffer_borrowed(&self) -> bool {
        self.vector.capacity() < self.capacity
    }
}

impl<T> Offer<T> for Run<'_, T> {
    fn request(&self) -> Option<Request> {
        let rest = self.rest.as_ref().filter(|rest| rest.len() > 0)?;
        let most = rest.amount();
        let least = if self.whole {
            most
        } else {
            Amount::one(rest.first_size())
        };
        Some(Request {
            least,
            most,
            records: self.records,
            in_bulk: true,
        })
    }

    fn push(&mut self, store: &Store<T>, room: Amount) -> Amount {
        let Some(mut rest) = self.rest.take() else {
            return Amount::ZERO;
        };
        let piece = rest.piece(room);
        if piece == rest.amount() && !self.is_buffer_borrowed() {
            store.push_chunk(rest);
        } else {
            store.push_piece(piece, &mut rest);
            self.rest = Some(rest);
        }
        piece
    }
}

impl<T> Drop for Run<'_, T> {
    fn drop(&mut self) {
        if let Some(mut rest) = self.rest.take() {
            if self.is_buffer_borrowed() {
                rest.swap_records(self.vector);
            } else {
                rest.move_records(rest.len(), self.vector);
            }
            self.store.cache().put_chunk(rest);
        }
    }
}
