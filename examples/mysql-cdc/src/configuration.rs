//! The settings file.

use std::num::NonZero;
use std::path::Path;

use anyhow::{Context, Error, Result};
use change_event_queue::Config;

use crate::filter::{self, Filter};
use crate::settings;

const IN_CHUNKS: &str = "scan.incremental.snapshot.enabled";
const CHUNK_SIZE: &str = "scan.incremental.snapshot.chunk.size";
const MAY_JOIN: &str = "scan.newly-added-table.enabled";

/// Flink CDC's default.
const DEFAULT_CHUNK_SIZE: NonZero<u64> = NonZero::new(8096).unwrap();

pub struct Configuration {
    pub queue: Config,
    pub filter: Filter,
    pub in_chunks: bool,
    pub chunk_size: NonZero<u64>,
    /// Whether a table that joins the lists is copied.
    pub may_join: bool,
}

impl Configuration {
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Self::new(Config::default(), Default::default());
        };
        let keys = [
            filter::INCLUDE,
            filter::EXCLUDE,
            IN_CHUNKS,
            CHUNK_SIZE,
            MAY_JOIN,
        ];
        let (queue, values) = settings::load_with(path, keys).map_err(Error::from_boxed)?;
        Self::new(queue, values).with_context(|| path.display().to_string())
    }

    fn new(
        queue: Config,
        [include, exclude, in_chunks, size, may_join]: [Option<String>; 5],
    ) -> Result<Self> {
        let switch = |key, text: Option<String>| match text {
            Some(text) => text
                .to_lowercase()
                .parse()
                .ok()
                .with_context(|| format!("{key} must be true or false")),
            None => Ok(false),
        };
        let (in_chunks, may_join) = (switch(IN_CHUNKS, in_chunks)?, switch(MAY_JOIN, may_join)?);
        let chunk_size = match size.map(|text| text.parse().ok()) {
            Some(size) if size.is_some() || in_chunks || may_join => {
                size.with_context(|| format!("{CHUNK_SIZE} must be a whole number from 1 up"))?
            }
            _ => DEFAULT_CHUNK_SIZE,
        };
        let filter = Filter::new(include, exclude)?;
        Ok(Self {
            queue,
            filter,
            in_chunks,
            chunk_size,
            may_join,
        })
    }
}
