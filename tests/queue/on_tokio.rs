//! `Builder::on_tokio`: tokio's clock, timers and cooperative budget.

use change_event_queue::FlushError;
use futures::{SinkExt, StreamExt};
use tokio::time::{self, sleep, timeout};

use super::*;

const INTERVAL: Duration = Duration::from_millis(500);
const MINUTE: Duration = Duration::from_secs(60);

/// Runs a test on one thread, with a clock that jumps whenever every task is asleep.
fn with_paused_clock(test: impl AsyncFnOnce() + Send + 'static) {
    watchdog(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(test());
    });
}

/// The answer of `future`, which must come after `expected` by tokio's clock.
async fn after<R>(expected: Duration, future: impl Future<Output = R>) -> R {
    let start = time::Instant::now();
    let answer = timeout(expected + MINUTE, future).await;
    // Tokio rounds deadlines up to a millisecond.
    let allowed = expected..=expected + Duration::from_millis(2);
    assert!(allowed.contains(&start.elapsed()), "{:?}", start.elapsed());
    answer.unwrap()
}

#[test]
fn the_poll_interval_goes_by_the_paused_clock() {
    with_paused_clock(async || {
        let builder = by_count(400, 400).poll_interval(INTERVAL).on_tokio();
        let (producer, consumer) = builder.build().unwrap();
        assert!(
            after(INTERVAL, consumer.poll_async())
                .await
                .unwrap()
                .is_empty()
        );
        let (mut batches, mut lane) = (consumer.stream(), producer.lane());
        for record in 0..4 {
            let write = async {
                sleep(HOUR).await;
                match record % 2 {
                    0 => producer.enqueue_async(record).await.unwrap(),
                    _ => lane.enqueue_async(record).await.unwrap(),
                }
            };
            let (batch, ()) = tokio::join!(after(HOUR + INTERVAL, batches.next()), write);
            assert_eq!(*batch.unwrap().unwrap(), [record]);
        }
    });
}

#[test]
fn a_record_that_came_before_the_poll_leaves_within_the_interval() {
    with_paused_clock(async || {
        // The two clocks are far apart before the queue is built.
        sleep(HOUR).await;
        let builder = by_count(4, 4).poll_interval(INTERVAL).on_tokio();
        let (producer, consumer) = builder.build().unwrap();
        fill(&producer, [1]);
        assert_eq!(
            *after(INTERVAL, consumer.next_batch_async()).await.unwrap(),
            [1]
        );
    });
}

#[test]
fn ticks_go_by_the_paused_clock() {
    with_paused_clock(async || {
        sleep(HOUR).await;
        let builder = by_count(4, 1).dispatch_interval(MINUTE).on_tokio();
        let (producer, consumer) = builder.build().unwrap();
        for record in 0..3 {
            fill(&producer, [record]);
            assert!(consumer.try_poll().unwrap().is_empty());
            assert_eq!(
                *after(MINUTE, consumer.next_batch_async()).await.unwrap(),
                [record]
            );
        }
    });
}

#[test]
fn a_poll_that_does_not_wait_sees_a_tick_of_the_paused_clock() {
    with_paused_clock(async || {
        let builder = by_count(4, 1).dispatch_interval(HOUR).on_tokio();
        let (producer, consumer) = builder.build().unwrap();
        fill(&producer, [1]);
        sleep(HOUR + MINUTE).await;
        assert_eq!(*consumer.try_poll().unwrap(), [1]);
    });
}

#[test]
fn every_timeout_goes_by_the_paused_clock() {
    with_paused_clock(async || {
        let (producer, consumer) = by_count(1, 1).on_tokio().build().unwrap();
        let mut lane = producer.lane();
        for wait in [Duration::ZERO, HOUR, 100 * HOUR] {
            assert!(
                after(wait, consumer.poll_timeout_async(wait))
                    .await
                    .unwrap()
                    .is_empty()
            );
            fill(&producer, [1]);
            let full = Err(TryEnqueueError::Full(2));
            assert_eq!(
                after(wait, producer.enqueue_timeout_async(2, wait)).await,
                full
            );
            assert_eq!(after(wait, lane.enqueue_timeout_async(2, wait)).await, full);
            let flushed = after(wait, producer.flush_timeout_async(wait)).await;
            assert_eq!(flushed, Err(FlushError::Timeout));
            consumer.drain();
        }
        for endless in [Duration::from_secs(u64::MAX / 4), Duration::MAX] {
            assert!(
                timeout(HOUR, consumer.poll_timeout_async(endless))
                    .await
                    .is_err()
            );
        }
    });
}

