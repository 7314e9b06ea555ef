//! Results, and their form in the docs.

use std::fmt::{self, Write};

use crate::common::rounds::{Summary, geometric_mean, interleave};

pub const OURS: &str = "change-event-queue";
pub const TUNED: &str = "tuned mutex";
pub const RTRB: &str = "rtrb";

/// How often each contender runs for one figure, unless `ROUNDS` says otherwise.
pub fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(9, |text| text.parse().expect("ROUNDS is a number"))
}

/// A row for each contender, ours first, and a column for each case.
pub struct Table {
    pub unit: &'static str,
    pub columns: Vec<String>,
    pub rows: Vec<(&'static str, Vec<Option<Summary>>)>,
    ratios: String,
}

impl Table {
    pub fn new(unit: &'static str, contenders: impl IntoIterator<Item = &'static str>) -> Self {
        Self {
            unit,
            columns: Vec::new(),
            rows: contenders
                .into_iter()
                .map(|name| (name, Vec::new()))
                .collect(),
            ratios: String::new(),
        }
    }

    /// Adds columns from one set of interleaved runs. `sample` gives a row's figure for each
    /// column, or `None` if that contender cannot take part.
    pub fn measure<const N: usize>(
        &mut self,
        columns: [impl ToString; N],
        sample: impl FnMut(usize) -> Option<[f64; N]>,
    ) {
        let samples = interleave(rounds(), self.rows.len(), sample);
        for (index, column) in columns.iter().enumerate() {
            self.columns.push(column.to_string());
            for ((_, cells), samples) in self.rows.iter_mut().zip(&samples) {
                let figures = samples
                    .iter()
                    .map(|sample| sample.map(|figures| figures[index]));
                cells.push(figures.collect::<Option<_>>().map(Summary::of));
            }
        }
    }

    /// Adds a row with the first row over the highest of the rows that `rival` picks.
    pub fn with_ratio(mut self, label: &str, rival: impl Fn(&str) -> bool) -> Self {
        let ratios = Vec::from_iter((0..self.columns.len()).map(|column| {
            let rivals = self.rows[1..].iter().filter(|(name, _)| rival(name));
            let medians = rivals.filter_map(|(_, cells)| Some(cells[column]?.median));
            self.rows[0].1[column].unwrap().median / medians.fold(0.0, f64::max)
        }));
        let digits = |ratio: f64| if ratio < 0.1 { 3 } else { 2 };
        let cells = ratios
            .iter()
            .map(|&ratio| format!(" **{ratio:.*}** |", digits(ratio)));
        let mean = match self.columns.iter().all(|column| column.contains('×')) && ratios.len() > 1
        {
            true => format!(" (geometric mean **{:.2}**)", geometric_mean(&ratios)),
            false => String::new(),
        };
        writeln!(
            self.ratios,
            "| ours ÷ {label}{mean} |{}",
            String::from_iter(cells)
        )
        .unwrap();
        self
    }

    pub fn against(self, rival: &str) -> Self {
        self.with_ratio(rival, |name| name == rival)
    }

    /// The best peer is the fastest other contender in each column, either mutex included. rtrb is
    /// a yardstick and no peer, since it cannot block.
    pub fn against_best_peer(self) -> Self {
        self.with_ratio("best peer", |name| name != RTRB && !name.starts_with(OURS))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| {} | {} |", self.unit, self.columns.join(" | "))?;
        writeln!(f, "| --- |{}", " ---: |".repeat(self.columns.len()))?;
        for (name, cells) in &self.rows {
            let cells = cells
                .iter()
                .map(|cell| cell.map_or(String::new(), |cell| cell.to_string()));
            writeln!(f, "| {name} | {} |", Vec::from_iter(cells).join(" | "))?;
        }
        f.write_str(&self.ratios)
    }
}
