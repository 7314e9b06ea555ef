//! Batches that have left: how they are split, come back and are settled.

use super::{Amount, Model, Record};

/// The settled ones are in order, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Held,
    Returned,
    Delivered,
    Rejected,
    Abandoned,
    /// These records never were a batch.
    Evicted,
}

/// A record that has left.
#[derive(Clone, Copy)]
pub struct Place {
    pub record: Record,
    /// How many records were accepted before it.
    pub rank: usize,
    /// Unless the model `knows_positions`, this only orders the records of one key.
    pub position: usize,
}

/// A batch, or a part of one.
#[derive(Clone)]
pub struct Handout {
    pub places: Vec<Place>,
    /// Of the time that it is out, or will be out next.
    pub attempt: u32,
    pub dropped: u64,
    pub cuts: usize,
    pub fate: Fate,
    /// The end of its last delay.
    pub not_before: u64,
    /// The receipts that are out, and the worst fate of those that were.
    pub shares: (usize, Fate),
    /// Whether it was acknowledged through the watermark, with its index as the position.
    pub marked: bool,
}

impl Handout {
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.places.iter().map(|place| &place.record)
    }

    pub fn offset(&self) -> usize {
        self.places[0].position
    }

    pub fn last(&self) -> Place {
        self.places[self.places.len() - 1]
    }

    /// Whether it has a record below this rank.
    pub fn has_any_before(&self, rank: usize) -> bool {
        self.places.iter().any(|place| place.rank < rank)
    }
}

impl Model {
    pub fn with_fate(&self, fate: Fate) -> impl Iterator<Item = &Handout> {
        self.handouts.iter().filter(move |h| h.fate == fate)
    }

    /// A handout's fate as flushes, tickets and gauges have it.
    pub fn outcome(&self, handout: &Handout) -> Fate {
        match self.settings.acknowledged || handout.fate == Fate::Evicted {
            true => handout.fate,
            false => Fate::Delivered,
        }
    }

    /// The offsets of the unsettled parts of a key.
    pub(super) fn parts_of(&self, key: usize) -> impl Iterator<Item = usize> {
        let is_part = move |h: &&Handout| {
            self.settings.keys.is_some() && h.fate < Fate::Delivered && h.last().record.key == key
        };
        self.handouts.iter().filter(is_part).map(Handout::offset)
    }

    /// Moves some records, but neither none nor all, to a new handout, and returns its index.
    pub fn split(&mut self, index: usize, is_taken: impl Fn(usize) -> bool) -> usize {
        let whole = &mut self.handouts[index];
        let places = std::mem::take(&mut whole.places);
        let mut part = Handout {
            dropped: 0,
            ..whole.clone()
        };
        for (index, place) in places.into_iter().enumerate() {
            let side = if is_taken(index) {
                &mut part
            } else {
                &mut *whole
            };
            side.places.push(place);
        }
        self.handouts.push(part);
        self.handouts.len() - 1
    }

    pub fn send_back(&mut self, index: usize, delay: u64) {
        let handout = &mut self.handouts[index];
        handout.fate = Fate::Returned;
        handout.attempt += 1;
        handout.not_before = self.now.saturating_add(delay);
        self.peak = self.peak.max(self.admitted());
    }

    /// Settles one share, and returns the batch's fate, which is `Held` until the last.
    pub fn settle(&mut self, index: usize, fate: Fate) -> Fate {
        let handout = &mut self.handouts[index];
        handout.shares = (handout.shares.0 - 1, handout.shares.1.max(fate));
        if handout.shares.0 == 0 {
            handout.fate = handout.shares.1;
            if self.settings.acknowledged {
                self.held_bytes -= Amount::of(handout.records()).1;
            }
        }
        handout.fate
    }
}
