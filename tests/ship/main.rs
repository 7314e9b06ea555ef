//! The example `ship`, run as a user runs it.

mod failures;
mod flags;
mod harness;
mod lines;
#[cfg(target_os = "linux")]
mod memory;
mod other_keys;
mod settings;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(unix)]
mod spool;
