//! From the front queue into the log: append a frame for each batch, and sync once for all that
//! has gathered. Only then are the batches acknowledged, and their records given to the feeder.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use change_event_queue::{Batch, PollError, Receipt};

use crate::codec::CodecError;
use crate::error::{DiskError, Result};
use crate::files::File;
use crate::format::frame::{Draft, HEADER, PREFIX, Place};
use crate::keeper::Keeper;
use crate::log::Segment;
use crate::pipeline::{Ending, Pipeline, Run, pauses};

/// The buffers keep this much memory after a large record.
const BUFFER: usize = 1 << 20;

/// It syncs after this long even if more batches keep coming, since one of them may be flushed.
const LONGEST_GATHERING: Duration = Duration::from_millis(10);

/// The front queue redelivers. So the batches of a writer that is dropped go back there, and their
/// tickets and flushes end in the queue's failure.
pub(crate) struct Writer<T> {
    pipeline: Arc<Pipeline<T>>,
    keeper: Arc<Keeper<T>>,
    /// The open segment, and where its next frame goes.
    segment: Option<(File, Place)>,
    /// The number of the next record.
    next: u64,
    /// The batches that are written and not synced, each with whether a cut lies before it.
    unsynced: Vec<(Batch<T>, bool)>,
    /// Their records and bytes.
    gathered: (usize, usize),
    /// The bytes of all synced batches.
    synced_bytes: u64,
    /// Of the last frame. The previous process may have ended with a cut, so the first has one too.
    cuts: Option<u32>,
    frame: Draft,
    encoded: Vec<u8>,
}

