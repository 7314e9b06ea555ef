//! The checkpoint. REFERENCE.md describes its format, which later releases must keep reading.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};

use crate::chunks::Chunks;
use crate::event::{Bookmark, Fingerprint, Place, Position};
use crate::filter::Filter;
use crate::source::Origin;

/// One that lists chunks has the second, so that a release which knows of none refuses it.
const VERSIONS: [u64; 2] = [1, 2];

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The random id that starts each line of the output.
    pub stream: String,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub progress: Progress,
    #[serde(default, skip_serializing_if = "Filter::is_everything")]
    pub filter: Filter,
    /// The run that may write to a broker, which has no locks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

/// The first `output_length` bytes or messages of the output are the changes up to a bookmark.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub output_length: u64,
    /// `None` until the snapshot is complete.
    pub position: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_change: Option<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chunks: Option<Chunked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunked {
    /// How far the binlog has been read for the chunks that are finished.
    position: Position,
    #[serde(flatten)]
    pub chunks: Arc<Chunks>,
}

impl Progress {
    pub fn new(output_length: u64, bookmark: &Bookmark) -> Self {
        let position = || bookmark.position.clone();
        Self {
            output_length,
            position: (!bookmark.is_copying()).then(position),
            chunks: bookmark.chunks.clone().map(|chunks| Chunked {
                position: position(),
                chunks,
            }),
            fingerprint: bookmark.fingerprint,
            last_change: bookmark.last_change,
        }
    }

    /// Where to resume reading, unless a snapshot has to start anew.
    pub fn bookmark(&self) -> Option<Bookmark> {
        let chunked = self.chunks.as_ref();
        Some(Bookmark {
            position: chunked
                .map(|chunked| &chunked.position)
                .or(self.position.as_ref())?
                .clone(),
            chunks: chunked.map(|chunked| chunked.chunks.clone()),
            fingerprint: self.fingerprint,
            last_change: self.last_change,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<C> {
    version: u64,
    #[serde(flatten)]
    checkpoint: C,
    crc32: u32,
}

impl Checkpoint {
    pub fn new(origin: Origin) -> Self {
        Self {
            stream: random_id(),
            origin,
            progress: Progress::default(),
            filter: Filter::default(),
            owner: None,
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        const DAMAGED: &str =
            "it is damaged. Restore it, or take a new snapshot with a new --output";
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        ensure!(!is_malformed, DAMAGED);
        let json: serde_json::Value = serde_json::from_str(&text).context(DAMAGED)?;
        let version = json["version"].as_u64().context(DAMAGED)?;
        ensure!(
            VERSIONS.contains(&version),
            "it has version {version}, and this release reads only versions 1 and 2"
        );
        let stored = Stored::<Self>::deserialize(json).context(DAMAGED)?;
        ensure!(stored.crc32 == stored.checkpoint.crc32()?, DAMAGED);
        Ok(stored.checkpoint)
    }

    pub fn to_json(&self) -> Result<String> {
        let stored = Stored {
            version: VERSIONS[usize::from(self.progress.chunks.is_some())],
            checkpoint: self,
            crc32: self.crc32()?,
        };
        // A list of thousands of tables has to fit into a broker's message.
        Ok(match self.progress.chunks {
            Some(_) => serde_json::to_string(&stored)?,
            None => serde_json::to_string_pretty(&stored)?,
        } + "\n")
    }

    /// Takes the lists of a new run, and the bookmark at which that resumes, if it does.
    pub fn restart(&mut self, filter: Filter, bookmark: Option<&Bookmark>) {
        self.filter = filter;
        if let Some(bookmark) = bookmark {
            self.progress = Progress::new(self.progress.output_length, bookmark);
        }
    }

    pub fn check_origin(&self, origin: &Origin) -> Result<()> {
        let theirs = &self.origin;
        ensure!(theirs == origin, "it holds {theirs}, not {origin}");
        Ok(())
    }

    fn crc32(&self) -> Result<u32> {
        let position = self.progress.position.as_ref();
        let values: [&str; _] = [
            &self.stream,
            &self.origin.server_uuid,
            &self.origin.database,
            &self.progress.output_length.to_string(),
            &position.map(Position::to_string).unwrap_or_default(),
        ];
        let mut text = values.join("\n");
        if let Some(chunks) = &self.progress.chunks {
            text = format!("{text}\n{}", serde_json::to_string(chunks)?);
        }
        Ok(crc32fast::hash(text.as_bytes()))
    }
}

pub fn random_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../../tests/fixtures/version-1.checkpoint");

    fn refusal(text: &str) -> String {
        Checkpoint::parse(text.as_bytes())
            .err()
            .unwrap()
            .to_string()
    }

    #[test]
    fn version_1_is_read() {
        let checkpoint = Checkpoint::parse(VERSION_1.as_bytes()).unwrap();
        assert_eq!(checkpoint.stream, "5f0c2a9e71d4b836");
        assert_eq!(
            checkpoint.origin.to_string(),
            "database shop of server 3e11fa47-71ca-11e1-9e33-c80aa9429562"
        );
        assert_eq!(checkpoint.progress.output_length, 48213);
        let position = checkpoint.progress.position.unwrap();
        assert_eq!(position.to_string(), "binlog.000007:1942");
    }

    #[test]
    fn version_2_is_read_and_written_back_as_it_is() {
        const VERSION_2: &str = include_str!("../../tests/fixtures/version-2.checkpoint");
        let checkpoint = Checkpoint::parse(VERSION_2.as_bytes()).unwrap();
        let bookmark = checkpoint.progress.bookmark().unwrap();
        assert!(bookmark.is_copying() && bookmark.position.pos == 1942);
        assert_eq!(checkpoint.to_json().unwrap(), VERSION_2);
    }

    #[test]
    fn a_byte_order_mark_is_followed() {
        let marked = format!("\u{feff}{VERSION_1}");
        let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [marked.as_bytes(), &utf16] {
            let checkpoint = Checkpoint::parse(bytes).unwrap();
            assert_eq!(checkpoint.progress.output_length, 48213);
        }
    }

    #[test]
    fn an_unknown_version_is_named() {
        assert!(refusal(r#"{"version": 3}"#).contains("it has version 3"));
    }

    #[test]
    fn every_truncation_and_changed_value_is_damage() {
        for length in 0..VERSION_1.trim_end().len() {
            assert!(refusal(&VERSION_1[..length]).contains("damaged"));
        }
        for value in [
            "5f0c", "3e11", "shop", "48213", "000007", "1942", "position",
        ] {
            assert!(refusal(&VERSION_1.replace(value, "1")).contains("damaged"));
        }
    }
}
