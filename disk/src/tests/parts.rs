//! The small parts, each by itself.

use std::error::Error;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};

use change_event_queue::Builder;

use crate::DiskError;
use crate::format::frame::{Draft, HEADER, Place};
use crate::format::name::Name;
use crate::format::progress::{self, Progress};
use crate::format::scan::Scanner;
use crate::pipeline::pauses;
use crate::sizes::Sizes;

#[test]
fn names_and_progress_have_numbers_below_two_to_the_62() {
    for (number, is_sound) in [((1 << 62) - 1, true), (1 << 62, false)] {
        assert_eq!(
            Name::parse(&format!("{number:020}.log")).is_some(),
            is_sound
        );
        let slot = Progress {
            settled: 0,
            synced: number,
        }
        .to_bytes();
        assert_eq!(Progress::parse(&slot, 0).is_some(), is_sound);
    }
}

#[test]
fn the_default_limit_is_divided_as_the_manual_says() {
    let (producer, _) = Builder::<u8>::new().max_queue_size(8192).build().unwrap();
    let sizes = Sizes::new(1 << 30, &producer.metrics()).unwrap();
    assert_eq!((sizes.segment, sizes.batch_bytes), (8 << 20, 512 << 10));
    assert_eq!(sizes.reserve, (64 << 20) + 2 * 8192 * 36);
    assert_eq!(progress::FILE, 532);
}

#[test]
fn pauses_double_up_to_64_ms() {
    let pauses = Vec::from_iter(pauses().take(8).map(|pause| pause.as_millis()));
    assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 64, 64]);
}

#[test]
fn an_error_of_the_system_is_the_source() {
    let error = DiskError::io("read", "file".into(), io::Error::other("broken"));
    assert_eq!(error.source().unwrap().to_string(), "broken");
}

/// A file that notes how much each read asks for, and fails the first.
struct Watched {
    file: Cursor<Vec<u8>>,
    fault: Option<ErrorKind>,
    reads: Vec<usize>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fault.take().map_or(Ok(()), Err)?;
        self.reads.push(buffer.len());
        self.file.read(buffer)
    }
}

impl Seek for Watched {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// Scans so many `frames` of `size` bytes, and returns the reads that it took.
fn scan(frames: u64, size: usize, fault: ErrorKind) -> io::Result<Vec<usize>> {
    let place = |offset| Place { segment: 0, offset };
    let (mut bytes, mut draft) = (Vec::new(), Draft::new());
    draft.push(&vec![7; size - HEADER - 4]);
    for first in 0..frames {
        bytes.extend(draft.finish(place(bytes.len() as u64), first, false));
    }
    let (length, mut scanner) = (bytes.len() as u64, Scanner::new(place(0)));
    let mut file = Watched {
        file: Cursor::new(bytes),
        fault: Some(fault),
        reads: Vec::new(),
    };
    for first in 0..frames {
        assert_eq!(
            scanner.next(&mut file, length)?.unwrap().header.first,
            first
        );
    }
    Ok(file.reads)
}

#[test]
fn a_segment_is_read_once_in_large_pieces_and_past_an_interruption() {
    assert_eq!(
        scan(192, 1024, ErrorKind::Interrupted).unwrap(),
        [65_536; 3]
    );
    let large = scan(3, 100_000, ErrorKind::Interrupted).unwrap();
    assert_eq!(large, [65_536, 100_032, 100_032, 100_000]);
    assert_eq!(
        scan(1, 100, ErrorKind::Other).unwrap_err().kind(),
        ErrorKind::Other
    );
}

#[test]
#[cfg(target_os = "linux")]
fn syncs_reach_the_system_and_a_lock_ends_although_the_file_is_open_twice() {
    use std::fs::File;

    use crate::files::{FileSystem, RawFile, System};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    assert!(System.sync_folder(&path).is_err());
    assert!(RawFile::sync(&File::open("/dev/null").unwrap()).is_err());

    let [file, other] = [(); 2].map(|()| File::create(&path).unwrap());
    let _inherited = file.try_clone().unwrap();
    assert!(RawFile::try_lock(&file).unwrap() && !RawFile::try_lock(&other).unwrap());
    RawFile::unlock(&file);
    assert!(RawFile::try_lock(&other).unwrap());
}
