//! `batch_by`. A record's key is its hundreds.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::*;
use crate::common::panic_quietly;

fn keyed(capacity: usize, batch: usize) -> Builder<usize> {
    by_count(capacity, batch).batch_by(|row| row / 100)
}

/// Acknowledges the batch that must be due, and returns its records.
#[track_caller]
fn acked(consumer: &Consumer<usize>) -> Vec<usize> {
    let batch = due(consumer);
    let records = batch.to_vec();
    batch.ack();
    records
}

#[test]
fn a_full_key_wakes_a_sleeper_however_its_last_record_comes() {
    for way in Way::ALL {
        for bound in [Bound::Count, Bound::Bytes] {
            let builder = match bound {
                Bound::Count => keyed(100, 3),
                Bound::Bytes => keyed(100, 100).sizer(|_| 10).max_batch_size_in_bytes(30),
            };
            let (producer, consumer) = builder.build().unwrap();
            let mut sleeper = Task::waiting(consumer.poll_async());
            for row in [100, 200, 101, 300, 201] {
                assert!(way.enqueue(&producer, row));
                assert!(!sleeper.is_woken() || sleeper.poll().is_pending());
            }
            assert!(way.enqueue(&producer, 202));
            let batch = sleeper.finish().unwrap();
            assert_eq!((batch.to_vec(), batch.offset()), (vec![200, 201, 202], 1));
        }
    }
}

#[test]
fn a_record_that_stays_in_a_lane_fills_its_key() {
    let (producer, consumer) = keyed(1000, 20).build().unwrap();
    let mut lane = producer.lane();
    (100..119).for_each(|row| lane.enqueue(row).unwrap());
    let sleeper = Task::waiting(consumer.poll_async());
    lane.enqueue(119).unwrap();
    assert_eq!(sleeper.finish().unwrap().len(), 20);
}

#[test]
fn the_next_batch_of_a_key_waits_for_all_parts_of_the_last() {
    let (producer, consumer) = keyed(100, 2).build().unwrap();
    fill(&producer, [100, 101, 102, 103, 200, 201]);
    let mut first = due(&consumer);
    let part = first.split_off(1).split().1;
    assert_eq!(acked(&consumer), [200, 201]);
    let mut sleeper = Task::waiting(consumer.poll_async());
    first.ack();
    assert!(sleeper.poll().is_pending());
    assert!(consumer.try_poll().unwrap().is_empty());
    part.reject("bad");
    assert_eq!(*sleeper.finish().unwrap(), [102, 103]);
}

#[test]
fn parts_that_come_back_leave_one_at_a_time_and_in_order() {
    let (producer, consumer) = keyed(100, 3).redeliver().build().unwrap();
    fill(&producer, 100..106);
    let mut first = due(&consumer);
    drop(first.split_off(2));
    drop(first.split_off(1));
    assert!(!is_due(&consumer));
    drop(first);
    for rows in [vec![100], vec![101], vec![102], vec![103, 104, 105]] {
        let batch = due(&consumer);
        assert_eq!(*batch, rows);
        assert!(!is_due(&consumer));
        batch.ack();
    }
}

#[test]
fn a_delayed_key_holds_only_its_own_room_and_the_others_flow() {
    let builder = keyed(1000, 10).sizer(|_| 10).max_queue_size_in_bytes(400);
    let (producer, consumer) = builder.build().unwrap();
    fill(&producer, 100..120);
    due(&consumer).retry_after(HOUR);
    for key in 2..1000 {
        fill(&producer, 100 * key..100 * key + 10);
        assert_eq!(acked(&consumer).len(), 10);
    }
    let metrics = producer.metrics();
    assert_eq!(
        (metrics.current_queue_size_in_bytes, metrics.held_bytes),
        (200, 100)
    );
    assert_eq!((metrics.delivered_records, consumer.len()), (0, 20));
    assert_eq!(room(&producer, 150), 20);
    assert!(!is_due(&consumer));
    assert_eq!(room(&producer, 150), 0);
}

#[test]
fn back_pressure_releases_the_largest_free_key_and_no_other() {
    for_each_kind(|bound, way| {
        let builder = bound.queue(9, 9).batch_by(|row| row / 100);
        let (producer, consumer) = builder.build().unwrap();
        fill(&producer, [100, 101, 200, 201, 202, 203, 300, 301, 302]);
        assert!(!is_due(&consumer));
        let blocked = way.task(&producer, 400);
        assert_eq!(acked(&consumer), [200, 201, 202, 203]);
        assert!(blocked.finish());
        assert!(!is_due(&consumer));
        assert_eq!(room(&producer, 500), 3);
        assert_eq!(acked(&consumer), [300, 301, 302]);
    });
}

