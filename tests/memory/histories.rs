//! Random histories, held to the worst-case formula of `docs/tuning.md` at every allocation.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use change_event_queue::{Batch, Lane, Ticket};
use fastrand::Rng;

use super::*;

/// The most lanes, tickets or batches that a history keeps at once.
const MOST: usize = 100;

/// What the program holds. Its own lists are allocated before the meter starts.
struct Held<T> {
    lanes: Vec<Lane<T>>,
    tickets: Vec<Ticket>,
    batches: Vec<Batch<T>>,
    /// The batches that wait for a delay, and their records.
    delayed: (usize, usize),
    /// The records of batches that were split or have a key, since no batch was last out.
    listed: usize,
    keys: Option<usize>,
}

impl<T> Held<T> {
    fn worst_case(&self, slots: usize) -> usize {
        let things = self.lanes.len() + self.tickets.len() + self.batches.len() + self.delayed.0;
        let records = self.delayed.1 + self.batches.iter().map(|batch| batch.len()).sum::<usize>();
        // One key is settled in order, so only its parts leave gaps.
        let keyed = self.keys.map_or(0, |keys| {
            let unsettled = records + if keys == 1 { 1 } else { slots };
            by_key::<T, usize>(slots, keys) + gaps(unsettled)
        });
        worst_case::<T>(slots, things) + out::<T>(records) + listed(self.listed) + keyed
    }

    fn take_any(&mut self, rng: &mut Rng) -> Option<Batch<T>> {
        let index = rng.choice(0..self.batches.len())?;
        Some(self.batches.swap_remove(index))
    }
}

/// A number up to `most`, as likely to have one digit as five.
fn any_scale(rng: &mut Rng, most: usize) -> usize {
    let bits = rng.u32(..=most.ilog2());
    rng.usize(1..=most >> bits)
}

/// Takes one random step, and returns the bytes that its caller had in hand for it.
fn step<T: Copy>(
    rng: &mut Rng,
    (producer, consumer): &(Producer<T>, Consumer<T>),
    held: &mut Held<T>,
    record: T,
    slots: usize,
) -> usize {
    let count = any_scale(rng, slots);
    let records = std::iter::repeat_n(record, count);
    if held.batches.is_empty() && held.delayed.0 == 0 {
        held.listed = 0;
    }
    match rng.u8(..17) {
        0 => records.for_each(|record| _ = producer.try_enqueue(record)),
        way @ 1..4 => {
            // Runs of one length until the queue is full, each in a vector that may be roomy.
            let capacity = count + rng.usize(..=count) * rng.usize(..4);
            for _ in 0..any_scale(rng, slots) {
                let mut run = Vec::with_capacity(capacity);
                run.resize(count, record);
                match way {
                    1 if producer.metrics().remaining_capacity >= count => {
                        producer.enqueue_batch(&mut run).unwrap();
                    }
                    _ => _ = producer.try_enqueue_batch(&mut run),
                }
                if !run.is_empty() {
                    break;
                }
            }
            return capacity * size_of::<T>() + 8 * count;
        }
        4 | 5 => {
            for _ in 0..any_scale(rng, MOST) {
                if held.lanes.len() < MOST {
                    held.lanes.push(producer.lane());
                }
                let index = rng.usize(..held.lanes.len());
                _ = records
                    .clone()
                    .try_for_each(|record| held.lanes[index].try_enqueue(record));
            }
        }
        6 => {
            for record in records.take(producer.metrics().remaining_capacity) {
                let ticket = producer.enqueue_tracked(record).unwrap();
                if held.tickets.len() < MOST {
                    held.tickets.push(ticket);
                }
            }
        }
        7 | 8 => {
            for _ in 0..any_scale(rng, MOST).min(MOST - held.batches.len()) {
                let batch = consumer.try_poll().unwrap();
                held.listed += held.keys.map_or(0, |_| batch.len());
                held.batches
                    .extend(Some(batch).filter(|batch| !batch.is_empty()));
            }
        }
        9 => {
            producer.cut();
            producer.limits().set_max_batch_size(count).unwrap();
        }
        10 => {
            rng.shuffle(&mut held.batches);
            let kept = rng.usize(..=held.batches.len());
            held.batches.drain(kept..).for_each(Batch::ack);
        }
        11 => {
            held.lanes.truncate(rng.usize(..MOST));
            held.tickets.truncate(rng.usize(..MOST));
        }
        12 => {
            held.delayed = (0, 0);
            // With keys, the records are put back in order first.
            let len = consumer.drain().len();
            return len * size_of::<T>() + held.keys.map_or(0, |_| by_key::<T, ()>(len, 0));
        }
        way @ (13 | 14) if held.batches.len() < MOST => {
            let Some(mut batch) = held.take_any(rng) else {
                return 0;
            };
            let len = batch.len();
            let part = match way {
                13 => batch.split_off(rng.usize(..=len)),
                _ => batch.split_off_if(|index, _| index % count == 0),
            };
            held.listed += len;
            held.batches
                .extend([batch, part].into_iter().filter(|side| !side.is_empty()));
            return len * size_of::<T>();
        }
        15 => {
            if let Some(batch) = held.take_any(rng) {
                held.delayed = (held.delayed.0 + 1, held.delayed.1 + batch.len());
                batch.retry_after(DAY);
            }
        }
        _ => {
            take_all(consumer);
            return 2 * slots * size_of::<T>() + KIB;
        }
    }
    0
}

