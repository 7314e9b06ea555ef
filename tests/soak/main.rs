//! Random rounds, for `SOAK_SECONDS` (1) and until `SOAK_RECORDS` (0) have been checked, from
//! `SOAK_SEED` (1). `.ci/deep soak` runs it for long.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/flood.rs"]
mod flood;
mod round;
mod shares;

use std::time::{Duration, Instant};

use common::allocator::{Counting, live_bytes};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn soak() {
    let seconds = setting("SOAK_SECONDS", 1);
    let wanted = setting("SOAK_RECORDS", 0);
    let mut seeds = fastrand::Rng::with_seed(setting("SOAK_SEED", 1));
    let longest = (seconds * 20_000).clamp(20_000, 20_000_000);
    let (start, before) = (Instant::now(), live_bytes());
    let (mut rounds, mut records, mut most_left) = (0, 0, 0);
    while start.elapsed() < Duration::from_secs(seconds) || records < wanted {
        let threads = [2, 3, 4, 8, 16, 64][seeds.usize(..6)];
        records += round::run(seeds.u64(..), threads, longest);
        if rounds % 8 == 0 {
            shares::run(seeds.u64(..));
            shares::run(shares::HARD[rounds / 8 % shares::HARD.len()]);
        }
        rounds += 1;
        // The timer's thread keeps a little, and frees it in its own time.
        most_left = most_left.max(live_bytes() - before);
        assert!(most_left < 4 << 20, "{most_left} bytes were left behind");
    }
    let elapsed = start.elapsed();
    println!(
        "{records} records in {rounds} rounds and {elapsed:.0?}; at most {most_left} bytes left behind"
    );
}
