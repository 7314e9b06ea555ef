//! The `Sink` and the `Stream` that own their handle.

use change_event_queue::{RecordSink, SinkError};
use futures::{SinkExt, StreamExt, stream};

use super::*;

#[test]
fn send_and_forward_keep_batches_full() {
    watchdog(|| {
        let (producer, consumer) = by_count(25, 10).acknowledged().build().unwrap();
        let mut executor = Executor::default();
        executor.spawn(async {
            let mut sink = producer.into_sink();
            for record in 0..500 {
                sink.send(record).await.unwrap();
            }
            stream::iter(500..1000).map(Ok).forward(sink).await.unwrap();
        });
        let mut batches = consumer.into_stream();
        for first in (0..1000).step_by(10) {
            executor.settle();
            let batch = at_once(batches.next()).unwrap().unwrap();
            assert_eq!(*batch, Vec::from_iter(first..first + 10));
            batch.ack();
        }
        executor.settle();
        assert!(at_once(batches.next()).is_none());
    });
}

#[test]
fn a_send_is_done_when_its_record_is_accepted_and_makes_nothing_due() {
    watchdog(|| {
        let (producer, consumer) = by_bytes(10).build().unwrap();
        let mut sink = producer.into_sink();
        at_once(sink.send(6)).unwrap();
        assert!(consumer.metrics().enqueued_records == 1 && !is_due(&consumer));
        let waiting = Task::waiting(sink.send(7));
        assert_eq!(*due(&consumer), [6]);
        waiting.finish().unwrap();
        assert_eq!(consumer.drain(), [7]);
    });
}

#[test]
fn close_drops_its_own_handle_only_and_then_waits_for_delivery() {
    watchdog(|| {
        for last in [false, true] {
            let (producer, consumer) = by_count(4, 4).acknowledged().build().unwrap();
            let _other = (!last).then(|| producer.clone());
            let mut sink = producer.into_sink();
            at_once(sink.feed(1)).unwrap();
            let closing = Task::waiting(sink.close());
            let batch = due(&consumer);
            assert!(*batch == [1] && !closing.is_woken());
            assert_eq!(consumer.metrics().closed, last);
            batch.ack();
            closing.finish().unwrap();
            at_once(sink.close()).unwrap();
            assert!(matches!(at_once(sink.send(2)), Err(SinkError::Closed(2))));
        }
    });
}

#[test]
fn close_reports_a_rejection_from_before_the_sink_was_made_or_after() {
    watchdog(|| {
        for before in [false, true] {
            let (producer, consumer) = one_by_one().build().unwrap();
            fill(&producer, [1]);
            let reject = || due(&consumer).reject("503");
            before.then(reject);
            let mut sink = producer.into_sink();
            (!before).then(reject);
            let closed = at_once(sink.close());
            assert!(matches!(
                closed,
                Err(SinkError::Flush(FlushError::Rejected(_)))
            ));
            assert!(consumer.metrics().closed);
        }
    });
}

#[test]
fn a_closed_queue_gives_the_sinks_record_back() {
    watchdog(|| {
        let (producer, consumer) = by_count(1, 1).build().unwrap();
        let mut sink = producer.into_sink();
        at_once(sink.send(1)).unwrap();
        let waiting = Task::waiting(sink.send(2));
        consumer.close();
        assert!(matches!(waiting.finish(), Err(SinkError::Closed(2))));
        assert!(matches!(at_once(sink.send(3)), Err(SinkError::Closed(3))));
    });
}

#[test]
fn a_sink_that_is_dropped_while_it_waits_uses_its_grant_or_leaves_the_line() {
    watchdog(|| {
        for granted in [false, true] {
            let (producer, consumer) = by_count(1, 1).build().unwrap();
            fill(&producer, [0]);
            let mut sink = producer.clone().into_sink();
            drop(Task::waiting(sink.send(1)));
            let behind = Way::Plain.task(&producer, 2);
            if granted {
                assert_eq!(poll(&consumer), [0]);
            }
            drop(sink);
            assert_eq!(consumer.drain(), [usize::from(granted)]);
            assert_eq!(producer.metrics().cut_short, !granted);
            assert!(behind.finish());
        }
    });
}

