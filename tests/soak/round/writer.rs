//! A producer thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use change_event_queue::Producer;
use fastrand::Rng;
use futures::executor::block_on;

use super::audit::{Label, Record};
use super::{End, Round};
use crate::common::{panic_quietly, poll_once};

struct Writer<'r> {
    round: &'r Round,
    id: usize,
    rng: Rng,
    accepted: u64,
    cuts: u32,
    after: (usize, u64),
}

pub(super) fn write(round: &Round, id: usize, mut producer: Producer<Record>, rng: Rng) {
    let plan = round.plan;
    let mut writer = Writer {
        round,
        id,
        rng,
        accepted: 0,
        cuts: 0,
        after: (id, 0),
    };
    while writer.accepted < plan.records_each {
        let other = writer.rng.usize(..plan.producers);
        writer.after = (other, round.accepted[other].load(Acquire));
        let accepted = writer.enqueue(&producer);
        writer.accepted += accepted as u64;
        round.accepted[id].store(writer.accepted, Release);
        if accepted == 0 && producer.metrics().closed {
            break;
        }
        match writer.rng.u16(..400) {
            0 => writer.flush(&producer),
            1 => {
                producer.cut();
                writer.cuts += 1;
            }
            2..10 => producer = producer.clone(),
            _ => {}
        }
    }
    match plan.end {
        End::ProducerPanics if id == 0 => panic_quietly(),
        End::Close if id == 0 => producer.close(),
        End::Fail if id == 0 => producer.fail("on purpose"),
        _ => {}
    }
}

impl Writer<'_> {
    /// The record that comes `ahead` after the next.
    fn record(&mut self, ahead: usize) -> Record {
        let plan = self.round.plan;
        let chance = self.rng.u32(..);
        Record {
            label: Label {
                producer: self.id,
                number: self.accepted + ahead as u64,
                after: self.after,
            },
            size: match plan.oversized && chance >> 16 == 0 {
                true => plan.bytes + 1,
                false => chance as usize % 33,
            },
            cuts: self.cuts,
            _token: (chance >> 28 == 0).then(|| Arc::clone(&self.round.token)),
        }
    }

    fn run(&mut self) -> Vec<Record> {
        let length = self.rng.usize(..self.round.plan.capacity.min(100) * 3);
        (0..length).map(|ahead| self.record(ahead)).collect()
    }

    /// Enqueues in one of the ways that there are, and returns how many records were accepted.
    fn enqueue(&mut self, producer: &Producer<Record>) -> usize {
        let record = self.record(0);
        let accepted = match self.rng.u8(..16) {
            0 => producer.try_enqueue(record).is_ok(),
            1 => producer
                .enqueue_timeout(record, Duration::from_micros(self.rng.u64(..100)))
                .is_ok(),
            2 => block_on(producer.enqueue_async(record)).is_ok(),
            3 => {
                let mut slot = Some(record);
                _ = poll_once(producer.enqueue_from_async(&mut slot));
                slot.is_none()
            }
            4 => {
                let kept = producer.enqueue_or_drop(record).ok();
                self.round
                    .dropped
                    .fetch_add(u64::from(kept == Some(false)), Relaxed);
                kept == Some(true)
            }
            5 => {
                let mut buffered = producer.buffered();
                buffered.enqueue(record).is_ok() && buffered.flush_buffer(|_| {}).is_ok()
            }
            way @ 6..9 => {
                let mut run = self.run();
                let length = run.len();
                match way {
                    6 => _ = poll_once(producer.enqueue_batch_async(&mut run)),
                    _ => _ = producer.enqueue_batch(&mut run),
                }
                return length - run.len();
            }
            _ => {
                let burst = self.rng.usize(1..self.round.plan.capacity.min(100) + 2);
                let records = (0..burst).map(|ahead| self.record(ahead));
                return records
                    .map_while(|record| producer.enqueue(record).ok())
                    .count();
            }
        };
        usize::from(accepted)
    }

    fn flush(&mut self, producer: &Producer<Record>) {
        let plan = self.round.plan;
        let flushed = match self.rng.bool() {
            true => producer.flush(),
            false => block_on(producer.flush_async()),
        };
        assert!(flushed.is_ok() || matches!(plan.end, End::Fail | End::ConsumersLeave));
        if flushed.is_ok() && plan.acknowledged {
            assert_eq!(self.round.sunk[self.id].load(Relaxed), self.accepted);
        }
    }
}
