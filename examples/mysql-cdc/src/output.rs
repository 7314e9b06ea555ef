//! The output file. Cutting it back to its checkpoint is what makes each change appear once.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::checkpoint::{Checkpoint, Origin, Progress};
use crate::event::{Envelope, Position};

pub struct Output {
    file: BufWriter<File>,
    length: u64,
    checkpoint: Checkpoint,
    checkpoint_path: PathBuf,
}

/// Every line starts with the stream's id, by which a later run knows it for its own.
#[derive(Serialize)]
struct Line<'a> {
    stream: &'a str,
    #[serde(flatten)]
    envelope: &'a Envelope,
}

impl Output {
    /// Starts an output, or resumes one from its checkpoint.
    pub fn open(path: &Path, origin: &Origin) -> Result<Self> {
        Self::recover(path, origin).with_context(|| format!("cannot use {}", path.display()))
    }

    fn recover(path: &Path, origin: &Origin) -> Result<Self> {
        let file = (File::options().read(true).append(true).create(true)).open(path)?;
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another process is writing it"),
            locked => locked?,
        }
        let length = file.metadata()?.len();

        let mut checkpoint_path = std::path::absolute(path)?;
        checkpoint_path.as_mut_os_string().push(".checkpoint");
        let checkpoint = match Checkpoint::load(&checkpoint_path)? {
            Some(checkpoint) => checkpoint,
            None => {
                ensure!(length == 0, "it is not empty and has no checkpoint");
                let checkpoint = Checkpoint::new(origin.clone());
                checkpoint.save(&checkpoint_path)?;
                checkpoint
            }
        };
        let theirs = &checkpoint.origin;
        ensure!(theirs == origin, "it holds {theirs}, not {origin}");
        check_ownership(&file, length, &checkpoint)?;

        let mut output = Self {
            file: BufWriter::new(file),
            length,
            checkpoint,
            checkpoint_path,
        };
        output.roll_back()?;
        Ok(output)
    }

    /// Where to resume reading, once the snapshot is complete.
    pub fn position(&self) -> Option<&Position> {
        self.checkpoint.progress.position.as_ref()
    }

    pub fn append(&mut self, envelope: &Envelope) -> Result<()> {
        let stream = &self.checkpoint.stream;
        let mut line = serde_json::to_vec(&Line { stream, envelope })?;
        line.push(b'\n');
        self.length += line.len() as u64;
        Ok(self.file.write_all(&line)?)
    }

    /// Says that the lines so far are the changes up to `position`.
    pub fn progress(&self, position: &Position) -> Progress {
        Progress {
            output_length: self.length,
            position: Some(position.clone()),
        }
    }

    pub fn sync(&mut self) -> Result<()> {
        self.file.flush()?;
        Ok(self.file.get_ref().sync_data()?)
    }

    /// `progress` must be synced already.
    pub fn checkpoint(&mut self, progress: Progress) -> Result<()> {
        if progress != self.checkpoint.progress {
            self.checkpoint.progress = progress;
            self.checkpoint.save(&self.checkpoint_path)?;
        }
        Ok(())
    }

    /// Drops what follows the checkpoint, which the next read will bring again.
    pub fn roll_back(&mut self) -> Result<()> {
        self.file.flush()?;
        self.length = self.checkpoint.progress.output_length;
        self.file.get_ref().set_len(self.length)?;
        self.sync()
    }
}

/// The first line must be ours, and so must each one that a roll-back would drop.
fn check_ownership(file: &File, length: u64, checkpoint: &Checkpoint) -> Result<()> {
    let kept = checkpoint.progress.output_length;
    ensure!(
        length >= kept,
        "it has {length} bytes, but its checkpoint covers {kept}: restore it, or take a new \
         snapshot with a new --output"
    );
    let mark = format!(r#"{{"stream":"{}""#, checkpoint.stream);
    let skip_our_line = |reader: &mut BufReader<&File>| -> Result<usize> {
        let (offset, mut start) = (reader.stream_position()?, Vec::new());
        reader.take(mark.len() as u64).read_to_end(&mut start)?;
        // The last line may be torn anywhere.
        ensure!(
            mark.as_bytes().starts_with(&start),
            "the line at byte {offset} was not written by this pipeline, so the file is left as \
             it is. Its checkpoint covers {kept} bytes"
        );
        Ok(reader.skip_until(b'\n')?)
    };
    let mut reader = BufReader::new(file);
    skip_our_line(&mut reader)?;
    reader.seek(SeekFrom::Start(kept))?;
    while skip_our_line(&mut reader)? > 0 {}
    Ok(())
}
