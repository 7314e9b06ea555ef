//! Models of the protocol, through the public API. The clock stands still unless a model moves it,
//! so a lost wake shows as a deadlock.

mod closing;
mod delivery;
mod edges;
mod gate;
mod tasks;
mod timeouts;
mod timers;
mod turns;

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use loom::thread::{self, JoinHandle};
use modelled::model::{Options, block_on};
use modelled::{Builder, Consumer, PollError, Producer};

const INTERVAL: Duration = Duration::from_secs(1);

/// A record is its own size, which matters only where a model sets a byte limit.
type Record = usize;

fn check(model: impl Fn() + Send + Sync + 'static) {
    Options::default().check(model);
}

/// The options of a model with three threads, or with several waits in a row.
fn large() -> Options {
    Options {
        fewer_preemptions: 1,
        ..Options::default()
    }
}

/// The options of a model with both.
fn huge() -> Options {
    Options {
        fewer_preemptions: 2,
        ..Options::default()
    }
}

fn by_count(capacity: usize, batch: usize) -> Builder<Record> {
    let builder = Builder::new().poll_interval(INTERVAL);
    builder.max_queue_size(capacity).max_batch_size(batch)
}

fn by_bytes(limit: usize) -> Builder<Record> {
    let builder = by_count(8, 8).sizer(|&size| size);
    builder.max_queue_size_in_bytes(limit)
}

/// Runs `work` on a new thread, with a clone of `handle`. The clone lives until the join, so that
/// its drop neither adds steps nor wakes a thread that should have been woken before.
fn spawn<H: Clone + Send + 'static, R: Send + 'static>(
    handle: &H,
    work: impl FnOnce(&H) -> R + Send + 'static,
) -> Worker<H, R> {
    let handle = handle.clone();
    Worker(thread::spawn(move || (work(&handle), handle)))
}

struct Worker<H, R>(JoinHandle<(R, H)>);

impl<H, R> Worker<H, R> {
    fn join(self) -> R {
        self.0.join().unwrap().0
    }
}

fn enqueue(
    producer: &Producer<Record>,
    records: &'static [Record],
) -> Worker<Producer<Record>, ()> {
    spawn(producer, move |producer| {
        for &record in records {
            producer.enqueue(record).unwrap();
        }
    })
}

fn poll(consumer: &Consumer<Record>) -> Vec<Record> {
    consumer.poll().unwrap().into_vec()
}

fn poll_async(consumer: &Consumer<Record>) -> Vec<Record> {
    block_on(consumer.poll_async()).unwrap().into_vec()
}

/// Polls a future once. Given the future itself, and no reference, it cancels it too.
fn poll_once<R>(future: impl Future<Output = R>) -> Poll<R> {
    std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// All records up to the end of the stream, and how it ended.
fn to_the_end(consumer: &Consumer<Record>) -> (Vec<Record>, PollError) {
    let mut records = Vec::new();
    loop {
        match consumer.poll() {
            Ok(batch) => records.extend(batch),
            Err(end) => return (records, end),
        }
    }
}

fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}
