//! A record of 256 KiB, all of it inline, passes on a stack of 2 MiB. Without optimization each move
//! is a copy, also inside `ArrayQueue`, and the record may have a quarter of that size.

use std::process::Command;

use change_event_queue::Lane;

use super::*;

const SLOTS: usize = 32;

const SIZE: usize = if cfg!(debug_assertions) {
    64 << 10
} else {
    256 << 10
};

type Large = [u8; SIZE];

static RECORD: Large = [7; SIZE];

fn on_stack<R: Send>(bytes: usize, work: impl FnOnce() -> R + Send) -> R {
    let builder = thread::Builder::new().stack_size(bytes);
    thread::scope(|scope| builder.spawn_scoped(scope, work).unwrap().join().unwrap())
}

/// Runs the calling test again in a process of its own, because a stack overflow aborts.
fn isolated(test: impl FnOnce() + Send + 'static) {
    const MARK: &str = "LARGE_RECORDS_CHILD";
    if std::env::var_os(MARK).is_some() {
        return watchdog(test);
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(MARK, "1")
        .output()
        .unwrap();
    let passed = String::from_utf8_lossy(&output.stdout).contains(" 1 passed");
    assert!(passed, "{}", String::from_utf8_lossy(&output.stderr));
}

fn build() -> (Producer<Large>, Consumer<Large>) {
    let builder = by_count(SLOTS, SLOTS).sizer(size_of_val);
    on_stack(8 * MIB, || builder.build().unwrap())
}

/// Fills the queue on a small stack, and then makes one more call, which waits or is refused.
fn fill_with(enqueue: fn(&Producer<Large>, &mut Lane<Large>) -> bool) {
    let (producer, consumer) = build();
    thread::scope(|scope| {
        let sender = scope.spawn(|| {
            on_stack(2 * MIB, || {
                let mut lane = producer.lane();
                (0..=SLOTS)
                    .filter(|_| enqueue(&producer, &mut lane))
                    .count()
            })
        });
        until(|| sender.is_finished() || consumer.metrics().blocked_producers == 1);
        let first = on_stack(64 * MIB, || consumer.try_poll().unwrap().len());
        assert_eq!(first, SLOTS);
        assert!(sender.join().unwrap() >= SLOTS);
    });
    on_stack(64 * MIB, || drop((producer, consumer)));
}

#[test]
fn through_a_permit() {
    isolated(|| fill_with(|producer, _| producer.reserve(SIZE).unwrap().enqueue(RECORD).is_ok()));
}

#[test]
fn through_force_enqueue() {
    isolated(|| {
        let (producer, consumer) = build();
        let force = || (0..=SLOTS).all(|_| producer.force_enqueue(RECORD).is_ok());
        assert!(on_stack(2 * MIB, force) && producer.metrics().dropped_records > 0);
        on_stack(64 * MIB, || drop((producer, consumer)));
    });
}

#[test]
fn through_enqueue() {
    isolated(|| fill_with(|producer, _| producer.enqueue(RECORD).is_ok()));
}

#[test]
fn through_try_enqueue() {
    isolated(|| fill_with(|producer, _| producer.try_enqueue(RECORD).is_ok()));
}

#[test]
fn through_a_lane() {
    isolated(|| fill_with(|_, lane| lane.enqueue(RECORD).is_ok()));
}

#[test]
fn through_a_lanes_try_enqueue() {
    isolated(|| fill_with(|_, lane| lane.try_enqueue(RECORD).is_ok()));
}

#[test]
fn through_a_poll() {
    isolated(|| {
        let (producer, consumer) = build();
        let mut lane = producer.lane();
        on_stack(64 * MIB, || {
            for _ in 0..SLOTS / 4 {
                assert!(producer.enqueue(RECORD).is_ok() && lane.enqueue(RECORD).is_ok());
                producer.enqueue_batch(&mut vec![RECORD; 2]).unwrap();
            }
        });
        on_stack(2 * MIB, move || {
            consumer.close();
            let batch = consumer.poll().unwrap();
            assert_eq!(batch.len(), SLOTS);
            assert!(batch.iter().all(|record| record.ends_with(&[7])));
            drop((lane, producer));
        });
    });
}
