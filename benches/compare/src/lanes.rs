//! Lanes as a contender.

use std::marker::PhantomData;

use super::common::library::{Lane, Producer};
use super::common::ours::Ours;
use super::common::pipeline::{Contender, Limits, Sender, Shape};
use super::common::record::Record;

/// The queue that `C` opens, with a lane in the place of each producer.
pub struct Lanes<C = Ours>(PhantomData<C>);

impl<R: Record, C: Contender<R, Sender = Producer<R>>> Contender<R> for Lanes<C> {
    type Sender = Lane<R>;
    type Receiver = C::Receiver;

    fn open(limits: Limits, shape: Shape) -> (Vec<Lane<R>>, Vec<C::Receiver>) {
        let (producers, consumers) = C::open(limits, shape);
        (producers.iter().map(Producer::lane).collect(), consumers)
    }
}

impl<R: Record> Sender<R> for Lane<R> {
    #[inline(always)]
    fn send(&mut self, record: R) {
        self.enqueue(record).unwrap();
    }
}
