//! `force_enqueue`.

use super::*;

fn force(producer: &Producer<Record>, record: Record) -> Worker<Producer<Record>, usize> {
    spawn(producer, move |producer| {
        producer.force_enqueue(record).unwrap()
    })
}

#[test]
fn an_eviction_races_a_poll() {
    for has_keys in [false, true] {
        check(move || {
            let builder = by_count(2, 1);
            let builder = if has_keys {
                builder.batch_by(|_| ())
            } else {
                builder
            };
            let (producer, consumer) = builder.build().unwrap();
            fill(&producer, &[1, 2]);
            let worker = force(&producer, 3);
            let mut records = acked(consumer.next_batch());
            let dropped = worker.join();
            assert_eq!(consumer.metrics().dropped_records, dropped as u64);
            records.extend(consumer.drain());
            assert_eq!(records, [1, 2, 3][dropped..]);
            assert_room(&producer, 2);
        });
    }
}

#[test]
fn an_eviction_races_a_flush() {
    check(|| {
        let (producer, consumer) = by_count(1, 1).acknowledged().build().unwrap();
        let ticket = producer.enqueue_tracked(1).unwrap();
        let flush = spawn(&producer, Producer::flush);
        assert_eq!(producer.force_enqueue(2), Ok(1));
        assert_eq!(ticket.wait(), Err(FlushError::Dropped));
        assert_eq!(acked(consumer.poll()), [2]);
        assert!(matches!(flush.join(), Ok(()) | Err(FlushError::Dropped)));
        assert_eq!(producer.flush(), Ok(()));
    });
}

#[test]
fn an_eviction_wakes_those_who_wait_for_its_record() {
    check(|| {
        let (producer, _consumer) = by_count(1, 1).build().unwrap();
        let ticket = producer.enqueue_tracked(1).unwrap();
        let own = producer.clone();
        let mut flush = Waiting::new(async move { own.flush_async().await });
        let worker = force(&producer, 2);
        assert_eq!(ticket.wait(), Err(FlushError::Dropped));
        assert_eq!(
            (flush.finish(), worker.join()),
            (Err(FlushError::Dropped), 1)
        );
    });
}

#[test]
fn an_eviction_waits_for_a_record_that_is_admitted_and_not_yet_pushed() {
    check(|| {
        let (producer, consumer) = by_count(1, 1).build().unwrap();
        let worker = force(&producer, 1);
        let dropped = producer.force_enqueue(2).unwrap();
        assert_eq!(dropped + worker.join(), 1);
        assert_eq!(consumer.drain(), [1 + dropped]);
    });
}

#[test]
fn an_eviction_races_a_close() {
    check(|| {
        let (producer, consumer) = by_count(1, 1).build().unwrap();
        fill(&producer, &[1]);
        let worker = spawn(&producer, |producer| producer.force_enqueue(2).is_ok());
        consumer.close();
        let (records, _) = to_the_end(&consumer);
        assert_eq!(records, [1 + usize::from(worker.join())]);
    });
}

#[test]
fn a_forced_record_makes_a_batch_due_even_if_it_is_dropped() {
    for (size, expected) in [(5, 5), (9, 4)] {
        check(move || {
            let (producer, consumer) = by_bytes(10).build().unwrap();
            fill(&producer, &[4]);
            let _permit = producer.try_reserve(2).unwrap();
            let worker = spawn(&consumer, poll);
            assert_eq!(producer.force_enqueue(size), Ok(1));
            assert_eq!(worker.join(), [expected]);
        });
    }
}

#[test]
fn an_idle_lease_costs_no_record() {
    check(|| {
        let (producer, _consumer) = for_lanes(8).build().unwrap();
        let _lane = lane_with(&producer, 1);
        fill(&producer, &[0; 24]);
        assert_eq!(producer.force_enqueue(2), Ok(0));
    });
}

#[test]
fn an_eviction_makes_the_key_that_is_left_due() {
    check(|| {
        let builder = by_count(8, 2)
            .sizer(|&size| size)
            .max_queue_size_in_bytes(10);
        let (producer, consumer) = builder.batch_by(|&size| size).build().unwrap();
        fill(&producer, &[6, 4]);
        assert_eq!(due_batch(&consumer), None);
        assert_eq!(producer.force_enqueue(1), Ok(1));
        assert_eq!(acked(consumer.poll()), [4]);
    });
}

#[test]
fn the_code_of_a_key_can_force_a_record() {
    check(|| {
        let own = Arc::new(std::sync::Mutex::new(None::<Producer<Record>>));
        let logger = Arc::clone(&own);
        let key = move |_: &Record| {
            logger
                .lock()
                .unwrap()
                .take()
                .map(|own| own.force_enqueue(2).ok())
        };
        let (producer, consumer) = by_count(1, 1).batch_by(key).build().unwrap();
        fill(&producer, &[1]);
        *own.lock().unwrap() = Some(producer.clone());
        assert_eq!(acked(consumer.poll()), [1]);
    });
}

#[test]
fn an_eviction_and_the_budget_do_not_give_out_the_same_bytes() {
    check(|| {
        let (producer, consumer) = by_bytes(10).build().unwrap();
        fill(&producer, &[4]);
        let worker = spawn(&producer, |producer| producer.try_enqueue(6).is_ok());
        producer.force_enqueue(7).unwrap();
        worker.join();
        assert_eq!(consumer.drain(), [7]);
    });
}
