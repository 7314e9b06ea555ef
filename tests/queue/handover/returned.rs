//! Batches that have come back count against the count limit, and show in the gauges.

use super::*;
use crate::kinds::Way;

/// A queue of 100 slots, and so many batches of `length` that are out.
fn with_batches_out(
    count: usize,
    length: usize,
) -> (Producer<usize>, Consumer<usize>, Vec<Batch<usize>>) {
    let (producer, consumer) = by_count(100, 100).redeliver().build().unwrap();
    let out = Vec::from_iter((0..count).map(|_| {
        fill(&producer, 0..length);
        consumer.try_poll().unwrap()
    }));
    (producer, consumer, out)
}

#[test]
fn nothing_gets_in_until_the_batches_that_came_back_are_under_the_limit() {
    watchdog(|| {
        let (producer, consumer, out) = with_batches_out(50, 100);
        assert_eq!(producer.metrics().remaining_capacity, 100);
        drop(out);
        let mut out_again = Vec::new();
        for waiting in (1..=50).rev() {
            assert_eq!(producer.metrics().remaining_capacity, 0);
            assert_eq!(producer.len(), 100 * waiting);
            assert!(producer.try_enqueue(0).is_err());
            assert!(producer.try_enqueue_batch(&mut vec![0; 2]).is_err());
            assert!(producer.lane().try_enqueue(0).is_err());
            out_again.push(due(&consumer));
        }
        let metrics = producer.metrics();
        assert_eq!(metrics.remaining_capacity, 100);
        assert_eq!(metrics.peak_queue_size, 100);
        assert_eq!(metrics.enqueued_records, 5000);
        assert_eq!(room(&producer, 0), 100);
    });
}

#[test]
fn a_batch_that_came_back_takes_only_its_own_room() {
    watchdog(|| {
        let (producer, consumer, out) = with_batches_out(1, 30);
        drop(out);
        assert_eq!(producer.metrics().remaining_capacity, 70);
        assert_eq!(room(&producer, 0), 70);
        assert_eq!(producer.metrics().peak_queue_size, 70);
        assert_eq!(consumer.drain().len(), 100);
        assert_eq!(room(&producer, 0), 100);
    });
}

#[test]
fn a_waiter_gets_in_when_the_batch_leaves_again() {
    for way in Way::ALL {
        watchdog(move || {
            let (producer, consumer, out) = with_batches_out(2, 100);
            drop(out);
            let task = way.task(&producer, 1);
            let thread = way.thread(&producer, 2);
            let _first = due(&consumer);
            assert_eq!(producer.metrics().blocked_producers, 2);
            let _second = due(&consumer);
            assert!(task.finish() && thread.join().unwrap());
        });
    }
}

#[test]
fn room_that_a_waiter_was_granted_stands() {
    for way in Way::ALL {
        watchdog(move || {
            let (producer, consumer, _) = with_batches_out(0, 0);
            fill(&producer, 0..100);
            let task = way.task(&producer, 1);
            drop(due(&consumer));
            assert!(task.finish());
            assert_eq!(consumer.len(), 101);
            assert!(producer.try_enqueue(2).is_err());
        });
    }
}

#[test]
fn an_idle_lanes_lease_is_no_way_around_the_limit() {
    watchdog(|| {
        let (producer, consumer) = by_count(4096, 4096).redeliver().build().unwrap();
        fill(&producer, 0..4096);
        let out = due(&consumer);
        let mut lane = producer.lane();
        (0..100).for_each(|n| lane.enqueue(n).unwrap());
        drop(out);
        assert!(lane.try_enqueue(0).is_err());
    });
}
