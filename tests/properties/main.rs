//! Random configurations and operations, from a fixed seed. `PROPTEST_CASES` runs more of them.

#[path = "../common/mod.rs"]
mod common;
mod model;
#[path = "../soak/round.rs"]
mod round;
mod sequential;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn config(share_of_cases: u32) -> ProptestConfig {
    let default = ProptestConfig::default();
    ProptestConfig {
        cases: default.cases * share_of_cases / 8,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..default
    }
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn one_thread_sees_what_a_plain_model_does(
        settings in sequential::settings(),
        steps in prop::collection::vec(sequential::step(), 0..60),
    ) {
        sequential::compare(settings, steps);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..config(2) })]

    #[test]
    fn many_threads_get_each_record_once_in_order_within_the_limits(seed: u64, threads in 2usize..10) {
        round::run(seed, threads, 5000);
    }
}
