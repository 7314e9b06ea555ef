//! Other crates as contenders. A batch is one blocking receive and then whatever else is there,
//! in bulk where the channel can. None of them counts bytes.

use std::iter::from_fn;
use std::sync::atomic::{Ordering::Acquire, fence};

use crate::common::pipeline::{Contender, Limits, Receiver, Sender, Shape, handles};
use crate::common::record::Record;

/// A receiving end that can fill a vector.
pub trait Fill<R>: Send {
    /// Appends at least one record, or nothing at the end of the stream.
    fn fill(&mut self, batch: &mut Vec<R>, most: usize);
}

/// One end of a channel.
pub struct End<C>(C);

pub struct Batcher<C, R> {
    channel: C,
    batch: Vec<R>,
    most: usize,
}

fn batchers<S, C, R>(
    (senders, channels): (Vec<S>, Vec<C>),
    limits: Limits,
) -> (Vec<End<S>>, Vec<Batcher<C, R>>) {
    let batcher = |channel| Batcher {
        channel,
        batch: Vec::with_capacity(limits.batch),
        most: limits.batch,
    };
    let senders = senders.into_iter().map(End).collect();
    (senders, channels.into_iter().map(batcher).collect())
}

impl<R: Record, C: Fill<R>> Receiver<R> for Batcher<C, R> {
    fn receive(&mut self, mut sink: impl FnMut(&[R])) -> bool {
        self.channel.fill(&mut self.batch, self.most);
        sink(&self.batch);
        let open = !self.batch.is_empty();
        self.batch.clear();
        open
    }
}

macro_rules! peer {
    (
        $name:ident: $tx:ty, $rx:ty;
        open: $open:expr,
        send: $send:ident,
        fill: |$channel:ident, $batch:ident, $most:ident| $fill:expr $(,)?
    ) => {
        pub struct $name;

        impl<R: Record> Contender<R> for $name {
            type Sender = End<$tx>;
            type Receiver = Batcher<$rx, R>;

            fn open(limits: Limits, shape: Shape) -> (Vec<Self::Sender>, Vec<Self::Receiver>) {
                batchers($open(limits.records, shape), limits)
            }
        }

        impl<R: Record> Sender<R> for End<$tx> {
            #[inline(always)]
            fn send(&mut self, record: R) {
                assert!(self.0.$send(record).is_ok());
            }
        }

        impl<R: Record> Fill<R> for $rx {
            fn fill(&mut self, $batch: &mut Vec<R>, $most: usize) {
                let $channel = self;
                $fill
            }
        }
    };
    // For channels with no bulk receive.
    ($name:ident: $tx:ty, $rx:ty; open: $open:expr $(,)?) => {
        peer! {
            $name: $tx, $rx;
            open: $open,
            send: send,
            fill: |channel, batch, most| {
                batch.extend(channel.recv().ok());
                batch.extend(from_fn(|| channel.try_recv().ok()).take(most - 1));
            },
        }
    };
}

fn one_receiver<S: Clone, C>((sender, channel): (S, C), shape: Shape) -> (Vec<S>, Vec<C>) {
    (vec![sender; shape.producers], vec![channel])
}

peer! {
    Crossbeam: crossbeam_channel::Sender<R>, crossbeam_channel::Receiver<R>;
    open: |size, shape| handles(crossbeam_channel::bounded(size), shape),
}

peer! {
    CrossfireSpsc: crossfire::Tx<crossfire::spsc::Array<R>>, crossfire::Rx<crossfire::spsc::Array<R>>;
    open: |size, _| {
        let (sender, channel) = crossfire::spsc::bounded_blocking(size);
        (vec![sender], vec![channel])
    },
}

peer! {
    CrossfireMpsc: crossfire::MTx<crossfire::mpsc::Array<R>>, crossfire::Rx<crossfire::mpsc::Array<R>>;
    open: |size, shape| one_receiver(crossfire::mpsc::bounded_blocking(size), shape),
}

