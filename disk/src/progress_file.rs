//! Loading and saving the progress.

use std::io::Read;

use crate::error::Result;
use crate::files::{File, Folder};
use crate::format::name::Name;
use crate::format::progress::{FILE, OFFSETS, Progress};

pub(crate) struct ProgressFile {
    /// This is `None` until the first save, which makes the file's name durable.
    file: Option<File>,
    /// What each slot holds, if it is sound.
    slots: [Option<Progress>; 2],
}

impl ProgressFile {
    pub(crate) fn load(folder: &Folder) -> Result<Self> {
        let mut bytes = Vec::new();
        match folder.open(Name::Progress) {
            Ok(mut file) => {
                _ = file.attempt("read", |file| {
                    file.take(FILE as u64).read_to_end(&mut bytes)
                })?
            }
            Err(error) if error.is_not_found() => {}
            Err(error) => return Err(error),
        }
        let slots = OFFSETS.map(|offset| Progress::parse(&bytes, offset));
        Ok(Self { file: None, slots })
    }

    pub(crate) fn latest(&self) -> Option<Progress> {
        self.slots[0].max(self.slots[1])
    }

    /// Otherwise the slot that is lost may have been the later one.
    pub(crate) fn is_whole(&self) -> bool {
        self.slots.iter().all(Option::is_some)
    }

    /// Overwrites the older slot, and then the other too if that is not sound.
    pub(crate) fn save(&mut self, folder: &Folder, progress: Progress) -> Result<()> {
        while self.file.is_none() || !self.is_whole() || self.latest() != Some(progress) {
            let file = match &mut self.file {
                Some(file) => file,
                None => {
                    let mut file = folder.open_or_create(Name::Progress)?;
                    // This also covers the version's file, and a rename that a killed process has
                    // left unsynced.
                    folder.sync()?;
                    file.cut_to(FILE as u64)?;
                    self.file.insert(file)
                }
            };
            let older = usize::from(self.slots[1] < self.slots[0]);
            self.slots[older] = None;
            file.write_at(OFFSETS[older] as u64, &progress.to_bytes())?;
            file.sync()?;
            self.slots[older] = Some(progress);
        }
        Ok(())
    }
}
