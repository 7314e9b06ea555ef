//! Pacing a producer, and summing up the times of single calls.

use std::time::{Duration, Instant};

pub fn spin_until(moment: Instant) {
    while Instant::now() < moment {
        std::hint::spin_loop();
    }
}

/// In microseconds.
pub fn percentile(samples: &mut [Duration], percent: f64) -> f64 {
    let index = (samples.len() as f64 * percent / 100.0) as usize;
    let index = index.min(samples.len() - 1);
    samples.select_nth_unstable(index).1.as_secs_f64() * 1e6
}
