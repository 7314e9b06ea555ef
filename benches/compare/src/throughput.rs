//! Records a second, with plain records.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use change_event_queue::{Consumer, Producer};

use crate::common::debezium::Debezium;
use crate::common::ours::{Ours, builder};
use crate::common::pipeline::{Contender, Job, Limits, Sender, Shape, handles};
use crate::common::record::{Record, Small};
use crate::common::tuned::Tuned;
use crate::machine;
use crate::peers::*;
use crate::table::{OURS, RTRB, TUNED, Table};

pub const UNIT: &str = "million records/s";

const RECORDS: u64 = 3_000_000;

/// Something to measure with any contender.
pub trait Trial<R: Record> {
    type Figure;

    fn run<C: Contender<R>>(&self, job: Job) -> Self::Figure;
}

/// The contenders that take one record at a time.
pub const ALL: [&str; 9] = [
    OURS,
    TUNED,
    "Debezium's design",
    "crossbeam-channel",
    "crossfire",
    "kanal",
    "flume",
    "tokio mpsc",
    RTRB,
];

/// Ours, and the rivals that come closest.
pub const CLOSEST: [&str; 5] = [OURS, TUNED, "crossbeam-channel", "crossfire", "kanal"];

const VECTORS: &str = "vectors by hand";
const ACKNOWLEDGED: &str = "change-event-queue, acknowledged";

/// Runs `trial` with the contender of that name, if it can take the job's shape.
pub fn run<R: Record, T: Trial<R>>(name: &str, trial: &T, job: Job) -> Option<T::Figure> {
    Some(match (name, job.shape.producers, job.shape.consumers) {
        (OURS, ..) => trial.run::<Ours>(job),
        (ACKNOWLEDGED, ..) => trial.run::<Acknowledged>(job),
        (TUNED, ..) => trial.run::<Tuned<R>>(job),
        ("Debezium's design", ..) => trial.run::<Debezium<R>>(job),
        ("crossbeam-channel", ..) => trial.run::<Crossbeam>(job),
        ("crossfire", 1, 1) => trial.run::<CrossfireSpsc>(job),
        ("crossfire", _, 1) => trial.run::<CrossfireMpsc>(job),
        ("crossfire", ..) => trial.run::<CrossfireMpmc>(job),
        ("kanal", ..) => trial.run::<Kanal>(job),
        ("flume", ..) => trial.run::<Flume>(job),
        ("tokio mpsc", _, 1) => trial.run::<Tokio>(job),
        (VECTORS, ..) => trial.run::<Vectors>(job),
        (RTRB, 1, 1) => trial.run::<Rtrb>(job),
        _ => return None,
    })
}

struct Acknowledged;

impl<R: Record> Contender<R> for Acknowledged {
    type Sender = Producer<R>;
    type Receiver = Consumer<R>;

    fn open(limits: Limits, shape: Shape) -> (Vec<Producer<R>>, Vec<Consumer<R>>) {
        handles(builder(limits).acknowledged().build().unwrap(), shape)
    }
}

pub fn rate(job: Job, time: Duration) -> f64 {
    job.records as f64 / time.as_secs_f64() / 1e6
}

/// Producers that do nothing but send.
pub struct FlatOut;

impl<R: Record> Trial<R> for FlatOut {
    type Figure = f64;

    fn run<C: Contender<R>>(&self, job: Job) -> f64 {
        rate(job, job.time::<R, C>())
    }
}

/// Runs `trial` once with a short job, and then with as much of `job` as should take a third of a
/// second at most, so that a slow contender does not set the length of the whole comparison.
pub fn capped<R: Record>(name: &str, trial: &impl Trial<R, Figure = f64>, job: Job) -> Option<f64> {
    let short = job.records / 32;
    let pace = run(
        name,
        trial,
        Job {
            records: short,
            ..job
        },
    )?;
    let records = ((pace * 1e6 / 3.0) as u64).clamp(short, job.records);
    run(name, trial, Job { records, ..job })
}

