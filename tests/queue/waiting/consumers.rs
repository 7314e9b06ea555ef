//! Idle consumers cost nothing, and none of them strands a batch.

use futures::StreamExt;
use futures::executor::block_on;

use super::*;

const BRIEF: Duration = Duration::from_millis(2);

type Call = fn(&Consumer<usize>) -> Result<Batch<usize>, PollError>;

const CALLS: [Call; 4] = [
    Consumer::poll,
    Consumer::next_batch,
    |consumer| block_on(consumer.poll_async()),
    |consumer| block_on(consumer.next_batch_async()),
];

/// Gives threads that were just started the time to fall asleep. The tests hold without it, but
/// would then try less.
fn pause() {
    thread::sleep(Duration::from_millis(5));
}

/// One future of each kind, waiting and never polled again.
fn set_aside(consumer: &Consumer<usize>) -> [Task<'_, ()>; 3] {
    [
        Task::waiting(async { drop(consumer.poll_timeout_async(HOUR).await) }),
        Task::waiting(async { drop(consumer.next_batch_async().await) }),
        Task::waiting(async { drop(consumer.stream().next().await) }),
    ]
}

#[test]
fn one_enqueue_that_fills_many_batches_reaches_as_many_consumers() {
    watchdog(|| {
        let (producer, consumer) = by_count(64, 2).build().unwrap();
        let calls = CALLS.into_iter().cycle().take(32);
        let readers = Vec::from_iter(calls.map(|call| spawn(&consumer, move |c| call(&c))));
        pause();
        producer.enqueue_batch(&mut vec![0; 64]).unwrap();
        for reader in readers {
            assert_eq!(reader.join().unwrap().unwrap().len(), 2);
        }
    });
}

#[test]
fn the_end_reaches_every_idle_consumer() {
    watchdog(|| {
        let (producer, consumer) = by_count(4, 4).build().unwrap();
        let _set_aside = set_aside(&consumer);
        let calls = CALLS.into_iter().cycle().take(32);
        let readers = Vec::from_iter(calls.map(|call| spawn(&consumer, move |c| call(&c))));
        let tasks = Vec::from_iter((0..10_000).map(|_| Task::waiting(consumer.next_batch_async())));
        pause();
        drop(producer);
        let ends = readers.into_iter().map(|reader| reader.join().unwrap());
        for end in ends.chain(tasks.into_iter().map(Task::finish)) {
            assert_eq!(end.unwrap_err(), PollError::Closed);
        }
    });
}

#[test]
fn futures_that_are_set_aside_or_cancelled_strand_no_full_batch() {
    watchdog(|| {
        for (call, cancel) in CALLS
            .into_iter()
            .flat_map(|call| [(call, false), (call, true)])
        {
            let (producer, consumer) = by_count(1, 1).build().unwrap();
            let ahead = set_aside(&consumer);
            let reader = spawn(&consumer, move |c| [(); 3].map(|()| call(&c).unwrap()[0]));
            pause();
            let behind = set_aside(&consumer);
            fill(&producer, [1]);
            let _kept = Some((ahead, behind)).filter(|_| !cancel);
            (2..=3).for_each(|record| producer.enqueue(record).unwrap());
            assert_eq!(reader.join().unwrap(), [1, 2, 3]);
        }
    });
}

#[test]
fn futures_that_are_set_aside_strand_no_record_that_waits_for_the_interval() {
    watchdog(|| {
        for call in [CALLS[1], CALLS[3]] {
            for builder in [
                by_count(4, 4).poll_interval(BRIEF),
                by_count(4, 4).dispatch_interval(BRIEF),
            ] {
                let (producer, consumer) = builder.build().unwrap();
                let _ahead = set_aside(&consumer);
                let reader = spawn(&consumer, move |consumer| call(&consumer));
                pause();
                fill(&producer, [1]);
                assert_eq!(*reader.join().unwrap().unwrap(), [1]);
            }
        }
    });
}

