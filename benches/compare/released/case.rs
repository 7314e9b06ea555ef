//! What is measured: a call at one size of queue, in each version that has the call.

use std::fmt;
use std::time::Duration;

use crate::common::pipeline::{Contender, Job, Limits, Shape};
use crate::common::record::Small;
use crate::durations::percentile;
use crate::table::{RATE, Table};
use crate::{common, first, lanes, second, sizes, wake};

pub const TREE: &str = "our working tree";
pub const FIRST: &str = "8a0672c";
pub const SECOND: &str = "2df9573";

/// The second release yields before it sleeps only if its deadline is at least 100 ms away, so
/// these two poll intervals take different paths.
const INTERVALS: [Duration; 2] = [Limits::DEFAULT.interval, Duration::from_millis(1)];

/// How long a batch takes to fill when wakes are timed. At any size the consumer is asleep by then.
const FILL_TIME: Duration = Duration::from_millis(2);

/// How many wakes make one sample. The host's own delay drifts within a second, so samples are short.
const WAKES: u64 = 15;

/// The rounds of one measurement, unless `ROUNDS` says otherwise.
const RATE_ROUNDS: usize = 5;
const WAKE_ROUNDS: usize = 61;

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Enqueue,
    Runs,
    Lane,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    /// Records a second, flat out, with this poll interval.
    Rate(Duration),
    /// The median time from a full batch to a sleeping consumer.
    Wake,
}

#[derive(Clone, Copy)]
pub struct Case {
    call: Call,
    pub quantity: Quantity,
    pub slots: usize,
}

impl Case {
    /// Every case. Those that differ only in size are adjacent.
    pub fn all() -> Vec<Self> {
        let rates = [Call::Enqueue, Call::Runs, Call::Lane]
            .into_iter()
            .flat_map(|call| INTERVALS.map(|interval| (call, Quantity::Rate(interval))));
        let wakes = [Call::Enqueue, Call::Lane].map(|call| (call, Quantity::Wake));
        let at_each_size = |(call, quantity)| {
            sizes::SLOTS.map(|slots| Self {
                call,
                quantity,
                slots,
            })
        };
        rates.chain(wakes).flat_map(at_each_size).collect()
    }

    /// The words that select this case: its call, its quantity and its size.
    pub fn words(self) -> [String; 3] {
        let call = match self.call {
            Call::Enqueue => "enqueue",
            Call::Runs => "runs",
            Call::Lane => "lane",
        };
        let quantity = match self.quantity {
            Quantity::Rate(interval) => format!("{interval:?}"),
            Quantity::Wake => "wake".to_owned(),
        };
        [call.to_owned(), quantity, self.slots.to_string()]
    }

    /// Its name without the size.
    pub fn label(self) -> String {
        let [call, quantity, _] = self.words();
        format!("{call}, {quantity}")
    }

    pub fn empty_table(self) -> Table {
        let versions: &[_] = match self.call {
            Call::Lane => &[TREE, SECOND],
            Call::Enqueue | Call::Runs => &[TREE, FIRST, SECOND],
        };
        let (unit, rounds) = match self.quantity {
            Quantity::Rate(_) => (RATE, RATE_ROUNDS),
            Quantity::Wake => ("µs from due to returned", WAKE_ROUNDS),
        };
        Table::new(unit, versions)
            .with_default_rounds(rounds)
            .with_ratios(&[TREE], FIRST)
            .with_ratios(&[TREE], SECOND)
            .with_mean()
    }

    /// Adds samples to those that `table` has.
    pub fn measure(self, table: &mut Table) {
        match self.quantity {
            Quantity::Rate(interval) => self.measure_rates(table, interval),
            Quantity::Wake => self.measure_wakes(table),
        }
    }

    fn measure_rates(self, table: &mut Table, interval: Duration) {
        for shape in Shape::STANDARD {
            table.measure_rate(shape, |version, records| {
                let mut job = sizes::resize(Job::new(shape, records), self.slots);
                job.limits.interval = interval;
                if self.call == Call::Runs {
                    job.run = (self.slots / 8).min(256);
                }
                Some((self.trials(version).flat_out)(job))
            });
        }
    }

    fn measure_wakes(self, table: &mut Table) {
        let mut job = sizes::resize(Job::new(Shape::new(1, 1), 0), self.slots);
        job.records = WAKES * job.limits.batch as u64;
        let gap = FILL_TIME / job.limits.batch as u32;
        table.measure([job.shape], |version| {
            let mut delays = (self.trials(version).wake)(job, gap);
            Some([percentile(&mut delays, 50.0)])
        });
    }

    fn trials(self, version: &str) -> Trials {
        match (version, self.call) {
            (TREE, Call::Lane) => Trials::of::<lanes::Lanes>(),
            (TREE, _) => Trials::of::<common::ours::Ours>(),
            (FIRST, Call::Enqueue | Call::Runs) => Trials::of::<first::ours::Ours>(),
            (SECOND, Call::Lane) => Trials::of::<second::lanes::Lanes>(),
            (SECOND, _) => Trials::of::<second::ours::Ours>(),
            _ => unreachable!("{version} takes no part in {self}"),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} slots", self.label(), self.slots)
    }
}

/// Both kinds of run, compiled for one contender.
struct Trials {
    flat_out: fn(Job) -> Duration,
    wake: fn(Job, Duration) -> Vec<Duration>,
}

impl Trials {
    fn of<C: Contender<Small>>() -> Self {
        Self {
            flat_out: Job::time::<Small, C>,
            wake: wake::delays::<C>,
        }
    }
}
