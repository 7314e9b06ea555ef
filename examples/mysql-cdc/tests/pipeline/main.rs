//! The built program against a real server, which `test.sh` provides.

mod delivery;
mod refusals;
mod values;

mod fixture;
mod process;
mod relay;
mod replay;

use std::thread;
use std::time::{Duration, Instant};

#[track_caller]
fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