peer! {
    CrossfireMpmc: crossfire::MTx<crossfire::mpmc::Array<R>>, crossfire::MRx<crossfire::mpmc::Array<R>>;
    open: |size, shape| handles(crossfire::mpmc::bounded_blocking(size), shape),
}

peer! {
    SyncChannel: std::sync::mpsc::SyncSender<R>, std::sync::mpsc::Receiver<R>;
    open: |size, shape| one_receiver(std::sync::mpsc::sync_channel(size), shape),
}

// The bulk receives of these two take everything, so their batches can be larger than ours.
peer! {
    Kanal: kanal::Sender<R>, kanal::Receiver<R>;
    open: |size, shape| handles(kanal::bounded(size), shape),
    send: send,
    fill: |channel, batch, _most| {
        batch.extend(channel.recv().ok());
        _ = channel.drain_into(batch);
    },
}

peer! {
    Flume: flume::Sender<R>, flume::Receiver<R>;
    open: |size, shape| handles(flume::bounded(size), shape),
    send: send,
    fill: |channel, batch, _most| {
        batch.extend(channel.recv().ok());
        batch.extend(channel.drain());
    },
}

peer! {
    Tokio: tokio::sync::mpsc::Sender<R>, tokio::sync::mpsc::Receiver<R>;
    open: |size, shape| one_receiver(tokio::sync::mpsc::channel(size), shape),
    send: blocking_send,
    fill: |channel, batch, most| _ = channel.blocking_recv_many(batch, most),
}

/// One sender for each producer: `first`, and those that `register` adds to its channel.
fn registered<S>(first: S, register: impl Fn(&S) -> Option<S>, shape: Shape) -> Vec<S> {
    let mut senders = Vec::from_iter((1..shape.producers).map(|_| register(&first).unwrap()));
    senders.push(first);
    senders
}

// fanring's capacity is for each producer. This form has no deferred send and no bulk receive.
peer! {
    FanringMpmc: fanring::mpmc::Sender<R>, fanring::mpmc::Receiver<R>;
    open: |size, shape: Shape| {
        let (first, channel) = fanring::mpmc::channel(size / shape.producers);
        let senders = registered(first, fanring::mpmc::Sender::try_clone, shape);
        (senders, vec![channel; shape.consumers])
    },
}

/// fanring for one consumer. Like a lane, a producer publishes many records at once.
pub struct FanringMpsc;

pub struct Deferring<R> {
    sender: fanring::mpsc::Sender<R>,
    unpublished: usize,
    most_unpublished: usize,
}

impl<R: Record> Contender<R> for FanringMpsc {
    type Sender = End<Deferring<R>>;
    type Receiver = Batcher<fanring::mpsc::Receiver<R>, R>;

    fn open(limits: Limits, shape: Shape) -> (Vec<Self::Sender>, Vec<Self::Receiver>) {
        let ring = limits.records / shape.producers;
        let (first, channel) = fanring::mpsc::channel(ring);
        let senders = registered(first, fanring::mpsc::Sender::try_clone, shape);
        let senders = senders.into_iter().map(|sender| Deferring {
            sender,
            unpublished: 0,
            most_unpublished: (ring / 2).min(limits.batch),
        });
        batchers((senders.collect(), vec![channel]), limits)
    }
}

impl<R: Record> Sender<R> for End<Deferring<R>> {
    #[inline(always)]
    fn send(&mut self, record: R) {
        let Self(end) = self;
        end.unpublished += 1;
        if let Err(full) = end.sender.try_send_deferred(record) {
            // A blocking send publishes the earlier records too.
            assert!(end.sender.send(full.into_inner()).is_ok());
            end.unpublished = 0;
        } else if end.unpublished >= end.most_unpublished {
            end.sender.flush();
            end.unpublished = 0;
        }
    }
}

impl<R: Record> Fill<R> for fanring::mpsc::Receiver<R> {
    fn fill(&mut self, batch: &mut Vec<R>, most: usize) {
        _ = self.recv_batch_into(batch, most);
    }
}

