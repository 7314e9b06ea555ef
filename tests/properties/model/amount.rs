//! Amounts of records.

use super::Record;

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

    pub fn reaches(self, limit: Self) -> bool {
        self.0 >= limit.0 || self.1 >= limit.1
    }
}
