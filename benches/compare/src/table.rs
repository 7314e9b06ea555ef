//! Results: how they are sampled, and how they are printed.

use std::collections::HashMap;
use std::time::Duration;
use std::{env, fmt};

use crate::common::rounds::{Summary, decimals, geometric_mean, interleave};

pub const RATE: &str = "million records/s";

/// The fastest contender in each column that is neither ours nor rtrb, either mutex included.
pub const BEST_PEER: &str = "best peer";

/// It marks the hardware's limit and is no peer, since it cannot block.
pub const RTRB: &str = "rtrb, a ring each";

/// The environment variables that leave out rows and columns.
const FILTERS: [&str; 2] = ["CONTENDERS", "CASES"];

/// How long one sample of a rate should take.
const SAMPLE: Duration = Duration::from_millis(100);

/// How often each contender runs for one figure: as `ROUNDS` says, or else `default` times.
fn rounds(default: usize) -> usize {
    let parse = |text: String| text.parse().ok().filter(|&rounds| rounds > 0);
    env::var("ROUNDS").map_or(default, |text| {
        parse(text).expect("ROUNDS is a number above 0")
    })
}

pub fn filter_in_effect() -> Option<&'static str> {
    FILTERS.into_iter().find(|name| env::var_os(name).is_some())
}

/// Whether `filter` is unset, or one of the words between its commas matches.
fn passes(filter: &str, matches: impl Fn(&str) -> bool) -> bool {
    env::var(filter).map_or(true, |words| words.split(',').map(str::trim).any(matches))
}

fn is_wanted_case(column: &str) -> bool {
    let typed = |text: &str| text.replace('×', "x");
    passes(FILTERS[1], |word| typed(column).starts_with(&typed(word)))
}

/// How many records `time` moves in one sample, found by runs that are not counted.
fn sample_size(time: impl Fn(u64) -> Option<Duration>) -> Option<u64> {
    let mut records = 2048;
    loop {
        let mut taken = time(records)?;
        if taken >= SAMPLE / 5 {
            // One stall of the host must not shrink every sample.
            taken = taken.min(time(records)?);
        }
        if taken >= SAMPLE / 5 {
            let fitting = records as f64 * SAMPLE.div_duration_f64(taken);
            return Some((fitting as u64).max(records));
        }
        records *= 3;
    }
}