/// Vectors sent by hand through crossbeam-channel. Each is a batch, and none is copied.
pub struct Vectors;

impl Vectors {
    pub const RUN: usize = 256;
}

impl<R: Record> Contender<R> for Vectors {
    type Sender = End<crossbeam_channel::Sender<Vec<R>>>;
    type Receiver = End<crossbeam_channel::Receiver<Vec<R>>>;

    fn open(limits: Limits, shape: Shape) -> (Vec<Self::Sender>, Vec<Self::Receiver>) {
        let (senders, channels) = handles(
            crossbeam_channel::bounded(limits.records / Self::RUN),
            shape,
        );
        let senders = senders.into_iter().map(End).collect();
        (senders, channels.into_iter().map(End).collect())
    }
}

impl<R: Record> Sender<R> for End<crossbeam_channel::Sender<Vec<R>>> {
    #[inline(always)]
    fn send(&mut self, record: R) {
        self.send_run(&mut vec![record]);
    }

    fn send_run(&mut self, run: &mut Vec<R>) {
        let fresh = Vec::with_capacity(run.capacity());
        assert!(self.0.send(std::mem::replace(run, fresh)).is_ok());
    }
}

impl<R: Record> Receiver<R> for End<crossbeam_channel::Receiver<Vec<R>>> {
    fn receive(&mut self, mut sink: impl FnMut(&[R])) -> bool {
        self.0.recv().map(|run| sink(&run)).is_ok()
    }
}

/// One ring for each producer, which share the capacity equally and are dealt out to the consumers.
/// Nobody can sleep: both ends yield while they wait.
pub struct Rtrb;

/// The rings that one consumer polls in turn.
pub struct Rings<R>(std::collections::VecDeque<rtrb::Consumer<R>>);

impl<R: Record> Contender<R> for Rtrb {
    type Sender = End<rtrb::Producer<R>>;
    type Receiver = Batcher<Rings<R>, R>;

    fn open(limits: Limits, shape: Shape) -> (Vec<Self::Sender>, Vec<Self::Receiver>) {
        let mut hands = Vec::from_iter((0..shape.consumers).map(|_| Rings([].into())));
        let senders = Vec::from_iter((0..shape.producers).map(|index| {
            let (sender, ring) = rtrb::RingBuffer::new(limits.records / shape.producers);
            hands[index % shape.consumers].0.push_back(ring);
            sender
        }));
        batchers((senders, hands), limits)
    }
}

impl<R: Record> Sender<R> for End<rtrb::Producer<R>> {
    #[inline(always)]
    fn send(&mut self, record: R) {
        while self.0.is_full() {
            std::thread::yield_now();
        }
        assert!(self.0.push(record).is_ok());
    }

    fn send_run(&mut self, run: &mut Vec<R>) {
        while self.0.slots() < run.len() {
            std::thread::yield_now();
        }
        let chunk = self.0.write_chunk_uninit(run.len()).unwrap();
        chunk.fill_from_iter(run.drain(..));
    }
}

impl<R: Record> Fill<R> for Rings<R> {
    fn fill(&mut self, batch: &mut Vec<R>, most: usize) {
        while !self.0.is_empty() {
            for _ in 0..self.0.len() {
                let mut ring = self.0.pop_front().unwrap();
                let ended = ring.is_abandoned();
                // The last records of an abandoned ring must be seen before it is dropped.
                fence(Acquire);
                // Reading right behind the producer would take its cache lines away.
                if ended || ring.slots() >= ring.buffer().capacity() / 4 {
                    let count = ring.slots().min(most - batch.len());
                    batch.extend(ring.read_chunk(count).unwrap());
                }
                if !(ended && ring.is_empty()) {
                    self.0.push_back(ring);
                }
                if batch.len() == most {
                    return;
                }
            }
            if !batch.is_empty() {
                return;
            }
            std::thread::yield_now();
        }
    }
}
