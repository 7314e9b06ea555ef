//! The queue as plain lists, with nothing packed, cached or concurrent. Where the contract leaves
//! a choice, the model accepts either and follows the queue.

use std::collections::{BTreeMap, VecDeque};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub capacity: usize,
    pub batch: usize,
    /// Zero is no limit, here and below.
    pub bytes: usize,
    pub batch_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub limits: Limits,
    pub acknowledged: bool,
    pub redeliver: bool,
    pub backlog_first: bool,
    /// A dispatch interval whose first tick never comes.
    pub dispatch: bool,
}

/// The source of all records that did not come through a lane.
pub const PLAIN: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub id: usize,
    pub size: usize,
    /// Order is promised only among the records of one source.
    pub source: usize,
}

/// A count of records, and their bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount(pub usize, pub u128);

impl Amount {
    pub fn of<'r>(records: impl IntoIterator<Item = &'r Record>) -> Self {
        let weight = |record: &Record| (record.size as u128).min((128 << 30) - 1);
        records
            .into_iter()
            .map(|record| Self(1, weight(record)))
            .fold(Self(0, 0), Self::plus)
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.min(other.1))
    }

    pub fn is_within(self, limit: Self) -> bool {
        self.0 <= limit.0 && self.1 <= limit.1
    }

    fn reaches(self, limit: Self) -> bool {
        self.0 >= limit.0 || self.1 >= limit.1
    }
}

/// What the contract says of something: that it is so, that it may be, or that it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    No,
    Maybe,
    Yes,
}

impl Promise {
    pub fn new(must: bool, may: bool) -> Self {
        match (must, may) {
            (true, _) => Self::Yes,
            (_, true) => Self::Maybe,
            _ => Self::No,
        }
    }

    pub fn allows(self, fact: bool) -> bool {
        self != if fact { Self::No } else { Self::Yes }
    }
}

/// The settled ones are in order, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Held,
    Returned,
    Delivered,
    Rejected,
    Abandoned,
}

/// Records that left together.
pub struct Handout {
    pub records: Vec<Record>,
    pub amount: Amount,
    pub offset: usize,
    pub attempts: u32,
    pub fate: Fate,
    /// The receipts that are out, and the worst fate of those that were.
    pub shares: (usize, Fate),
    /// Whether it was acknowledged through the watermark, with its index as the position.
    pub marked: bool,
    /// The rank of the earliest of its records, in the order of acceptance.
    pub first_rank: usize,
}

struct Queued {
    record: Record,
    /// How many records were accepted before it, and how many cuts were made.
    rank: usize,
    cuts: usize,
}

pub struct Model {
    pub settings: Settings,
    /// By source. No list is empty.
    queued: BTreeMap<usize, VecDeque<Queued>>,
    level: Amount,
    pub held_bytes: u128,
    pub accepted: usize,
    pub handouts: Vec<Handout>,
    cuts: usize,
    /// A flush or a cut has made the records below this rank due.
    hurried: usize,
    /// Whether a refusal still makes a batch due.
    refused: Promise,
    pub closed: bool,
    pub failed: bool,
    /// Whether polls return the failure instead of the backlog.
    pub stranded: bool,
    pub peak: Amount,
}

