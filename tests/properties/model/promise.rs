//! Answers that the contract may leave open.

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
