//! What a poll returns.

use std::sync::Arc;

use super::origin::Origin;
use crate::state::Claim;
use crate::storage::Contents;

/// All that a batch is made of. An empty one has only its contents.
pub(crate) struct Handout<T> {
    pub(crate) contents: Contents<T>,
    pub(crate) claim: Option<Claim>,
    pub(crate) origin: Option<Arc<Origin<T>>>,
}

impl<T> Handout<T> {
    pub(super) fn new(contents: Contents<T>, claim: Claim, origin: &Arc<Origin<T>>) -> Self {
        Self {
            contents,
            claim: Some(claim),
            origin: Some(Arc::clone(origin)),
        }
    }

    pub(super) fn empty(offset: u64, dropped: u64) -> Self {
        Self {
            contents: Contents::empty(offset, dropped),
            claim: None,
            origin: None,
        }
    }
}
