//! Changes a second into each output, and the queue's share of the CPU. `bench.sh` runs it.

#[path = "../tests/pipeline/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::Value;

use crate::support::broker::Broker;
use crate::support::fixture::Fixture;

const ROWS: u32 = 400_000;
const ROWS_PER_TRANSACTION: u32 = 100;

fn main() {
    let mut db = Fixture::new("shop");
    db.sql(
        "CREATE TABLE orders (id SERIAL PRIMARY KEY, customer INT, total DECIMAL(10, 2), placed DATETIME,
                              status ENUM('new', 'paid'), note VARCHAR(100))",
    );
    db.run();
    let broker = Broker::behind(&mut db);
    broker.run(&mut db);
    for _ in 0..ROWS / ROWS_PER_TRANSACTION {
        db.sql(&format!(
            "INSERT INTO orders
             WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS_PER_TRANSACTION})
             SELECT NULL, RAND() * 1e6, RAND() * 1e3, NOW(), 'paid', REPEAT(UUID(), 2) FROM n"
        ));
    }

    measure("binlog to NATS", ROWS, &mut db, |_| broker.checkpoint());
    drop(broker);
    let broker = Broker::behind(&mut db);
    measure("snapshot to NATS", ROWS, &mut db, |_| broker.checkpoint());
    drop(broker);
    let broker = Broker::behind(&mut db);
    db.configure("poll.interval.ms=10\nscan.incremental.snapshot.enabled=true");
    measure("snapshot to NATS, in chunks", ROWS, &mut db, |_| {
        broker.checkpoint()
    });
    drop(broker);

    db.target = "out".to_owned();
    measure("binlog to a file", ROWS, &mut db, Fixture::checkpoint);
    compare_snapshots(&mut db);
}

/// The two snapshots to a file, in turn, and then with ten times the rows.
fn compare_snapshots(db: &mut Fixture) {
    for (scale, rounds) in [(1, 5), (10, 1)] {
        for _ in 1..scale {
            db.sql(&format!(
                "INSERT INTO orders SELECT NULL, customer, total, placed, status, note FROM orders LIMIT {ROWS}"
            ));
        }
        for _ in 0..rounds {
            for in_chunks in [false, true] {
                for name in ["out", "out.checkpoint"] {
                    fs::remove_file(db.path(name)).unwrap();
                }
                db.configure(&format!(
                    "poll.interval.ms=10\nscan.incremental.snapshot.enabled={in_chunks}"
                ));
                let name = format!(
                    "snapshot to a file, {}",
                    if in_chunks { "in chunks" } else { "locking" }
                );
                measure(&name, scale * ROWS, db, Fixture::checkpoint);
            }
        }
    }
}

/// Times the program from its start until its checkpoint is at the end of the binlog.
fn measure(name: &str, rows: u32, db: &mut Fixture, checkpoint: impl Fn(&Fixture) -> Value) {
    let (end, start) = (db.position(), Instant::now());
    let mut process = db.start();
    let profile = db.path("perf.data");
    let perf = env::args().any(|arg| arg == "--profile").then(|| {
        let mut perf = Command::new("perf");
        perf.args("record --quiet --event cpu-clock --freq 2000 -g --pid".split(' '));
        perf.arg(process.id().to_string())
            .arg("--output")
            .arg(&profile);
        perf.spawn().expect("--profile needs perf")
    });
    while checkpoint(db)["position"] != end {
        process.assert_running();
        thread::sleep(Duration::from_millis(5));
    }
    let rate = f64::from(rows) / start.elapsed().as_secs_f64();
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap()
        .trim();
    process.interrupt();

    let Some(mut perf) = perf else {
        return println!("{name}: {rows} changes, {rate:.0} a second, {peak} resident");
    };
    perf.wait().unwrap();
    let mut script = Command::new("perf");
    script
        .args(["script", "--fields=ip,sym", "--inline", "--input"])
        .arg(&profile);
    let stacks = script.stderr(Stdio::inherit()).output().unwrap().stdout;
    let stacks = String::from_utf8_lossy(&stacks);
    let samples = Vec::from_iter(stacks.split_terminator("\n\n"));
    let in_queue = samples
        .iter()
        .filter(|stack| stack.contains("change_event_queue::"))
        .count();
    let share = 100.0 * in_queue as f64 / samples.len() as f64;
    println!(
        "{name}: the queue is in {share:.1}% of {} samples",
        samples.len()
    );
}
