//! Histories that leave buffers of the wrong size behind, and calls that could copy the backlog.

use super::*;

type Page = Inline<512>;
const PAGE: Page = [7; 512];

#[test]
fn the_ring_is_as_large_as_the_manual_says() {
    fn check<T>() {
        let meter = Meter::start();
        let _queue = builder::<T>(10_000).build().unwrap();
        assert_within(meter.peak(), ring::<T>(10_000) + FIXED);
        assert!(meter.bytes() >= ring::<T>(10_000));
    }
    check::<()>();
    check::<u8>();
    check::<u64>();
    check::<[u8; 9]>();
    check::<Inline<16>>();
}

#[test]
fn tiny_batches_that_were_once_out_together_do_not_each_grow_to_a_full_one() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder(2048)
            .max_queue_size_in_bytes(8 * MIB)
            .build()
            .unwrap();
        drop([(); 32].map(|()| {
            fill(&producer, PAGE, 1);
            consumer.try_poll().unwrap()
        }));
        for _ in 0..40 {
            fill(&producer, PAGE, 2048);
            take_all(&consumer);
        }
        assert_within(meter.bytes(), when_empty::<Page>(2048));
    });
}

#[test]
fn full_batches_that_were_once_out_together_are_not_all_kept() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder(256).build().unwrap();
        drop([(); 40].map(|()| {
            fill(&producer, PAGE, 256);
            consumer.try_poll().unwrap()
        }));
        assert_within(meter.bytes(), when_empty::<Page>(256));
    });
}

#[test]
fn the_buffers_of_many_short_runs_do_not_each_grow_to_a_long_one() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder(256).build().unwrap();
        let mut run = Vec::new();
        for (length, laps) in [(2, 3), (256, 200)] {
            for _ in 0..laps {
                for _ in 0..256 / length {
                    run.resize(length, PAGE);
                    producer.enqueue_batch(&mut run).unwrap();
                }
                take_all(&consumer);
            }
        }
        drop(run);
        assert_within(meter.bytes(), when_empty::<Page>(256));
    });
}

#[test]
fn a_small_batch_has_a_small_buffer() {
    watchdog(|| {
        for after_full_batches in [false, true] {
            let meter = Meter::start();
            let builder = builder(8192).max_queue_size_in_bytes(MIB);
            let (producer, consumer) = builder.acknowledged().build().unwrap();
            fill(
                &producer,
                [7; 16],
                if after_full_batches { 8192 } else { 0 },
            );
            take_all(&consumer);
            let held = Vec::from_iter((0..2048).map(|_| {
                fill::<Inline<16>>(&producer, [7; 16], 4);
                producer.cut();
                consumer.poll().unwrap()
            }));
            assert_within(meter.peak(), 6 * MIB);
            assert!(
                held.into_iter()
                    .all(|batch| batch.into_vec().capacity() <= 16)
            );
        }
    });
}

#[test]
fn idle_lanes_keep_no_buffers_of_their_own() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder(4096).build().unwrap();
        let lanes = Vec::from_iter((0..300).map(|_| {
            let mut lane = producer.lane();
            (0..1000).for_each(|_| lane.enqueue([7; 16]).unwrap());
            take_all::<Inline<16>>(&consumer);
            lane
        }));
        assert_within(
            meter.bytes(),
            when_empty::<Inline<16>>(4096) + lanes.len() * KIB,
        );
    });
}

/// A full queue of 4096 pages, half of them in runs.
fn backlog() -> (Producer<Page>, Consumer<Page>) {
    let (producer, consumer) = builder(4096).build().unwrap();
    fill(&producer, PAGE, 2048);
    (0..8).for_each(|_| producer.enqueue_batch(&mut vec![PAGE; 256]).unwrap());
    (producer, consumer)
}

#[test]
fn dropping_the_last_consumer_does_not_copy_the_backlog() {
    watchdog(|| {
        let (_producer, consumer) = backlog();
        let meter = Meter::start();
        drop(consumer);
        assert_within(meter.peak(), 256 * KIB);
    });
}

#[test]
fn drain_copies_the_backlog_once() {
    watchdog(|| {
        let (_producer, consumer) = backlog();
        let meter = Meter::start();
        assert_eq!(consumer.drain().len(), 4096);
        assert_within(meter.peak(), 4096 * size_of::<Page>() + 256 * KIB);
    });
}

/// The sizes of a run take memory even if its records take none.
#[test]
fn short_runs_of_empty_records_do_not_keep_the_buffers_of_refused_long_ones() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder::<()>(8192).build().unwrap();
        for _ in 0..512 {
            producer.try_enqueue_batch(&mut vec![(); 2]).unwrap();
            assert!(producer.try_enqueue_batch(&mut vec![(); 8192]).is_err());
        }
        assert_within(meter.bytes(), worst_case::<()>(8192, 0));
        take_all(&consumer);
        assert_within(meter.bytes(), when_empty::<()>(8192));
    });
}
