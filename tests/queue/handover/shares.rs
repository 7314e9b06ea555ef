//! Behind a slow sink, each producer that always has more gets its share.

use super::flood::{Flood, SLOW, is_fair, prefill, tally};
use super::*;

const FLOODS: [Flood; 5] = [
    Flood::Singles,
    Flood::Runs(16),
    Flood::Runs(10_000),
    Flood::Lane,
    Flood::LaneRuns(300),
];

#[derive(Clone, Copy, Debug)]
enum Sender {
    Thread(Flood),
    Task(Flood),
}

/// How many records of each sender are in so many batches. The sink polls when all are blocked.
fn shares(builder: Builder<usize>, senders: &[Sender], batches: usize) -> Vec<usize> {
    let senders = senders.to_vec();
    let sink = async move {
        let (producer, consumer) = builder.build().unwrap();
        while producer.try_enqueue(usize::MAX).is_ok() {}
        let mut threads = Vec::new();
        for (id, &sender) in senders.iter().enumerate() {
            match sender {
                Sender::Thread(flood) => threads.push(spawn(&producer, move |producer| {
                    flood.send(&producer, id);
                })),
                Sender::Task(flood) => drop(tokio::spawn(flood.send_async(producer.clone(), id))),
            }
        }
        let mut counts = vec![0; senders.len()];
        for _ in 0..batches {
            loop {
                tokio::time::sleep(millis(10)).await;
                if consumer.metrics().blocked_producers == senders.len() {
                    break;
                }
                thread::sleep(Duration::from_micros(50));
            }
            if !threads.is_empty() {
                thread::sleep(SLOW);
            }
            let batch = if threads.len() == senders.len() {
                consumer.poll()
            } else {
                consumer.poll_async().await
            };
            tally(&mut counts, &batch.unwrap());
        }
        consumer.close();
        for thread in threads {
            thread.join().unwrap();
        }
        counts
    };
    watchdog(|| paused(sink))
}

/// Tries each group of senders, and reports all that are served unfairly.
#[track_caller]
fn assert_fair(
    builder: impl Fn() -> Builder<usize>,
    groups: impl IntoIterator<Item = Vec<Sender>>,
    batches: usize,
) {
    let unfair = Vec::from_iter(groups.into_iter().filter_map(|senders| {
        let counts = shares(builder(), &senders, batches);
        let has_threads = senders
            .iter()
            .any(|sender| matches!(sender, Sender::Thread(_)));
        (!is_fair(&counts, if has_threads { 5 } else { 2 }))
            .then(|| format!("{counts:?} for {senders:?}"))
    }));
    assert!(unfair.is_empty(), "{}", unfair.join("\n"));
}

fn pairs(first: fn(Flood) -> Sender, second: fn(Flood) -> Sender) -> Vec<Vec<Sender>> {
    let pairs = FLOODS.map(|one| FLOODS.map(|other| vec![first(one), second(other)]));
    pairs.concat()
}

/// So many senders, with each flood and each host in turn.
fn mix(count: usize, hosts: &[fn(Flood) -> Sender]) -> Vec<Sender> {
    Vec::from_iter((0..count).map(|n| hosts[n % hosts.len()](FLOODS[n % FLOODS.len()])))
}

#[test]
fn any_two_threads_share() {
    let pairs = FLOODS.iter().enumerate().flat_map(|(index, &one)| {
        let pair = move |&other| vec![Sender::Thread(one), Sender::Thread(other)];
        FLOODS[index..].iter().map(pair)
    });
    assert_fair(|| by_count(512, 128), pairs, 44);
}

#[test]
fn any_two_tasks_share() {
    for runtime in Runtime::ALL {
        for bound in [Bound::Count, Bound::Bytes] {
            println!("{runtime:?}, {bound:?}");
            let builder = || runtime.apply(bound.queue(512, 128));
            assert_fair(builder, pairs(Sender::Task, Sender::Task), 36);
        }
    }
}

#[test]
fn any_thread_and_any_task_share() {
    let pairs = pairs(Sender::Thread, Sender::Task);
    assert_fair(|| by_count(512, 128), pairs, 44);
}

#[test]
fn all_kinds_at_once_share() {
    for bound in [Bound::Count, Bound::Bytes] {
        let groups = [
            mix(5, &[Sender::Thread]),
            mix(10, &[Sender::Thread, Sender::Task]),
        ];
        assert_fair(|| bound.queue(512, 128), groups, 120);
        for runtime in Runtime::ALL {
            let builder = || runtime.apply(bound.queue(512, 128));
            assert_fair(builder, [mix(5, &[Sender::Task])], 120);
        }
    }
}

