//! A short conveyor from one thread to another, on which nobody waits.

use crossbeam_utils::CachePadded;

use crate::sys::BriefLock;

/// The most items on a belt.
pub(super) const PLACES: usize = 16;

/// First in, first out. Each end has a cache line of its own, and several places share one, so a line
/// moves between the cores only once for several items.
///
/// `ArrayQueue` is laid out alike, but there a thread that is stalled at one end holds up the other.
pub(super) struct Belt<I> {
    places: CachePadded<[BriefLock<Option<I>>; PLACES]>,
    /// The places where the next item is put, and where the next is taken.
    back: CachePadded<BriefLock<usize>>,
    front: CachePadded<BriefLock<usize>>,
}

impl<I> Belt<I> {
    pub(super) fn new() -> Self {
        Self {
            places: std::array::from_fn(|_| BriefLock::new(None)).into(),
            back: BriefLock::new(0).into(),
            front: BriefLock::new(0).into(),
        }
    }

    /// Gives the item back if the belt is full, or a stalled thread is in the way.
    #[inline]
    pub(super) fn put(&self, item: I) -> Option<I> {
        let Some(mut back) = self.back.lock() else {
            return Some(item);
        };
        let Some(mut place) = self.places[*back].lock().filter(|place| place.is_none()) else {
            return Some(item);
        };
        *back = (*back + 1) % PLACES;
        place.replace(item)
    }

    /// Has nothing if the belt is empty, or a stalled thread is in the way.
    #[inline]
    pub(super) fn take(&self) -> Option<I> {
        let mut front = self.front.lock()?;
        let item = self.places[*front].lock()?.take()?;
        *front = (*front + 1) % PLACES;
        Some(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_leave_in_order_lap_after_lap_and_a_full_belt_refuses() {
        let belt = Belt::new();
        for _lap in 0..3 {
            assert!((0..PLACES).all(|item| belt.put(item).is_none()));
            assert_eq!(belt.put(99), Some(99));
            assert!(std::iter::from_fn(|| belt.take()).eq(0..PLACES));
            assert_eq!((belt.put(7), belt.take()), (None, Some(7)));
        }
    }

    #[test]
    fn a_stalled_thread_holds_nobody_up_and_nothing_is_lost() {
        let belt = Belt::new();
        belt.put(1);
        let ends = (belt.back.lock(), belt.front.lock());
        assert_eq!((belt.put(2), belt.take()), (Some(2), None));
        drop(ends);
        let places = (belt.places[0].lock(), belt.places[1].lock());
        assert_eq!((belt.put(2), belt.take()), (Some(2), None));
        drop(places);
        assert_eq!((belt.take(), belt.take()), (Some(1), None));
    }
}
