//! How the working tree compares with the faster release in one case.

use std::fmt;

use crate::case::{FIRST, Quantity, SECOND, TREE};
use crate::common::rounds::decimals;
use crate::table::Table;

/// The least speed that passes, as a part of the faster release's.
pub const FLOOR: f64 = 0.95;

/// A speed below this is too far from the floor for noise to be the cause.
const CLEAR_MISS: f64 = 0.75;

#[derive(Clone, Copy)]
pub struct Score {
    /// Above 1 if the working tree is faster, for times as well as for rates.
    pub speed: f64,
    tree: f64,
    release: f64,
}

impl Score {
    /// `None` if the filters left out the working tree or both releases.
    pub fn of(table: &Table, quantity: Quantity) -> Option<Self> {
        let tree = table.mean(TREE)?.median;
        let against = |name| {
            let release = table.mean(name)?.median;
            let speed = match quantity {
                Quantity::Rate(_) => tree / release,
                Quantity::Wake => release / tree,
            };
            Some(Self {
                speed,
                tree,
                release,
            })
        };
        let scores = [FIRST, SECOND].into_iter().filter_map(against);
        scores.min_by(|a, b| a.speed.total_cmp(&b.speed))
    }

    pub fn is_below_floor(self) -> bool {
        self.speed < FLOOR
    }

    pub fn is_near_miss(self) -> bool {
        (CLEAR_MISS..FLOOR).contains(&self.speed)
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounded down, so that a miss is never printed as the floor itself.
        let speed = (self.speed * 100.0).floor() / 100.0;
        let Self { tree, release, .. } = self;
        let digits = decimals(tree.max(*release));
        write!(f, "**{speed:.2}** ({tree:.digits$}, {release:.digits$})")
    }
}