#[test]
fn a_line_that_is_longer_than_a_batch_shares() {
    assert_fair(|| by_count(16, 4), [mix(10, &[Sender::Thread])], 200);
    for runtime in Runtime::ALL {
        let builder = || runtime.apply(by_count(64, 16));
        assert_fair(builder, [mix(40, &[Sender::Task])], 500);
    }
}

#[test]
fn two_lanes_on_one_thread_share_the_default_queue() {
    for runtime in Runtime::ALL {
        let lanes = vec![Sender::Task(Flood::Lane); 2];
        assert_fair(|| runtime.apply(Builder::new()), [lanes], 30);
    }
}

const SLEEPY_BATCHES: usize = 30;

/// The counts of a thread that sends runs and of `other`, behind a sink that sleeps for 30 ms.
fn beside_runs(length: usize, other: fn(Producer<usize>)) -> [usize; 2] {
    watchdog(move || {
        let (producer, consumer) = Builder::new().build().unwrap();
        prefill(&producer);
        let runs = spawn(&producer, move |own| Flood::Runs(length).send(&own, 0));
        until(|| producer.metrics().blocked_producers == 1);
        let other = spawn(&producer, other);
        let mut counts = [0; 2];
        for _ in 0..SLEEPY_BATCHES {
            thread::sleep(millis(30));
            tally(&mut counts, &consumer.poll().unwrap());
        }
        consumer.close();
        runs.join().unwrap();
        other.join().unwrap();
        counts
    })
}

#[test]
fn single_records_get_a_share_beside_huge_runs_behind_a_sink_that_sleeps() {
    let counts = beside_runs(100_000, |producer| Flood::Singles.send(&producer, 1));
    assert!(is_fair(&counts, 5), "{counts:?}");
}

fn is_open(result: Result<(), TryEnqueueError<usize>>) -> bool {
    !matches!(result, Err(TryEnqueueError::Closed(_)))
}

#[test]
fn a_thread_whose_timeout_is_shorter_than_the_sinks_sleep_gets_on() {
    let counts = beside_runs(4096, |producer| {
        while is_open(producer.enqueue_timeout(1, millis(20))) {}
    });
    assert!(counts[1] >= SLEEPY_BATCHES / 2, "{counts:?}");
}

#[cfg(feature = "tokio")]
#[test]
fn a_task_whose_timeout_is_shorter_than_the_sinks_sleep_gets_on() {
    let sink = async {
        let (producer, consumer) = Builder::new().on_tokio().build().unwrap();
        prefill(&producer);
        tokio::spawn(Flood::Runs(4096).send_async(producer.clone(), 0));
        tokio::spawn(async move {
            while is_open(producer.enqueue_timeout_async(1, millis(20)).await) {}
        });
        let mut counts = [0; 2];
        for _ in 0..SLEEPY_BATCHES {
            tokio::time::sleep(millis(30)).await;
            tally(&mut counts, &consumer.poll_async().await.unwrap());
        }
        counts
    };
    let counts = watchdog(|| paused(sink));
    assert!(counts[1] >= SLEEPY_BATCHES / 2, "{counts:?}");
}

#[cfg(feature = "tokio")]
#[test]
fn a_sink_that_gathers_more_than_the_queue_holds_leaves_shares_too() {
    let sink = async {
        let (producer, consumer) = by_count(512, 128).on_tokio().build().unwrap();
        prefill(&producer);
        tokio::spawn(Flood::Runs(300).send_async(producer.clone(), 0));
        tokio::spawn(Flood::Singles.send_async(producer, 1));
        let mut counts = [0; 2];
        for _ in 0..30 {
            tokio::time::sleep(millis(10)).await;
            for _ in 0..6 {
                tally(&mut counts, &consumer.poll_async().await.unwrap());
            }
        }
        counts
    };
    let counts = watchdog(|| paused(sink));
    assert!(is_fair(&counts, 2), "{counts:?}");
}

