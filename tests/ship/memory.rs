//! Resident memory behind a reader that is slower than the input.

use std::io::Write;
use std::{fs, thread};

use crate::harness::{Sandbox, finish, read};

const LIMIT: usize = 4 << 20;

/// Ships `block` over and over, checks what comes out, and returns the peak resident MiB.
fn peak_mib(block: &[u8], times: usize) -> usize {
    let sandbox = Sandbox::new();
    let mut ship = sandbox.spawn(&format!("--max-bytes {LIMIT} -"));
    let (mut stdin, input) = (ship.stdin.take().unwrap(), block.to_vec());
    let writer = thread::spawn(move || {
        (0..times).for_each(|_| stdin.write_all(&input).unwrap());
        stdin
    });
    for _ in 0..times {
        thread::sleep(std::time::Duration::from_micros(500));
        assert!(read(&mut ship, block.len()) == block);
    }

    // The open input keeps the process, and so its status, there to be read.
    let stdin = writer.join().unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", ship.id())).unwrap();
    drop(stdin);
    assert!(finish(ship).figure("peak queued bytes") <= LIMIT);
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = peak.unwrap().trim_end_matches("kB").trim();
    kib.parse::<usize>().unwrap() / 1024
}

fn line(length: usize) -> String {
    "x".repeat(length - 1) + "\n"
}

#[test]
fn long_lines_stay_near_the_byte_limit() {
    let peak = peak_mib(line(100_000).as_bytes(), 2000);
    assert!(peak < 48, "{peak} MiB");
}

#[test]
fn short_lines_do_not_keep_the_buffers_of_long_ones() {
    let block = line(200_000) + &line(2).repeat(100);
    let peak = peak_mib(block.as_bytes(), 1000);
    assert!(peak < 48, "{peak} MiB");
}
