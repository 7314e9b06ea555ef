//! `len`, `is_empty` and `is_closed`, on both ends.

use super::*;

#[track_caller]
fn assert_len<T>(producer: &Producer<T>, consumer: &Consumer<T>, len: usize) {
    assert_eq!(producer.is_empty(), len == 0);
    assert_eq!(consumer.is_empty(), len == 0);
    assert_eq!((producer.len(), consumer.len()), (len, len));
}

#[test]
fn queued_staged_and_returned_records_count_and_those_that_are_out_do_not() {
    watchdog(|| {
        let (producer, consumer) = by_count(8192, 2048).redeliver().build().unwrap();
        assert_len(&producer, &consumer, 0);
        let mut lane = producer.lane();
        for count in 1..=1000 {
            lane.enqueue(0).unwrap();
            assert_len(&producer, &consumer, count);
        }
        producer.enqueue(0).unwrap();
        producer.enqueue_batch(&mut vec![0; 99]).unwrap();
        assert_len(&producer, &consumer, 1100);
        assert!(!is_due(&consumer));
        let batch = consumer.try_poll().unwrap();
        assert_len(&producer, &consumer, 0);
        drop(batch);
        assert_len(&producer, &consumer, 1100);
        consumer.try_poll().unwrap().ack();
        assert_len(&producer, &consumer, 0);
    });
}

#[test]
fn room_that_is_set_aside_for_a_waiter_does_not_count() {
    for_each_bound(|bound| {
        let (producer, consumer) = bound.queue(100, 100).build().unwrap();
        fill(&producer, 0..100);
        let mut run = vec![0; 10];
        let waiter = Task::waiting(producer.enqueue_batch_async(&mut run));
        assert_len(&producer, &consumer, 100);
        consumer.drain();
        assert_len(&producer, &consumer, 0);
        waiter.finish().unwrap();
        assert_len(&producer, &consumer, 10);
    });
}

#[test]
fn records_above_a_lowered_limit_count() {
    let (producer, consumer) = by_count(100, 10).build().unwrap();
    fill(&producer, 0..100);
    producer.limits().set_max_queue_size(20).unwrap();
    assert_len(&producer, &consumer, 100);
}

#[test]
fn a_close_or_a_failure_shows_on_both_ends_over_a_backlog() {
    type Ending = fn(&Producer<u8>, &Consumer<u8>);
    let endings: [Ending; 4] = [
        |producer, _| producer.close(),
        |_, consumer| consumer.close(),
        |producer, _| producer.fail("on purpose"),
        |_, consumer| consumer.fail("on purpose"),
    ];
    for end in endings {
        let (producer, consumer) = by_count(100, 10).build().unwrap();
        fill(&producer, 0..3);
        assert!(!producer.is_closed() && !consumer.is_closed());
        end(&producer, &consumer);
        assert!(producer.is_closed() && consumer.is_closed());
        assert_len(&producer, &consumer, 3);
    }
}

#[test]
fn dropping_the_last_handle_of_one_end_shows_on_the_other() {
    let (producer, consumer) = by_count::<u8>(100, 10).build().unwrap();
    let lane = producer.lane();
    drop(producer);
    assert!(!consumer.is_closed());
    drop(lane);
    assert!(consumer.is_closed());

    let (producer, consumer) = by_count(100, 10).build().unwrap();
    fill(&producer, 0..3);
    drop(consumer);
    assert!(producer.is_closed() && producer.is_empty());
}
