//! A batch of records in a consumer's hands.

use std::collections::VecDeque;
use std::iter::FusedIterator;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::{fmt, mem, slice};

use crate::assembly::Assembled;
use crate::receipt::Receipt;
use crate::stock::Stock;

/// A contiguous piece of the stream. It derefs to `[T]` and iterates by value; its buffer goes
/// back to the queue for a later batch.
///
/// On an [acknowledged](crate::Builder::acknowledged) queue, a batch that is dropped or consumed in
/// any way but [`ack`](Self::ack) is abandoned. To take the records by value, [`split`](Self::split)
/// the receipt off first.
pub struct Batch<T> {
    pub(crate) records: Vec<T>,
    bytes: usize,
    offset: u64,
    dropped: u64,
    receipt: Receipt,
    stock: Option<Arc<Stock<T>>>,
}

impl<T> Batch<T> {
    pub(crate) fn new(
        assembled: Assembled<T>,
        offset: u64,
        dropped: u64,
        receipt: Receipt,
        stock: Arc<Stock<T>>,
    ) -> Self {
        Self {
            records: assembled.records,
            bytes: assembled.size,
            offset,
            dropped,
            receipt,
            stock: Some(stock),
        }
    }

    pub(crate) fn empty(offset: u64, dropped: u64) -> Self {
        Self {
            records: Vec::new(),
            bytes: 0,
            offset,
            dropped,
            receipt: Receipt::BLANK,
            stock: None,
        }
    }

    /// The sum of the records' sizes, as the sizer gave them; zero without one.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().sizer(|s: &&str| s.len()).build().unwrap();
    /// producer.enqueue_batch(&mut vec!["ab", "cde"]).unwrap();
    /// assert_eq!(consumer.try_poll().unwrap().bytes(), 5);
    /// ```
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many records left the queue before this batch. It puts the batches of several consumers
    /// back in order.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().max_batch_size(2).build().unwrap();
    /// producer.enqueue_batch(&mut vec!['a', 'b', 'c', 'd']).unwrap();
    /// assert_eq!(consumer.poll().unwrap().offset(), 0);
    /// assert_eq!(consumer.poll().unwrap().offset(), 2);
    /// ```
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How many records [`enqueue_or_drop`](crate::Producer::enqueue_or_drop) has dropped that no
    /// earlier batch reported. An empty batch reports none, except that a poll returns one for
    /// drops that are left when a closed queue runs out.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// for line in 0..3 {
    ///     producer.enqueue_or_drop(line).unwrap();
    /// }
    /// assert_eq!(consumer.poll().unwrap().dropped(), 2);
    /// ```
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// The records. The queue then has to allocate a buffer for a later batch.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// assert_eq!(consumer.try_poll().unwrap().into_vec(), vec![1]);
    /// ```
    pub fn into_vec(mut self) -> Vec<T> {
        mem::take(&mut self.records)
    }

    /// Drops the records, counts them as delivered and frees their bytes. On a queue that is not
    /// acknowledged it only drops them.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().acknowledged().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// consumer.try_poll().unwrap().ack();
    /// assert_eq!(producer.metrics().delivered_records, 1);
    /// ```
    pub fn ack(self) {
        let (records, receipt) = self.split();
        // The memory is free before its bytes are.
        drop(records);
        receipt.ack();
    }

    /// Separates the receipt from the records, so that another thread or task can acknowledge them.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().acknowledged().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// let (records, receipt) = consumer.try_poll().unwrap().split();
    /// assert_eq!(records.into_vec(), [1]);
    /// std::thread::spawn(move || receipt.ack());
    /// assert_eq!(producer.flush(), Ok(()));
    /// ```
    pub fn split(mut self) -> (Self, Receipt) {
        let receipt = mem::replace(&mut self.receipt, Receipt::BLANK);
        (self, receipt)
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        if let Some(stock) = &self.stock {
            stock.put_batch(mem::take(&mut self.records));
        }
    }
}

impl<T> Deref for Batch<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.records
    }
}

impl<T> DerefMut for Batch<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.records
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("offset", &self.offset)
            .field("len", &self.len())
            .field("bytes", &self.bytes)
            .finish_non_exhaustive()
    }
}

impl<'b, T> IntoIterator for &'b Batch<T> {
    type Item = &'b T;
    type IntoIter = slice::Iter<'b, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> IntoIterator for Batch<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(mut self) -> IntoIter<T> {
        IntoIter {
            records: mem::take(&mut self.records).into(),
            batch: self,
        }
    }
}

/// The records of a [`Batch`], by value.
pub struct IntoIter<T> {
    /// Unlike `vec::IntoIter`, a deque can give its buffer back.
    records: VecDeque<T>,
    batch: Batch<T>,
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.records.pop_front()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.records.len(), Some(self.records.len()))
    }
}

impl<T> DoubleEndedIterator for IntoIter<T> {
    fn next_back(&mut self) -> Option<T> {
        self.records.pop_back()
    }
}

impl<T> ExactSizeIterator for IntoIter<T> {}

impl<T> FusedIterator for IntoIter<T> {}

impl<T> Drop for IntoIter<T> {
    fn drop(&mut self) {
        self.batch.records = mem::take(&mut self.records).into();
    }
}

impl<T> fmt::Debug for IntoIter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter").finish_non_exhaustive()
    }
}