#[test]
fn a_sink_that_empties_the_queue_before_it_writes_leaves_shares_too() {
    for runtime in Runtime::ALL {
        let sink = async move {
            let (producer, consumer) = runtime.apply(by_count(512, 128)).build().unwrap();
            prefill(&producer);
            tokio::spawn(Flood::Runs(300).send_async(producer.clone(), 0));
            tokio::spawn(Flood::Singles.send_async(producer, 1));
            let mut counts = [0; 2];
            for _ in 0..30 {
                tokio::time::sleep(millis(10)).await;
                let batches = std::iter::repeat_with(|| consumer.try_poll().unwrap());
                for batch in batches.take_while(|batch| !batch.is_empty()) {
                    tally(&mut counts, &batch);
                }
            }
            counts
        };
        let counts = watchdog(|| paused(sink));
        assert!(is_fair(&counts, 2), "{counts:?}");
    }
}

#[test]
fn the_second_of_two_runs_does_not_lose_its_place_for_a_crumb() {
    let (producer, consumer) = by_count(32, 14).build().unwrap();
    prefill(&producer);
    let flood = |id, length| Task::waiting(Flood::Runs(length).send_async(producer.clone(), id));
    let mut tasks = [flood(0, 13), flood(1, 70)];
    let mut counts = [0; 2];
    for _ in 0..40 {
        tally(&mut counts, &consumer.try_poll().unwrap());
        for task in &mut tasks {
            assert!(task.poll().is_pending());
        }
    }
    assert!(counts[0] < 2 * counts[1], "{counts:?}");
}

#[test]
fn a_share_that_is_not_used_goes_to_the_others_with_no_further_poll() {
    watchdog(|| {
        for flood in [
            Flood::Singles,
            Flood::Lane,
            Flood::Runs(16),
            Flood::Runs(1000),
        ] {
            for is_task in [false, true] {
                let (producer, consumer) = by_count(512, 128).build().unwrap();
                prefill(&producer);
                let set_aside = Task::waiting(producer.enqueue_async(1));
                thread::scope(|scope| {
                    scope.spawn(|| match is_task {
                        true => futures::executor::block_on(flood.send_async(producer.clone(), 0)),
                        false => flood.send(&producer, 0),
                    });
                    until(|| producer.metrics().blocked_producers == 2);
                    consumer.try_poll().unwrap();
                    until(|| producer.metrics().remaining_capacity == 1);
                    producer.close();
                });
                drop(set_aside);
            }
        }
    });
}

#[test]
fn a_call_that_may_not_wait_takes_the_share_of_another() {
    let (producer, consumer) = by_count(512, 128).build().unwrap();
    prefill(&producer);
    for _ in 0..2 {
        let woken = [0, 1].map(|id| Task::waiting(producer.enqueue_async(id)));
        consumer.try_poll().unwrap();
        for _ in 0..126 {
            let mut call = Task::new(producer.enqueue_timeout_async(2, Duration::ZERO));
            assert!(matches!(call.poll_once(), std::task::Poll::Ready(Ok(()))));
        }
        drop(woken);
        fill(&producer, [2, 2]);
    }
}

#[cfg(feature = "tokio")]
#[test]
fn a_lane_leaves_alone_what_another_has_not_yet_used_of_its_share() {
    // On this clock no share ends by time.
    paused(async {
        for recalled_after in [None, Some(0), Some(6)] {
            let (producer, consumer) = by_count(64, 16).on_tokio().build().unwrap();
            fill(&producer, 0..64);
            let mut lane = producer.lane();
            let single = Task::waiting(producer.enqueue_async(0));
            let first = Task::waiting(lane.enqueue_async(1));
            consumer.try_poll().unwrap();
            single.finish().unwrap();
            first.finish().unwrap();
            if let Some(more) = recalled_after {
                (0..more).for_each(|_| at_once(lane.enqueue_async(1)).unwrap());
                producer.cut();
            }
            let mut flood = Task::waiting(async { while lane.enqueue_async(1).await.is_ok() {} });
            assert!(flood.poll().is_pending());
            assert_eq!(
                producer.metrics().remaining_capacity,
                7,
                "{recalled_after:?}"
            );
        }
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_run_takes_its_share_although_a_lane_has_leased_what_the_rest_would_need() {
    paused(async {
        let (producer, consumer) = by_count(64, 16).on_tokio().build().unwrap();
        fill(&producer, 0..64);
        let (mut lane, mut run) = (producer.lane(), vec![2; 12]);
        let first = Task::waiting(lane.enqueue_async(1));
        let mut second = Task::waiting(producer.enqueue_batch_async(&mut run));
        consumer.try_poll().unwrap();
        first.finish().unwrap();
        assert!(second.poll().is_pending());
        drop(second);
        assert_eq!(run.len(), 4);
    });
}
