//! Waits are never shortened, and cost nothing. Time is only ever checked from below; the exact
//! timers are checked on the model clock, in `loom-tests`.

use super::*;
use crate::common::signals;

const WAIT: Duration = Duration::from_millis(60);

/// Runs `wait` under a hail of signals, and checks that it lasted.
fn lasts(wait: impl FnOnce() + Send) {
    let (send, id) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        let waiter = scope.spawn(move || {
            send.send(signals::this_thread()).unwrap();
            let start = Instant::now();
            wait();
            assert!(start.elapsed() >= WAIT);
        });
        let id = id.recv().unwrap();
        while !waiter.is_finished() {
            signals::interrupt(id);
            thread::sleep(Duration::from_millis(1));
        }
    });
}

/// Runs `wait` on a thread, and returns once the kernel has it asleep and it stays so.
#[cfg(target_os = "linux")]
fn falls_asleep(wait: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    let (send, id) = std::sync::mpsc::channel();
    let waiter = thread::spawn(move || {
        send.send(signals::this_thread()).unwrap();
        wait();
    });
    let path = format!("/proc/self/task/{}/status", id.recv().unwrap());
    let status = || {
        let status = std::fs::read_to_string(&path).unwrap();
        let wanted = |line: &&str| line.starts_with("State") || line.contains("ctxt_switches");
        String::from_iter(status.lines().filter(wanted))
    };
    until(|| {
        let before = status();
        thread::sleep(WAIT);
        before.contains("sleeping") && status() == before
    });
    waiter
}

#[test]
fn signals_shorten_no_wait() {
    watchdog(|| {
        let (producer, consumer) = by_count(1, 1).poll_interval(WAIT).build().unwrap();
        lasts(|| assert!(consumer.poll().unwrap().is_empty()));
        fill(&producer, [1]);
        lasts(|| assert!(producer.enqueue_timeout(2, WAIT).is_err()));
        lasts(|| assert!(producer.flush_timeout(WAIT).is_err()));
    });
}

#[test]
fn a_poll_returns_what_there_is_after_the_interval() {
    watchdog(|| {
        lasts(|| {
            let (producer, consumer) = by_count(4, 4).poll_interval(WAIT).build().unwrap();
            fill(&producer, [1]);
            assert_eq!(poll(&consumer), [1]);
        });
    });
}

#[test]
fn next_batch_waits_for_the_oldest_record_or_the_tick() {
    watchdog(|| {
        for builder in [
            by_count(4, 4).poll_interval(WAIT),
            by_count(4, 1).dispatch_interval(WAIT),
        ] {
            lasts(|| {
                let (producer, consumer) = builder.build().unwrap();
                fill(&producer, [1]);
                assert_eq!(*consumer.next_batch().unwrap(), [1]);
            });
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn waiting_threads_sleep_with_no_timer() {
    watchdog(|| {
        let builder = by_count(1, 1).poll_interval(Duration::from_millis(1));
        let (idle_producer, idle) = builder.build().unwrap();
        let (full, _stalled) = by_count(1, 1).build().unwrap();
        fill(&full, [1]);
        let (writer, flusher) = (full.clone(), full.clone());
        let sleepers = [
            falls_asleep(move || assert_eq!(*idle.next_batch().unwrap(), [1])),
            falls_asleep(move || assert!(writer.enqueue(2).is_err())),
            falls_asleep(move || assert!(flusher.flush().is_err())),
        ];
        fill(&idle_producer, [1]);
        full.fail("wake up");
        sleepers
            .into_iter()
            .for_each(|sleeper| sleeper.join().unwrap());
    });
}

#[cfg(feature = "async")]
#[test]
fn a_poll_does_not_wait_again_for_a_record_that_has_waited_the_interval() {
    let (producer, consumer) = by_count(4, 4).poll_interval(WAIT).build().unwrap();
    fill(&producer, [1]);
    thread::sleep(WAIT);
    assert_eq!(*kinds::due(&consumer), [1]);
}

#[cfg(target_os = "linux")]
#[test]
fn before_a_tick_a_thread_sleeps_until_the_record_that_fills_the_queue() {
    watchdog(|| {
        let (producer, consumer) = by_count(64, 64).dispatch_interval(HOUR).build().unwrap();
        fill(&producer, [0]);
        let sleeper = common::sleeper::Sleeper::start(move || consumer.next_batch().unwrap().len());
        // It may have been asleep in the allocator.
        thread::sleep(Duration::from_millis(50));
        until(|| sleeper.is_asleep());
        let sleeps = sleeper.sleeps();
        fill(&producer, 1..63);
        until(|| sleeper.is_asleep());
        assert_eq!(sleeper.sleeps(), sleeps);
        fill(&producer, [63]);
        assert_eq!(sleeper.join(), 64);
    });
}
