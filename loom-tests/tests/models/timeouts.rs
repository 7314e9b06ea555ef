//! Time passing at every possible moment.

use super::*;

fn on_parker(portable_parker: bool) -> Options {
    timed(Options {
        portable_parker,
        ..Options::default()
    })
}

#[test]
fn an_enqueue_timeout_races_its_wake() {
    for portable_parker in [false, true] {
        on_parker(portable_parker).check(|| {
            let (producer, consumer) = by_count(1, 1).build().unwrap();
            producer.enqueue(1).unwrap();
            let worker = spawn(&producer, |producer| producer.enqueue_timeout(2, INTERVAL));
            advance(INTERVAL);
            assert_eq!(poll(&consumer), [1]);
            match worker.join() {
                Ok(()) => assert_eq!(consumer.drain(), [2]),
                Err(refused) => {
                    assert_eq!(refused, TryEnqueueError::Full(2));
                    assert_eq!(consumer.drain(), []);
                }
            }
        });
    }
}

#[test]
fn a_poll_timeout_races_its_wake() {
    for blocking in [true, false] {
        timed(Options::default()).check(move || {
            let (producer, consumer) = by_count(1, 1).build().unwrap();
            let worker = spawn(&consumer, move |consumer| match blocking {
                true => poll(consumer),
                false => block_on(consumer.poll_async()).unwrap().into_vec(),
            });
            advance(INTERVAL);
            producer.enqueue(1).unwrap();
            assert_eq!([worker.join(), consumer.drain()].concat(), [1]);
        });
    }
}

#[test]
fn a_spurious_wake_does_not_shorten_a_wait() {
    let options = Options {
        spurious_wakes: 2,
        ..Options::default()
    };
    options.check(|| {
        let (producer, consumer) = by_count(1, 1).build().unwrap();
        producer.enqueue(1).unwrap();
        let worker = spawn(&producer, |producer| producer.enqueue_timeout(2, INTERVAL));
        advance(INTERVAL - Duration::from_nanos(1));
        assert_eq!(poll(&consumer), [1]);
        assert_eq!(worker.join(), Ok(()));
    });
}

/// Nothing but the timer can end this wait.
#[test]
fn the_oldest_record_times_out_next_batch() {
    for (portable_parker, blocking) in [(false, true), (true, true), (false, false)] {
        on_parker(portable_parker).check(move || {
            let (producer, consumer) = by_count(4, 4).build().unwrap();
            producer.enqueue(1).unwrap();
            let worker = spawn(&consumer, move |consumer| match blocking {
                true => consumer.next_batch(),
                false => block_on(consumer.next_batch_async()),
            });
            advance(INTERVAL);
            assert_eq!(*worker.join().unwrap(), [1]);
        });
    }
}

#[test]
fn a_tick_releases_the_backlog_to_both_consumers() {
    timed(large()).check(|| {
        let builder = by_count(4, 1).poll_interval(Duration::MAX);
        let (producer, consumer) = builder.dispatch_interval(INTERVAL).build().unwrap();
        producer.enqueue_batch(&mut vec![1, 2]).unwrap();
        let workers = [spawn(&consumer, poll), spawn(&consumer, poll)];
        advance(INTERVAL);
        assert_eq!(sorted(workers.map(Worker::join).concat()), [1, 2]);
    });
}

#[test]
fn a_flush_timeout_races_the_acknowledgement() {
    timed(Options::default()).check(|| {
        let (producer, consumer) = by_count(1, 1).acknowledged().build().unwrap();
        producer.enqueue(1).unwrap();
        let batch = consumer.poll().unwrap();
        let worker = spawn(&producer, |producer| {
            let flushed = producer.flush_timeout(INTERVAL);
            (flushed, producer.metrics().delivered_records)
        });
        advance(INTERVAL);
        batch.ack();
        assert!(matches!(
            worker.join(),
            (Ok(()), 1) | (Err(FlushError::Timeout), _)
        ));
    });
}

/// A look at the queue dates the records that it does not find, so it must not miss an older one.
#[test]
fn a_record_that_races_a_look_is_not_late() {
    let try_poll = |consumer: &Consumer<Record>| consumer.try_poll().unwrap().into_vec();
    for look in [try_poll, Consumer::drain] {
        timed(Options::default()).check(move || {
            let (producer, consumer) = by_count(4, 4).build().unwrap();
            let worker = spawn(&producer, |producer| {
                producer.enqueue(1).unwrap();
                advance(INTERVAL);
            });
            let found = look(&consumer);
            worker.join();
            assert_eq!(
                [found, due_batch(&consumer).unwrap_or_default()].concat(),
                [1]
            );
        });
    }
}

#[test]
fn a_poll_that_times_out_leaves_the_wake_to_the_next_consumer() {
    timed(large()).check(|| {
        let (producer, consumer) = by_count(1, 1).build().unwrap();
        let hasty = spawn(&consumer, poll);
        wait_for_sleeps(1);
        let patient = spawn(&consumer, next_batch);
        advance(INTERVAL);
        assert_eq!(hasty.join(), []);
        producer.enqueue(1).unwrap();
        assert_eq!(patient.join(), [1]);
    });
}

#[test]
fn a_flush_with_no_time_succeeds_once_its_record_is_delivered() {
    check(|| {
        let (producer, consumer) = by_count(1, 1).acknowledged().build().unwrap();
        producer.enqueue(1).unwrap();
        let worker = spawn(&consumer, |consumer| consumer.poll().unwrap().ack());
        let is_delivered = producer.metrics().delivered_records == 1;
        let flushed = producer.flush_timeout(Duration::ZERO);
        assert!(flushed.is_ok() || !is_delivered, "{flushed:?}");
        worker.join();
    });
}

#[test]
fn a_record_that_races_the_start_of_a_wait_is_not_timed_late() {
    timed(Options::default()).check(|| {
        let (producer, consumer) = by_count(4, 2).build().unwrap();
        let worker = spawn(&consumer, next_batch);
        producer.enqueue(1).unwrap();
        advance(INTERVAL);
        assert_eq!(worker.join(), [1]);
    });
}