/// Repeats a call that never has to wait, and checks that another task gets to run meanwhile.
async fn shares_its_thread(name: &str, mut call: impl AsyncFnMut()) {
    let other = tokio::spawn(async {});
    for _ in 0..1000 {
        call().await;
    }
    assert!(other.is_finished(), "{name} kept the thread");
}

#[test]
fn producers_that_always_find_room_let_other_tasks_run() {
    with_paused_clock(async || {
        let (producer, consumer) = by_count(30_000, 30_000).on_tokio().build().unwrap();
        shares_its_thread("flush", async || producer.flush_async().await.unwrap()).await;
        for way in kinds::Way::ALL {
            let enqueue = async || assert!(way.enqueue_async(&producer, 0).await);
            shares_its_thread(&format!("{way:?}"), enqueue).await;
        }
        let from_slot = async || producer.enqueue_from_async(&mut Some(0)).await.unwrap();
        shares_its_thread("a slot", from_slot).await;
        let mut lane = producer.lane();
        // A lane's calls take a sixteenth of a unit of the budget each.
        shares_its_thread("a lane", async || {
            for _ in 0..16 {
                lane.enqueue_async(0).await.unwrap();
            }
        })
        .await;
        let mut buffered = producer.buffered();
        shares_its_thread("a hold-back", async || {
            buffered.enqueue_async(0).await.unwrap()
        })
        .await;
        let mut sink = producer.into_sink();
        shares_its_thread("a sink", async || sink.send(0).await.unwrap()).await;
        drop(buffered);
        assert_eq!(consumer.drain().len(), 24_000);
    });
}

#[test]
fn consumers_that_always_find_a_batch_let_other_tasks_run() {
    with_paused_clock(async || {
        let (producer, consumer) = by_count(3000, 1).on_tokio().build().unwrap();
        fill(&producer, 0..3000);
        shares_its_thread("poll", async || consumer.poll_async().await.unwrap().ack()).await;
        let next_batch = async || consumer.next_batch_async().await.unwrap().ack();
        shares_its_thread("next_batch", next_batch).await;
        let mut batches = consumer.into_stream();
        shares_its_thread("a stream", async || {
            batches.next().await.unwrap().unwrap().ack()
        })
        .await;
        assert_eq!(producer.metrics().dequeued_records, 3000);
    });
}

#[test]
fn a_call_that_is_cancelled_while_it_yields_has_done_nothing() {
    with_paused_clock(async || {
        let (producer, consumer) = by_count(1000, 1).on_tokio().build().unwrap();
        let mut accepted = 0;
        while common::poll_once(producer.enqueue_async(accepted)).is_ready() {
            accepted += 1;
        }
        assert!(accepted < 1000);
        assert!(common::poll_once(consumer.poll_async()).is_pending());
        assert_eq!(consumer.drain(), Vec::from_iter(0..accepted));
    });
}

#[test]
fn threads_need_no_runtime() {
    watchdog(|| {
        const BRIEF: Duration = Duration::from_millis(2);
        let (producer, consumer) = by_count(2, 2)
            .poll_interval(BRIEF)
            .on_tokio()
            .build()
            .unwrap();
        let ticket = producer.enqueue_tracked(1).unwrap();
        assert_eq!(ticket.wait_timeout(BRIEF), Err(FlushError::Timeout));
        assert_eq!(*consumer.next_batch().unwrap(), [1]);
        fill(&producer, [2, 3]);
        assert!(producer.enqueue_timeout(4, BRIEF).is_err());
        assert_eq!(producer.flush_timeout(BRIEF), Err(FlushError::Timeout));
    });
}