#[test]
fn sorted_records_count_as_queued() {
    let (producer, consumer) = keyed(4, 2).sizer(|_| 10).build().unwrap();
    fill(&producer, [100, 200, 300]);
    assert!(!is_due(&consumer));
    let metrics = producer.metrics();
    assert_eq!((metrics.enqueued_records, metrics.dequeued_records), (3, 0));
    assert_eq!((metrics.remaining_capacity, consumer.len()), (1, 3));
    assert_eq!(
        (metrics.current_queue_size_in_bytes, metrics.held_bytes),
        (30, 0)
    );
    assert_eq!(room(&producer, 400), 1);
    assert_eq!(producer.metrics().peak_queue_size, 4);
}

#[test]
fn a_flush_a_cut_and_a_close_make_every_key_due() {
    for call in ["flush", "cut", "close"] {
        let (producer, consumer) = keyed(100, 10).build().unwrap();
        fill(&producer, [200, 100]);
        assert!(!is_due(&consumer));
        let mut lane = producer.lane();
        lane.enqueue(201).unwrap();
        let sleeper = Task::waiting(consumer.next_batch_async());
        match call {
            "flush" => assert_eq!(flush_now(&producer), Err(FlushError::Timeout)),
            "cut" => producer.cut(),
            _ => producer.close(),
        }
        let first = sleeper.finish().unwrap();
        assert_eq!(*first, [200, 201]);
        assert_eq!(acked(&consumer), [100]);
        first.ack();
        assert_eq!(flush_now(&producer), Ok(()));
    }
}

#[test]
fn no_batch_of_a_key_crosses_a_cut() {
    let (producer, consumer) = keyed(100, 3).build().unwrap();
    fill(&producer, [100, 200]);
    producer.cut();
    fill(&producer, [101, 102, 103, 201]);
    assert_eq!(
        [(); 3].map(|()| acked(&consumer)),
        [vec![100], vec![200], vec![101, 102, 103]]
    );
    assert!(!is_due(&consumer));
}

#[test]
fn a_lowered_batch_size_finds_sorted_records() {
    let (producer, consumer) = keyed(100, 10).build().unwrap();
    fill(&producer, [200, 100, 101, 102]);
    assert_eq!(*consumer.try_poll().unwrap(), [200]);
    let sleeper = Task::waiting(consumer.poll_async());
    consumer.limits().set_max_batch_size(2).unwrap();
    assert_eq!(*sleeper.finish().unwrap(), [100, 101]);
}

#[test]
fn sorted_records_meet_a_drain_a_failure_and_the_last_consumer() {
    for end in ["drain", "fail", "drop"] {
        let (producer, consumer) = keyed(100, 2).build().unwrap();
        let mut tickets =
            Vec::from([300, 100, 101, 102, 200].map(|row| producer.enqueue_tracked(row).unwrap()));
        due(&consumer).retry_after(HOUR);
        let flush = Task::waiting(producer.flush_async());
        tickets.push(producer.enqueue_tracked(400).unwrap());
        match end {
            "drain" => assert_eq!(consumer.drain(), [300, 100, 101, 102, 200, 400]),
            "fail" => consumer.fail("gone"),
            _ => drop(consumer),
        }
        let answers = tickets
            .iter()
            .map(|ticket| ticket.wait_timeout(Duration::ZERO));
        for answer in answers.chain([flush.finish()]) {
            match (end, answer.unwrap_err()) {
                ("drain", FlushError::Abandoned) | ("drop", FlushError::NoConsumer) => {}
                ("fail", FlushError::Failed(_)) => {}
                other => panic!("{other:?}"),
            }
        }
        assert_eq!(producer.len(), if end == "fail" { 6 } else { 0 });
    }
}

#[test]
fn a_watermark_waits_for_the_slowest_key() {
    let (producer, consumer) = keyed(100, 2).build().unwrap();
    let watermark = consumer.watermark();
    fill(&producer, [100, 101, 200, 300, 301, 201]);
    let [first, second, third] = receipts(&consumer);
    watermark.ack(third, "301").unwrap();
    watermark.ack(first, "101").unwrap();
    assert_eq!(watermark.get(), Some("101"));
    watermark.ack(second, "201").unwrap();
    assert_eq!(watermark.get(), Some("201"));
}

