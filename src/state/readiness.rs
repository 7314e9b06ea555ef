//! What makes a batch due, apart from its size and its age.

#[derive(Default)]
pub(crate) struct Readiness {
    /// A producer has been turned away since the last batch left.
    refused: bool,
    /// The records before this position are due, because of a flush, a cut or a tick.
    due_until: u64,
    /// A consumer has popped the next batch ahead.
    has_head_start: bool,
}

impl Readiness {
    pub(super) fn was_refused(&self) -> bool {
        self.refused
    }

    pub(crate) fn note_refusal(&mut self) {
        self.refused = true;
    }

    /// Notes that records have left, or that an empty queue has room again.
    pub(super) fn note_release(&mut self) {
        self.refused = false;
        self.has_head_start = false;
    }

    pub(super) fn due_until(&self) -> u64 {
        self.due_until
    }

    pub(super) fn hurry(&mut self, until: u64) {
        self.due_until = until;
    }

    pub(super) fn has_head_start(&self) -> bool {
        self.has_head_start
    }

    pub(crate) fn note_head_start(&mut self) {
        self.has_head_start = true;
    }
}