#[test]
fn a_thread_keeps_real_time_beside_tasks_whose_clock_has_run_ahead() {
    with_paused_clock(async || {
        const BRIEF: Duration = Duration::from_millis(2);
        let (producer, consumer) = by_count(4, 4)
            .poll_interval(BRIEF)
            .on_tokio()
            .build()
            .unwrap();
        sleep(HOUR).await;
        assert!(consumer.poll_async().await.unwrap().is_empty());
        fill(&producer, [1]);
        let reader = spawn(&consumer, |consumer| consumer.next_batch());
        assert_eq!(*reader.join().unwrap().unwrap(), [1]);
        // A blocking call inside the runtime cannot wait for a clock that stands still.
        assert!(consumer.poll_timeout(BRIEF).unwrap().is_empty());
    });
}

/// Where a future is polled.
enum Executor {
    Tokio(tokio::runtime::Runtime),
    Plain,
}

impl Executor {
    fn tokio(paused: bool) -> Self {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        Self::Tokio(runtime.enable_time().start_paused(paused).build().unwrap())
    }

    fn block_on<R>(&self, future: impl Future<Output = R>) -> R {
        match self {
            Self::Tokio(runtime) => runtime.block_on(future),
            Self::Plain => futures::executor::block_on(future),
        }
    }
}

/// Starts each call that has a timer on one executor, and finishes it on another. The first is
/// left idle if it is `kept`, and is dropped otherwise.
fn move_every_timer(wait: Duration, from: fn() -> Executor, kept: bool, to: fn() -> Executor) {
    watchdog(move || {
        let moved = |call: &mut (dyn Future<Output = ()> + Unpin)| {
            let first = from();
            let polled = first.block_on(async { common::poll_once(&mut *call) });
            let _idle = kept.then_some(first);
            // A stalled thread may find the time up at the first poll.
            if polled.is_pending() {
                to().block_on(call);
            }
        };
        let builder = by_count(2, 2).poll_interval(wait).on_tokio();
        let (producer, consumer) = builder.build().unwrap();
        moved(&mut Box::pin(async {
            assert!(consumer.poll_async().await.unwrap().is_empty());
        }));
        fill(&producer, [1]);
        let mut batches = consumer.stream();
        moved(&mut Box::pin(async {
            assert_eq!(*batches.next().await.unwrap().unwrap(), [1]);
        }));
        fill(&producer, [2, 3]);
        moved(&mut Box::pin(async {
            assert!(producer.enqueue_timeout_async(4, wait).await.is_err());
        }));
        let mut lane = producer.lane();
        moved(&mut Box::pin(async {
            assert!(lane.enqueue_timeout_async(4, wait).await.is_err());
        }));
        moved(&mut Box::pin(async {
            let flushed = producer.flush_timeout_async(wait).await;
            assert_eq!(flushed, Err(FlushError::Timeout));
        }));
    });
}

const SHORT: Duration = Duration::from_millis(50);

#[test]
fn a_timer_moves_from_a_runtime_that_is_gone() {
    for to in [|| Executor::tokio(false), || Executor::Plain] {
        move_every_timer(SHORT, || Executor::tokio(false), false, to);
    }
}

#[test]
fn a_timer_moves_from_a_runtime_that_is_idle() {
    for to in [|| Executor::tokio(false), || Executor::Plain] {
        move_every_timer(SHORT, || Executor::tokio(false), true, to);
    }
}

#[test]
fn a_timer_moves_from_outside_tokio_to_the_paused_clock() {
    move_every_timer(HOUR, || Executor::Plain, true, || Executor::tokio(true));
}

#[test]
fn a_queue_upstream_has_the_same_clock_and_does_not_ask_for_acknowledgement() {
    with_paused_clock(async || {
        let builder = by_count(4, 4)
            .poll_interval(INTERVAL)
            .on_tokio()
            .acknowledged();
        let (producer, consumer) = builder.upstream().build().unwrap();
        producer.enqueue(1).unwrap();
        drop(after(INTERVAL, consumer.poll_async()).await);
        assert_eq!(producer.flush_async().await, Ok(()));
    });
}

#[test]
fn a_poll_times_a_record_that_a_batch_has_overtaken_as_any_other() {
    with_paused_clock(async || {
        for (is_staged, is_lane_dropped) in [(true, false), (true, true), (false, false)] {
            let builder = by_count(100, 4).poll_interval(INTERVAL).on_tokio();
            let (producer, consumer) = builder.build().unwrap();
            let mut lane = is_staged.then(|| producer.lane());
            lane.iter_mut().for_each(|lane| lane.enqueue(9).unwrap());
            fill(&producer, 0..4 + usize::from(!is_staged));
            lane.take_if(|_| is_lane_dropped);
            assert_eq!(*consumer.poll_async().await.unwrap(), [0, 1, 2, 3]);
            sleep(INTERVAL / 5).await;
            let rest = after(INTERVAL * 4 / 5, consumer.poll_async()).await;
            assert_eq!(rest.unwrap().len(), 1);
        }
    });
}

