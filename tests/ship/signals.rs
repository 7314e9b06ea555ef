//! Ctrl-C and SIGTERM.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin};
use std::thread;
use std::time::Duration;

use libc::{SIGINT, SIGTERM};

use crate::harness::{Sandbox, finish, numbered, read};

fn send(ship: &Child, signal: i32) {
    // SAFETY: `kill` touches no memory, and the child has not been reaped, so the id is still its own.
    assert_eq!(unsafe { libc::kill(ship.id() as i32, signal) }, 0);
}

/// Returns once the queue has accepted `lines`, with the input still open.
fn feed(ship: &mut Child, lines: &str) -> ChildStdin {
    let mut stdin = ship.stdin.take().unwrap();
    stdin.write_all(lines.as_bytes()).unwrap();
    // This unfinished line is more than a pipe holds, and `ship` enqueues before it reads on.
    stdin.write_all(&vec![b'x'; 4 << 20]).unwrap();
    stdin
}

#[test]
fn accepted_lines_are_written_before_a_signal_ends_it() {
    let (sandbox, lines) = (Sandbox::new(), numbered("a", 100));
    for signal in [SIGINT, SIGTERM] {
        for interval in ["--poll-interval-ms", "--dispatch-interval-ms"] {
            let mut ship = sandbox.spawn(&format!("{interval} 3600000 -"));
            let _still_open = feed(&mut ship, &lines);
            send(&ship, signal);
            let outcome = finish(ship);
            assert_eq!(outcome.status.signal(), Some(signal), "{}", outcome.stderr);
            assert!(outcome.stdout == lines.as_bytes());
            assert_eq!(outcome.figure("records"), 100);
        }
    }
}

#[test]
fn a_signal_at_a_full_queue_leaves_whole_lines_and_no_error() {
    let lines = numbered("a", 100_000);
    let sandbox = Sandbox::new().with("a", &lines);
    let mut ship = sandbox.spawn("--max-queue-size 100 a -");
    let _still_open = ship.stdin.take();
    let mut output = read(&mut ship, 1);
    send(&ship, SIGTERM);
    let outcome = finish(ship);
    assert_eq!(outcome.status.signal(), Some(SIGTERM), "{}", outcome.stderr);
    output.extend(&outcome.stdout);
    let whole = lines.split_inclusive('\n').take(outcome.figure("records"));
    assert!(output == String::from_iter(whole).as_bytes());
}

#[test]
fn a_signal_leaves_the_backlog_of_a_spool_to_the_next_run() {
    let (sandbox, lines) = (Sandbox::new(), numbered("a", 100_000));
    let mut ship = sandbox.spawn("--spool s --max-batch-size 100 -");
    let _still_open = feed(&mut ship, &lines);
    send(&ship, SIGTERM);
    let outcome = finish(ship);
    assert_eq!(outcome.status.signal(), Some(SIGTERM), "{}", outcome.stderr);
    let rest = sandbox.run("--spool s").stdout;
    assert!(!rest.is_empty());
    assert!([outcome.stdout, rest].concat() == lines.as_bytes());
}

#[test]
fn a_later_signal_ends_it_even_if_nobody_reads() {
    let sandbox = Sandbox::new();
    let mut ship = sandbox.spawn("-");
    let _still_open = feed(&mut ship, &numbered("a", 5000));
    for _ in 0..1000 {
        send(&ship, SIGINT);
        thread::sleep(Duration::from_millis(100));
        if let Some(status) = ship.try_wait().unwrap() {
            return assert_eq!(status.signal(), Some(SIGINT));
        }
    }
    panic!("ship goes on");
}
