//! How a batch ends.

use super::completion::{Tickets, complete};
use crate::error::{Failure, FlushError};
use crate::wait::Wakeups;

/// Why records will never count as delivered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    Abandoned,
    NoConsumer,
}

impl From<Loss> for FlushError {
    fn from(loss: Loss) -> Self {
        match loss {
            Loss::Abandoned => Self::Abandoned,
            Loss::NoConsumer => Self::NoConsumer,
        }
    }
}

#[derive(Default)]
pub(crate) enum Fate {
    #[default]
    Delivered,
    Rejected(Failure),
    Lost(Loss),
}

impl Fate {
    pub(crate) fn is_worse_than(&self, other: &Self) -> bool {
        let rank = |fate: &Self| match fate {
            Self::Delivered => 0,
            Self::Rejected(_) => 1,
            Self::Lost(_) => 2,
        };
        rank(self) > rank(other)
    }

    pub(crate) fn answer(&self, tickets: Tickets, wakeups: &mut Wakeups) {
        let outcome = match self {
            Self::Delivered => Ok(()),
            Self::Rejected(failure) => Err(FlushError::Rejected(failure.clone())),
            Self::Lost(loss) => Err((*loss).into()),
        };
        complete(tickets, &outcome, wakeups);
    }
}