#[test]
fn a_panic_in_the_keys_code_loses_no_record() {
    for panics_wanted in [1, usize::MAX] {
        let calls = AtomicUsize::new(0);
        let key = move |&row: &usize| {
            if row == 101 && calls.fetch_add(1, Relaxed) < panics_wanted {
                panic_quietly();
            }
            row / 100
        };
        let (producer, consumer) = by_count(100, 10).batch_by(key).build().unwrap();
        fill(&producer, [100, 101, 102]);
        producer.close();
        let mut stream = consumer.stream();
        let mut next = || at_once(futures::StreamExt::next(&mut stream));
        for _ in 0..panics_wanted.min(2) {
            assert!(panics(&mut next));
            assert_eq!(consumer.len(), 3);
        }
        let batches = Vec::from_iter(std::iter::from_fn(next).map(|batch| batch.unwrap().to_vec()));
        match panics_wanted {
            1 => assert_eq!(batches, [[100, 101, 102]]),
            _ => assert_eq!(batches, [vec![100, 102], vec![101]]),
        }
    }
}

#[test]
fn records_that_each_make_it_panic_once_keep_their_key() {
    let calls = AtomicUsize::new(0);
    let key = move |_: &usize| calls.fetch_add(1, Relaxed) % 2 == 0 && panic_quietly();
    let (producer, consumer) = by_count(100, 10).batch_by(key).build().unwrap();
    fill(&producer, [1, 2]);
    assert!(panics(|| consumer.try_poll()) && panics(|| consumer.try_poll()));
    assert_eq!(*consumer.try_poll().unwrap(), [1, 2]);
}

#[test]
fn the_keys_code_may_enqueue_and_fail_the_queue() {
    watchdog(|| {
        let handle = Arc::new(OnceLock::<Producer<usize>>::new());
        let own = Arc::clone(&handle);
        let key = move |_: &usize| {
            let producer = own.get().unwrap();
            _ = producer.enqueue_or_drop(0);
            producer.fail("no such table");
        };
        let (producer, consumer) = by_count(100, 1).batch_by(key).build().unwrap();
        let tickets = [1, 2].map(|row| producer.enqueue_tracked(row).unwrap());
        handle.set(producer).unwrap();
        assert!(matches!(consumer.poll(), Err(PollError::Failed(_))));
        for ticket in tickets {
            assert!(matches!(ticket.wait(), Err(FlushError::Failed(_))));
        }
    });
}

#[test]
fn keys_without_records_are_dropped() {
    let token = Arc::new(());
    let key = {
        let token = Arc::clone(&token);
        move |&row: &usize| (row, Arc::clone(&token))
    };
    let (producer, consumer) = by_count(1000, 1).batch_by(key).build().unwrap();
    fill(&producer, 0..1000);
    (0..1000).for_each(|row| assert_eq!(acked(&consumer), [row]));
    assert!(!is_due(&consumer));
    assert_eq!(Arc::strong_count(&token), 2);
}