impl<T: 'static> Writer<T> {
    pub(crate) fn new(keeper: Arc<Keeper<T>>) -> Self {
        let pipeline = Arc::clone(&keeper.pipeline);
        let next = pipeline.lock().log.synced;
        Self {
            pipeline,
            keeper,
            segment: None,
            next,
            unsynced: Vec::new(),
            gathered: (0, 0),
            synced_bytes: 0,
            cuts: None,
            frame: Draft::new(),
            encoded: Vec::new(),
        }
    }

    pub(crate) fn run(mut self) -> Result<Ending> {
        let mut start = Instant::now();
        loop {
            if start.elapsed() > LONGEST_GATHERING {
                self.sync()?;
            }
            let front = &self.pipeline.front;
            let polled = if self.unsynced.is_empty() {
                front.next_batch().inspect(|_| start = Instant::now())
            } else {
                front.try_poll()
            };
            match polled {
                Ok(batch) if batch.is_empty() => self.sync()?,
                Ok(batch) => self.store(batch)?,
                Err(end) => {
                    self.seal()?;
                    return Ok(match end {
                        PollError::Closed => Ending::Closed,
                        PollError::Failed(failure) => Ending::Failed(failure),
                    });
                }
            }
        }
    }

    fn store(&mut self, mut rest: Batch<T>) -> Result<()> {
        let sizes = self.pipeline.sizes;
        while !rest.is_empty() {
            let later = self.encode(&mut rest);
            let batch = mem::replace(&mut rest, later);
            if batch.is_empty() {
                continue;
            }
            let is_after_cut = self.cuts.replace(batch.cuts()) != Some(batch.cuts());
            let length = self.append(is_after_cut)?;
            self.next += batch.len() as u64;
            self.gathered = (
                self.gathered.0 + batch.len(),
                self.gathered.1 + batch.bytes(),
            );
            self.unsynced.push((batch, is_after_cut));
            if length >= sizes.segment {
                self.seal()?;
            } else if self.gathered.0 >= sizes.front_records
                || self.gathered.1 >= sizes.front_bytes / 2
            {
                // Producers have the other half of the bytes to go on with.
                self.sync()?;
            }
        }
        Ok(())
    }

    /// Makes the frame for `batch`. Rejects the records that cannot be stored, and returns those
    /// that one frame has no room for.
    fn encode(&mut self, batch: &mut Batch<T>) -> Batch<T> {
        let limit = self.pipeline.sizes.record;
        let mut refused = Vec::<(usize, CodecError)>::new();
        let mut end = batch.len();
        self.frame.clear(BUFFER);
        for (index, record) in batch.iter().enumerate() {
            self.encoded.clear();
            let outcome = self.pipeline.codec.encode(record, &mut self.encoded);
            let size = self.encoded.len();
            match outcome {
                Err(error) => refused.push((index, error)),
                Ok(()) if size > limit => {
                    refused.push((index, DiskError::RecordTooLarge { size, limit }.into()))
                }
                Ok(()) if self.frame.len() + PREFIX + size > HEADER + PREFIX + limit => {
                    end = index;
                    break;
                }
                Ok(()) => self.frame.push(&self.encoded),
            }
        }
        self.encoded.clear();
        self.encoded.shrink_to(BUFFER);
        let later = batch.split_off(end);
        if !refused.is_empty() {
            self.pipeline.lock().totals.rejected_records += refused.len() as u64;
            let is_refused = |index, _: &T| {
                refused
                    .binary_search_by_key(&index, |(own, _)| *own)
                    .is_ok()
            };
            let mut part = batch.split_off_if(is_refused);
            for (index, (_, error)) in refused.into_iter().enumerate().rev() {
                part.split_off(index).reject(error);
            }
        }
        later
    }

    /// Writes the frame, and waits for as long as the folder or the disk is full. Returns the
    /// segment's new length.
    fn append(&mut self, is_after_cut: bool) -> Result<u64> {
        let (mut pauses, mut is_last_try) = (pauses(), false);
        loop {
            let obstacle = match self.write(is_after_cut) {
                Err(error) if error.is_disk_full() || matches!(error, DiskError::Full { .. }) => {
                    error
                }
                written => return written,
            };
            // What the sink cannot see it cannot settle, and an open segment cannot be deleted.
            self.seal()?;
            if is_last_try {
                return Err(obstacle);
            }
            self.press_for_room(!obstacle.is_disk_full());
            is_last_try = !self.pipeline.pause(pauses.next().unwrap_or_default());
            if let Err(error) = self.keeper.tidy() {
                self.pipeline.fail(error);
            }
        }
    }

    /// If no room can come, this fails the queue, which opens the reserve.
    fn press_for_room(&self, is_at_limit: bool) {
        let mut outcome = self.keeper.hurry_sink();
        if is_at_limit {
            outcome =
                outcome.and_then(|()| self.keeper.check_room_can_come(self.frame.len() as u64));
        }
        if let Err(error) = outcome {
            self.pipeline.fail(error);
        }
    }

    /// Counts the frame into the folder's size, if it fits. The reserve is for a closed queue's last records.
    fn take_room(&self) -> bool {
        let sizes = &self.pipeline.sizes;
        let reserve = if self.pipeline.front.is_closed() {
            0
        } else {
            sizes.reserve
        };
        let log = &mut self.pipeline.lock().log;
        let size = log.size + self.frame.len() as u64;
        let fits = size + reserve <= sizes.log;
        if fits {
            log.size = size;
        }
        fits
    }

    fn write(&mut self, is_after_cut: bool) -> Result<u64> {
        if !self.take_room() {
            return Err(self
                .pipeline
                .full("it has no room for records that were accepted"));
        }
        let written = self.write_frame(is_after_cut);
        if written.as_ref().is_err_and(DiskError::is_disk_full) {
            self.take_back_frame()?;
        }
        written
    }

    /// Some disks can be too full even for this. What is left then counts until its segment goes.
    fn take_back_frame(&mut self) -> Result<()> {
        let (cut, offset) = match &mut self.segment {
            Some((file, place)) => (file.cut_to(place.offset), place.offset),
            None => (Ok(()), 0),
        };
        let log = &mut self.pipeline.lock().log;
        match log.segments.back_mut() {
            Some(open) if cut.is_err() && offset > 0 => open.stump = self.frame.len() as u64,
            _ => log.size -= self.frame.len() as u64,
        }
        cut
    }

    fn write_frame(&mut self, is_after_cut: bool) -> Result<u64> {
        let (file, place) = match &mut self.segment {
            Some(open) => open,
            None => {
                let open = self.start_segment()?;
                self.segment.insert(open)
            }
        };
        let frame = self.frame.finish(*place, self.next, is_after_cut);
        file.write_at(place.offset, frame)?;
        place.offset += frame.len() as u64;
        Ok(place.offset)
    }

    fn start_segment(&self) -> Result<(File, Place)> {
        let (folder, first) = (&self.pipeline.folder, self.next);
        let segment = Segment {
            first,
            end: first,
            length: 0,
            stump: 0,
            is_kept: false,
            is_open: true,
        };
        let mut file = folder.open_or_create(segment.name())?;
        // A file with this name can only be stale.
        file.cut_to(0)?;
        folder.sync()?;
        self.pipeline.lock().log.segments.push_back(segment);
        Ok((
            file,
            Place {
                segment: first,
                offset: 0,
            },
        ))
    }

    /// Syncs, and adds no more to the segment.
    fn seal(&mut self) -> Result<()> {
        self.sync()?;
        let Some((_, place)) = self.segment.take() else {
            return Ok(());
        };
        let segments = &mut self.pipeline.lock().log.segments;
        if place.offset == 0 {
            // The next segment has the same name, and takes the file over.
            segments.pop_back();
        } else if let Some(last) = segments.back_mut() {
            last.is_open = false;
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        let Some((file, place)) = self.segment.as_mut().filter(|_| !self.unsynced.is_empty())
        else {
            return Ok(());
        };
        file.sync()?;
        let (length, count) = (place.offset, mem::take(&mut self.gathered).0 as u64);
        let (mut runs, mut receipts, mut first) = (Vec::new(), Vec::new(), self.next - count);
        for (batch, is_after_cut) in self.unsynced.drain(..) {
            let (batch, receipt) = batch.split();
            let (bytes_before, end) = (self.synced_bytes, first + batch.len() as u64);
            self.synced_bytes += batch.bytes() as u64;
            runs.push(Run {
                first,
                records: batch.into_vec(),
                is_after_cut,
                bytes_before,
            });
            receipts.push(receipt);
            first = end;
        }
        let forgotten = self.publish(runs, length, count);
        receipts.into_iter().for_each(Receipt::ack);
        drop(forgotten);
        Ok(())
    }

    /// Gives the feeder the synced records. Returns those for which it is too far behind.
    fn publish(&self, runs: Vec<Run<T>>, length: u64, count: u64) -> Vec<Run<T>> {
        let sizes = &self.pipeline.sizes;
        let state = &mut *self.pipeline.lock();
        if let Some(last) = state.log.segments.back_mut() {
            (last.end, last.length) = (self.next, length);
        }
        state.log.synced = self.next;
        state.totals.synced_records += count;
        state.totals.syncs += 1;
        let stale = state.recent.partition_point(|run| {
            self.next - run.first > 2 * sizes.front_records as u64
                || self.synced_bytes - run.bytes_before > 2 * sizes.front_bytes as u64
        });
        let forgotten = state.recent.drain(..stale).collect();
        state.recent.extend(runs);
        self.pipeline.synced.notify_one();
        forgotten
    }
}
