//! Tests on a stand-in for the file system. Those on real files are in `tests/`.

mod faults;
mod image;
mod lives;
mod power_cuts;
mod stand_in;
