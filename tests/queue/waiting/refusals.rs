//! A refused enqueue makes a batch due, and that lasts until one leaves.

use super::*;

type Refusal = fn(&Producer<usize>);

/// Each offers 7 bytes to a queue that has room for fewer.
const REFUSALS: [Refusal; 8] = [
    |producer| assert!(producer.try_enqueue(7).is_err()),
    |producer| assert_eq!(producer.enqueue_or_drop(7), Ok(false)),
    |producer| assert!(producer.enqueue_timeout(7, Duration::ZERO).is_err()),
    |producer| assert!(producer.try_enqueue_batch(&mut vec![1, 6]).is_err()),
    |producer| assert!(producer.lane().try_enqueue(7).is_err()),
    |producer| assert_eq!(producer.lane().enqueue_or_drop(7), Ok(false)),
    |producer| drop(Way::Plain.task(producer, 7)),
    |producer| drop(Way::Run.task(producer, 7)),
];

fn with_and_without_ticks() -> [Builder<usize>; 2] {
    [by_bytes(10), by_bytes(10).dispatch_interval(HOUR)]
}

#[test]
fn every_refusal_wakes_a_poll_and_is_spent_by_one_batch() {
    watchdog(|| {
        for builder in with_and_without_ticks() {
            let (producer, consumer) = builder.build().unwrap();
            for refuse in REFUSALS {
                fill(&producer, [6]);
                let waiting = Task::waiting(consumer.poll_async());
                refuse(&producer);
                assert_eq!(*waiting.finish().unwrap(), [6]);
            }
        }
    });
}

#[test]
fn a_refusal_outlasts_an_acknowledgement_and_an_enqueue_that_succeeds() {
    watchdog(|| {
        for refuse in REFUSALS {
            let (producer, consumer) = by_bytes(10).acknowledged().build().unwrap();
            fill(&producer, [5]);
            let held = consumer.try_poll().unwrap();
            fill(&producer, [1]);
            refuse(&producer);
            held.ack();
            fill(&producer, [2]);
            assert_eq!(*due(&consumer), [1, 2]);
        }
    });
}

#[test]
fn a_refusal_outlasts_a_permit_that_is_given_back_if_there_are_records() {
    for has_records in [true, false] {
        let (producer, consumer) = by_bytes(10).build().unwrap();
        fill(&producer, has_records.then_some(1));
        let permit = producer.try_reserve(5).unwrap();
        assert!(producer.try_enqueue(7).is_err());
        drop(permit);
        fill(&producer, [2]);
        assert_eq!(is_due(&consumer), has_records);
    }
}

#[test]
fn the_record_of_a_producer_that_was_refused_and_got_in_is_not_due() {
    watchdog(|| {
        for way in Way::ALL {
            for builder in with_and_without_ticks() {
                let (producer, consumer) = builder.build().unwrap();
                fill(&producer, [6]);
                let refused = way.task(&producer, 7);
                assert_eq!(*due(&consumer), [6]);
                assert!(refused.finish());
                assert!(!is_due(&consumer), "{way:?}");
            }
        }
    });
}

#[test]
fn batches_stay_due_for_as_long_as_someone_is_blocked() {
    watchdog(|| {
        for way in Way::ALL {
            for builder in with_and_without_ticks() {
                let (producer, consumer) = builder.build().unwrap();
                fill(&producer, [6]);
                let [second, third, _fourth] = [7, 8, 9].map(|size| way.task(&producer, size));
                assert_eq!(*due(&consumer), [6]);
                for (size, task) in [(7, second), (8, third)] {
                    // The queue is empty, so only the record that comes next can wake this poll.
                    let waiting = Task::waiting(consumer.poll_async());
                    assert!(task.finish());
                    assert_eq!(*waiting.finish().unwrap(), [size], "{way:?}");
                }
            }
        }
    });
}

#[test]
fn a_producer_that_is_blocked_by_unused_room_makes_a_batch_due() {
    for_each_kind(|bound, way| {
        let (producer, consumer) = bound.queue(4, 4).build().unwrap();
        fill(&producer, 0..4);
        let _forgotten = [0; 3].map(|record| way.task(&producer, record));
        consumer.drain();
        let writer = spawn(&producer, move |p| {
            (0..50).all(|record| way.enqueue(&p, record))
        });
        (0..49).for_each(|record| assert_eq!(poll(&consumer), [record]));
        assert!(writer.join().unwrap());
    });
}
