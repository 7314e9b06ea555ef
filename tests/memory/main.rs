//! Memory follows the limits. Each test runs on one thread, and counts that thread's bytes.

#[path = "../common/mod.rs"]
mod common;
mod formula;
mod histories;
mod keys;
mod leaks;
mod parts;
mod scenarios;

use std::time::Duration;

use change_event_queue::{Builder, Consumer, Producer};
use common::allocator::{Counting, Meter};
use common::watchdog;
use formula::*;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// A delay that outlasts every test.
const DAY: Duration = Duration::from_secs(86_400);

/// A record of `WORDS` words, all of them inline.
type Inline<const WORDS: usize> = [u64; WORDS];

fn builder<T>(slots: usize) -> Builder<T> {
    let builder = Builder::new().max_queue_size(slots);
    builder.sizer(|_| size_of::<T>())
}

#[track_caller]
fn assert_within(bytes: usize, allowed: usize) {
    assert!(bytes <= allowed, "{bytes} bytes, and {allowed} are allowed");
}

fn fill<T: Copy>(producer: &Producer<T>, record: T, count: usize) {
    (0..count).for_each(|_| producer.try_enqueue(record).unwrap());
}

fn take_all<T>(consumer: &Consumer<T>) {
    let batches = std::iter::repeat_with(|| consumer.try_poll().unwrap());
    batches
        .take_while(|batch| !batch.is_empty())
        .for_each(|batch| batch.ack());
}
