//! Records a second, with records on the heap.

use change_event_queue::{Consumer, Pool, Producer, Spares};

use crate::common::ours::Ours;
use crate::common::pipeline::{Contender, Job, Limits, Receiver, Sender, Shape};
use crate::common::record::Record;
use crate::table::{OURS, TUNED, Table};
use crate::throughput::{ALL, FlatOut, Trial, UNIT, by_shape, capped, rate};

const RECORDS: u64 = 1_000_000;
const RECYCLING: &str = "change-event-queue, recycling";

/// 256 bytes, all of them written.
struct Heap(Vec<u8>);

impl Heap {
    fn refill(mut self, id: u64, size: usize) -> Self {
        self.0.clear();
        self.0.resize(size, 1);
        self.0[..8].copy_from_slice(&id.to_le_bytes());
        self
    }
}

impl Record for Heap {
    fn new(id: u64) -> Self {
        Self(Vec::new()).refill(id, 256)
    }

    fn id(&self) -> u64 {
        u64::from_le_bytes(self.0[..8].try_into().unwrap())
    }

    fn size(&self) -> usize {
        self.0.len()
    }
}

pub fn allocating() -> Table {
    by_shape::<Heap>(&ALL[..8], &FlatOut, |shape| Job::new(shape, RECORDS)).against_best_peer()
}

struct Recycling;

struct Refiller(Producer<Heap>, Spares<Heap>);

struct Returner(Consumer<Heap>, Pool<Heap>);

impl Contender<Heap> for Recycling {
    type Sender = Refiller;
    type Receiver = Returner;

    fn open(limits: Limits, shape: Shape) -> (Vec<Refiller>, Vec<Returner>) {
        let (producers, consumers) = Ours::open(limits, shape);
        let pool = Pool::new(2 * limits.records, limits.bytes, |record: &Heap| {
            record.0.capacity()
        });
        let refillers = producers
            .into_iter()
            .map(|producer| Refiller(producer, pool.spares()));
        let returners = consumers
            .into_iter()
            .map(|consumer| Returner(consumer, pool.clone()));
        (refillers.collect(), returners.collect())
    }
}

impl Sender<Heap> for Refiller {
    fn send(&mut self, record: Heap) {
        self.0.send(record);
    }
}

impl Receiver<Heap> for Returner {
    fn receive(&mut self, mut sink: impl FnMut(&[Heap])) -> bool {
        let polled = self.0.poll().inspect(|batch| sink(batch));
        polled.map(|batch| self.1.recycle(batch)).is_ok()
    }
}

pub fn recycling() -> Table {
    let names = Vec::from_iter([RECYCLING].iter().chain(&ALL[..8]).copied());
    let mut table = Table::new(UNIT, names.iter().copied());
    for producers in [1, 4] {
        let job = Job::new(Shape::new(producers, 1), 3 * RECORDS);
        table.measure([format!("{producers} to 1")], |row| match names[row] {
            RECYCLING => {
                let time = job.time_with::<Heap, Recycling>(|refiller, ids| {
                    for id in ids {
                        let spare = refiller.1.take().unwrap_or(Heap(Vec::new()));
                        refiller.send(spare.refill(id, 256));
                    }
                });
                Some([rate(job, time)])
            }
            name => Some([capped::<Heap>(name, &FlatOut, job)?]),
        });
    }
    table.against_best_peer()
}

/// Sizes from 100 B to 1 MiB, spread evenly over their logarithm.
struct Mixed;

impl Trial<Heap> for Mixed {
    type Figure = f64;

    fn run<C: Contender<Heap>>(&self, job: Job) -> f64 {
        let time = job.time_with::<Heap, C>(|sender, ids| {
            let mut rng = fastrand::Rng::with_seed(ids.start);
            for id in ids {
                let size = 100.0 * ((1 << 20) as f64 / 100.0).powf(rng.f64());
                sender.send(Heap(Vec::new()).refill(id, size as usize));
            }
        });
        rate(job, time)
    }
}

pub fn mixed() -> Table {
    let job = |shape| {
        let mut job = Job::new(shape, 32_000);
        job.limits.bytes = 8 << 20;
        job
    };
    by_shape(&[OURS, TUNED], &Mixed, job).against(TUNED)
}
