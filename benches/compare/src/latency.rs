//! What a light load costs, and how long single calls take.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;

use crate::common::ours::builder;
use crate::common::pipeline::{Checksum, Contender, Job, Limits, Receiver, Sender, Shape};
use crate::common::record::{Record, Small};
use crate::machine::thread_cpu_time;
use crate::table::{OURS, TUNED, Table};
use crate::throughput::{CLOSEST, Trial, run};

fn spin_until(moment: Instant) {
    while Instant::now() < moment {
        std::hint::spin_loop();
    }
}

fn percentile(samples: &mut [Duration], percent: f64) -> f64 {
    let index = (samples.len() as f64 * percent / 100.0) as usize;
    samples.select_nth_unstable(index).1.as_secs_f64() * 1e6
}

/// The consumer's CPU time, in milliseconds a second, at an even 50,000 records a second.
fn trickle(mut send: impl FnMut(Small) + Send, consume: impl FnOnce(&mut Checksum)) -> f64 {
    const RECORDS: u32 = 25_000;
    thread::scope(|scope| {
        let (start, cpu) = (Instant::now(), thread_cpu_time());
        scope.spawn(move || {
            for id in 0..RECORDS {
                spin_until(start + id * Duration::from_micros(20));
                send(Small::new(id.into()));
            }
        });
        let mut checksum = Checksum::default();
        consume(&mut checksum);
        Checksum::verify(&[checksum], RECORDS.into());
        1e3 * (thread_cpu_time() - cpu).div_duration_f64(start.elapsed())
    })
}

pub fn light_load() -> Table {
    const CROSSBEAM: &str = "crossbeam-channel, `recv_deadline`";
    let limits = Limits {
        interval: Duration::from_millis(10),
        ..Limits::DEFAULT
    };
    let ours = || {
        let (producer, consumer) = builder(limits).build().unwrap();
        let send = move |record| producer.enqueue(record).unwrap();
        trickle(send, |checksum| {
            consumer
                .iter()
                .for_each(|batch| checksum.add(&batch.unwrap()))
        })
    };
    let crossbeam = || {
        let (sender, receiver) = crossbeam_channel::bounded(limits.records);
        trickle(
            move |record| sender.send(record).unwrap(),
            |checksum| {
                let (mut batch, mut open) = (Vec::new(), true);
                while open {
                    let deadline = Instant::now() + limits.interval;
                    while open && batch.len() < limits.batch {
                        match receiver.recv_deadline(deadline) {
                            Ok(record) => batch.push(record),
                            Err(RecvTimeoutError::Timeout) => break,
                            Err(RecvTimeoutError::Disconnected) => open = false,
                        }
                    }
                    checksum.add(&batch);
                    batch.clear();
                }
            },
        )
    };
    let mut table = Table::new("consumer CPU", [OURS, CROSSBEAM]);
    table.measure(["ms per second"], |row| {
        Some([if row == 0 { ours() } else { crossbeam() }])
    });
    table.against(CROSSBEAM)
}

/// From just before the send that fills a batch until the sleeping consumer has that batch.
struct Wake;

impl Trial<Small> for Wake {
    type Figure = [f64; 2];

    fn run<C: Contender<Small>>(&self, job: Job) -> [f64; 2] {
        let (mut senders, mut receivers) = C::open(job.limits, job.shape);
        let (mut sender, mut receiver) = (senders.remove(0), receivers.remove(0));
        let (report, arrivals) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut checksum = Checksum::default();
                while receiver.receive(|batch| {
                    _ = report.send(Instant::now());
                    checksum.add(batch);
                }) {}
                Checksum::verify(&[checksum], job.records);
            });
            let batches = (0..job.records).step_by(job.limits.batch).map(|first| {
                // A million records a second, which leaves the consumer asleep between batches.
                let mut due = Instant::now();
                for id in (first..).take(job.limits.batch) {
                    spin_until(due + Duration::from_micros(1));
                    due = Instant::now();
                    sender.send(Small::new(id));
                }
                due
            });
            let dues = Vec::from_iter(batches);
            drop(sender);
            let mut delays =
                Vec::from_iter(dues.into_iter().zip(arrivals).map(|(due, got)| got - due));
            [50.0, 99.0].map(|percent| percentile(&mut delays, percent))
        })
    }
}

pub fn wake() -> Table {
    let mut table = Table::new("µs from due to returned", [OURS, TUNED]);
    for batch in [2048, 128] {
        let mut job = Job::new(Shape::new(1, 1), 400 * batch as u64);
        job.limits.batch = batch;
        let columns = ["p50", "p99"].map(|name| format!("batches of {batch}, {name}"));
        table.measure(columns, |row| run([OURS, TUNED][row], &Wake, job));
    }
    table.against(TUNED)
}

/// The time of single sends at full speed, two clock readings included.
struct Tail;

impl Trial<Small> for Tail {
    type Figure = [f64; 2];

    fn run<C: Contender<Small>>(&self, job: Job) -> [f64; 2] {
        let all = Mutex::new(Vec::new());
        job.time_with::<Small, C>(|sender, ids| {
            let times = Vec::from_iter(ids.map(|id| {
                let start = Instant::now();
                sender.send(Small::new(id));
                start.elapsed()
            }));
            all.lock().unwrap().push(times);
        });
        let mut times = all.into_inner().unwrap().concat();
        [99.9, 99.999].map(|percent| percentile(&mut times, percent))
    }
}

pub fn tail() -> Table {
    let mut table = Table::new("µs per enqueue", CLOSEST);
    for shape in [Shape::new(1, 1), Shape::new(4, 1)] {
        let columns = ["p99.9", "p99.999"].map(|name| format!("{shape}, {name}"));
        table.measure(columns, |row| {
            run(CLOSEST[row], &Tail, Job::new(shape, 1_000_000))
        });
    }
    table
}
