//! Records that are popped ahead stay queued. A task pops ahead at a gap, and a thread before a
//! large batch is full.

use super::*;

/// A poll that is cancelled at the gap of record 3 leaves records 1 and 2 popped ahead.
#[test]
fn a_task_that_is_cancelled_at_a_gap_holds_nothing() {
    for next in ["poll", "lower", "drain", "fail", "drop"] {
        check_reaching(Options::default(), move || {
            let (producer, consumer) = by_count(4, 3).build().unwrap();
            producer.enqueue(1).unwrap();
            let ticket = producer.enqueue_tracked(2).unwrap();
            let worker = enqueue(&producer, &[3]);
            let is_admitted = producer.len() == 3;
            let is_served = poll_once(consumer.poll_async()).is_ready();
            assert!(!has_spun());
            if is_served || !is_admitted {
                worker.join();
                return false;
            }
            match next {
                "poll" => assert_eq!(poll_async(&consumer), [1, 2, 3]),
                "lower" => {
                    consumer.limits().set_max_batch_size(1).unwrap();
                    assert_eq!([(); 3].map(|()| poll(&consumer)), [[1], [2], [3]]);
                }
                "drain" => assert_eq!(consumer.drain(), [1, 2, 3]),
                "fail" => {
                    consumer.fail("lost");
                    assert!(matches!(ticket.wait(), Err(FlushError::Failed(_))));
                    assert_eq!(consumer.drain(), [1, 2, 3]);
                }
                _ => drop(consumer),
            }
            assert_eq!(ticket.wait().is_ok(), !matches!(next, "fail" | "drop"));
            worker.join();
            true
        });
    }
}

#[test]
fn a_thread_takes_the_batch_that_a_task_has_begun() {
    large().check(|| {
        let (producer, consumer) = by_count(2, 2).build().unwrap();
        producer.enqueue(1).unwrap();
        let worker = enqueue(&producer, &[2]);
        let task = spawn(&consumer, |consumer| {
            poll_once(consumer.poll_async()).map(|batch| batch.unwrap().into_vec())
        });
        worker.join();
        let mut records = consumer.try_poll().unwrap().into_vec();
        if let Poll::Ready(batch) = task.join() {
            records.extend(batch);
        }
        assert_eq!(records, [1, 2]);
    });
}

/// The head start begins at 240 records of 256. Runs bring them in a few steps.
#[test]
fn a_head_start_races_whatever_needs_its_records() {
    for next in ["fill", "lower", "drain", "fail"] {
        check_reaching(large(), move || {
            let records = |range: std::ops::Range<Record>| Vec::from_iter(range);
            let (producer, consumer) = by_count(512, 256).build().unwrap();
            fill(&producer, &records(0..239));
            let reader = spawn(&consumer, |consumer| Some(consumer.poll().ok()?.into_vec()));
            wait_for_sleeps(1);
            let ticket = producer.enqueue_tracked(239).unwrap();
            // This gives loom a step at which to let the reader go first.
            assert_eq!(producer.len(), 240);
            let has_popped_ahead = sleeps() == 2;
            match next {
                "fill" => {
                    fill(&producer, &records(240..256));
                    assert_eq!(reader.join(), Some(records(0..256)));
                }
                "lower" => {
                    consumer.limits().set_max_batch_size(200).unwrap();
                    assert_eq!(reader.join(), Some(records(0..200)));
                    assert_eq!(consumer.drain(), records(200..240));
                }
                "drain" => {
                    assert_eq!(consumer.drain(), records(0..240));
                    consumer.close();
                    assert_eq!(reader.join(), None);
                }
                _ => {
                    consumer.fail("lost");
                    assert_eq!(reader.join(), None);
                    assert_eq!(consumer.drain(), records(0..240));
                }
            }
            assert_eq!(ticket.wait().is_ok(), next != "fail");
            has_popped_ahead
        });
    }
}
