//! A lane renews its lease from the budget, without the lock.

use super::*;

/// A lease is for two records here.
fn small() -> Builder<Record> {
    by_count(8, 8)
}

fn full_lane(producer: &Producer<Record>) -> Lane<Record> {
    let mut lane = lane_with(producer, 1);
    lane.enqueue(2).unwrap();
    lane
}

/// Has a lane use up its lease, and then offer record 3 on another thread.
fn renewing_lane(producer: &Producer<Record>) -> Worker<Lane<Record>, bool> {
    spawn_with(full_lane(producer), |lane| lane.try_enqueue(3).is_ok())
}

fn accepted(is_renewed: bool) -> Vec<Record> {
    (1..=2 + usize::from(is_renewed)).collect()
}

#[test]
fn a_recall_races_a_renewal() {
    let try_poll = |consumer: &Consumer<Record>| consumer.try_poll().unwrap().into_vec();
    for take in [try_poll, Consumer::drain] {
        check(move || {
            let (producer, consumer) = small().build().unwrap();
            let worker = renewing_lane(&producer);
            let first = take(&consumer);
            assert!(first.starts_with(&[1, 2]), "{first:?}");
            let _lane = worker.join_with_handle();
            assert_eq!([first, take(&consumer)].concat(), [1, 2, 3]);
            assert_room(&producer, 8);
        });
    }
}

#[test]
fn a_close_races_a_renewal() {
    check(|| {
        let (producer, consumer) = small().build().unwrap();
        let worker = renewing_lane(&producer);
        consumer.close();
        let stream = to_the_end(&consumer);
        assert_eq!(stream, (accepted(worker.join()), PollError::Closed));
    });
}

#[test]
fn a_flush_races_a_renewal() {
    check(|| {
        let (producer, consumer) = small().build().unwrap();
        let worker = renewing_lane(&producer);
        let own = producer.clone();
        let mut flush = Waiting::new(async move { own.flush_async().await });
        let _lane = worker.join_with_handle();
        assert!(!flush.retries());
        assert!(due_batch(&consumer).unwrap().starts_with(&[1, 2]));
        assert_eq!(flush.finish(), Ok(()));
    });
}

#[test]
fn a_cut_races_a_renewal() {
    check(|| {
        let (producer, consumer) = small().build().unwrap();
        let worker = renewing_lane(&producer);
        producer.cut();
        let (_, mut lane) = worker.join_with_handle();
        lane.enqueue(4).unwrap();
        let first = poll(&consumer);
        assert!(first == [1, 2] || first == [1, 2, 3], "{first:?}");
        assert_eq!([first, consumer.drain()].concat(), [1, 2, 3, 4]);
    });
}

#[test]
fn a_lower_limit_races_a_renewal() {
    check(|| {
        let (producer, consumer) = small().build().unwrap();
        let worker = renewing_lane(&producer);
        consumer.limits().set_max_queue_size(2).unwrap();
        let (is_renewed, mut lane) = worker.join_with_handle();
        assert_eq!(lane.try_enqueue(4), Err(TryEnqueueError::Full(4)));
        assert_eq!(consumer.drain(), accepted(is_renewed));
        assert_room(&producer, 2);
    });
}

#[test]
fn a_renewal_races_a_consumer_that_goes_to_sleep() {
    for poll in [poll, poll_async] {
        check(move || {
            let (producer, consumer) = by_count(8, 4).build().unwrap();
            let worker = spawn_with(full_lane(&producer), |lane| {
                (3..=4).for_each(|record| lane.enqueue(record).unwrap());
            });
            assert_eq!(poll(&consumer), [1, 2, 3, 4]);
            worker.join();
        });
    }
}

/// The poll has its batch without a recall, and may find the renewal's records admitted and not
/// yet pushed.
#[test]
fn a_poll_takes_what_a_renewal_pushes() {
    check(|| {
        let (producer, consumer) = by_count(8, 2).build().unwrap();
        let worker = renewing_lane(&producer);
        assert_eq!(poll(&consumer), [1, 2]);
        let _lane = worker.join_with_handle();
        assert_eq!(consumer.drain(), [3]);
    });
}

#[test]
fn a_renewal_and_a_producer_race_for_the_last_of_the_budget() {
    check(|| {
        let (producer, consumer) = small().build().unwrap();
        fill(&producer, &[0; 4]);
        let worker = renewing_lane(&producer);
        let has_run = producer.try_enqueue_batch(&mut vec![0; 2]).is_ok();
        assert_ne!(has_run, worker.join());
        assert_eq!(consumer.drain().len(), 7 + usize::from(has_run));
    });
}

/// With four records queued, the renewal takes the budget to zero, so it is not withdrawn again.
#[test]
fn the_gauges_count_the_records_of_a_renewal_once() {
    let enqueued = |producer: &Producer<Record>| producer.metrics().enqueued_records as usize;
    for (queued, count) in [(0, enqueued as fn(&_) -> _), (4, Producer::len)] {
        check(move || {
            let (producer, _consumer) = small().build().unwrap();
            fill(&producer, &vec![0; queued]);
            let worker = renewing_lane(&producer);
            let counted = count(&producer) - queued;
            assert!(matches!(counted, 2 | 3), "{counted}");
            let (is_renewed, _lane) = worker.join_with_handle();
            assert!(is_renewed);
            assert_eq!(count(&producer), queued + 3);
        });
    }
}
