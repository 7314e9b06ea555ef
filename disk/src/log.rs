//! What is in the folder, and how far the sink has come. This is only the account: it does no I/O.
//!
//! Each record has a *number*, which counts all records that the folder has had.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::format::name::Name;

#[derive(Clone, Copy)]
pub(crate) struct Segment {
    /// It stands for the records from `first` up to `end`, whether or not they can be read.
    pub(crate) first: u64,
    pub(crate) end: u64,
    /// How many of its bytes are synced.
    pub(crate) length: u64,
    /// The most bytes that a write on a full disk has left behind those.
    pub(crate) stump: u64,
    /// It has damage, and is never deleted.
    pub(crate) is_kept: bool,
    /// The writer may add to it.
    pub(crate) is_open: bool,
}

impl Segment {
    pub(crate) fn size(self) -> u64 {
        self.length + self.stump
    }

    pub(crate) fn name(self) -> Name {
        let Self { first, is_kept, .. } = self;
        Name::Segment { first, is_kept }
    }
}

#[derive(Default)]
pub(crate) struct Log {
    /// In order. Only the last can be open.
    pub(crate) segments: VecDeque<Segment>,
    /// The lengths of the kept segments that are settled, by their first numbers.
    pub(crate) aside: BTreeMap<u64, u64>,
    /// The bytes of all segments, with the frames that are not synced yet.
    pub(crate) size: u64,
    /// The records before this number are synced.
    pub(crate) synced: u64,
    /// Places in the back queue's stream, with the numbers that they have. A new pair starts after
    /// each record that is skipped.
    numbering: VecDeque<(u64, u64)>,
}

impl Log {
    /// Notes that the record at `position` of the back queue has this number.
    pub(crate) fn renumber(&mut self, position: u64, number: u64) {
        if self
            .numbering
            .back()
            .is_some_and(|&(last, _)| last == position)
        {
            self.numbering.pop_back();
        }
        self.numbering.push_back((position, number));
    }

    /// The number before which all is settled or skipped, if the back queue has settled `prefix`.
    /// That must never be less than in an earlier call.
    pub(crate) fn settled(&mut self, prefix: u64) -> u64 {
        while self
            .numbering
            .get(1)
            .is_some_and(|&(position, _)| position <= prefix)
        {
            self.numbering.pop_front();
        }
        let (position, number) = self.numbering.front().copied().unwrap_or_default();
        number + (prefix - position)
    }

    /// The first segment that has records from `number` on.
    pub(crate) fn segment_from(&mut self, number: u64) -> Option<&mut Segment> {
        let index = self
            .segments
            .partition_point(|segment| segment.end <= number);
        self.segments.get_mut(index)
    }

    /// The first segment, if it can be deleted. Kept ones before it are put aside.
    pub(crate) fn oldest_to_delete(&mut self, settled: u64) -> Option<Segment> {
        loop {
            let &oldest = self
                .segments
                .front()
                .filter(|oldest| oldest.end <= settled && !oldest.is_open)?;
            if !oldest.is_kept {
                return Some(oldest);
            }
            self.segments.pop_front();
            self.aside.insert(oldest.first, oldest.size());
        }
    }

    /// Forgets the segments that were put aside, but for those that are still `present`.
    pub(crate) fn retain_aside(&mut self, present: &BTreeSet<u64>) {
        self.size -= self.kept_bytes();
        self.aside.retain(|first, _| present.contains(first));
        self.size += self.kept_bytes();
    }

    /// Whether `bytes` do not fit under `limit`, and there is nothing left to delete.
    pub(crate) fn lacks_room_for_good(&self, bytes: u64, limit: u64) -> bool {
        self.segments.is_empty() && self.kept_bytes() + bytes > limit
    }

    pub(crate) fn kept_bytes(&self) -> u64 {
        let unsettled = self.segments.iter().filter(|segment| segment.is_kept);
        unsettled
            .map(|segment| segment.size())
            .chain(self.aside.values().copied())
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_segments_take_room_until_they_are_moved() {
        let segment = |first| Segment {
            first,
            end: first + 1,
            length: 90,
            stump: 10,
            is_kept: true,
            is_open: false,
        };
        let mut log = Log {
            segments: (0..3).map(segment).collect(),
            size: 300,
            ..Log::default()
        };
        assert!(!log.lacks_room_for_good(1, 300));
        assert!(log.oldest_to_delete(3).is_none());
        assert!(log.lacks_room_for_good(1, 300));
        log.retain_aside(&[1].into());
        assert_eq!(log.size, 100);
        assert!(!log.lacks_room_for_good(200, 300) && log.lacks_room_for_good(201, 300));
    }
}
