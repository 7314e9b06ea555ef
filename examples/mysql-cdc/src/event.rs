//! What travels through the queue.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A row as a JSON object. It is encoded before it is queued, so its size is known.
pub type Row = Box<RawValue>;

pub enum Event {
    /// A line of the output.
    Change(Box<Envelope>),
    /// The end of the snapshot or of a transaction: reading can resume here.
    Boundary(Position),
}

impl Event {
    pub fn change(change: Change, source: Source) -> Self {
        let ts_ms = now_ms();
        Self::Change(Box::new(Envelope {
            change,
            source,
            ts_ms,
        }))
    }

    /// The bytes that this event keeps in memory.
    pub fn size(&self) -> usize {
        let heap = match self {
            Self::Change(envelope) => {
                size_of::<Envelope>() + envelope.change.size() + envelope.source.size()
            }
            Self::Boundary(position) => position.file.len(),
        };
        size_of::<Self>() + heap
    }
}

#[derive(Serialize)]
pub struct Envelope {
    #[serde(flatten)]
    pub change: Change,
    pub source: Source,
    ts_ms: u64,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Change {
    Row {
        before: Option<Row>,
        after: Option<Row>,
        op: Op,
    },
    Schema {
        ddl: String,
    },
}

impl Change {
    fn size(&self) -> usize {
        match self {
            Self::Row { before, after, .. } => {
                before.iter().chain(after).map(|row| row.get().len()).sum()
            }
            Self::Schema { ddl } => ddl.len(),
        }
    }
}

#[derive(Serialize)]
pub enum Op {
    #[serde(rename = "r")]
    Read,
    #[serde(rename = "c")]
    Create,
    #[serde(rename = "u")]
    Update,
    #[serde(rename = "d")]
    Delete,
}

/// Where and when a change was made.
#[derive(Clone, Serialize)]
pub struct Source {
    pub db: String,
    pub table: Option<String>,
    #[serde(flatten)]
    pub position: Position,
    pub snapshot: Snapshot,
    pub ts_ms: u64,
}

impl Source {
    fn size(&self) -> usize {
        self.db.len() + self.table.as_deref().map_or(0, str::len) + self.position.file.len()
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Snapshot {
    True,
    Last,
    False,
}

/// A place in the binlog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub file: String,
    pub pos: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.pos)
    }
}

pub fn now_ms() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_millis() as u64
}
