//! What changes once per batch or less, behind one short lock that no enqueue takes.

use crate::delivery::Delivery;
use crate::error::Failure;
use crate::ledger::Reading;
use crate::load::Load;

/// The ledger is released only under this lock, so the two can be read as one.
#[derive(Default)]
pub(crate) struct Book {
    pub(crate) producers: usize,
    pub(crate) consumers: usize,
    /// The first error given to `fail`.
    pub(crate) failure: Option<Failure>,
    /// What the stream ends in, instead of `Closed`, if nobody calls `fail`.
    pub(crate) cut_short: Option<Failure>,
    pub(crate) delivery: Delivery,
    /// Records before this position are due: a flush, a cut or a tick has asked for them.
    pub(crate) due_until: u64,
    /// Bytes of batches that await acknowledgement.
    pub(crate) held: u64,
    pub(crate) batches: u64,
    /// Records that were dropped with the last consumer.
    pub(crate) discarded: u64,
    /// The fullest that the queue has been before a release, which is where every peak ends.
    pub(crate) peak: Load,
}

impl Book {
    /// The position after the last record admitted.
    pub(crate) fn end(&self, reading: Reading) -> u64 {
        self.delivery.taken + reading.queued.count
    }

    /// The records queued, and the bytes queued or held.
    pub(crate) fn level(&self, reading: Reading) -> Load {
        let Load { count, bytes } = reading.queued;
        let bytes = reading.charged.max(bytes.saturating_add(self.held));
        Load { count, bytes }
    }

    pub(crate) fn note_peak(&mut self, reading: Reading) {
        let level = self.level(reading);
        self.peak.count = self.peak.count.max(level.count);
        self.peak.bytes = self.peak.bytes.max(level.bytes);
    }
}
