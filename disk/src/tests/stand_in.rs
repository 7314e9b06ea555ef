//! A file system in memory, which can fail any operation, and keeps an image from before each.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use super::image::{Change, Image, Promises};
use crate::files::{FileSystem, RawFile};

pub const FOLDER: &str = "spool";

#[derive(Clone, Default)]
pub struct StandIn(Arc<Mutex<Machine>>);

#[derive(Default)]
pub struct Machine {
    pub image: Image,
    /// An image for each moment at which the power can be cut, if they are wanted.
    pub moments: Option<Vec<Image>>,
    /// How many there have been of each kind.
    operations: BTreeMap<&'static str, usize>,
    /// The nth operation of this kind fails.
    pub fault: Option<(&'static str, usize, ErrorKind)>,
    /// Whether all operations fail that take space.
    pub has_no_room: bool,
    /// Whether a file cannot be shortened right after a write has failed.
    pub is_too_full_to_shorten: bool,
    /// What has failed.
    pub failures: Vec<&'static str>,
    pub largest_size: u64,
    failed_syncs: BTreeSet<usize>,
    pub has_retried_a_sync: bool,
    pub is_locked: bool,
}

impl StandIn {
    pub fn new(image: Image) -> Self {
        let stand_in = Self::default();
        stand_in.lock().image = image;
        stand_in
    }

    pub fn lock(&self) -> MutexGuard<'_, Machine> {
        self.0.lock().unwrap()
    }

    pub fn promise(&self, change: impl FnOnce(&mut Promises)) {
        let mut machine = self.lock();
        change(&mut machine.image.promises);
        machine.note_moment();
    }
}

impl Machine {
    fn note_moment(&mut self) {
        self.largest_size = self.largest_size.max(self.image.size());
        if let Some(moments) = &mut self.moments {
            moments.push(self.image.clone());
        }
    }

    fn begin(&mut self, operation: &'static str) -> io::Result<()> {
        if !matches!(operation, "read" | "list" | "open" | "lock") {
            self.note_moment();
        }
        let count = self.operations.entry(operation).or_default();
        *count += 1;
        let kind = match self.fault {
            Some((faulty, nth, kind)) if (faulty, nth) == (operation, *count) => kind,
            _ if self.has_no_room && matches!(operation, "write" | "create" | "rename") => {
                ErrorKind::StorageFull
            }
            _ if self.is_too_full_to_shorten
                && (operation, &self.failures[..]) == ("shorten", &["write"]) =>
            {
                ErrorKind::StorageFull
            }
            _ => return Ok(()),
        };
        self.failures.push(operation);
        Err(io::Error::new(kind, "on purpose"))
    }
}

fn name(path: &Path) -> String {
    assert!(path.parent().unwrap().ends_with(FOLDER));
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

impl FileSystem for StandIn {
    fn create_folder(&self, _: &Path) -> io::Result<()> {
        let mut machine = self.lock();
        if !machine.image.has_folder {
            machine.begin("create the folder")?;
            machine.image.has_folder = true;
        }
        Ok(())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<(OsString, u64)>> {
        let mut machine = self.lock();
        machine.begin("list")?;
        let files = machine.image.files();
        Ok(files
            .map(|(name, bytes)| (name.into(), bytes.len() as u64))
            .collect())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut machine = self.lock();
        machine.begin("sync")?;
        if folder.ends_with(FOLDER) {
            machine.image.sync_names();
        } else if folder == std::env::current_dir()? {
            machine.image.is_folder_durable = machine.image.has_folder;
        }
        Ok(())
    }

    fn open(&self, path: &Path, create: bool) -> io::Result<Box<dyn RawFile>> {
        let mut machine = self.lock();
        let inode = match machine.image.names.get(&name(path)) {
            Some(&inode) => machine.begin("open").map(|()| inode)?,
            None if create => {
                machine.begin(if name(path) == "format-1" {
                    "create the folder"
                } else {
                    "create"
                })?;
                let inode = machine.image.inodes.len();
                machine.image.inodes.push(Default::default());
                machine.image.change(Change {
                    remove: None,
                    add: Some((name(path), inode)),
                });
                inode
            }
            None => return Err(ErrorKind::NotFound.into()),
        };
        Ok(Box::new(Handle {
            system: self.clone(),
            inode,
            offset: 0,
        }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.lock();
        machine.begin("rename")?;
        let inode = *machine
            .image
            .names
            .get(&name(from))
            .ok_or(ErrorKind::NotFound)?;
        machine.image.change(Change {
            remove: Some(name(from)),
            add: Some((name(to), inode)),
        });
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.lock();
        machine.begin("delete")?;
        machine.image.change(Change {
            remove: Some(name(path)),
            add: None,
        });
        Ok(())
    }
}

struct Handle {
    system: StandIn,
    inode: usize,
    offset: usize,
}

impl Read for Handle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut machine = self.system.lock();
        machine.begin("read")?;
        let mut rest = machine.image.inodes[self.inode]
            .bytes
            .get(self.offset..)
            .unwrap_or_default();
        rest.read(buffer).inspect(|read| self.offset += read)
    }
}

impl Write for Handle {
    /// A long write is short, so that the rest can fail by itself.
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let mut machine = self.system.lock();
        machine.begin("write")?;
        let (bytes, written) = (
            &mut machine.image.inodes[self.inode].bytes,
            buffer.len().min(100),
        );
        bytes.resize(bytes.len().max(self.offset + written), 0);
        bytes[self.offset..][..written].copy_from_slice(&buffer[..written]);
        self.offset += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Handle {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(offset) = to else {
            unreachable!()
        };
        self.offset = offset as usize;
        Ok(offset)
    }
}

impl RawFile for Handle {
    fn set_len(&self, length: u64) -> io::Result<()> {
        let mut machine = self.system.lock();
        let grows = length as usize > machine.image.inodes[self.inode].bytes.len();
        machine.begin(if grows { "write" } else { "shorten" })?;
        machine.image.inodes[self.inode]
            .bytes
            .resize(length as usize, 0);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.system.lock();
        machine.has_retried_a_sync |= machine.failed_syncs.contains(&self.inode);
        machine
            .begin("sync")
            .inspect_err(|_| _ = machine.failed_syncs.insert(self.inode))?;
        let inode = &mut machine.image.inodes[self.inode];
        inode.durable = inode.bytes.clone();
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        let mut machine = self.system.lock();
        machine.begin("lock")?;
        Ok(!std::mem::replace(&mut machine.is_locked, true))
    }

    fn unlock(&self) {
        self.system.lock().is_locked = false;
    }
}
