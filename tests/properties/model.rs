//! The queue as a plain list, with nothing packed, cached or concurrent.

use std::collections::VecDeque;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub capacity: usize,
    pub batch: usize,
    pub bytes: usize,
    pub batch_bytes: usize,
    pub acknowledged: bool,
    pub backlog_first: bool,
    /// A dispatch interval whose first tick never comes.
    pub dispatch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub id: usize,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Held,
    Delivered,
    Abandoned,
}

/// Records that left together.
pub struct Handout {
    pub records: Vec<Record>,
    pub fate: Fate,
    /// Whether it was acknowledged through the watermark, with its index as the position.
    pub marked: bool,
}

pub struct Model {
    settings: Settings,
    /// Each with the number of cuts before it.
    queued: VecDeque<(Record, usize)>,
    pub handouts: Vec<Handout>,
    cuts: usize,
    /// How many of the queued records a flush or a cut has made due.
    hurried: usize,
    refused: bool,
    pub closed: bool,
    pub failed: bool,
    pub peak: (usize, u128),
}

/// A limit of zero is none.
fn limit(bytes: usize) -> u128 {
    if bytes == 0 { u128::MAX } else { bytes as u128 }
}

pub fn weight<'r>(records: impl IntoIterator<Item = &'r Record>) -> u128 {
    let each = records.into_iter().map(|record| record.size as u128);
    each.map(|size| size.min((128 << 30) - 1)).sum()
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            queued: VecDeque::new(),
            handouts: Vec::new(),
            cuts: 0,
            hurried: 0,
            refused: false,
            closed: false,
            failed: false,
            peak: (0, 0),
        }
    }

    pub fn len(&self) -> usize {
        self.queued.len()
    }

    fn queued_bytes(&self) -> u128 {
        weight(self.queued.iter().map(|(record, _)| record))
    }

    pub fn held_bytes(&self) -> u128 {
        let held = self.handouts.iter().filter(|h| h.fate == Fate::Held);
        weight(held.flat_map(|handout| &handout.records))
    }

    pub fn charged(&self) -> u128 {
        self.queued_bytes() + self.held_bytes()
    }

    pub fn taken(&self) -> usize {
        self.handouts
            .iter()
            .map(|handout| handout.records.len())
            .sum()
    }

    pub fn delivered(&self) -> &[Handout] {
        let delivered = self
            .handouts
            .iter()
            .take_while(|h| h.fate == Fate::Delivered);
        &self.handouts[..delivered.count()]
    }

    /// Returns whether the record is accepted.
    pub fn enqueue(&mut self, record: Record) -> bool {
        if self.closed {
            return false;
        }
        let alone = self.len() == 0 && self.charged() == 0;
        let fits = self.len() < self.settings.capacity
            && self.charged() + weight([&record]) <= limit(self.settings.bytes);
        if alone || fits {
            self.queued.push_back((record, self.cuts));
            self.peak = (self.peak.0.max(self.len()), self.peak.1.max(self.charged()));
        } else {
            self.refused = true;
        }
        alone || fits
    }

    pub fn hurry(&mut self) {
        self.hurried = self.len();
    }

    pub fn cut(&mut self) {
        self.cuts += 1;
        self.hurry();
    }

    pub fn is_stranded(&self) -> bool {
        self.failed && !self.settings.backlog_first
    }

    pub fn has_ended(&self) -> bool {
        self.is_stranded() || (self.closed && self.len() == 0)
    }

    fn batch_bytes(&self) -> u128 {
        limit(self.settings.batch_bytes).min(limit(self.settings.bytes))
    }

    pub fn is_due(&self) -> bool {
        let (count, bytes) = match self.settings.dispatch {
            true => (self.settings.capacity, limit(self.settings.bytes)),
            false => (self.settings.batch, self.batch_bytes()),
        };
        let full = self.len() >= count || self.queued_bytes() >= bytes;
        self.len() > 0 && (full || self.closed || self.refused || self.hurried > 0)
    }

    pub fn take_batch(&mut self) -> Vec<Record> {
        let (mut count, mut bytes) = (0, 0);
        for (record, cuts) in self.queued.iter().take(self.settings.batch) {
            bytes += weight([record]);
            if count > 0 && (bytes > self.batch_bytes() || *cuts != self.queued[0].1) {
                break;
            }
            count += 1;
        }
        self.take(count, Fate::Held)
    }

    pub fn drain(&mut self) -> Vec<Record> {
        self.take(self.len(), Fate::Abandoned)
    }

    fn take(&mut self, count: usize, fate_if_acknowledged: Fate) -> Vec<Record> {
        let records = Vec::from_iter(self.queued.drain(..count).map(|(record, _)| record));
        if count > 0 {
            self.hurried = self.hurried.saturating_sub(count);
            self.refused = false;
            self.handouts.push(Handout {
                records: records.clone(),
                fate: match self.settings.acknowledged {
                    true => fate_if_acknowledged,
                    false => Fate::Delivered,
                },
                marked: false,
            });
        }
        records
    }

    pub fn settle(&mut self, index: usize, fate: Fate, marked: bool) {
        self.handouts[index].fate = fate;
        self.handouts[index].marked = marked;
        self.refused = false;
    }
}
