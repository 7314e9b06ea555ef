//! A part of a batch against its sibling.

use super::*;

#[test]
fn each_part_answers_its_own_tickets_and_a_flush_hears_of_both() {
    for fate in ["ack", "reject", "abandon"] {
        check(move || {
            let (producer, consumer) = by_count(3, 3).acknowledged().build().unwrap();
            let [first, second, third] = [1, 2, 3].map(|n| producer.enqueue_tracked(n).unwrap());
            let mut batch = consumer.poll().unwrap();
            let middle = batch.split_off_if(|_, &record| record == 2);
            let sink = thread::spawn(move || match fate {
                "ack" => middle.ack(),
                "reject" => middle.reject("no"),
                _ => drop(middle),
            });
            batch.ack();
            assert_eq!([first.wait(), third.wait()], [Ok(()), Ok(())]);
            for outcome in [producer.flush(), second.wait()] {
                match fate {
                    "ack" => assert_eq!(outcome, Ok(())),
                    "reject" => assert!(is_rejected(outcome)),
                    _ => assert_eq!(outcome, Err(FlushError::Abandoned)),
                }
            }
            sink.join().unwrap();
        });
    }
}

#[test]
fn a_flush_waits_for_the_parts_that_have_its_records_and_no_other() {
    check(|| {
        let (producer, consumer) = by_count(3, 3).acknowledged().build().unwrap();
        fill(&producer, &[1, 2]);
        let own = producer.clone();
        let flush = Waiting::new(async move { own.flush_async().await });
        fill(&producer, &[3]);
        let mut first = consumer.poll().unwrap();
        let [later, second] = [2, 1].map(|at| first.split_off(at));
        assert_eq!(*later, [3]);
        let sink = thread::spawn(|| first.ack());
        let flusher = spawn_with(flush, Waiting::finish);
        second.reject("no");
        assert!(is_rejected(flusher.join()));
        sink.join().unwrap();
    });
}

#[test]
fn a_part_gives_back_just_its_own_bytes() {
    check(|| {
        let (producer, consumer) = by_bytes(10).acknowledged().build().unwrap();
        fill(&producer, &[6, 4]);
        let mut batch = consumer.poll().unwrap();
        let worker = enqueue(&producer, &[4]);
        batch.split_off(1).ack();
        worker.join();
        assert_eq!(producer.try_enqueue(1), Err(TryEnqueueError::Full(1)));
        batch.ack();
        producer.try_enqueue(6).unwrap();
    });
}

#[test]
fn a_watermark_passes_a_part_only_with_all_that_is_before_its_last_record() {
    // With record 2 in the other part, neither counts without its sibling.
    for (picked, own_last, alone) in [(3, 2, Some(2)), (2, 3, None)] {
        check(move || {
            let (producer, consumer) = by_count(3, 3).acknowledged().build().unwrap();
            let watermark = consumer.watermark();
            fill(&producer, &[1, 2, 3]);
            let mut batch = consumer.poll().unwrap();
            let sibling = batch.split_off_if(|_, &record| record == picked);
            let own = watermark.clone();
            let sink = thread::spawn(move || {
                own.ack(sibling.split().1, picked).unwrap();
                own.get()
            });
            watermark.ack(batch.split().1, own_last).unwrap();
            assert!([alone, Some(3)].contains(&watermark.get()));
            assert!([None, Some(3)].contains(&sink.join().unwrap()));
            assert_eq!(watermark.get(), Some(3));
        });
    }
}

#[test]
fn two_parts_that_come_back_at_once_are_each_handed_out_once() {
    check(|| {
        let (producer, consumer) = by_count(2, 2).redeliver().build().unwrap();
        fill(&producer, &[1, 2]);
        let mut batch = consumer.poll().unwrap();
        let part = batch.split_off(1);
        let take = |consumer: &Consumer<Record>| {
            let again = consumer.next_batch().unwrap();
            (again.offset(), again.attempt(), acked(Ok(again)))
        };
        let worker = spawn(&consumer, move |consumer| (drop(part), take(consumer)).1);
        drop(batch);
        let taken = sorted(vec![take(&consumer), worker.join()]);
        assert_eq!(taken, [(0, 2, vec![1]), (1, 2, vec![2])]);
        assert_room(&producer, 2);
    });
}

#[test]
fn the_stream_ends_only_when_neither_part_can_come_back() {
    for take in [AS_THREAD, AS_TASK] {
        for comes_back in [false, true] {
            check(move || {
                let (producer, consumer) = by_count(2, 2).redeliver().build().unwrap();
                fill(&producer, &[1, 2]);
                let mut batch = consumer.poll().unwrap();
                producer.close();
                let worker = spawn(&consumer, move |consumer| ack_to_the_end(consumer, take));
                let part = batch.split_off(1);
                batch.ack();
                match comes_back {
                    true => drop(part),
                    false => part.ack(),
                }
                assert_eq!(worker.join(), Vec::from_iter(comes_back.then_some(2)));
            });
        }
    }
}

/// Without `redeliver`, only its slots show that more is to come.
#[test]
fn the_stream_does_not_end_while_a_poll_splits_a_batch_that_has_come_back() {
    check(|| {
        let (producer, consumer) = by_count(2, 2).acknowledged().build().unwrap();
        fill(&producer, &[1, 2]);
        consumer.poll().unwrap().retry_after(Duration::ZERO);
        consumer.limits().set_max_batch_size(1).unwrap();
        producer.close();
        let worker = spawn(&consumer, AS_THREAD);
        let batches = [consumer.next_batch(), worker.join()];
        assert_eq!(sorted(batches.map(acked).into()), [[1], [2]]);
    });
}

#[test]
fn a_failure_strands_the_part_that_comes_back_and_not_its_sibling() {
    check(|| {
        let (producer, consumer) = by_count(2, 2).redeliver().build().unwrap();
        let [first, second] = [1, 2].map(|record| producer.enqueue_tracked(record).unwrap());
        let mut batch = consumer.poll().unwrap();
        let sink = thread::spawn(move || {
            drop(batch.split_off(1));
            batch.ack();
        });
        consumer.fail("lost");
        assert!(is_failed(second.wait()) && is_failed(producer.flush()));
        assert_eq!(first.wait(), Ok(()));
        sink.join().unwrap();
        assert_eq!(consumer.drain(), [2]);
    });
}
