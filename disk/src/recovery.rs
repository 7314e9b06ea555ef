//! Taking a folder over, in whatever state it was left.
//!
//! This reads only the last segment. Damage in the others shows when the feeder comes to it.

use std::collections::VecDeque;

use crate::error::{DiskError, Result};
use crate::files::{Folder, Lock};
use crate::format::frame::Place;
use crate::format::name::{Name, VERSION_PREFIX};
use crate::format::scan::Scanner;
use crate::log::{Log, Segment};
use crate::progress_file::ProgressFile;

/// Systems put these into folders by themselves.
const IGNORED: [&str; 3] = ["lost+found", ".DS_Store", "desktop.ini"];

pub(crate) struct Recovered {
    pub(crate) lock: Lock,
    pub(crate) log: Log,
    pub(crate) progress: ProgressFile,
    /// The first number to hand out.
    pub(crate) start: u64,
    pub(crate) torn_bytes: u64,
}

pub(crate) fn recover(folder: &Folder) -> Result<Recovered> {
    folder.create()?;
    let files = own_files(folder)?;
    if !files.iter().any(|&(name, _)| name == Name::Version) {
        check_origin(folder, &files)?;
        folder.sync_ancestors()?;
    }
    let lock = Lock::take(folder)?;
    let mut segments = segments(folder)?;
    let progress = ProgressFile::load(folder)?;
    let saved = progress.latest().unwrap_or_default();

    let found: u64 = segments.iter().map(|segment| segment.length).sum();
    let synced = mend_tail(folder, &mut segments, saved.synced)?;
    let mut end = synced;
    for segment in segments.iter_mut().rev() {
        (segment.end, end) = (end, segment.first);
    }

    // Segments are deleted after the progress is saved. So if that is whole, a gap behind it is damage.
    let start = if progress.is_whole() {
        saved.settled
    } else {
        saved.settled.max(end)
    };
    let mut log = Log::default();
    log.size = segments.iter().map(|segment| segment.length).sum();
    (log.segments, log.synced) = (segments, synced);
    log.renumber(0, start);
    let torn_bytes = found - log.size;
    Ok(Recovered {
        lock,
        log,
        progress,
        start,
        torn_bytes,
    })
}

/// Refuses a folder that holds anything else.
fn own_files(folder: &Folder) -> Result<Vec<(Name, u64)>> {
    let (mut own, mut foreign) = (Vec::new(), None);
    for (name, length) in folder.list()? {
        let text = name.to_string_lossy();
        match Name::parse(&text) {
            Some(name) => own.push((name, length)),
            None if IGNORED.contains(&&*text) => {}
            None if text
                .strip_prefix(VERSION_PREFIX)
                .is_some_and(|version| version.parse::<u64>().is_ok()) =>
            {
                return Err(DiskError::UnknownFormat(folder.path.join(name)));
            }
            None => foreign = Some(folder.path.join(name)),
        }
    }
    foreign.map_or(Ok(own), |path| Err(DiskError::ForeignFile(path)))
}

/// Other programs use such names too. So without the version's file, some content has to be sound.
fn check_origin(folder: &Folder, files: &[(Name, u64)]) -> Result<()> {
    let mut unproven = None;
    for &(name, length) in files.iter().filter(|&&(_, length)| length > 0) {
        let is_sound = match name {
            Name::Segment { is_kept: true, .. } => true,
            Name::Segment { first, .. } => {
                let mut scanner = Scanner::new(Place {
                    segment: first,
                    offset: 0,
                });
                folder
                    .open(name)?
                    .attempt("read", |file| Ok(scanner.next(file, length)?.is_some()))?
            }
            _ => ProgressFile::load(folder)?.latest().is_some(),
        };
        if is_sound {
            return Ok(());
        }
        unproven = Some(folder.path.join(name.to_string()));
    }
    unproven.map_or(Ok(()), |path| Err(DiskError::ForeignFile(path)))
}

/// They are in order, but have no ends yet.
fn segments(folder: &Folder) -> Result<VecDeque<Segment>> {
    let mut segments = Vec::new();
    for (name, length) in own_files(folder)? {
        if let Name::Segment { first, is_kept } = name {
            segments.push(Segment {
                first,
                end: first,
                length,
                stump: 0,
                is_kept,
                is_open: false,
            });
        }
    }
    // Of two with one number, the later is read.
    segments.sort_unstable_by_key(|segment| (segment.first, segment.length, segment.is_kept));
    Ok(segments.into())
}

/// Cuts off what follows the last sound frame, unless that is known to have been `synced`: then it
/// is damage. Syncs the rest, and returns the number of the next record.
fn mend_tail(folder: &Folder, segments: &mut VecDeque<Segment>, synced: u64) -> Result<u64> {
    while let Some(last) = segments.back_mut() {
        let mut file = folder.open(last.name())?;
        let mut scanner = Scanner::new(Place {
            segment: last.first,
            offset: 0,
        });
        let (mut end, mut length) = (last.first, 0);
        while let Some(frame) = file.attempt("read", |file| scanner.next(file, last.length))? {
            (end, length) = (end.max(frame.header.end()), frame.end_offset());
        }
        if end >= synced && !last.is_kept {
            if length == 0 {
                drop(file);
                folder.remove(last.name())?;
                segments.pop_back();
                continue;
            }
            file.cut_to(length)?;
            last.length = length;
        }
        // A process that was killed may have written frames and not synced them.
        file.sync()?;
        return Ok(end.max(synced).max(last.first + 1));
    }
    Ok(synced)
}
