//! The checkpoint file. The README describes its format, which later releases must keep reading.

use std::fmt;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::event::Position;

const VERSION: u64 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The random id that starts each line of the output.
    pub stream: String,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub progress: Progress,
}

/// What is being copied. A position means nothing on another server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub server_uuid: String,
    pub database: String,
}

/// The first `output_length` bytes of the output are the changes up to `position`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub output_length: u64,
    /// `None` until the snapshot is complete.
    pub position: Option<Position>,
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
            stream: format!("{:016x}", fastrand::u64(..)),
            origin,
            progress: Progress::default(),
        }
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let context = || format!("cannot read the checkpoint {}", path.display());
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => (Self::parse(&bytes.with_context(context)?).map(Some)).with_context(context),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        const DAMAGED: &str =
            "it is damaged. Restore it, or take a new snapshot with a new --output";
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let json: serde_json::Value = serde_json::from_slice(bytes).context(DAMAGED)?;
        let version = json["version"].as_u64().context(DAMAGED)?;
        ensure!(
            version == VERSION,
            "it has version {version}, and this release reads only version {VERSION}"
        );
        let stored = Stored::<Self>::deserialize(json).context(DAMAGED)?;
        ensure!(stored.crc32 == stored.checkpoint.crc32(), DAMAGED);
        Ok(stored.checkpoint)
    }

    /// Whenever the process or the machine stops, `path` has the old checkpoint or the new one.
    pub fn save(&self, path: &Path) -> Result<()> {
        let stored = Stored {
            version: VERSION,
            checkpoint: self,
            crc32: self.crc32(),
        };
        replace(path, &(serde_json::to_string_pretty(&stored)? + "\n"))
            .with_context(|| format!("cannot write the checkpoint {}", path.display()))
    }

    fn crc32(&self) -> u32 {
        let position = self.progress.position.as_ref();
        let values: [&str; _] = [
            &self.stream,
            &self.origin.server_uuid,
            &self.origin.database,
            &self.progress.output_length.to_string(),
            &position.map(Position::to_string).unwrap_or_default(),
        ];
        crc32fast::hash(values.join("\n").as_bytes())
    }
}

fn replace(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("checkpoint.tmp");
    let mut file = File::create(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    let directory = path.parent().context("it is in no directory")?;
    Ok(File::open(directory)?.sync_all()?)
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "database {} of server {}",
            self.database, self.server_uuid
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../tests/fixtures/version-1.checkpoint");

    fn refusal(text: &str) -> String {
        Checkpoint::parse(text.as_bytes()).unwrap_err().to_string()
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
    fn an_unknown_version_is_named() {
        assert!(refusal(r#"{"version": 2}"#).contains("it has version 2"));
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
