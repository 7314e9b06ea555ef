//! Holds the stand-in ring to the real `ArrayQueue`.

use std::collections::BTreeSet;
use std::sync::{Arc, Barrier, Mutex};

use crossbeam_queue::ArrayQueue;
use modelled::model::{Options, Ring};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// `Some` is a push and `None` a pop.
    #[test]
    fn on_one_thread_they_give_the_same_answers(
        capacity in 1usize..5,
        steps in prop::collection::vec(any::<Option<u8>>(), 0..40),
    ) {
        Options::default().check(move || {
            let (real, stand_in) = (ArrayQueue::new(capacity), Ring::new(capacity));
            for &step in &steps {
                match step {
                    Some(value) => assert_eq!(stand_in.push(value), real.push(value)),
                    None => assert_eq!(stand_in.pop(), real.pop()),
                }
            }
        });
    }
}

/// Two threads race for the one slot, and one of them then pops.
macro_rules! race {
    ($ring:expr, $spawn:path, $start:expr) => {{
        let (ring, start) = (Arc::new($ring), $start);
        let (other, other_start) = (Arc::clone(&ring), start.clone());
        let thread = $spawn(move || {
            other_start.wait();
            other.push(1).is_ok()
        });
        start.wait();
        let (pushed, popped) = (ring.push(2).is_ok(), ring.pop());
        (pushed, popped, thread.join().unwrap(), ring.pop())
    }};
}

#[test]
fn in_a_race_the_stand_in_can_do_whatever_the_real_ring_does() {
    let modelled = Arc::new(Mutex::new(BTreeSet::new()));
    let outcomes = Arc::clone(&modelled);
    Options::default().check(move || {
        let outcome = race!(Ring::new(1), loom::thread::spawn, Arc::new(Barrier::new(1)));
        outcomes.lock().unwrap().insert(outcome);
    });
    let modelled = modelled.lock().unwrap();
    for _ in 0..2000 {
        let real = race!(
            ArrayQueue::new(1),
            std::thread::spawn,
            Arc::new(Barrier::new(2))
        );
        assert!(modelled.contains(&real), "{real:?} is not in {modelled:?}");
    }
}