#[test]
fn the_stream_is_the_consumer() {
    let (producer, consumer) = by_count::<u8>(1, 1).build().unwrap();
    let mut batches = consumer.into_stream();
    drop(Task::waiting(batches.next()));
    assert!(!producer.metrics().closed);
    drop(batches);
    assert!(producer.metrics().closed);
}

#[test]
fn a_record_that_a_dropped_sink_had_taken_is_delivered_or_the_stream_fails() {
    watchdog(|| {
        for room_comes in [false, true] {
            let (producer, consumer) = by_count(1, 1).build().unwrap();
            let mut sink = producer.into_sink();
            (1..=2).for_each(|record| at_once(sink.feed(record)).unwrap());
            let early = if room_comes {
                poll(&consumer)
            } else {
                Vec::new()
            };
            drop(sink);
            let (late, end) = to_the_end(&consumer);
            assert_eq!([early, late].concat() == [1, 2], end == PollError::Closed);
        }
    });
}

#[test]
fn forward_ends_for_a_consumer_that_acknowledges_at_the_end_of_the_stream() {
    watchdog(|| {
        let (producer, consumer) = by_count(4, 4).acknowledged().build().unwrap();
        let forward = stream::iter(0..10).map(Ok).forward(producer.into_sink());
        let sink = async {
            let batches: Vec<_> = consumer.into_stream().collect().await;
            let count = batches.len();
            batches.into_iter().for_each(|batch| batch.unwrap().ack());
            count
        };
        let both = futures::executor::block_on(futures::future::join(forward, sink));
        assert_eq!(both, (Ok(()), 3));
    });
}

#[test]
fn a_closed_queue_refuses_a_feed_at_once_and_stays_merely_closed() {
    let (producer, consumer) = by_count(1, 1).build().unwrap();
    let mut sink = producer.into_sink();
    consumer.close();
    assert_eq!(at_once(sink.feed(1)), Err(SinkError::Closed(1)));
    drop(sink);
    assert_eq!(consumer.poll().unwrap_err(), PollError::Closed);
}

/// A sink in front of a queue of ten, which has been sent `count` records with no `poll_ready`.
fn overfed(count: usize) -> (RecordSink<usize>, Consumer<usize>) {
    let (producer, consumer) = by_count(10, 10).build().unwrap();
    let mut sink = producer.into_sink();
    (0..count).for_each(|record| sink.start_send_unpin(record).unwrap());
    (sink, consumer)
}

#[test]
fn records_that_skip_poll_ready_get_in_all_the_same_and_in_order() {
    watchdog(|| {
        let (mut sink, consumer) = overfed(300_000);
        let reader = thread::spawn(move || to_the_end(&consumer));
        futures::executor::block_on(sink.close()).unwrap();
        assert_eq!(
            reader.join().unwrap(),
            (Vec::from_iter(0..300_000), PollError::Closed)
        );
    });
}

#[test]
fn a_close_of_the_queue_gives_each_of_them_back() {
    let (mut sink, consumer) = overfed(30_000);
    consumer.close();
    assert_eq!(sink.start_send_unpin(0), Err(SinkError::Closed(0)));
    for record in 10..30_000 {
        assert_eq!(at_once(sink.close()), Err(SinkError::Closed(record)));
    }
    drop(sink);
    assert_eq!(
        to_the_end(&consumer),
        (Vec::from_iter(0..10), PollError::Closed)
    );
}

#[test]
fn a_drop_of_the_sink_delivers_those_that_fit_and_fails_the_stream_for_the_others() {
    for (count, is_polled) in [(20, true), (30_000, true), (30_000, false)] {
        let (sink, consumer) = overfed(count);
        let early = if is_polled {
            poll(&consumer)
        } else {
            Vec::new()
        };
        drop(sink);
        let (late, end) = to_the_end(&consumer);
        assert_eq!(
            [early, late].concat(),
            Vec::from_iter(0..if is_polled { 20 } else { 10 })
        );
        assert_eq!(end == PollError::Closed, count == 20);
    }
}
