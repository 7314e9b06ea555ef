//! The names of the folder's files.

use std::fmt;

use super::NUMBERS;

pub(crate) const VERSION_PREFIX: &str = "format-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Version,
    Progress,
    Segment { first: u64, is_kept: bool },
}

impl Name {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let segment = text.split_once('.').and_then(|(number, kind)| {
            let first = number.parse().ok().filter(|&first| first < NUMBERS)?;
            let is_kept = kind == "kept";
            Some(Self::Segment { first, is_kept })
        });
        let mut candidates = [Self::Version, Self::Progress].into_iter().chain(segment);
        candidates.find(|name| name.to_string() == text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Version => write!(f, "{VERSION_PREFIX}1"),
            Self::Progress => f.write_str("progress"),
            Self::Segment { first, is_kept } => {
                write!(f, "{first:020}.{}", if is_kept { "kept" } else { "log" })
            }
        }
    }
}