pub fn by_shape<R: Record>(
    names: &[&'static str],
    trial: &impl Trial<R, Figure = f64>,
    job: impl Fn(Shape) -> Job,
) -> Table {
    let mut table = Table::new(UNIT, names.iter().copied());
    for shape in Shape::STANDARD {
        table.measure([shape], |row| {
            Some([capped(names[row], trial, job(shape))?])
        });
    }
    table
}

fn plain(names: &[&'static str]) -> Table {
    by_shape::<Small>(names, &FlatOut, |shape| Job::new(shape, RECORDS))
}

pub fn single() -> Table {
    plain(&ALL).against(TUNED).against_best_peer()
}

pub fn runs() -> Table {
    let job = |shape| Job {
        run: Vectors::RUN,
        ..Job::new(shape, 10 * RECORDS)
    };
    let table = by_shape::<Small>(&[OURS, TUNED, VECTORS, RTRB], &FlatOut, job);
    table.against(TUNED).against(VECTORS)
}

pub fn acknowledged() -> Table {
    plain(&[ACKNOWLEDGED, OURS]).with_ratio("unacknowledged", |_| true)
}

pub fn one_core() -> Table {
    machine::on_one_core(|| plain(&[OURS, TUNED])).against(TUNED)
}

pub fn busy_neighbours() -> Table {
    machine::beside_busy_threads(2, || plain(&[OURS, TUNED])).against(TUNED)
}

pub fn extremes() -> Table {
    let mut table = Table::new(UNIT, CLOSEST);
    for (records, batch, producers) in [
        (16, 4, 1),
        (16, 4, 4),
        (8192, 2048, 4),
        (81_920, 20_480, 4),
        (8192, 2048, 64),
    ] {
        let mut job = Job::new(Shape::new(producers, 1), RECORDS);
        job.limits = Limits {
            records,
            batch,
            ..job.limits
        };
        let column = format!("{records}/{batch}, {producers} to 1");
        table.measure([column], |row| {
            Some([capped::<Small>(CLOSEST[row], &FlatOut, job)?])
        });
    }
    table.against_best_peer()
}

/// Producers that compute for about 200 ns before each send.
struct Working {
    steps: u64,
}

fn work(steps: u64) {
    (0..steps).fold(1u64, |x, _| {
        black_box(x.rotate_left(5).wrapping_mul(0x9e37_79b9))
    });
}

impl Trial<Small> for Working {
    type Figure = f64;

    fn run<C: Contender<Small>>(&self, job: Job) -> f64 {
        let time = job.time_with::<Small, C>(|sender, ids| {
            for id in ids {
                work(self.steps);
                sender.send(Small::new(id));
            }
        });
        rate(job, time)
    }
}

pub fn working() -> Table {
    let start = Instant::now();
    work(100_000_000);
    let steps = (200 * 100_000_000 / start.elapsed().as_nanos()) as u64;
    by_shape(&CLOSEST, &Working { steps }, |shape| {
        Job::new(shape, 500_000)
    })
    .against_best_peer()
}

/// How far the slowest producer has come when the fastest is done, in percent of its share.
struct Fairness;

impl Trial<Small> for Fairness {
    type Figure = f64;

    fn run<C: Contender<Small>>(&self, job: Job) -> f64 {
        const STRETCH: usize = 1000;
        let timelines = Mutex::new(Vec::new());
        job.time_with::<Small, C>(|sender, ids| {
            let stretches = ids.clone().step_by(STRETCH).map(|first| {
                (first..ids.end)
                    .take(STRETCH)
                    .for_each(|id| sender.send(Small::new(id)));
                Instant::now()
            });
            let timeline = Vec::from_iter(stretches);
            timelines.lock().unwrap().push(timeline);
        });
        let timelines = timelines.into_inner().unwrap();
        let first_done = timelines
            .iter()
            .filter_map(|timeline| timeline.last())
            .min()
            .unwrap();
        let progress = |timeline: &Vec<_>| {
            timeline.partition_point(|at| at <= first_done) as f64 / timeline.len() as f64
        };
        100.0 * timelines.iter().map(progress).fold(1.0, f64::min)
    }
}

pub fn fairness() -> Table {
    let mut table = Table::new("% done by the slowest producer", CLOSEST);
    for shape in [Shape::new(4, 1), Shape::new(16, 1)] {
        let job = Job::new(shape, 8_000_000);
        table.measure([shape], |row| Some([run(CLOSEST[row], &Fairness, job)?]));
    }
    table
}

pub fn memory() -> Table {
    /// The growth of resident memory over one lap of a large queue.
    struct PerSlot;

    impl Trial<Small> for PerSlot {
        type Figure = f64;

        fn run<C: Contender<Small>>(&self, job: Job) -> f64 {
            let before = machine::resident_bytes();
            let (mut senders, _receivers) = C::open(job.limits, job.shape);
            (0..job.records).for_each(|id| senders[0].send(Small::new(id)));
            (machine::resident_bytes() - before) / job.records as f64
        }
    }

    // So large that glibc maps each buffer afresh, and none is reused from an earlier run.
    let mut job = Job::new(Shape::new(2, 1), 1 << 23);
    (job.limits.records, job.limits.bytes) = (1 << 23, 1 << 30);
    let mut table = Table::new("bytes", CLOSEST);
    table.measure(["per slot of a 32-byte record"], |row| {
        Some([run(CLOSEST[row], &PerSlot, job)?])
    });
    table
}
