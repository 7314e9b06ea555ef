//! All that the queue asks of the file system. The tests put a stand-in behind [`FileSystem`].

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use fs4::{FileExt, TryLockError};

use crate::error::{DiskError, Result};
use crate::format::name::Name;

/// Nothing is durable before its sync. A file's sync covers its content, and its name needs that
/// of the folder.
pub(crate) trait FileSystem: Send + Sync {
    fn create_folder(&self, folder: &Path) -> io::Result<()>;
    /// The names and lengths of its entries.
    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, u64)>>;
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    /// With `create`, a file that is missing is made. No file is emptied.
    fn open(&self, path: &Path, create: bool) -> io::Result<Box<dyn RawFile>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub(crate) trait RawFile: Read + Write + Seek + Send + Sync {
    fn set_len(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Returns whether it has got the lock, which lasts until `unlock` or the end of the process.
    fn try_lock(&self) -> io::Result<bool>;
    fn unlock(&self);
}

pub(crate) struct System;

impl FileSystem for System {
    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, u64)>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            match entry.metadata() {
                Ok(metadata) => entries.push((entry.file_name(), metadata.len())),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(entries)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        // Windows cannot open a folder as a file.
        if cfg!(windows) {
            return Ok(());
        }
        fs::File::open(folder)?.sync_all()
    }

    fn open(&self, path: &Path, create: bool) -> io::Result<Box<dyn RawFile>> {
        let mut options = fs::File::options();
        Ok(Box::new(
            options.read(true).write(true).create(create).open(path)?,
        ))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

impl RawFile for fs::File {
    fn set_len(&self, length: u64) -> io::Result<()> {
        fs::File::set_len(self, length)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn try_lock(&self) -> io::Result<bool> {
        match FileExt::try_lock(self) {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn unlock(&self) {
        _ = FileExt::unlock(self);
    }
}

/// The queue's folder. Its errors name the operation and the file.
pub(crate) struct Folder {
    pub(crate) system: Box<dyn FileSystem>,
    pub(crate) path: PathBuf,
}

impl Folder {
    fn attempt<R>(&self, operation: &'static str, result: io::Result<R>) -> Result<R> {
        result.map_err(|error| DiskError::io(operation, self.path.clone(), error))
    }

    fn path_of(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }

    pub(crate) fn create(&self) -> Result<()> {
        self.attempt("create", self.system.create_folder(&self.path))
    }

    pub(crate) fn list(&self) -> Result<Vec<(OsString, u64)>> {
        self.attempt("list", self.system.list(&self.path))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.attempt("sync", self.system.sync_folder(&self.path))
    }

    /// Makes the folder's own name durable, and those of the folders above it. One that cannot be
    /// read or synced at all is not one that the queue has made.
    pub(crate) fn sync_ancestors(&self) -> Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
        for ancestor in self.path.ancestors().skip(1) {
            match self.system.sync_folder(ancestor) {
                Err(error)
                    if matches!(
                        error.kind(),
                        PermissionDenied | InvalidInput | ReadOnlyFilesystem
                    ) => {}
                synced => synced.map_err(|error| DiskError::io("sync", ancestor.into(), error))?,
            }
        }
        Ok(())
    }

    pub(crate) fn open(&self, name: Name) -> Result<File> {
        self.open_or(name, false)
    }

    pub(crate) fn open_or_create(&self, name: Name) -> Result<File> {
        self.open_or(name, true)
    }

    fn open_or(&self, name: Name, create: bool) -> Result<File> {
        let path = self.path_of(name);
        match self.system.open(&path, create) {
            Ok(raw) => Ok(File { raw, path }),
            Err(error) => Err(DiskError::io("open", path, error)),
        }
    }

    pub(crate) fn rename(&self, from: Name, to: Name) -> Result<()> {
        let from = self.path_of(from);
        let renamed = self.system.rename(&from, &self.path_of(to));
        renamed.map_err(|error| DiskError::io("rename", from, error))
    }

    /// A file that is gone already is no error.
    pub(crate) fn remove(&self, name: Name) -> Result<()> {
        let path = self.path_of(name);
        match self.system.remove(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(DiskError::io("delete", path, error))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) struct File {
    raw: Box<dyn RawFile>,
    path: PathBuf,
}

impl File {
    /// Does something with the file, and names it in the error.
    pub(crate) fn attempt<R>(
        &mut self,
        operation: &'static str,
        work: impl FnOnce(&mut dyn RawFile) -> io::Result<R>,
    ) -> Result<R> {
        work(&mut *self.raw).map_err(|error| DiskError::io(operation, self.path.clone(), error))
    }

    pub(crate) fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.attempt("write", |file| {
            file.seek(io::SeekFrom::Start(offset))?;
            file.write_all(bytes)
        })
    }

    pub(crate) fn cut_to(&mut self, length: u64) -> Result<()> {
        self.attempt("cut", |file| file.set_len(length))
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        self.attempt("sync", |file| file.sync())
    }
}

/// The right to use a folder.
pub(crate) struct Lock(File);

impl Lock {
    pub(crate) fn take(folder: &Folder) -> Result<Self> {
        let mut file = folder.open_or_create(Name::Version)?;
        if !file.attempt("lock", |file| file.try_lock())? {
            return Err(DiskError::InUse(folder.path.clone()));
        }
        Ok(Self(file))
    }
}

impl Drop for Lock {
    /// Closing the file would not do while a child process that is being started has it too.
    fn drop(&mut self) {
        self.0.raw.unlock();
    }
}
