//! How far the stream has been delivered. Positions count records, in the order that they leave.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// Why records that left the queue will never count as delivered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    Abandoned,
    NoConsumer,
}

/// Tracks only the batches that are still out, so its size is that of the receipts alive.
#[derive(Default)]
pub(crate) struct Delivery {
    /// The position of the next record to leave.
    pub(crate) taken: u64,
    /// The starts of the batches that await acknowledgement, in order.
    pending: VecDeque<u64>,
    /// The first position that was lost.
    pub(crate) lost: Option<(u64, Loss)>,
}

impl Delivery {
    /// Notes that `count` records have left, and returns the position of the first.
    pub(crate) fn take(&mut self, count: u64) -> u64 {
        self.taken += count;
        self.taken - count
    }

    /// Holds the prefix back at `start`, which must be that of the latest batch.
    pub(crate) fn hold(&mut self, start: u64) {
        self.pending.push_back(start);
    }

    /// Ends the hold at `start`.
    pub(crate) fn settle(&mut self, start: u64) {
        if let Ok(index) = self.pending.binary_search(&start) {
            self.pending.remove(index);
        }
    }

    /// Whether the prefix may stop at one of these positions, now or later.
    pub(crate) fn may_stop_in(&self, positions: RangeInclusive<u64>) -> bool {
        let next = (self.pending).partition_point(|start| start < positions.start());
        let lost = self.lost.as_ref().map(|(lost, _)| lost);
        let mut stops = self.pending.get(next).into_iter().chain(lost);
        stops.any(|stop| positions.contains(stop))
    }

    /// Stops the prefix at `start` for good.
    pub(crate) fn lose(&mut self, start: u64, loss: Loss) {
        if self.lost.is_none_or(|(first, _)| start < first) {
            self.lost = Some((start, loss));
        }
    }

    /// Every record before this position has been delivered.
    pub(crate) fn prefix(&self) -> u64 {
        let unsettled = self.pending.front().map_or(self.taken, |&start| start);
        self.lost.map_or(unsettled, |(lost, _)| lost.min(unsettled))
    }
}
