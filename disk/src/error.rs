//! What can go wrong.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use change_event_queue::ConfigError;

use crate::sizes::LEAST_LIMIT;

pub(crate) type Result<T> = std::result::Result<T, DiskError>;

/// Why a folder cannot be opened, a queue has failed, or a record was rejected. The handles report
/// it as a `Failure`, whose `downcast_ref` gives it back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DiskError {
    /// A setting of the `Builder` cannot be used.
    Config(ConfigError),
    /// The folder's limit is below 4096 bytes.
    LimitTooSmall(u64),
    /// Another queue has this folder open, in this process or another.
    InUse(PathBuf),
    /// The folder holds this file, which is not the queue's.
    ForeignFile(PathBuf),
    /// This file names a version of the format that this release cannot read.
    UnknownFormat(PathBuf),
    /// A record is larger than [`Disk::max_record_size`](crate::Disk::max_record_size).
    #[non_exhaustive]
    RecordTooLarge {
        /// Its encoded length.
        size: usize,
        /// The most that a record may have.
        limit: usize,
    },
    /// The folder is at its limit, and no room can come, for this reason.
    #[non_exhaustive]
    Full {
        /// The folder.
        folder: PathBuf,
        /// What keeps it full.
        reason: &'static str,
    },
    /// The system has refused an operation.
    #[non_exhaustive]
    Io {
        /// A verb, such as `sync`.
        operation: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        error: Arc<io::Error>,
    },
    /// A codec, a sizer or a record's drop has panicked on one of the queue's threads.
    Panicked,
}

impl DiskError {
    pub(crate) fn io(operation: &'static str, path: PathBuf, error: io::Error) -> Self {
        let error = Arc::new(error);
        Self::Io {
            operation,
            path,
            error,
        }
    }

    /// Whether it may be tried again when the disk has room. A sync may not, because the system
    /// may have thrown away what it could not write, and would report success the second time.
    pub(crate) fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { operation, error, .. }
            if *operation != "sync" && matches!(error.kind(), StorageFull | QuotaExceeded))
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { error, .. } if error.kind() == io::ErrorKind::NotFound)
    }
}

impl fmt::Display for DiskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(error) => error.fmt(f),
            Self::LimitTooSmall(limit) => {
                write!(
                    f,
                    "max_size_in_bytes: {limit} is out of range: it must be at least {LEAST_LIMIT}"
                )
            }
            Self::InUse(folder) => write!(f, "{} is in use by another queue", folder.display()),
            Self::ForeignFile(path) => {
                write!(
                    f,
                    "{} is not the queue's file: give the queue a folder of its own",
                    path.display()
                )
            }
            Self::UnknownFormat(path) => {
                write!(
                    f,
                    "{} names an unknown format version: this release reads version 1",
                    path.display()
                )
            }
            Self::RecordTooLarge { size, limit } => {
                write!(
                    f,
                    "a record of {size} bytes is too large: the folder takes at most {limit}"
                )
            }
            Self::Full { folder, reason } => write!(f, "{} is full: {reason}", folder.display()),
            Self::Io {
                operation,
                path,
                error,
            } => {
                write!(f, "cannot {operation} {}: {error}", path.display())
            }
            Self::Panicked => f.write_str("a codec, a sizer or a record's drop has panicked"),
        }
    }
}

impl Error for DiskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Io { error, .. } => Some(&**error),
            _ => None,
        }
    }
}

impl From<ConfigError> for DiskError {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}
