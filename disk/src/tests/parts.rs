//! The small parts, each by itself.

use std::collections::BTreeSet;
use std::error::Error;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};

use change_event_queue::Builder;

use crate::DiskError;
use crate::format::frame::{Draft, HEADER, Place};
use crate::format::name::Name;
use crate::format::progress::Progress;
use crate::format::scan::Scanner;
use crate::numbering::{Numbering, Numbers};
use crate::pipeline::Delays;
use crate::sizes::Sizes;

#[test]
fn names_and_progress_have_numbers_below_two_to_the_62() {
    for (number, is_sound) in [((1 << 62) - 1, true), (1 << 62, false)] {
        assert_eq!(
            Name::parse(&format!("{number:020}.log")).is_some(),
            is_sound
        );
        let bytes = Progress::new(0, number).to_bytes();
        assert_eq!(Progress::parse(&bytes).is_some(), is_sound);
    }
}

#[test]
fn the_progress_is_the_set_that_a_plain_one_is_and_stays_within_its_bound() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (start, end) = (rng.u64(..100), rng.u64(100..600));
        let (mut progress, mut plain) =
            (Progress::new(start, end), BTreeSet::from_iter(start..end));
        for _ in 0..40 {
            let (most, stamp) = (progress.most_bytes(0), progress.stamp());
            let first = rng.u64(..end);
            let longest = rng.u64(1..100);
            let numbers = first..end.min(first + rng.u64(1..=longest));
            let count = plain.range(numbers.clone()).count() as u64;
            assert_eq!(progress.count_unsettled(numbers.clone()), count);
            assert!(
                progress
                    .unsettled(numbers.clone())
                    .eq(plain.range(numbers.clone()).copied())
            );

            plain.retain(|number| !numbers.contains(number));
            progress.settle(numbers);
            assert_eq!(progress.backlog(), plain.len() as u64);
            assert_eq!(progress.stamp() > stamp, count > 0);
            let mut bytes = progress.to_bytes();
            assert!(bytes.len() as u64 <= most && progress.most_bytes(0) <= most + 16);
            assert_eq!(Progress::parse(&bytes).as_ref(), Some(&progress));
            let flipped = rng.usize(..bytes.len());
            bytes[flipped] ^= 1 << rng.u8(..8);
            assert_eq!(Progress::parse(&bytes), None);
        }
    }
}

#[test]
fn progress_with_a_good_checksum_must_also_make_sense() {
    let parses = |numbers: &[u64]| {
        let mut bytes = Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Progress::parse(&bytes).is_some()
    };
    assert!(parses(&[9, 3, 1, 0, 0b111]));
    let nonsense: [&[u64]; 5] = [
        &[2, 3, 0],
        &[9, 3, 1, 0, 0b1000],
        &[9, 3, 1, 0, 0],
        &[9, 3, 1, u64::MAX, 1],
        &[9, 3, u64::MAX],
    ];
    assert!(!nonsense.into_iter().any(parses));
}

#[test]
fn offsets_lead_to_their_numbers_in_any_order() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut numbering, mut numbers, mut open) = (Numbering::default(), Vec::new(), Vec::new());
        for first in (0..300).step_by(10) {
            let has_gaps = rng.u8(..3) == 0;
            let run = Vec::from_iter(
                (first..first + 10).filter(|&at| at == first || !has_gaps || rng.bool()),
            );
            numbering.push(&Numbers::of(&run));
            if rng.u8(..5) == 0 {
                numbering.take_back(run.len() as u64);
            } else {
                open.extend(numbers.len()..numbers.len() + run.len());
                numbers.extend(run);
            }
            let from = rng.usize(..=open.len());
            let count = (from..open.len())
                .take_while(|&at| open[at] - open[from] == at - from)
                .count();
            let offsets = Vec::from_iter(open.drain(from..from + rng.usize(..=count)));
            let (start, mut found) = (offsets.first().map_or(0, |&at| at as u64), Vec::new());
            numbering.settle(start..start + offsets.len() as u64, |range| {
                found.extend(range)
            });
            assert!(
                found
                    .into_iter()
                    .eq(offsets.into_iter().map(|at| numbers[at]))
            );
            assert_eq!(numbering.unsettled(), open.len() as u64);
        }
    }
}

#[test]
fn numbers_in_a_row_are_one_piece_however_many_batches_bring_them() {
    let (mut numbering, mut pieces) = (Numbering::default(), Vec::new());
    (0..100).for_each(|number| numbering.push(&Numbers::of(&[number])));
    numbering.settle(0..100, |range| pieces.push((range.start, range.end)));
    assert_eq!(pieces, [(0, 100)]);
}

#[test]
fn the_default_limit_is_divided_as_the_manual_says() {
    let builder = Builder::<u8>::new().default_byte_limit(crate::sizes::BACK_BYTES, |_| 1);
    let sizes = Sizes::new(1 << 30, &builder.build().unwrap().0.metrics()).unwrap();
    assert_eq!((sizes.segment, sizes.batch_bytes), (8 << 20, 512 << 10));
    assert_eq!(sizes.reserve, (64 << 20) + 8192 * 108);
    assert!(sizes.front_for(sizes.reserve) == sizes.front && sizes.front.bytes == 4 << 20);
    let least = sizes.front_for(sizes.least_reserve);
    assert_eq!((least.records, least.bytes), (7, (64 << 10) - 7 * 108));
}

#[test]
fn delays_double_up_to_64_ms() {
    let mut delays = Delays::default();
    assert_eq!(
        [(); 8].map(|()| delays.next().as_millis()),
        [1, 2, 4, 8, 16, 32, 64, 64]
    );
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

    use crate::system::{FileSystem, Handle, System};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    assert!(
        System
            .open_folder("/proc".as_ref())
            .unwrap()
            .sync()
            .is_err()
    );
    assert!(Handle::sync(&File::open("/dev/null").unwrap()).is_err());

    let [file, other] = [(); 2].map(|()| File::create(&path).unwrap());
    let _inherited = file.try_clone().unwrap();
    assert!(Handle::try_lock(&file).unwrap() && !Handle::try_lock(&other).unwrap());
    Handle::unlock(&file);
    assert!(Handle::try_lock(&other).unwrap());
}
