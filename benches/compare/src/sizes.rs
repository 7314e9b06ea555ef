//! The sizes of queue that are compared.

use crate::common::pipeline::Job;

pub const SLOTS: [usize; 4] = [64, 512, 2048, 8192];

/// `job` with a queue of `slots`, and batches of a quarter of that.
pub fn resize(mut job: Job, slots: usize) -> Job {
    job.limits.records = slots;
    job.limits.batch = slots / 4;
    job
}
