//! Lanes hide nothing: their records keep the interval, fill batches and meet lowered limits.

use change_event_queue::Limits;

use super::*;

/// How long a quiet lane's record waits, which is sent at `sent`, if a full batch comes every 490 ms.
#[cfg(feature = "tokio")]
async fn wait_of_a_quiet_lane(call: &str, sent: Duration) -> Duration {
    use tokio::time::{Instant, sleep};

    let builder = by_count(1024, 256).poll_interval(millis(500));
    let (producer, consumer) = builder.on_tokio().build().unwrap();
    let mut lane = producer.lane();
    let start = Instant::now();
    tokio::spawn(async move {
        loop {
            sleep(millis(490)).await;
            producer.try_enqueue_batch(&mut vec![false; 256]).unwrap();
        }
    });
    tokio::spawn(async move {
        sleep(sent).await;
        lane.try_enqueue(true).unwrap();
        // A lane that is dropped hands its records in.
        sleep(HOUR).await;
    });
    while start.elapsed() < millis(10_000) {
        let batch = match call {
            "poll" => consumer.poll_async().await,
            "poll_timeout" => consumer.poll_timeout_async(millis(500)).await,
            _ => consumer.next_batch_async().await,
        };
        if batch.unwrap().contains(&true) {
            break;
        }
    }
    start.elapsed() - sent
}

#[cfg(feature = "tokio")]
#[test]
fn a_quiet_lanes_record_keeps_the_interval_among_full_batches() {
    for call in ["next_batch", "poll", "poll_timeout"] {
        for sent in [1, 245, 489, 491, 700, 979, 981, 1200].map(millis) {
            let waited = watchdog(move || paused(wait_of_a_quiet_lane(call, sent)));
            // tokio rounds its timers up to a millisecond.
            assert!(
                waited <= millis(501),
                "{waited:?}: {call}, sent at {sent:?}"
            );
        }
    }
}

#[test]
fn an_overdue_staged_record_is_not_passed_by_one_full_batch_after_another() {
    type Call = fn(&Consumer<bool>) -> Result<Batch<bool>, PollError>;
    let calls: [Call; 4] = [
        Consumer::next_batch,
        Consumer::poll,
        Consumer::try_poll,
        |consumer| consumer.poll_timeout(millis(5)),
    ];
    for call in calls {
        watchdog(move || {
            let builder = by_count(1024, 256).poll_interval(millis(5));
            let (producer, consumer) = builder.build().unwrap();
            let mut lane = producer.lane();
            lane.enqueue(true).unwrap();
            let found = (0..2).any(|_| {
                thread::sleep(millis(6));
                producer.enqueue_batch(&mut vec![false; 256]).unwrap();
                call(&consumer).unwrap().contains(&true)
            });
            assert!(found);
        });
    }
}

/// A large queue whose batches this limit keeps to 100 records.
fn batches_of_100(bound: Bound) -> (Producer<usize>, Consumer<usize>) {
    let builder = match bound {
        Bound::Count => by_count(8192, 100),
        Bound::Bytes => by_count(8192, 8192).max_batch_size_in_bytes(1000),
    };
    builder.sizer(|_| 10).build().unwrap()
}

#[test]
fn a_sleeping_task_is_woken_by_two_batches_however_many_lanes_hold_them() {
    for_each_bound(|bound| {
        for count in [1, 2, 7, 50, 200] {
            let (producer, consumer) = batches_of_100(bound);
            let mut lanes = Vec::from_iter((0..count).map(|_| producer.lane()));
            // Later rounds find leases that have grown.
            for _ in 0..5 {
                let sleeper = Task::waiting(consumer.poll_async());
                (0..200).for_each(|n| lanes[n % count].enqueue(n).unwrap());
                assert!(sleeper.is_woken(), "{count} lanes");
                assert_eq!(sleeper.finish().unwrap().len(), 100);
                assert_eq!(consumer.drain().len(), 100);
            }
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_sleeping_thread_is_woken_by_two_batches_that_200_lanes_hold() {
    for_each_bound(|bound| {
        let (producer, consumer) = batches_of_100(bound);
        let mut lanes = Vec::from_iter((0..200).map(|_| producer.lane()));
        let sleeper = crate::common::sleeper::Sleeper::start(move || (poll(&consumer), consumer));
        lanes.iter_mut().for_each(|lane| lane.enqueue(0).unwrap());
        assert_eq!(sleeper.join().0.len(), 100);
    });
}

#[test]
fn a_lowered_limit_finds_staged_records_at_once() {
    let lowerings: [fn(Limits); 4] = [
        |limits| limits.set_max_batch_size(600).unwrap(),
        |limits| limits.set_max_batch_size_in_bytes(6000).unwrap(),
        |limits| limits.set_max_queue_size(600).unwrap(),
        |limits| limits.set_max_queue_size_in_bytes(6000).unwrap(),
    ];
    for lower in lowerings {
        for (count, asleep) in [(1, true), (1, false), (10, true), (10, false)] {
            watchdog(move || {
                let (producer, consumer) = Bound::Bytes.queue(8192, 2048).build().unwrap();
                let mut lanes = Vec::from_iter((0..count).map(|_| producer.lane()));
                (0..1000).for_each(|n| lanes[n % count].enqueue(n).unwrap());
                let sleeper = asleep.then(|| Task::waiting(consumer.poll_async()));
                lower(producer.limits());
                let batch = sleeper.map_or_else(|| due(&consumer), |task| task.finish().unwrap());
                assert_eq!(batch.len(), 600);
            });
        }
    }
}

#[test]
fn staged_records_go_ahead_of_a_run_that_fills_the_batch_of_a_sleeping_consumer() {
    let (producer, consumer) = by_count(100, 4).build().unwrap();
    let sink = Task::waiting(consumer.poll_async());
    let mut lane = producer.lane();
    lane.enqueue(0).unwrap();
    producer.enqueue_batch(&mut vec![1, 2, 3, 4]).unwrap();
    assert_eq!(*sink.finish().unwrap(), [0, 1, 2, 3]);
}