/// A queue whose records get one of so many keys in turn, whatever they hold.
fn by_turns<T>(slots: usize, keys: usize) -> Builder<T> {
    let count = AtomicUsize::new(0);
    builder(slots).batch_by(move |_| count.fetch_add(1, Relaxed) % keys)
}

fn check<T: Copy + Send + 'static>(record: T, slots: usize, seeds: u64, steps: usize) {
    let with_keys = (seeds..).zip([Some(1), Some(50)]);
    for (seed, keys) in (0..seeds).map(|seed| (seed, None)).chain(with_keys) {
        println!("{} bytes, {slots} slots, seed {seed}", size_of::<T>());
        watchdog(move || {
            let mut rng = Rng::with_seed(seed);
            let mut held = Held {
                lanes: Vec::with_capacity(MOST),
                tickets: Vec::with_capacity(MOST),
                batches: Vec::with_capacity(MOST),
                delayed: (0, 0),
                listed: 0,
                keys,
            };
            let meter = Meter::start();
            let queue = match keys {
                Some(keys) => by_turns(slots, keys).build().unwrap(),
                None if seed % 2 == 0 => builder(slots).build().unwrap(),
                None => builder(slots).acknowledged().build().unwrap(),
            };
            for _ in 0..steps {
                let before = held.worst_case(slots);
                let in_hand = step(&mut rng, &queue, &mut held, record, slots);
                assert_within(meter.peak(), before.max(held.worst_case(slots)) + in_hand);
                assert_within(meter.bytes(), held.worst_case(slots));
            }
            held.batches.clear();
            if held.delayed.0 > 0 {
                queue.1.drain();
            }
            take_all(&queue.1);
            held.tickets.clear();
            assert_within(
                meter.bytes(),
                when_empty::<T>(slots)
                    + held.lanes.len() * KIB
                    + keys.map_or(0, |_| by_key::<T, usize>(0, 0)),
            );
        });
    }
}

#[test]
fn small_queues() {
    for slots in [1, 16, 256] {
        check(7_u8, slots, 4, 300);
        check([7_u64; 512], slots, 4, 100);
    }
}

#[test]
fn the_default_queue() {
    check(7_u8, 8192, 2, 100);
    check([7_u64; 16], 8192, 2, 100);
}

#[test]
fn ten_times_the_default_queue() {
    check([7_u64; 4], 81_920, 2, 50);
}

/// Each run takes a slot of the ring and buffers besides, so the shortest runs cost the most.
#[test]
fn a_queue_that_is_full_of_the_shortest_runs() {
    fn check<T: Copy>(record: T) {
        for (length, capacity) in [(1, 1), (1, 4), (2, 2), (2, 8), (3, 6), (3, 1000), (9, 36)] {
            let meter = Meter::start();
            let (producer, _consumer) = builder(8192).build().unwrap();
            for _ in 0..8192 / length {
                let mut run = Vec::with_capacity(capacity);
                run.resize(length, record);
                producer.enqueue_batch(&mut run).unwrap();
            }
            assert_within(meter.bytes(), worst_case::<T>(8192, 0));
        }
    }
    watchdog(|| {
        check(7_u8);
        check([7_u64; 64]);
    });
}

/// A lane that is recalled after each record hands in a buffer that is nearly empty.
#[test]
fn a_queue_that_is_full_of_leases_that_were_hardly_used_or_of_tickets() {
    fn check<T: Copy>(record: T) {
        for (each, tracked) in [(1, false), (2, false), (5, false), (1, true)] {
            let meter = Meter::start();
            let (producer, consumer) = builder(4096).max_batch_size(4096).build().unwrap();
            let mut lane = producer.lane();
            // This grows the lease, and fills the cache of buffers.
            for count in [4096, 3000, 2000, 1000, 4096] {
                (0..count).for_each(|_| lane.enqueue(record).unwrap());
                take_all(&consumer);
            }
            for _ in 0..4096 / each {
                match tracked {
                    true => drop(producer.enqueue_tracked(record).unwrap()),
                    false => (0..each).for_each(|_| lane.enqueue(record).unwrap()),
                }
                producer.cut();
            }
            assert_within(meter.peak(), worst_case::<T>(4096, 1));
        }
    }
    watchdog(|| {
        check(7_u8);
        check([7_u64; 64]);
    });
}
