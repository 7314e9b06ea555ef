//! Random configurations and operations, from a fixed seed. `PROPTEST_CASES` runs more of them.

#[path = "../common/mod.rs"]
mod common;
mod model;
#[path = "../soak/round.rs"]
mod round;
mod sequential;
mod steps;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use steps::Mix;

fn config(share_of_cases: u32) -> ProptestConfig {
    let default = ProptestConfig::default();
    ProptestConfig {
        cases: default.cases * share_of_cases / 8,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..default
    }
}

/// Checks `property` on random values, and reports the smallest one that it fails for.
fn check<S: Strategy>(config: ProptestConfig, values: S, property: impl Fn(S::Value)) {
    let outcome = TestRunner::new(config).run(&values, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Compares the queue with the model, on one thread.
fn compare(share_of_cases: u32, mix: Mix) {
    let most = if mix.parts { 100 } else { 60 };
    let steps = prop::collection::vec(steps::step(mix), 0..most);
    check(
        config(share_of_cases),
        (steps::settings(mix), steps),
        |(settings, steps)| {
            common::watchdog(move || sequential::compare(mix, settings, steps));
        },
    );
}

const FIXED: Mix = Mix {
    lanes: false,
    waiters: false,
    limits: false,
    parts: false,
    keys: false,
    overload: false,
    scale: 1,
};

#[test]
fn one_thread_sees_what_a_plain_model_does() {
    compare(64, FIXED);
}

#[test]
fn so_it_does_with_limits_that_move() {
    compare(
        16,
        Mix {
            limits: true,
            ..FIXED
        },
    );
}

#[test]
fn waiters_that_are_cancelled_or_left_unpolled_keep_to_the_contract() {
    for limits in [false, true] {
        compare(
            24,
            Mix {
                waiters: true,
                limits,
                ..FIXED
            },
        );
    }
}

#[test]
fn so_do_lanes_among_plain_producers() {
    for scale in [1, 40] {
        let lanes = Mix {
            lanes: true,
            scale,
            ..FIXED
        };
        compare(8, lanes);
        compare(
            8,
            Mix {
                waiters: true,
                limits: true,
                ..lanes
            },
        );
    }
}

const PARTS: Mix = Mix {
    parts: true,
    limits: true,
    ..FIXED
};
const KEYS: Mix = Mix {
    keys: true,
    ..PARTS
};

#[test]
fn parts_and_delayed_batches_each_have_their_own_fate() {
    compare(12, PARTS);
}

#[test]
fn so_they_have_among_waiters_and_lanes() {
    for (lanes, scale) in [(false, 1), (true, 1), (true, 40)] {
        compare(
            2,
            Mix {
                waiters: true,
                lanes,
                scale,
                ..PARTS
            },
        );
    }
}

#[test]
fn keys_leave_when_due_in_order_and_one_batch_at_a_time() {
    compare(16, KEYS);
    compare(2, Mix { scale: 40, ..KEYS });
}

#[test]
fn so_keys_do_among_waiters_and_lanes() {
    for (lanes, scale) in [(false, 1), (true, 1), (true, 40)] {
        compare(
            3,
            Mix {
                waiters: true,
                lanes,
                scale,
                ..KEYS
            },
        );
    }
}

#[test]
fn permits_keep_their_room_and_evictions_take_the_oldest() {
    for mix in [PARTS, KEYS] {
        for (waiters, lanes, scale) in [
            (false, false, 1),
            (true, false, 1),
            (false, false, 40),
            (true, true, 40),
        ] {
            compare(
                3,
                Mix {
                    overload: true,
                    waiters,
                    lanes,
                    scale,
                    ..mix
                },
            );
        }
    }
}

#[test]
fn many_threads_get_each_record_once_in_order_within_the_limits() {
    let config = ProptestConfig {
        max_shrink_iters: 0,
        ..config(2)
    };
    check(config, (any::<u64>(), 2usize..10), |(seed, threads)| {
        round::run(seed, threads, 5000);
    });
}