#[test]
fn a_thread_that_waits_for_a_full_batch_does_not_hide_a_record_from_one_with_an_interval() {
    watchdog(|| {
        let (producer, consumer) = by_count(4, 4).poll_interval(BRIEF).build().unwrap();
        let patient = spawn(&consumer, |consumer| consumer.poll_timeout(HOUR));
        pause();
        let reader = spawn(&consumer, |consumer| consumer.next_batch());
        pause();
        fill(&producer, [1]);
        assert_eq!(*reader.join().unwrap().unwrap(), [1]);
        drop(producer);
        assert_eq!(patient.join().unwrap().unwrap_err(), PollError::Closed);
    });
}

#[test]
fn a_timed_poll_keeps_its_own_time_among_idle_threads_and_leaves_them_on_watch() {
    watchdog(|| {
        let (producer, consumer) = by_count(4, 1).build().unwrap();
        let brief = |consumer: Consumer<usize>, timeout| {
            assert!(consumer.poll_timeout(timeout).unwrap().is_empty());
        };
        let ahead = spawn(&consumer, move |consumer| brief(consumer, 10 * BRIEF));
        pause();
        let readers = [(); 2].map(|()| spawn(&consumer, |consumer| poll(&consumer)));
        pause();
        brief(consumer, BRIEF);
        ahead.join().unwrap();
        fill(&producer, [1, 1]);
        assert_eq!(readers.map(|reader| reader.join().unwrap()), [[1], [1]]);
    });
}

#[test]
fn threads_that_each_leave_with_one_lone_record_hand_the_watch_on() {
    watchdog(|| {
        let (producer, consumer) = by_count(4, 4).poll_interval(BRIEF).build().unwrap();
        let readers = [(); 8].map(|()| spawn(&consumer, |c| c.next_batch().unwrap().len()));
        pause();
        for count in 1..=8 {
            fill(&producer, [0]);
            until(|| producer.metrics().dequeued_records == count);
        }
        assert_eq!(readers.map(|reader| reader.join().unwrap()), [1; 8]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn five_hundred_idle_threads_are_not_woken_for_each_record() {
    const RECORDS: usize = 50;
    watchdog(|| {
        for builder in [by_count(4, 1), by_count(4, 4).poll_interval(BRIEF)] {
            let (producer, consumer) = builder.build().unwrap();
            let start = |_| {
                let consumer = consumer.clone();
                Sleeper::start(move || consumer.iter().count())
            };
            let readers = Vec::from_iter((0..500).map(start));
            let sleeps = || readers.iter().map(Sleeper::sleeps).sum::<usize>();
            let before = sleeps();
            for count in 1..=RECORDS {
                fill(&producer, [0]);
                until(|| producer.metrics().dequeued_records == count as u64);
                thread::sleep(Duration::from_millis(1));
            }
            let woken = sleeps() - before;
            assert!(woken <= 10 * RECORDS, "{woken} wakes");
            drop(producer);
            assert_eq!(
                readers.into_iter().map(Sleeper::join).sum::<usize>(),
                RECORDS
            );
        }
    });
}

#[test]
fn a_task_that_was_woken_in_vain_goes_first_the_next_time() {
    for lingers in [false, true] {
        let (producer, consumer) = by_count(1, 1).build().unwrap();
        let (mut executor, (send, takers)) = (Executor::default(), std::sync::mpsc::channel());
        for id in 0..2 {
            let (consumer, send) = (consumer.clone(), send.clone());
            executor.spawn(async move {
                loop {
                    let batch = match lingers {
                        true => consumer.next_batch_async().await.unwrap(),
                        false => consumer.poll_async().await.unwrap(),
                    };
                    batch.ack();
                    send.send(id).unwrap();
                }
            });
        }
        executor.settle();
        for record in 0..4 {
            fill(&producer, [record]);
            executor.settle();
        }
        assert_eq!(Vec::from_iter(takers.try_iter()), [0, 1, 0, 1]);
    }
}