#[test]
fn two_hundred_tables_get_full_batches_in_order_across_workers_and_retries() {
    watchdog(|| {
        let builder = by_count(32_768, 100).batch_by(|row: &(usize, usize)| row.0);
        let (producer, consumer) = builder.redeliver().build().unwrap();
        let written = Arc::new(Mutex::new(vec![0; 200]));
        type Written = Arc<Mutex<Vec<usize>>>;
        let work = |(consumer, written): (Consumer<(usize, usize)>, Written)| {
            while let Ok(mut batch) = consumer.next_batch() {
                match (batch.attempt(), (batch[0].0 + batch[0].1 / 100) % 7) {
                    (1, _) if batch.len() < 100 => panic!("{batch:?} is short"),
                    (1, 0) => batch.retry_after(Duration::from_millis(1)),
                    (1, 1) => drop(batch.split_off(50)),
                    _ => {
                        for &(table, row) in batch.iter() {
                            let next = &mut written.lock().unwrap()[table];
                            assert_eq!(std::mem::replace(next, row + 1), row);
                        }
                        batch.ack();
                    }
                }
            }
        };
        let shared = (consumer, Arc::clone(&written));
        let workers = [(); 4].map(|()| spawn(&shared, work));
        let mut lane = producer.lane();
        for row in 0..1000 {
            // With room to spare, nothing but a full batch makes a key due.
            until(|| producer.len() < 30_000);
            (0..200).for_each(|table| lane.enqueue((table, row)).unwrap());
        }
        assert_eq!(producer.flush(), Ok(()));
        producer.close();
        workers
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
        assert_eq!(*written.lock().unwrap(), [1000; 200]);
    });
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn each_key_is_due_when_its_oldest_record_has_waited_the_interval_or_meets_a_tick() {
    let second = Duration::from_secs(1);
    for (has_ticks, times) in [(false, [17, 22, 22]), (true, [16, 16, 16])] {
        for uses_poll in [false, true] {
            let builder = keyed(100, 10).poll_interval(16 * second).on_tokio();
            let builder = builder.dispatch_interval(u32::from(has_ticks) * 16 * second);
            let (producer, consumer) = builder.build().unwrap();
            let start = tokio::time::Instant::now();
            tokio::spawn(async move {
                let mut lane = producer.lane();
                tokio::time::sleep(second).await;
                fill(&producer, [100]);
                tokio::time::sleep(5 * second).await;
                fill(&producer, [200, 101]);
                lane.try_enqueue(300).unwrap();
                tokio::time::sleep(HOUR).await;
            });
            for (rows, time) in [vec![100, 101], vec![200], vec![300]].iter().zip(times) {
                let batch = match uses_poll {
                    true => consumer.poll_timeout_async(HOUR).await.unwrap(),
                    false => consumer.next_batch_async().await.unwrap(),
                };
                assert_eq!((&batch.to_vec(), start.elapsed()), (rows, time * second));
            }
        }
    }
}

#[test]
fn a_refusal_outlasts_the_acknowledgement_of_another_key() {
    let (producer, consumer) = keyed(4, 3).build().unwrap();
    fill(&producer, [100, 101, 102]);
    let out = due(&consumer);
    fill(&producer, [200, 201, 300, 400]);
    assert!(Task::new(consumer.poll_async()).poll().is_pending());
    assert!(producer.try_enqueue(500).is_err());
    out.ack();
    assert_eq!(acked(&consumer), [200, 201]);
}

#[test]
fn each_batch_follows_limits_that_go_up_and_down() {
    let (producer, consumer) = keyed(100, 4).build().unwrap();
    fill(&producer, (100..116).chain(200..203));
    let mut next = 100;
    for size in [4, 1, 6, 5] {
        consumer.limits().set_max_batch_size(size).unwrap();
        assert_eq!(acked(&consumer), Vec::from_iter(next..next + size));
        next += size;
    }
    assert!(Task::new(consumer.poll_async()).poll().is_pending());
    consumer.limits().set_max_batch_size(3).unwrap();
    assert_eq!(acked(&consumer), [200, 201, 202]);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_key_that_is_one_short_does_not_make_each_record_wake_a_consumer() {
    let (producer, consumer) = keyed(10_000, 100).on_tokio().build().unwrap();
    fill(&producer, 0..99);
    let mut sleeper = Task::waiting(consumer.next_batch_async());
    let mut wakes = 0;
    for key in 1..=2000 {
        producer.try_enqueue(key * 100).unwrap();
        if sleeper.is_woken() {
            wakes += 1;
            assert!(sleeper.poll().is_pending());
        }
    }
    // Some come before the pace sets in, and then two for each batch of records in the ring.
    assert!(wakes < 150, "{wakes} wakes");
    producer.try_enqueue(99).unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    assert_eq!(sleeper.finish().unwrap().len(), 100);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn sorts_by_the_clock_do_not_make_a_full_key_wait() {
    let interval = Duration::from_millis(16);
    let builder = keyed(1000, 100).poll_interval(interval).on_tokio();
    let (producer, consumer) = builder.build().unwrap();
    let mut sleeper = Task::waiting(consumer.next_batch_async());
    // A key that is never full gets a record every millisecond.
    for rows in std::iter::repeat_n(&[100][..], 200).chain([&[200; 50][..]]) {
        fill(&producer, rows.iter().copied());
        tokio::time::advance(interval / 16).await;
        while let std::task::Poll::Ready(batch) = sleeper.poll() {
            batch.unwrap().ack();
            sleeper = Task::waiting(consumer.next_batch_async());
        }
    }
    for row in [200; 50] {
        assert!(sleeper.poll().is_pending());
        fill(&producer, [row]);
    }
    assert_eq!(*sleeper.finish().unwrap(), [200; 100]);
}

#[test]
fn a_poll_finds_a_key_that_came_after_the_sort_of_a_brisk_sink_began() {
    let (producer, consumer) = keyed(8192, 10).build().unwrap();
    for _ in 0..200 {
        fill(&producer, [0]);
        consumer.try_poll().unwrap().ack();
    }
    fill(&producer, [0; 300]);
    let _out = consumer.try_poll().unwrap();
    fill(&producer, [100]);
    assert_eq!(*consumer.try_poll().unwrap(), [100]);
}

#[test]
fn before_a_tick_the_record_that_fills_the_queue_wakes_a_consumer_that_has_sorted_some() {
    let builder = by_count(4, 4).dispatch_interval(HOUR).batch_by(|&row| row);
    let (producer, consumer) = builder.build().unwrap();
    fill(&producer, [1, 2]);
    let sleeper = Task::waiting(consumer.poll_async());
    fill(&producer, [3]);
    assert!(!sleeper.is_woken());
    fill(&producer, [4]);
    assert_eq!(sleeper.finish().unwrap().len(), 1);
}
