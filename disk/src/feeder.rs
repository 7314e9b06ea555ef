//! From the log into the back queue: from memory while it keeps up, and otherwise from the disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError};

use crate::error::Result;
use crate::format::frame::{self, Place};
use crate::format::scan::{Frame, Scanner};
use crate::log::Segment;
use crate::pipeline::{Ending, Pipeline, Run, pauses};

/// It enqueues what it has decoded at this many records or bytes.
const RUN: (usize, usize) = (1024, 256 << 10);

pub(crate) struct Feeder<T> {
    pipeline: Arc<Pipeline<T>>,
    /// The number of the next record.
    next: u64,
    /// How many records it has enqueued.
    fed: u64,
    /// The end of the last frame that it has read.
    place: Option<Place>,
    /// Whether the back queue has been closed.
    is_done: bool,
}

enum Source<T> {
    Memory(Run<T>),
    Disk(Segment),
    /// The records before this number are in no segment.
    Missing(u64),
    End(Ending),
}

impl<T: 'static> Feeder<T> {
    pub(crate) fn new(pipeline: Arc<Pipeline<T>>, next: u64) -> Self {
        Self {
            pipeline,
            next,
            fed: 0,
            place: None,
            is_done: false,
        }
    }

    pub(crate) fn run(mut self) -> Result<()> {
        while !self.is_done {
            match self.wait_for_source() {
                Source::Memory(mut run) if run.first == self.next => {
                    self.cut_if(run.is_after_cut);
                    self.feed(&mut run.records)?;
                }
                // It has been read from the disk.
                Source::Memory(_) => {}
                Source::Disk(segment) => self.read(segment)?,
                Source::Missing(end) => self.skip_frames(end, 0)?,
                Source::End(ending) => {
                    self.pipeline.end_stream(ending);
                    break;
                }
            }
        }
        self.pipeline.follow_sink();
        Ok(())
    }

    fn wait_for_source(&self) -> Source<T> {
        let mut state = self.pipeline.lock();
        loop {
            if state
                .recent
                .front()
                .is_some_and(|run| run.first <= self.next)
            {
                if let Some(run) = state.recent.pop_front() {
                    return Source::Memory(run);
                }
            }
            let synced = state.log.synced;
            if self.next < synced {
                return match state.log.segment_from(self.next) {
                    Some(&mut segment) => Source::Disk(segment),
                    None => Source::Missing(synced),
                };
            }
            if let Some(ending) = &state.ending {
                return Source::End(ending.clone());
            }
            state = self
                .pipeline
                .synced
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn cut_if(&self, is_after_cut: bool) {
        if is_after_cut {
            self.pipeline.back.cut();
        }
    }

    /// Blocks while the back queue is full. The user's sizer first sees the records here, and one
    /// that it panics at is skipped, as in `decode`.
    fn feed(&mut self, records: &mut Vec<T>) -> Result<()> {
        if self.enqueue(records) {
            return Ok(());
        }
        for record in records.drain(..) {
            if !self.is_done && !self.enqueue(&mut vec![record]) {
                self.skip(self.next + 1, frame::PREFIX as u64)?;
            }
        }
        Ok(())
    }

    /// Returns false if the sizer panics, which leaves the records where they are.
    fn enqueue(&mut self, records: &mut Vec<T>) -> bool {
        let (back, count) = (&self.pipeline.back, records.len() as u64);
        let Ok(outcome) = catch_unwind(AssertUnwindSafe(|| back.enqueue_batch(records))) else {
            return false;
        };
        (self.next, self.fed) = (self.next + count, self.fed + count);
        self.is_done |= outcome.is_err();
        true
    }

    /// Reads up to the end of `segment`, or until memory has the next record.
    fn read(&mut self, segment: Segment) -> Result<()> {
        let mut file = match self.pipeline.folder.open(segment.name()) {
            Err(error) if error.is_not_found() => return self.skip_frames(segment.end, 0),
            file => file?,
        };
        let start = Place {
            segment: segment.first,
            offset: 0,
        };
        let mut place = self
            .place
            .filter(|place| place.segment == segment.first)
            .unwrap_or(start);
        let mut scanner = Scanner::new(place);
        while self.next < segment.end && !self.is_done && !self.is_in_memory() {
            let frame = file.attempt("read", |file| scanner.next(file, segment.length))?;
            let Some(frame) = frame.filter(|frame| frame.header.end() <= segment.end) else {
                self.skip_frames(segment.end, segment.length - place.offset)?;
                place.offset = segment.length;
                break;
            };
            if frame.header.first > self.next {
                self.skip_frames(frame.header.first, frame.offset - place.offset)?;
            }
            place.offset = frame.end_offset();
            self.decode(&frame)?;
        }
        self.place = Some(place);
        Ok(())
    }

    fn is_in_memory(&self) -> bool {
        let state = self.pipeline.lock();
        state
            .recent
            .front()
            .is_some_and(|run| run.first <= self.next)
    }

    /// Feeds those of a frame's records that come next.
    fn decode(&mut self, frame: &Frame<'_>) -> Result<()> {
        if self.is_done || frame.header.end() <= self.next {
            return Ok(());
        }
        let passed = (self.next - frame.header.first) as usize;
        self.cut_if(frame.header.is_after_cut && passed == 0);
        self.pipeline.lock().totals.decoded_records += frame.header.end() - self.next;
        let (mut run, mut run_bytes) = (Vec::new(), 0);
        for bytes in frame::records(frame.payload).skip(passed) {
            // A panic would come again after each restart, and no later record would get out.
            let decoded = catch_unwind(AssertUnwindSafe(|| self.pipeline.codec.decode(bytes).ok()));
            let record = decoded.unwrap_or(None);
            let is_refused = record.is_none();
            run.extend(record);
            run_bytes += bytes.len();
            if is_refused || run.len() >= RUN.0 || run_bytes >= RUN.1 {
                self.feed(&mut run)?;
                run_bytes = 0;
            }
            if is_refused {
                self.skip(self.next + 1, (frame::PREFIX + bytes.len()) as u64)?;
            }
            if self.is_done {
                return Ok(());
            }
        }
        self.feed(&mut run)
    }

    /// Like `skip`. One of the frames may have had a cut.
    fn skip_frames(&mut self, end: u64, bytes: u64) -> Result<()> {
        self.cut_if(true);
        self.skip(end, bytes)
    }

    /// Gives up the records before `end`, which have left `bytes` in the segment at hand. The
    /// progress passes them only once that is kept aside.
    fn skip(&mut self, end: u64, bytes: u64) -> Result<()> {
        if bytes > 0 && !self.is_done {
            self.keep_segment()?;
        }
        if !self.is_done {
            let state = &mut *self.pipeline.lock();
            state.totals.damaged_records += end - self.next;
            state.totals.damaged_bytes += bytes;
            state.log.renumber(self.fed, end);
            self.next = end;
        }
        Ok(())
    }

    fn keep_segment(&mut self) -> Result<()> {
        let segment = self.pipeline.lock().log.segment_from(self.next).copied();
        let Some(segment) = segment.filter(|segment| !segment.is_kept) else {
            return Ok(());
        };
        let (folder, kept) = (
            &self.pipeline.folder,
            Segment {
                is_kept: true,
                ..segment
            },
        );
        for pause in pauses() {
            match folder.rename(segment.name(), kept.name()) {
                Err(error) if error.is_disk_full() => self.is_done = !self.pipeline.pause(pause),
                renamed => {
                    renamed?;
                    break;
                }
            }
            if self.is_done {
                return Ok(());
            }
        }
        if let Some(segment) = self.pipeline.lock().log.segment_from(self.next) {
            segment.is_kept = true;
        }
        folder.sync()
    }
}
