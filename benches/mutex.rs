//! This queue against both mutex versions. criterion times each in turn; the table at the end has
//! them interleaved, and is the one to read ratios from.

mod common;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

use common::debezium::Debezium;
use common::ours::Ours;
use common::pipeline::{Job, Shape};
use common::record::Small;
use common::rounds::{Summary, geometric_mean, interleave};
use common::tuned::Tuned;

const RECORDS: u64 = 2_000_000;

type Timer = fn(Job) -> Duration;

const CONTENDERS: [(&str, Timer); 3] = [
    ("change-event-queue", Job::time::<Small, Ours>),
    ("tuned mutex", Job::time::<Small, Tuned<_>>),
    ("Debezium's design", Job::time::<Small, Debezium<_>>),
];

const CALLS: [(&str, usize); 2] = [("enqueue", 1), ("enqueue_batch", 256)];

fn job(shape: Shape, run: usize) -> Job {
    Job {
        run,
        ..Job::new(shape, RECORDS)
    }
}

fn one_by_one(criterion: &mut Criterion, call: &str, run: usize) {
    let mut group = criterion.benchmark_group(call);
    group.throughput(Throughput::Elements(RECORDS));
    group.sampling_mode(SamplingMode::Flat);
    for shape in Shape::STANDARD {
        for (name, time) in CONTENDERS {
            group.bench_function(BenchmarkId::new(name, shape), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(|_| time(job(shape, run))).sum());
            });
        }
    }
    group.finish();
}

fn interleaved(call: &str, run: usize) {
    let [ours, tuned, debezium] = CONTENDERS.map(|(name, _)| name);
    println!("\n{call}: millions of records a second, median (quartiles)");
    println!(
        "{:6}{ours:>22}{tuned:>22}{debezium:>22}{:>14}",
        "", "ours / tuned"
    );
    let ratios = Shape::STANDARD.map(|shape| {
        let rate = |n: usize| RECORDS as f64 / CONTENDERS[n].1(job(shape, run)).as_secs_f64() / 1e6;
        let samples = interleave(9, CONTENDERS.len(), rate);
        let rates = Vec::from_iter(samples.into_iter().map(Summary::of));
        let ratio = rates[0].median / rates[1].median;
        println!(
            "{shape:6}{:>22}{:>22}{:>22}{ratio:>14.2}",
            rates[0], rates[1], rates[2]
        );
        ratio
    });
    println!("{:72}{:>14.2}", "geometric mean", geometric_mean(&ratios));
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for (call, run) in CALLS {
        one_by_one(&mut criterion, call, run);
    }
    criterion.final_summary();
    // `cargo test --benches` runs this too, unoptimized and without the flag.
    if std::env::args().any(|argument| argument == "--bench") {
        for (call, run) in CALLS {
            interleaved(call, run);
        }
    }
}