/// A row for each contender, and a column for each case. The names of ours begin with "our".
pub struct Table {
    pub unit: &'static str,
    pub columns: Vec<String>,
    pub rows: Vec<(&'static str, Vec<Option<Summary>>)>,
    ratios: Vec<(&'static str, &'static str)>,
    wants_mean: bool,
    default_rounds: usize,
    /// Every sample so far, by row and column.
    samples: HashMap<(&'static str, usize), Vec<Option<f64>>>,
}

impl Table {
    pub fn new(unit: &'static str, contenders: &[&'static str]) -> Self {
        let wanted = |name: &&&str| passes(FILTERS[0], |word| name.contains(word));
        let rows = contenders.iter().filter(wanted);
        Self {
            unit,
            columns: Vec::new(),
            rows: rows.map(|&name| (name, Vec::new())).collect(),
            ratios: Vec::new(),
            wants_mean: false,
            default_rounds: 9,
            samples: HashMap::new(),
        }
    }

    /// A column for each of `tables`, which have the same rows, with the means of that table.
    /// The best peer's is the mean of the best in each of that table's columns.
    pub fn of_means(tables: &[(String, Self)]) -> Self {
        let (_, first) = &tables[0];
        let names = first.rows.iter().map(|(name, _)| *name).chain([BEST_PEER]);
        let means = |name| tables.iter().map(|(_, table)| table.mean(name)).collect();
        Self {
            columns: tables.iter().map(|(column, _)| column.clone()).collect(),
            rows: names.map(|name| (name, means(name))).collect(),
            ..Self::new(first.unit, &[])
        }
    }

    pub fn with_default_rounds(mut self, rounds: usize) -> Self {
        self.default_rounds = rounds;
        self
    }

    /// Adds columns from one set of interleaved runs. `sample` gives a contender's figure for each
    /// column, or `None` if it cannot take part. A column that is measured again pools its samples.
    pub fn measure<const N: usize>(
        &mut self,
        columns: [impl ToString; N],
        mut sample: impl FnMut(&'static str) -> Option<[f64; N]>,
    ) {
        let columns = columns.map(|column| column.to_string());
        if !columns.iter().any(|column| is_wanted_case(column)) {
            return;
        }
        let rounds = rounds(self.default_rounds);
        let samples = interleave(rounds, self.rows.len(), |row| sample(self.rows[row].0));
        for (index, column) in columns.into_iter().enumerate() {
            let column = self.find_or_add_column(column);
            for ((name, cells), samples) in self.rows.iter_mut().zip(&samples) {
                let pool = self.samples.entry((name, column)).or_default();
                pool.extend(samples.iter().map(|sample| Some((*sample)?[index])));
                cells[column] = Option::from_iter(pool.iter().copied()).map(Summary::of);
            }
        }
    }

    fn find_or_add_column(&mut self, name: String) -> usize {
        if let Some(column) = self.columns.iter().position(|known| *known == name) {
            return column;
        }
        self.columns.push(name);
        for (_, cells) in &mut self.rows {
            cells.push(None);
        }
        self.columns.len() - 1
    }

    /// Adds a column of rates. `time` moves a number of records through a contender. Each gets as
    /// many as fill a sample, so that a slow one does not set the length of the comparison and a
    /// fast one is not done before its threads have spread over the cores.
    pub fn measure_rate(
        &mut self,
        column: impl ToString,
        time: impl Fn(&str, u64) -> Option<Duration>,
    ) {
        let mut sizes = HashMap::new();
        self.measure([column], |name| {
            let size = || sample_size(|records| time(name, records));
            let records = (*sizes.entry(name).or_insert_with(size))?;
            Some([records as f64 / time(name, records)?.as_secs_f64() / 1e6])
        });
    }

    /// Adds a row for each of `ours`, with its medians over those of `rival`.
    pub fn with_ratios(mut self, ours: &[&'static str], rival: &'static str) -> Self {
        self.ratios.extend(ours.iter().map(|&name| (name, rival)));
        self
    }

    /// Adds a last column with the geometric mean of the others.
    pub fn with_mean(mut self) -> Self {
        self.wants_mean = true;
        self
    }

    fn has_mean(&self) -> bool {
        self.wants_mean && self.columns.len() > 1
    }

    /// The geometric means of a row's medians and of its quartiles, if it has every column.
    pub fn mean(&self, row: &str) -> Option<Summary> {
        let cells = (0..self.columns.len()).map(|column| Some(self.cell(row, column)?.1));
        let cells = Option::<Vec<_>>::from_iter(cells).filter(|cells| !cells.is_empty())?;
        let mean =
            |part: fn(&Summary) -> f64| geometric_mean(&Vec::from_iter(cells.iter().map(part)));
        Some(Summary {
            low: mean(|cell| cell.low),
            median: mean(|cell| cell.median),
            high: mean(|cell| cell.high),
        })
    }

    fn has_row(&self, row: &str) -> bool {
        self.rows.iter().any(|(name, _)| *name == row)
    }

    /// The figure in a row and column, and the contender that it belongs to.
    fn cell(&self, row: &str, column: usize) -> Option<(&'static str, Summary)> {
        let stands_for_row = |name: &str| match row {
            BEST_PEER if !self.has_row(row) => name != RTRB && !name.starts_with("our "),
            _ => name == row,
        };
        let rows = self.rows.iter().filter(|(name, _)| stands_for_row(name));
        rows.filter_map(|(name, cells)| Some((*name, cells[column]?)))
            .max_by(|(_, a), (_, b)| a.median.total_cmp(&b.median))
    }

    /// A row's medians, and then their mean if the table has one.
    fn medians(&self, row: &str) -> Vec<Option<f64>> {
        let median = |column| Some(self.cell(row, column)?.1.median);
        let mut medians = Vec::from_iter((0..self.columns.len()).map(median));
        if self.has_mean() {
            medians.push(self.mean(row).map(|mean| mean.median));
        }
        medians
    }

    fn figures(&self, row: &str) -> Vec<Option<String>> {
        let figure = |column| match self.cell(row, column)? {
            (name, summary) if name == row => Some(summary.to_string()),
            (name, summary) => Some(format!("{name} {summary}")),
        };
        let mean = self.medians(row).into_iter().skip(self.columns.len());
        let mean = mean.map(|mean| mean.map(|mean| format!("{mean:.*}", decimals(mean))));
        (0..self.columns.len()).map(figure).chain(mean).collect()
    }

    fn ratios(&self, ours: &str, rival: &str) -> Vec<Option<String>> {
        let pairs = self.medians(ours).into_iter().zip(self.medians(rival));
        let ratios = pairs.map(|(ours, rival)| {
            let ratio = ours? / rival?;
            Some(format!("**{ratio:.*}**", if ratio < 0.1 { 3 } else { 2 }))
        });
        ratios.collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() || self.columns.is_empty() {
            return writeln!(f, "{} leave nothing to run", FILTERS.join(" and "));
        }
        let mut columns = self.columns.clone();
        columns.extend(self.has_mean().then(|| "mean".to_owned()));
        writeln!(f, "| {} | {} |", self.unit, columns.join(" | "))?;
        writeln!(f, "| --- |{}", " ---: |".repeat(columns.len()))?;

        let mut write_row = |name: &str, cells: Vec<Option<String>>| {
            if cells.iter().all(Option::is_none) {
                return Ok(());
            }
            let cells = Vec::from_iter(cells.into_iter().map(Option::unwrap_or_default));
            writeln!(f, "| {name} | {} |", cells.join(" | "))
        };
        let mut rivals = self.ratios.iter().map(|(_, rival)| rival);
        let best_peer = rivals.find(|&&rival| rival == BEST_PEER && !self.has_row(rival));
        for name in self.rows.iter().map(|(name, _)| name).chain(best_peer) {
            write_row(name, self.figures(name))?;
        }
        for (ours, rival) in &self.ratios {
            write_row(&format!("{ours} ÷ {rival}"), self.ratios(ours, rival))?;
        }
        Ok(())
    }
}
