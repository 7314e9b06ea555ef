//! The room that a waiter is given: how much it is, where it goes, and that it is not a record.

use change_event_queue::FlushError;

use super::*;

#[test]
fn a_waiter_that_is_never_polled_again_holds_one_record_of_room() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(1024, 64).build().unwrap();
        fill(&producer, 0..1024);
        let forgotten = way.task(&producer, 0);
        (0..16).for_each(|_| assert_eq!(poll(&consumer).len(), 64));
        for _ in 0..3 {
            let kept = (0..1024).filter(|&n| producer.enqueue_or_drop(n).unwrap());
            assert_eq!(kept.count(), 1023);
            assert_eq!(consumer.drain().len(), 1023);
        }
        drop(forgotten);
        assert_eq!(room(&producer, 0), 1024);
    });
}

#[test]
fn a_waiter_holds_its_own_bytes_and_no_more() {
    watchdog(|| {
        for way in Way::ALL {
            let (producer, consumer) = by_bytes(100).build().unwrap();
            fill(&producer, [100]);
            let _forgotten = [7, 30].map(|size| way.task(&producer, size));
            assert_eq!(poll(&consumer), [100]);
            assert_eq!(room(&producer, 1), 63, "{way:?}");
        }
    });
}

#[test]
fn a_run_that_is_never_polled_again_holds_at_most_half_the_queue_besides() {
    for_each_bound(|bound| {
        for (capacity, length) in [(4, 100), (1024, 10), (1024, 1024), (1024, 10_000)] {
            let (producer, consumer) = bound.queue(capacity, 4).build().unwrap();
            fill(&producer, 0..capacity);
            let mut records = vec![0; length];
            let forgotten = Task::waiting(producer.enqueue_batch_async(&mut records));
            for _ in 0..3 {
                consumer.drain();
                let held = capacity - room(&producer, 0);
                assert!(held <= length.min(capacity / 2 + 1), "{held} of {capacity}");
            }
            drop(forgotten);
            consumer.drain();
            assert_eq!((room(&producer, 0), records.len()), (capacity, length));
        }
    });
}

#[test]
fn a_waiter_that_gives_up_passes_its_room_on() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(1, 1).build().unwrap();
        fill(&producer, [0]);
        let [first, second, third] = [1, 2, 3].map(|record| way.task(&producer, record));
        let last = way.thread(&producer, 4);
        drop(second);
        assert_eq!(poll(&consumer), [0]);
        assert!(first.is_woken() && !third.is_woken());
        drop(first);
        assert!(third.is_woken());
        drop(third);
        assert!(last.join().unwrap());
        assert_eq!(poll(&consumer), [4]);
        assert_eq!(producer.metrics().blocked_producers, 0);
    });
}

#[test]
fn a_large_record_that_gives_up_lets_in_those_behind_it() {
    watchdog(|| {
        for size in [10, 11, usize::MAX] {
            let (producer, _consumer) = by_bytes(10).build().unwrap();
            fill(&producer, [5]);
            let large = Way::Plain.task(&producer, size);
            let behind = [2, 2].map(|size| Way::Plain.task(&producer, size));
            drop(large);
            assert!(behind.into_iter().all(Task::finish));
            assert_eq!(room(&producer, 1), 1);
        }
    });
}

#[test]
fn a_waiter_that_times_out_leaves_no_room_behind() {
    watchdog(|| {
        const BRIEF: Duration = Duration::from_millis(2);
        let (producer, _consumer) = by_bytes(10).build().unwrap();
        fill(&producer, [5]);
        let full = Err(TryEnqueueError::Full(8));
        assert_eq!(producer.enqueue_timeout(8, BRIEF), full);
        assert_eq!(producer.lane().enqueue_timeout(8, BRIEF), full);
        // The future has its answer, but is not dropped.
        let mut future = Box::pin(producer.enqueue_timeout_async(8, BRIEF));
        assert_eq!(futures::executor::block_on(&mut future), full);
        assert_eq!(producer.metrics().blocked_producers, 0);
        assert_eq!(room(&producer, 1), 5);
    });
}

#[test]
fn unused_room_shows_in_no_gauge_and_delays_no_flush() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(4, 4).build().unwrap();
        let empty = producer.metrics();
        fill(&producer, 0..4);
        let _forgotten = [4, 5, 6].map(|record| way.task(&producer, record));
        assert_eq!(poll(&consumer).len(), 4);
        let metrics = producer.metrics();
        assert_eq!(metrics.remaining_capacity, empty.remaining_capacity);
        assert_eq!(metrics.current_queue_size_in_bytes, 0);
        assert_eq!((metrics.enqueued_records, metrics.peak_queue_size), (4, 4));
        assert_eq!(producer.flush_timeout(Duration::ZERO), Ok(()));
        assert!(consumer.try_poll().unwrap().is_empty() && consumer.drain().is_empty());
        fill(&producer, [7]);
        assert_eq!(
            producer.flush_timeout(Duration::ZERO),
            Err(FlushError::Timeout)
        );
        assert_eq!(*due(&consumer), [7]);
        assert_eq!(producer.flush_timeout(Duration::ZERO), Ok(()));
    });
}

#[test]
fn unused_room_does_not_fill_a_batch() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(8, 4).build().unwrap();
        fill(&producer, 0..8);
        let _forgotten = [8, 9, 10].map(|record| way.task(&producer, record));
        assert_eq!(consumer.drain().len(), 8);
        fill(&producer, 0..3);
        assert!(!is_due(&consumer));
        let waiting = Task::waiting(consumer.poll_async());
        fill(&producer, [3]);
        assert_eq!(*waiting.finish().unwrap(), [0, 1, 2, 3]);
    });
}

#[test]
fn unused_room_does_not_delay_the_end_and_is_void_after_it() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(1, 1).build().unwrap();
        fill(&producer, [0]);
        let waiters = [1, 2].map(|record| way.task(&producer, record));
        assert_eq!(poll(&consumer), [0]);
        producer.close();
        assert_eq!(consumer.try_poll().unwrap_err(), PollError::Closed);
        assert_eq!(waiters.map(Task::finish), [false; 2]);
        assert_eq!(producer.metrics().enqueued_records, 1);
    });
}

#[test]
fn a_record_that_is_enqueued_after_a_cut_stays_behind_it_though_its_room_is_older() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(4, 4).build().unwrap();
        fill(&producer, 0..4);
        let late = way.task(&producer, 5);
        consumer.drain();
        fill(&producer, [4]);
        producer.cut();
        assert!(late.finish());
        assert_eq!(*due(&consumer), [4]);
        assert!(!is_due(&consumer));
    });
}
