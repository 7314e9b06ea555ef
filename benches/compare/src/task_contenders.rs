//! The contenders between tasks on tokio.

use std::sync::Arc;

use change_event_queue::{Consumer, Lane, Producer};
use tokio::runtime::{self, Runtime};
use tokio::sync::{Mutex, mpsc};

use crate::common::ours::builder;
use crate::common::pipeline::{Checksum, Job, handles};
use crate::common::record::Small;
use crate::contenders::{ENQUEUE, LANE, TOKIO};

pub fn one_thread() -> Runtime {
    let mut builder = runtime::Builder::new_current_thread();
    builder.enable_time().build().unwrap()
}

pub fn two_workers() -> Runtime {
    let mut builder = runtime::Builder::new_multi_thread();
    builder.worker_threads(2).enable_time().build().unwrap()
}

pub trait Sender: Send + 'static {
    fn send(&mut self, record: Small) -> impl Future<Output = ()> + Send;

    fn reserve_and_send(&mut self, _: Small) -> impl Future<Output = ()> + Send {
        async { unreachable!("this contender has no permits") }
    }
}

pub trait Receiver: Send + 'static {
    /// Adds the next batch to `checksum` and returns its length, or 0 at the end of the stream.
    fn receive(&mut self, checksum: &mut Checksum) -> impl Future<Output = usize> + Send;
}

/// Something to measure with any contender's handles.
pub trait Trial {
    type Figure;

    fn run(&self, job: Job, tx: Vec<impl Sender>, rx: Vec<impl Receiver>) -> Self::Figure;
}

/// Runs `trial` with the contender of that name.
pub fn run<T: Trial>(name: &str, trial: &T, job: Job) -> Option<T::Figure> {
    let ours = || handles(builder(job.limits).on_tokio().build().unwrap(), job.shape);
    let tokio = || {
        let (sender, channel) = mpsc::channel(job.limits.records);
        let receiver = Batcher {
            channel,
            batch: Vec::with_capacity(job.limits.batch),
            most: job.limits.batch,
        };
        (vec![sender; job.shape.producers], receiver)
    };
    Some(match (name, job.shape.consumers) {
        (LANE, _) => {
            let (producers, consumers) = ours();
            let lanes = producers.into_iter().map(|producer| producer.lane());
            trial.run(job, lanes.collect(), consumers)
        }
        (ENQUEUE, _) => {
            let (producers, consumers) = ours();
            trial.run(job, producers, consumers)
        }
        (TOKIO, 1) => {
            let (senders, receiver) = tokio();
            trial.run(job, senders, vec![receiver])
        }
        (TOKIO, consumers) => {
            let (senders, receiver) = tokio();
            let shared = Arc::new(Mutex::new(receiver));
            trial.run(job, senders, vec![shared; consumers])
        }
        _ => return None,
    })
}

/// Makes a trial's senders reserve room before each record.
pub struct Reserving<T>(pub T);

impl<T: Trial> Trial for Reserving<T> {
    type Figure = T::Figure;

    fn run(&self, job: Job, tx: Vec<impl Sender>, rx: Vec<impl Receiver>) -> T::Figure {
        self.0.run(job, tx.into_iter().map(Reserving).collect(), rx)
    }
}

impl<S: Sender> Sender for Reserving<S> {
    fn send(&mut self, record: Small) -> impl Future<Output = ()> + Send {
        self.0.reserve_and_send(record)
    }
}

impl Sender for Lane<Small> {
    async fn send(&mut self, record: Small) {
        assert!(self.enqueue_async(record).await.is_ok());
    }
}

impl Sender for Producer<Small> {
    async fn reserve_and_send(&mut self, record: Small) {
        let permit = self.reserve_async(size_of::<Small>()).await.unwrap();
        assert!(permit.enqueue(record).is_ok());
    }

    async fn send(&mut self, record: Small) {
        assert!(self.enqueue_async(record).await.is_ok());
    }
}

impl Sender for mpsc::Sender<Small> {
    async fn reserve_and_send(&mut self, record: Small) {
        self.reserve().await.unwrap().send(record);
    }

    async fn send(&mut self, record: Small) {
        assert!(mpsc::Sender::send(self, record).await.is_ok());
    }
}

impl Receiver for Consumer<Small> {
    async fn receive(&mut self, checksum: &mut Checksum) -> usize {
        self.next_batch_async().await.map_or(0, |batch| {
            checksum.add(&batch);
            batch.len()
        })
    }
}

struct Batcher {
    channel: mpsc::Receiver<Small>,
    batch: Vec<Small>,
    most: usize,
}

impl Receiver for Batcher {
    async fn receive(&mut self, checksum: &mut Checksum) -> usize {
        let count = self.channel.recv_many(&mut self.batch, self.most).await;
        checksum.add(&self.batch);
        self.batch.clear();
        count
    }
}

/// tokio's receiver cannot be cloned, so several consumers take turns with it.
impl Receiver for Arc<Mutex<Batcher>> {
    async fn receive(&mut self, checksum: &mut Checksum) -> usize {
        self.lock().await.receive(checksum).await
    }
}
