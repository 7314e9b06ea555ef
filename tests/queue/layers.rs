//! What a layer around the queue needs: pauses, settlements, a halt and a default byte limit.

use change_event_queue::FlushError;

use super::kinds::*;
use super::*;

#[test]
fn a_consumer_closes_the_first_queue_of_a_chain_and_never_one_that_a_layer_fills() {
    let [first, second, third] = [(); 3].map(|()| by_count::<u8>(2, 2).build().unwrap());
    third.0.set_upstream(&second.1);
    second.0.set_upstream(&first.1);
    third.1.close();
    assert!(first.0.is_closed() && !third.1.is_closed());
    drop(first);
    third.1.close();
    assert!(!second.0.is_closed() && !third.0.is_closed());
}

#[test]
fn a_queue_is_halted_only_if_polls_leave_its_backlog() {
    let (producer, consumer) = by_count(2, 2).build().unwrap();
    producer.enqueue(1).unwrap();
    producer.fail_after_backlog("the source is gone");
    assert_eq!(consumer.halted(), None);
    producer.halt();
    assert_eq!(consumer.halted(), Some(consumer.poll().unwrap_err()));
}

#[test]
fn a_pause_holds_every_kind_of_producer_until_the_last_one_ends() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(8, 8).build().unwrap();
        let pauses = [(); 2].map(|()| consumer.limits().pause());
        assert!(producer.try_enqueue(0).is_err() && producer.try_reserve(0).is_err());
        let (thread, task) = (way.thread(&producer, 1), way.task(&producer, 2));
        let [first, second] = pauses;
        drop(first);
        assert!(consumer.try_poll().unwrap().is_empty() && !task.is_woken());
        drop(second);
        assert!(thread.join().unwrap() && task.finish());
        assert_eq!(consumer.drain(), [1, 2]);
    });
}

#[test]
fn a_pause_takes_leases_back_and_leaves_a_permit_just_what_it_has() {
    let (producer, consumer) = by_bytes(100).build().unwrap();
    let mut lane = producer.lane();
    lane.try_enqueue(1).unwrap();
    let [exact, short] = [(); 2].map(|()| producer.try_reserve(2).unwrap());
    let _pause = consumer.limits().pause();
    assert!(lane.try_enqueue(1).is_err());
    assert!(short.enqueue(3).is_err() && exact.enqueue(2).is_ok());
    assert_eq!(consumer.drain(), [1, 2]);
}

#[test]
fn only_force_enqueue_passes_a_pause_and_the_pause_tells_of_it() {
    let (producer, consumer) = by_count(2, 2).build().unwrap();
    let pause = consumer.limits().pause();
    assert_eq!(
        (producer.enqueue_or_drop(0), pause.forced()),
        (Ok(false), 0)
    );
    assert_eq!(
        [1, 2, 3].map(|line| producer.force_enqueue(line).unwrap()),
        [0, 0, 1]
    );
    assert_eq!((pause.forced(), consumer.limits().pause().forced()), (3, 0));
    assert_eq!(consumer.drain(), [2, 3]);
}

#[test]
fn a_pause_above_a_size_holds_only_larger_records_and_the_strictest_counts() {
    for way in Way::ALL {
        let (producer, consumer) = by_bytes(10).build().unwrap();
        let [below_limit, strict, loose] =
            [5, 20, 30].map(|bytes| consumer.limits().pause_above(bytes));
        assert!(producer.try_enqueue(11).is_err() && producer.try_enqueue(10).is_ok());
        drop(below_limit);
        assert!(consumer.drain() == [10] && producer.try_enqueue(20).is_ok());
        assert!(consumer.drain() == [20] && producer.try_reserve(0).unwrap().enqueue(21).is_err());
        assert_eq!((producer.force_enqueue(21), loose.forced()), (Ok(1), 1));
        let large = way.task(&producer, 21);
        assert!(consumer.try_poll().unwrap().is_empty() && !large.is_woken());
        assert_eq!((producer.force_enqueue(1), loose.forced()), (Ok(1), 2));
        drop(strict);
        assert!(large.finish() && consumer.drain() == [21]);
    }
}

#[test]
fn settlements_go_on_behind_an_abandoned_batch_and_each_has_its_own() {
    let (producer, consumer) = by_count(8, 8).batch_by(|row| row % 2).build().unwrap();
    let early = producer.monitor().settlements();
    fill(&producer, 0..6);
    let [mut even, odd] = [(); 2].map(|()| consumer.try_poll().unwrap());
    drop(even.split_off_if(|_, &row| row == 2));
    even.ack();
    let late = producer.monitor().settlements();
    odd.reject("bad");
    assert_eq!((early.take(), early.take()), (vec![0..2, 3..6], vec![]));
    assert_eq!(late.take(), [1..2, 3..4, 5..6]);
}

#[test]
fn a_halt_ends_the_stream_over_any_backlog_and_reports_what_is_left() {
    watchdog(|| {
        let builder = by_count(4, 1).redeliver().backlog_before_failure();
        let (producer, consumer) = builder.build().unwrap();
        let tickets = [0, 1, 2, 3].map(|row| producer.enqueue_tracked(row).unwrap());
        let [written, late, retried] = [(); 3].map(|()| due(&consumer));
        retried.retry_after(HOUR);
        producer.halt();
        written.ack();
        drop(late);
        assert_eq!(consumer.poll().unwrap_err(), PollError::Closed);
        let left = Err(FlushError::Abandoned);
        assert_eq!(
            tickets.map(|ticket| ticket.wait() == left),
            [false, true, true, true]
        );
        assert_eq!((producer.flush(), consumer.drain()), (left, vec![1, 2, 3]));
    });
}

#[test]
fn a_halt_keeps_a_failure_that_was_to_follow_the_backlog() {
    let (producer, consumer) = by_count(1, 1).build().unwrap();
    fill(&producer, [1]);
    producer.fail_after_backlog("on purpose");
    producer.halt();
    assert_eq!(failure(consumer.poll().unwrap_err()), "on purpose");
}

#[test]
fn a_default_byte_limit_gives_way_to_what_was_asked_for() {
    let first_batch = |builder: Builder<usize>| {
        let (producer, consumer) = builder.default_byte_limit(20, |_| 1).build().unwrap();
        (room(&producer, 2), consumer.try_poll().unwrap().len())
    };
    assert_eq!(first_batch(by_count(100, 100)), (20, 10));
    assert_eq!(first_batch(by_count(100, 100).sizer(|&size| size)), (10, 5));
    assert_eq!(
        first_batch(by_count(100, 100).max_batch_size_in_bytes(30)),
        (30, 30)
    );
    assert_eq!(first_batch(by_bytes(100)), (50, 50));
    assert_eq!(
        first_batch(by_count(100, 100).max_queue_size_in_bytes(7)),
        (7, 7)
    );
}

#[test]
fn a_queue_upstream_of_one_that_redelivers_does_not() {
    let builder = by_count(4, 4).redeliver().upstream();
    let (producer, consumer) = builder.acknowledged().build().unwrap();
    fill(&producer, [1]);
    drop(consumer.try_poll());
    assert!(consumer.try_poll().unwrap().is_empty());
}
