//! Closing a queue that has lanes, and dropping a lane.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::*;
use crate::common::panic_quietly;

#[test]
fn close_delivers_a_lanes_records_and_voids_its_lease() {
    with_idle_lane(large, |mut s| {
        s.consumer.close();
        assert_eq!(s.lane.enqueue(1).unwrap_err().into_inner(), 1);
        assert_eq!(s.lane.try_enqueue(2), Err(TryEnqueueError::Closed(2)));
        assert_eq!(
            s.lane.enqueue_timeout(3, HOUR),
            Err(TryEnqueueError::Closed(3))
        );
        assert_eq!(s.lane.enqueue_or_drop(4).unwrap_err().into_inner(), 4);
        assert!(s.producer.lane().enqueue(5).is_err());
        assert_eq!(to_the_end(&s.consumer), (up_to(s.count), PollError::Closed));
    });
}

#[test]
fn after_a_failure_drain_has_them() {
    with_idle_lane(large, |mut s| {
        s.producer.fail("lost");
        assert!(s.lane.enqueue(0).is_err());
        assert_eq!(failure(s.consumer.poll().unwrap_err()), "lost");
        assert_eq!(s.consumer.drain(), up_to(s.count));
    });
}

#[test]
fn they_are_part_of_the_backlog_that_comes_before_a_failure() {
    with_idle_lane(
        || large().backlog_before_failure(),
        |s| {
            s.producer.fail("lost");
            assert_eq!(to_the_end(&s.consumer).0, up_to(s.count));
        },
    );
}

#[test]
fn a_lane_counts_as_a_producer() {
    with_idle_lane(large, |mut s| {
        drop(s.producer);
        write(&mut s.lane, [s.count]);
        drop(s.lane);
        assert_eq!(
            to_the_end(&s.consumer),
            (up_to(s.count + 1), PollError::Closed)
        );
    });
}

#[test]
fn a_lane_that_a_panic_drops_delivers_its_records_and_fails_the_stream() {
    with_idle_lane(large, |s| {
        drop(s.producer);
        assert!(panics(|| {
            let _lane = s.lane;
            panic_quietly()
        }));
        let (records, end) = to_the_end(&s.consumer);
        assert!(records == up_to(s.count) && failure(end).contains("panic"));
    });
}

#[test]
fn a_lane_that_is_leaked_keeps_neither_records_nor_room() {
    with_idle_lane(large, |s| {
        std::mem::forget(s.lane);
        assert_eq!(s.consumer.drain(), up_to(s.count));
        assert_eq!(room(&s.producer, 0), CAPACITY);
    });
}

#[test]
fn a_lane_is_used_and_dropped_by_a_thread_locals_destructor() {
    struct LastWord(Lane<usize>, usize);
    impl Drop for LastWord {
        fn drop(&mut self) {
            self.0.enqueue(self.1).unwrap();
        }
    }
    thread_local!(static LANE: RefCell<Option<LastWord>> = const { RefCell::new(None) });
    with_idle_lane(large, |s| {
        drop(s.producer);
        thread::spawn(move || LANE.set(Some(LastWord(s.lane, s.count))));
        assert_eq!(
            to_the_end(&s.consumer),
            (up_to(s.count + 1), PollError::Closed)
        );
    });
}

#[test]
fn the_last_consumer_takes_a_lanes_records_with_it() {
    watchdog(|| {
        for count in COUNTS {
            let (producer, consumer) = by_count(CAPACITY, CAPACITY).build().unwrap();
            let (mut lane, record) = (producer.lane(), Arc::new(()));
            write(&mut lane, vec![Arc::clone(&record); count]);
            drop(consumer);
            assert_eq!(Arc::strong_count(&record), 1);
            assert!(lane.enqueue(record).is_err() && producer.flush().is_err());
        }
    });
}

#[test]
fn a_lane_is_send_and_its_records_need_only_be_send() {
    let text = String::from("borrowed");
    let (producer, consumer) = by_count(4, 1).build().unwrap();
    let mut lane = producer.lane();
    thread::scope(|scope| {
        scope.spawn(|| lane.enqueue(Cell::new(text.as_str())).unwrap());
    });
    assert_eq!(consumer.drain()[0].get(), "borrowed");
}

#[test]
fn a_lane_that_is_dropped_hands_in_at_once() {
    let (producer, consumer) = by_count(100, 100).build().unwrap();
    producer.lane().enqueue(0).unwrap();
    fill(&producer, [1]);
    assert_eq!(*consumer.try_poll().unwrap(), [0, 1]);
}