#[test]
fn a_timed_poll_waits_its_timeout_for_a_record_that_a_batch_has_overtaken() {
    with_paused_clock(async || {
        let builder = by_count(100, 4).poll_interval(INTERVAL).on_tokio();
        let (producer, consumer) = builder.build().unwrap();
        let mut lane = producer.lane();
        lane.enqueue(9).unwrap();
        fill(&producer, 0..4);
        assert_eq!(*consumer.poll_async().await.unwrap(), [0, 1, 2, 3]);
        let rest = after(MINUTE, consumer.poll_timeout_async(MINUTE)).await;
        assert_eq!(*rest.unwrap(), [9]);
    });
}

#[test]
fn records_that_a_sort_has_left_in_the_ring_keep_their_age() {
    with_paused_clock(async || {
        let builder = by_count(1000, 256).poll_interval(INTERVAL).on_tokio();
        let (producer, consumer) = builder.batch_by(|&row| row / 256).build().unwrap();
        fill(&producer, [0, 0]);
        consumer.try_poll().unwrap().ack();
        fill(&producer, 0..300);
        let passed = Duration::from_millis(20);
        sleep(passed).await;
        assert_eq!(consumer.next_batch_async().await.unwrap().len(), 256);
        assert_eq!(
            after(INTERVAL - passed, consumer.next_batch_async())
                .await
                .unwrap()
                .len(),
            44
        );
    });
}

#[test]
fn a_consumer_stops_sorting_by_the_clock_when_records_stop() {
    with_paused_clock(async || {
        let (producer, consumer) = by_count(1000, 2)
            .on_tokio()
            .batch_by(|&row| row)
            .build()
            .unwrap();
        let mut task = common::task::Task::waiting(consumer.next_batch_async());
        for key in 0..200 {
            fill(&producer, [key]);
            assert!(task.poll().is_pending());
        }
        let mut wakes = 0;
        for _ in 0..100 {
            sleep(Duration::from_millis(2)).await;
            wakes += task.wakes();
            assert!(task.poll().is_pending());
        }
        assert!((1..=3).contains(&wakes), "{wakes}");
        // Records wake it again, so a full batch does not wait for the clock.
        fill(&producer, [200]);
        assert!(task.poll().is_pending());
        fill(&producer, [200]);
        assert_eq!(*task.finish().unwrap(), [200, 200]);
    });
}

#[test]
fn a_poll_that_a_tick_keeps_cancelling_delivers_within_the_interval() {
    with_paused_clock(async || {
        let builder = by_count(400, 400).poll_interval(INTERVAL).on_tokio();
        let (producer, consumer) = builder.build().unwrap();
        let mut tick = time::interval(Duration::from_millis(100));
        for record in 0..3 {
            assert!(consumer.try_poll().unwrap().is_empty());
            producer.enqueue_async(record).await.unwrap();
            let select = async {
                loop {
                    tokio::select! {
                        biased;
                        batch = consumer.poll_async() => break batch.unwrap(),
                        _ = tick.tick() => {}
                    }
                }
            };
            assert_eq!(*after(INTERVAL, select).await, [record]);
        }
    });
}

#[test]
fn keys_set_no_timer_for_an_interval_that_never_ends() {
    with_paused_clock(async || {
        for interval in [Duration::MAX, Duration::MAX - MINUTE] {
            let builder = by_count(100, 4).poll_interval(interval).on_tokio();
            let (producer, consumer) = builder.batch_by(|&row| row).build().unwrap();
            fill(&producer, [1]);
            let mut task = common::task::Task::waiting(consumer.next_batch_async());
            // Tokio's longest timer is 30 years.
            sleep(MINUTE * 60 * 24 * 366 * 40).await;
            assert_eq!(task.wakes(), 0);
            assert!(task.poll().is_pending());
        }
    });
}
