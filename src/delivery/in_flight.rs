//! The batches that await acknowledgement, and the prefix that they hold back.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::completion::Tickets;
use super::fate::Loss;

/// Memory for this many entries is kept, however few batches are out.
const KEPT_ENTRIES: usize = 128;

/// What is remembered of a batch until it is settled.
pub(super) struct OpenBatch {
    pub(super) bytes: u64,
    pub(super) tickets: Tickets,
}

struct Entry {
    start: u64,
    /// This is `None` once the batch is settled. Removing the entry then would take linear time.
    open: Option<OpenBatch>,
    /// The rejected records of a settled entry, which may stand for several batches in a row.
    rejected: u64,
}

#[derive(Default)]
pub(super) struct InFlight {
    /// They are in order of position, and the first is open.
    entries: VecDeque<Entry>,
    open: usize,
    /// The position of the next record to leave.
    taken: u64,
    /// The first position that was lost.
    lost: Option<(u64, Loss)>,
    /// The rejected records that the prefix has passed.
    passed_rejected: u64,
}

impl InFlight {
    pub(super) fn taken(&self) -> u64 {
        self.taken
    }

    pub(super) fn lost(&self) -> Option<(u64, Loss)> {
        self.lost
    }

    fn lost_at(&self) -> u64 {
        self.lost.map_or(u64::MAX, |(position, _)| position)
    }

    pub(super) fn prefix(&self) -> u64 {
        let open = self.entries.front().map_or(self.taken, |entry| entry.start);
        open.min(self.lost_at())
    }

    /// The records in the prefix that were not rejected.
    pub(super) fn delivered(&self) -> u64 {
        self.prefix() - self.passed_rejected
    }

    /// Notes that `count` records have left, and returns the position of the first. If they are an
    /// open batch, they hold the prefix back.
    pub(super) fn take(&mut self, count: u64, open: Option<OpenBatch>) -> u64 {
        let start = self.taken;
        self.taken += count;
        if open.is_some() {
            self.open += 1;
            self.entries.push_back(Entry {
                start,
                open,
                rejected: 0,
            });
        }
        start
    }

    /// Stops the prefix at `start` for good.
    pub(super) fn lose(&mut self, start: u64, loss: Loss) {
        if start < self.lost_at() {
            self.lost = Some((start, loss));
        }
    }

    pub(super) fn open_batch(&mut self, start: u64) -> Option<&mut OpenBatch> {
        self.entry(start)?.open.as_mut()
    }

    fn entry(&mut self, start: u64) -> Option<&mut Entry> {
        let index = self
            .entries
            .binary_search_by_key(&start, |entry| entry.start);
        self.entries.get_mut(index.ok()?)
    }

    /// Closes the batch at `start`, of which `rejected` records were rejected.
    pub(super) fn settle(&mut self, start: u64, rejected: u64) -> Option<OpenBatch> {
        let entry = self.entry(start)?;
        let batch = entry.open.take()?;
        entry.rejected = rejected;
        self.open -= 1;
        while let Some(&Entry {
            start,
            open: None,
            rejected,
        }) = self.entries.front()
        {
            self.passed_rejected += if start < self.lost_at() { rejected } else { 0 };
            self.entries.pop_front();
        }
        if self.entries.len() > 4 * self.open {
            self.merge_settled();
        }
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries
                .shrink_to(KEPT_ENTRIES.max(2 * self.entries.len()));
        }
        Some(batch)
    }

    /// Makes one entry of each stretch of settled ones. That at least halves the list, so its cost
    /// is amortized O(1).
    fn merge_settled(&mut self) {
        let lost_at = self.lost_at();
        let mut entries = Vec::from(std::mem::take(&mut self.entries));
        entries.dedup_by(|later, earlier| {
            let merge = later.open.is_none() && earlier.open.is_none();
            if merge && later.start < lost_at {
                earlier.rejected += later.rejected;
            }
            merge
        });
        self.entries = entries.into();
    }

    /// Whether the prefix may stop at one of these positions, now or later.
    pub(super) fn may_stop_in(&self, positions: RangeInclusive<u64>) -> bool {
        let first = self
            .entries
            .partition_point(|entry| entry.start < *positions.start());
        let inside = self.entries.range(first..);
        let mut inside = inside.take_while(|entry| positions.contains(&entry.start));
        positions.contains(&self.lost_at()) || inside.any(|entry| entry.open.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_batches_of_ten(batches: u64) -> InFlight {
        let mut in_flight = InFlight::default();
        for _ in 0..batches {
            let (bytes, tickets) = (0, Vec::new());
            in_flight.take(10, Some(OpenBatch { bytes, tickets }));
        }
        in_flight
    }

    #[test]
    fn rejections_behind_a_stuck_batch_take_no_memory_and_are_not_forgotten() {
        let mut in_flight = with_batches_of_ten(1000);
        for batch in 1..1000 {
            in_flight.settle(batch * 10, batch % 2 * 10);
        }
        assert!(in_flight.entries.len() <= 4);
        assert_eq!(in_flight.delivered(), 0);
        in_flight.settle(0, 0);
        assert_eq!((in_flight.prefix(), in_flight.delivered()), (10_000, 5000));
    }

    #[test]
    fn rejections_beyond_a_loss_do_not_count() {
        let mut in_flight = with_batches_of_ten(100);
        in_flight.lose(30, Loss::Abandoned);
        for batch in (0..100).rev() {
            in_flight.settle(batch * 10, if batch == 0 || batch == 3 { 0 } else { 10 });
        }
        assert_eq!((in_flight.prefix(), in_flight.delivered()), (30, 10));
    }
}
