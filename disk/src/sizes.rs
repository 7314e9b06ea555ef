//! How the folder's limit is divided.
//!
//! A record that was accepted has to fit, even if the queue is closed while the folder is full. So
//! the log leaves a *reserve* free, which is as large as all that the front queue can hold.

use change_event_queue::Metrics;

use crate::error::{DiskError, Result};
use crate::format::{frame, progress};

pub(crate) const LEAST_LIMIT: u64 = 4096;

/// `open` reads one segment, and damage keeps one aside.
const LARGEST_SEGMENT: u64 = 8 << 20;

/// Damage costs a frame.
const LARGEST_BATCH: usize = 512 << 10;

/// What a record costs besides its bytes, if it has a frame to itself.
const OVERHEAD: u64 = (frame::HEADER + frame::PREFIX) as u64;

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// For the segments. The progress has its room on top.
    pub(crate) log: u64,
    pub(crate) reserve: u64,
    /// A segment takes no more frames once it has this many bytes.
    pub(crate) segment: u64,
    pub(crate) record: usize,
    /// The limits of the front queue, in encoded bytes.
    pub(crate) front_records: usize,
    pub(crate) front_bytes: usize,
    pub(crate) batch_bytes: usize,
}

impl Sizes {
    /// `memory` has the limits that the user has set.
    pub(crate) fn new(limit: u64, memory: &Metrics) -> Result<Self> {
        if limit < LEAST_LIMIT {
            return Err(DiskError::LimitTooSmall(limit));
        }
        let part = |divisor: u64, most: usize| (limit / divisor).min(most as u64) as usize;
        let record = part(4, frame::LARGEST_RECORD);
        let front_records = part(1024, memory.total_capacity);
        let front_bytes = match memory.max_queue_size_in_bytes {
            0 => record,
            bytes => bytes.min(record),
        };
        // The writer's batch still counts against the bytes, but no longer against the records.
        let reserve = record as u64 + 2 * front_records as u64 * OVERHEAD;
        Ok(Self {
            log: limit - progress::FILE as u64,
            reserve,
            segment: (limit / 32).min(LARGEST_SEGMENT),
            record,
            front_records,
            front_bytes,
            batch_bytes: part(32, LARGEST_BATCH).min(front_bytes.div_ceil(2)),
        })
    }
}
