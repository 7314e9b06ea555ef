//! Back-pressure does not break the batches of a saturated acknowledged queue up.

use std::sync::{Arc, Mutex};

use super::flood::Flood;
use super::*;

const BATCH: usize = 500;
const PRODUCERS: usize = 64;
/// So many batches' worth of records go through, of which the first quarter is not measured.
const RECORDS: usize = 120 * BATCH;

/// The byte limit is four batches.
fn builder() -> Builder<usize> {
    let builder = by_count(8192, BATCH).sizer(|_| 100).acknowledged();
    builder.max_queue_size_in_bytes(4 * BATCH * 100)
}

/// The lengths of the measured batches.
#[derive(Clone, Default)]
struct Lengths(Arc<Mutex<Vec<usize>>>);

impl Lengths {
    /// Notes a batch, and closes the queue when enough have left.
    fn note(&self, consumer: &Consumer<usize>, batch: &Batch<usize>) {
        let offset = batch.offset() as usize;
        if offset >= RECORDS {
            consumer.close();
        } else if offset >= RECORDS / 4 {
            self.0.lock().unwrap().push(batch.len());
        }
    }

    fn mean(&self) -> usize {
        let lengths = self.0.lock().unwrap();
        lengths.iter().sum::<usize>() / lengths.len()
    }
}

fn mean_with_threads(flood: Flood, workers: usize) -> usize {
    let (producer, consumer) = builder().build().unwrap();
    let lengths = Lengths::default();
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                while let Ok(batch) = consumer.poll() {
                    lengths.note(&consumer, &batch);
                    thread::sleep(Duration::from_micros(fastrand::u64(2000..8000)));
                    batch.ack();
                }
            });
        }
        for id in 0..PRODUCERS {
            let producer = &producer;
            scope.spawn(move || flood.send(producer, id));
        }
    });
    lengths.mean()
}

async fn mean_with_tasks(runtime: Runtime, flood: Flood, workers: u64) -> usize {
    let (producer, consumer) = runtime.apply(builder()).build().unwrap();
    let lengths = Lengths::default();
    let workers = Vec::from_iter((0..workers).map(|seed| {
        let consumer = consumer.clone();
        let lengths = lengths.clone();
        let mut rng = fastrand::Rng::with_seed(seed);
        tokio::spawn(async move {
            while let Ok(batch) = consumer.poll_async().await {
                lengths.note(&consumer, &batch);
                tokio::time::sleep(millis(rng.u64(20..80))).await;
                batch.ack();
            }
        })
    }));
    for id in 0..PRODUCERS {
        tokio::spawn(flood.send_async(producer.clone(), id));
    }
    for worker in workers {
        worker.await.unwrap();
    }
    lengths.mean()
}

const CASES: [(Flood, u8); 4] = [
    (Flood::Singles, 16),
    (Flood::Singles, 64),
    (Flood::Lane, 16),
    (Flood::Runs(16), 16),
];

#[test]
fn batches_stay_half_full_with_threads() {
    let means =
        CASES.map(|(flood, workers)| watchdog(move || mean_with_threads(flood, workers.into())));
    assert!(means.iter().all(|&mean| mean >= BATCH / 2), "{means:?}");
}

#[test]
fn batches_stay_half_full_with_tasks() {
    for &runtime in Runtime::ALL {
        let means = CASES.map(|(flood, workers)| {
            watchdog(move || paused(mean_with_tasks(runtime, flood, workers.into())))
        });
        let half_full = means.iter().all(|&mean| mean >= BATCH / 2);
        assert!(half_full, "{means:?} on {runtime:?}");
    }
}

/// A queue of which a stuck sink holds all but ten records' bytes, and those batches.
fn nearly_all_held() -> (Producer<usize>, Consumer<usize>, Vec<Batch<usize>>) {
    let (producer, consumer) = builder().build().unwrap();
    fill(&producer, 0..4 * BATCH - 10);
    let held = Vec::from_iter((0..4).map(|_| consumer.try_poll().unwrap()));
    (producer, consumer, held)
}

#[test]
fn short_batches_leave_without_a_timeout_when_the_room_cannot_fill_one() {
    for flood in [Flood::Singles, Flood::Lane, Flood::Runs(16)] {
        watchdog(move || {
            let (producer, consumer, _held) = nearly_all_held();
            let threads = (0..16).map(|id| spawn(&producer, move |own| flood.send(&own, id)));
            let threads = Vec::from_iter(threads);
            (0..30).for_each(|_| consumer.poll().unwrap().ack());
            consumer.close();
            for thread in threads {
                thread.join().unwrap();
            }
        });
    }
}

#[test]
fn a_short_batch_does_not_wait_for_a_future_that_has_room_and_is_set_aside() {
    watchdog(|| {
        let (producer, consumer, _held) = nearly_all_held();
        fill(&producer, 0..10);
        let set_aside = Task::waiting(producer.enqueue_async(0));
        due(&consumer).ack();
        assert!(set_aside.is_woken());
        let thread = spawn(&producer, |producer| {
            (0..100).for_each(|n| producer.enqueue(n).unwrap());
            producer.cut();
        });
        let mut taken = 0;
        while taken < 100 {
            let batch = consumer.poll().unwrap();
            taken += batch.len();
            batch.ack();
        }
        thread.join().unwrap();
    });
}

#[test]
fn a_short_batch_waits_a_moment_for_a_task_that_an_acknowledgement_has_served() {
    let (producer, consumer) = by_bytes(100).acknowledged().build().unwrap();
    let [first, _second] = [50, 40].map(|size| {
        fill(&producer, [size]);
        consumer.try_poll().unwrap()
    });
    fill(&producer, [10]);
    let [served, _waiting] = [30, 60].map(|size| Task::waiting(producer.enqueue_async(size)));
    first.ack();
    let mut sink = Task::new(consumer.next_batch_async());
    assert!(sink.poll_once().is_pending() && served.finish().is_ok());
    assert_eq!(*sink.finish().unwrap(), [10, 30]);
}

#[test]
fn with_no_acknowledgements_it_does_not_wait_for_one_that_a_poll_has_served() {
    let (producer, consumer) = by_bytes(100).build().unwrap();
    fill(&producer, [60]);
    producer.cut();
    fill(&producer, [10]);
    let [served, _waiting] = [50, 70].map(|size| Task::waiting(producer.enqueue_async(size)));
    assert_eq!(*due(&consumer), [60]);
    assert!(served.is_woken());
    assert_eq!(*due(&consumer), [10]);
}
