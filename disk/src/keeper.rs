//! Saving the progress, and deleting what is settled.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use change_event_queue::{FlushError, Permit};

use crate::error::Result;
use crate::format::name::Name;
use crate::pipeline::Pipeline;
use crate::progress_file::ProgressFile;

pub(crate) struct Keeper<T> {
    pub(crate) pipeline: Arc<Pipeline<T>>,
    duties: Mutex<Duties<T>>,
}

struct Duties<T> {
    /// This is `None` after an error, since a failed sync must not be retried.
    progress: Option<ProgressFile>,
    /// It holds all of the front queue's room for as long as the reserve is not free. That is so
    /// after a queue was closed with its folder full, or was opened with a lower limit.
    gate: Option<Permit<T>>,
}

impl<T> Keeper<T> {
    pub(crate) fn new(
        pipeline: Arc<Pipeline<T>>,
        progress: ProgressFile,
        gate: Option<Permit<T>>,
    ) -> Self {
        let progress = Some(progress);
        let duties = Mutex::new(Duties { progress, gate });
        Self { pipeline, duties }
    }

    fn lock(&self) -> MutexGuard<'_, Duties<T>> {
        self.duties.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing tells it of an acknowledgement or of a sink's exit, so it looks at each `tick`.
    pub(crate) fn run(&self, tick: Duration) -> Result<()> {
        while self.pipeline.pause(tick) {
            self.pipeline.follow_sink();
            self.tidy()?;
            let front = &self.pipeline.front;
            if self.lock().gate.is_none() || front.is_closed() {
                continue;
            }
            if front.metrics().producers == 0 {
                // The gate counts as a producer, but must not keep the stream from ending.
                front.close();
            } else {
                self.hurry_sink()?;
                self.check_room_can_come(0)?;
            }
        }
        Ok(())
    }

    /// On a full disk, the progress waits for the next time.
    pub(crate) fn tidy(&self) -> Result<()> {
        match self.save_and_delete() {
            Err(error) if error.is_disk_full() => Ok(()),
            outcome => outcome,
        }
    }

    pub(crate) fn save_and_delete(&self) -> Result<()> {
        let Pipeline { folder, sizes, .. } = &*self.pipeline;
        let mut duties = self.lock();
        let Some(file) = &mut duties.progress else {
            return Ok(());
        };
        let progress = self.pipeline.progress();
        let outcome = match file.save(folder, progress) {
            Ok(()) => self.delete_before(progress.settled),
            Err(error) if error.is_disk_full() => self
                .delete_before(progress.settled)
                .and_then(|()| file.save(folder, progress)),
            failed => failed,
        };
        if outcome.as_ref().is_err_and(|error| !error.is_disk_full()) {
            duties.progress = None;
        }
        let has_reserve = self.pipeline.lock().log.size + sizes.reserve <= sizes.log;
        let gate = duties.gate.take_if(|_| has_reserve);
        // Dropping it wakes producers, whose wakers are the user's code.
        drop((duties, gate));
        outcome
    }

    /// This needs no sync: a segment that comes back is settled, and is deleted again.
    fn delete_before(&self, settled: u64) -> Result<()> {
        loop {
            let Some(segment) = self.pipeline.lock().log.oldest_to_delete(settled) else {
                return Ok(());
            };
            self.pipeline.folder.remove(segment.name())?;
            let log = &mut self.pipeline.lock().log;
            log.segments.pop_front();
            log.size -= segment.size();
        }
    }

    /// For a producer that waits for room: makes what the back queue has due.
    pub(crate) fn hurry_sink(&self) -> Result<()> {
        let back = &self.pipeline.back;
        match back.flush_timeout(Duration::ZERO) {
            Err(FlushError::Abandoned) if !back.is_closed() => Err(self.pipeline.full(
                "a batch was dropped without acknowledgement, so nothing from there on can be deleted",
            )),
            _ => Ok(()),
        }
    }

    /// Fails if the segments that are kept aside leave no room for `bytes` and the reserve. Somebody
    /// may have taken some of them away.
    pub(crate) fn check_room_can_come(&self, bytes: u64) -> Result<()> {
        let Pipeline { folder, sizes, .. } = &*self.pipeline;
        // No segment is set aside meanwhile.
        let _duties = self.lock();
        if self.pipeline.lock().log.aside.is_empty() {
            return Ok(());
        }
        let names = folder
            .list()?
            .into_iter()
            .filter_map(|(name, _)| Name::parse(name.to_str()?));
        let kept = names.filter_map(|name| match name {
            Name::Segment {
                first,
                is_kept: true,
            } => Some(first),
            _ => None,
        });
        let present = BTreeSet::from_iter(kept);
        let log = &mut self.pipeline.lock().log;
        log.retain_aside(&present);
        if log.lacks_room_for_good(bytes + sizes.reserve, sizes.log) {
            return Err(self
                .pipeline
                .full("move the files that end in .kept out of it"));
        }
        Ok(())
    }
}