fn byte_limit(bytes: usize) -> u128 {
    if bytes == 0 { u128::MAX } else { bytes as u128 }
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            queued: BTreeMap::new(),
            level: Amount::default(),
            held_bytes: 0,
            accepted: 0,
            handouts: Vec::new(),
            cuts: 0,
            hurried: 0,
            refused: Promise::No,
            closed: false,
            failed: false,
            stranded: false,
            peak: Amount::default(),
        }
    }

    pub fn limit(&self) -> Amount {
        let limits = self.settings.limits;
        Amount(limits.capacity, byte_limit(limits.bytes))
    }

    fn batch_limit(&self) -> Amount {
        let (limits, queue) = (self.settings.limits, self.limit());
        Amount(
            limits.batch.min(queue.0),
            byte_limit(limits.batch_bytes).min(queue.1),
        )
    }

    pub fn len(&self) -> usize {
        self.level.0
    }

    pub fn taken(&self) -> usize {
        self.accepted - self.len()
    }

    /// The records of batches that have come back.
    pub fn returned(&self) -> usize {
        self.with_fate(Fate::Returned).map(|h| h.amount.0).sum()
    }

    /// What the peaks follow: the queued records, and the bytes of batches that are not settled.
    pub fn admitted(&self) -> Amount {
        self.level.plus(Amount(0, self.held_bytes))
    }

    /// What counts against the limits.
    pub fn charged(&self) -> Amount {
        self.admitted().plus(Amount(self.returned(), 0))
    }

    pub fn with_fate(&self, fate: Fate) -> impl Iterator<Item = &Handout> {
        self.handouts
            .iter()
            .filter(move |handout| handout.fate == fate)
    }

    fn has(&self, fate: Fate) -> bool {
        self.with_fate(fate).next().is_some()
    }

    /// The unbroken start of the stream that a watermark passes.
    pub fn passed(&self) -> &[Handout] {
        let is_passed = |h: &&Handout| matches!(h.fate, Fate::Delivered | Fate::Rejected);
        &self.handouts[..self.handouts.iter().take_while(is_passed).count()]
    }

    /// Whether a record below this rank is still queued.
    pub fn queues_any_before(&self, rank: usize) -> bool {
        self.heads().any(|queued| queued.rank < rank)
    }

    fn heads(&self) -> impl Iterator<Item = &Queued> {
        self.queued.values().map(|list| &list[0])
    }

    /// Whether `amount` fits under `limit`, beside the records and `others`.
    pub fn fits(&self, amount: Amount, others: Amount, limit: Amount) -> bool {
        let used = self.charged().plus(others);
        let alone = amount.0 == 1 && used.is_within(Amount(0, 0));
        alone || used.plus(amount).is_within(limit)
    }

    /// Whether `amount` may be accepted under `limit`, if `excused` of the records that have come
    /// back do not count. Those that have no bytes need not keep an oversized record out.
    pub fn may_fit(&self, amount: Amount, limit: Amount, excused: usize) -> bool {
        let returned = Amount(self.returned().saturating_sub(excused), 0);
        let total = self.admitted().plus(returned).plus(amount);
        let alone = amount.0 == 1 && self.admitted().is_within(Amount(0, 0));
        total.0 <= limit.0 && (alone || total.1 <= limit.1)
    }

    pub fn accept(&mut self, record: Record) {
        assert!(!self.closed, "{record:?} was accepted after the close");
        let queued = Queued {
            record,
            rank: self.accepted,
            cuts: self.cuts,
        };
        self.queued
            .entry(record.source)
            .or_default()
            .push_back(queued);
        self.accepted += 1;
        self.level = self.level.plus(Amount::of([&record]));
        self.peak = self.peak.max(self.admitted());
    }

    /// With nothing queued, there is no batch that a refusal must make due.
    pub fn refuse(&mut self) {
        self.refused = self.refused.max(Promise::new(self.len() > 0, true));
    }

    pub fn hurry(&mut self) {
        self.hurried = self.accepted;
    }

    pub fn cut(&mut self) {
        self.cuts += 1;
        self.hurry();
    }

    /// Whether polls return the end. `whole` says whether a batch is out that could come back.
    pub fn has_ended(&self, whole: bool) -> Promise {
        let empty = self.closed && self.len() == 0 && !self.has(Fate::Returned);
        let waits = |out| self.settings.redeliver && out;
        Promise::new(
            self.stranded || (empty && !waits(self.has(Fate::Held))),
            empty && !waits(whole),
        )
    }

    /// `blocked` says whether a producer is waiting for room.
    pub fn is_due(&self, blocked: bool) -> Promise {
        if self.has(Fate::Returned) || self.len() == 0 {
            return Promise::new(self.has(Fate::Returned), false);
        }
        let full = if self.settings.dispatch {
            self.limit()
        } else {
            self.batch_limit()
        };
        let urged = blocked || self.closed || self.queues_any_before(self.hurried);
        Promise::new(urged || self.level.reaches(full), false).max(self.refused)
    }

    fn pop(&mut self, record: Record) -> Queued {
        let list = self
            .queued
            .get_mut(&record.source)
            .expect("a record from nowhere");
        let queued = list.pop_front().unwrap();
        assert_eq!(queued.record, record, "lost, doubled or reordered");
        if list.is_empty() {
            self.queued.remove(&record.source);
        }
        self.level = self.level.minus(Amount::of([&record]));
        queued
    }

    /// Checks a batch that is not empty and returns the index of its handout.
    pub fn take_batch(&mut self, records: &[Record]) -> usize {
        if let Some(index) = self.handouts.iter().position(|h| h.fate == Fate::Returned) {
            let handout = &mut self.handouts[index];
            assert_eq!(records, handout.records);
            (handout.fate, handout.attempts) = (Fate::Held, handout.attempts + 1);
            self.refused = self.refused.min(Promise::Maybe);
            return index;
        }
        let cuts = self.heads().map(|queued| queued.cuts).min();
        let popped = Vec::from_iter(records.iter().map(|&record| self.pop(record)));
        assert!(
            popped.iter().all(|queued| Some(queued.cuts) == cuts),
            "across a cut"
        );
        let (amount, limit) = (Amount::of(records), self.batch_limit());
        assert!(
            amount.0 == 1 || amount.is_within(limit),
            "too large a batch"
        );
        // Any source's next record may have been next in line, and ended the batch.
        let next = Vec::from_iter(self.heads().filter(|queued| Some(queued.cuts) == cuts));
        let ends = |queued: &&Queued| !amount.plus(Amount::of([&queued.record])).is_within(limit);
        assert!(
            next.is_empty() || next.iter().any(ends),
            "too small a batch"
        );
        self.hand_out(&popped, Fate::Held);
        self.handouts.len() - 1
    }

    pub fn drain(&mut self, mut records: &[Record]) {
        while let Some(index) = self.handouts.iter().position(|h| h.fate == Fate::Returned) {
            let rest = records.strip_prefix(&*self.handouts[index].records);
            records = rest.expect("a batch that came back is missing");
            self.settle(index, Fate::Abandoned);
        }
        assert_eq!(records.len(), self.len());
        let popped = Vec::from_iter(records.iter().map(|&record| self.pop(record)));
        if !popped.is_empty() {
            self.hand_out(&popped, Fate::Abandoned);
        }
    }

    fn hand_out(&mut self, popped: &[Queued], fate_if_acknowledged: Fate) {
        let records = Vec::from_iter(popped.iter().map(|queued| queued.record));
        let amount = Amount::of(&records);
        let fate = if self.settings.acknowledged {
            fate_if_acknowledged
        } else {
            Fate::Delivered
        };
        self.held_bytes += if fate == Fate::Held { amount.1 } else { 0 };
        self.refused = Promise::No;
        self.handouts.push(Handout {
            offset: self.taken() - records.len(),
            records,
            amount,
            attempts: 1,
            fate,
            shares: (1, Fate::Delivered),
            marked: false,
            first_rank: popped.iter().map(|queued| queued.rank).min().unwrap(),
        });
    }

    /// A producer that is still blocked when a batch leaves counts as refused again, or may.
    pub fn note_blocked(&mut self) {
        self.refused = self.refused.max(Promise::Maybe);
    }

    /// Settles one share, and returns the batch's fate, which is `Held` until the last.
    pub fn settle(&mut self, index: usize, fate: Fate) -> Fate {
        let handout = &mut self.handouts[index];
        handout.shares = (handout.shares.0 - 1, handout.shares.1.max(fate));
        if handout.shares.0 == 0 {
            handout.fate = handout.shares.1;
            self.held_bytes -= handout.amount.1;
        }
        handout.fate
    }
}
