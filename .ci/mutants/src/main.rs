//! Tries the mutants that cargo-mutants lists. It builds each by itself, which takes a day for this
//! workspace. Here all are in one build, and each meets only the tests that reach it, until one fails.
//!
//! `.ci/deep mutants` runs this in a copy of the tree, which it changes. The list comes on the standard
//! input, and the arguments go to cargo. It writes these into the folder above the copy:
//!
//! - `noticed.txt`, with the test that noticed each. A later run skips these, unless their code has changed;
//! - `missed.txt`;
//! - `apart.txt`, the mutants that cargo-mutants has to build after all.
//!
//! With `MUTANT_SECONDS`, a mutant meets only as many tests as fit into that time.

mod build;
mod source;
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::Result;

use crate::source::{Listed, Mutant, Source, Status};
use crate::tests::Test;

/// A mutant, and the switch that turns it on.
struct Trial<'s> {
    file: &'s str,
    site: u16,
    arm: usize,
    mutant: &'s Mutant,
    /// It stays the same when lines move.
    key: String,
}

fn main() -> Result<()> {
    let mut sources = read_sources(serde_json::from_reader(io::stdin().lock())?)?;
    let programs = build::build(&mut sources, &Vec::from_iter(env::args().skip(1)))?;
    let all = trials(&sources);
    let with = |status| {
        all.iter()
            .filter(move |trial| trial.mutant.status == status)
    };
    fs::write(
        "../apart.txt",
        String::from_iter(with(Status::Apart).map(|trial| format!("{}\n", trial.mutant.name))),
    )?;
    let [switched, unviable, apart] =
        [Status::Switched, Status::Unviable, Status::Apart].map(|status| with(status).count());
    println!(
        "{switched} mutants are in one build, {apart} need their own, and {unviable} do not compile"
    );

    let listed: Vec<_> = programs.iter().map(Test::list).collect::<Result<_>>()?;
    let tests = in_parallel(listed.into_iter().flatten(), Test::survey)?;
    let seconds = env::var("MUTANT_SECONDS").map_or(Ok(u64::MAX), |text| text.parse())?;
    let most = Duration::from_secs(seconds);
    println!("there are {} tests", tests.len());

    let noticed = File::options()
        .create(true)
        .append(true)
        .open("../noticed.txt")?;
    let earlier = fs::read_to_string("../noticed.txt")?;
    let earlier: HashSet<_> = earlier
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    let missed = File::create("../missed.txt")?;
    let objectors = Mutex::default();
    let left = with(Status::Switched).filter(|trial| !earlier.contains(&*trial.key));
    in_parallel(left, |trial| {
        let name = &trial.mutant.name;
        let (mut file, line) = match objection(trial, &tests, most, &objectors)? {
            Some(objection) => (&noticed, format!("{} {name}: {objection}\n", trial.key)),
            None => (&missed, format!("{name}\n")),
        };
        Ok(file.write_all(line.as_bytes())?)
    })?;
    Ok(())
}

fn read_sources(mut listed: Vec<Listed>) -> Result<BTreeMap<String, Source>> {
    for root in ["src/lib.rs", "disk/src/lib.rs"] {
        writeln!(File::options().append(true).open(root)?, "mod switch;")?;
    }
    listed.sort_by(|one, other| one.file.cmp(&other.file));
    let mut numbers = 0..u16::MAX;
    let source = |listed: &[Listed]| {
        let path = listed[0].file.clone();
        let source = Source::new(fs::read_to_string(&path)?, listed, &mut numbers)?;
        Ok((path, source))
    };
    listed
        .chunk_by(|one, other| one.file == other.file)
        .map(source)
        .collect()
}

fn trials(sources: &BTreeMap<String, Source>) -> Vec<Trial<'_>> {
    let mut trials = Vec::new();
    let mut twins: HashMap<u64, u32> = HashMap::new();
    for (file, source) in sources {
        for site in &source.sites {
            for (mutant, arm) in site.mutants.iter().zip(1..) {
                let mut hasher = DefaultHasher::new();
                (
                    file,
                    mutant.name.split_once(' ').map(|name| name.1),
                    &mutant.code,
                )
                    .hash(&mut hasher);
                let twin = twins.entry(hasher.finish()).or_default();
                *twin += 1;
                let key = format!("{:016x}-{twin}", hasher.finish());
                trials.push(Trial {
                    file,
                    site: site.number,
                    arm,
                    mutant,
                    key,
                });
            }
        }
    }
    trials
}

/// The first test that objects, of those that fit into `time`. Those go first that are quick, reach
/// very much code or very little, and have noticed mutants of the same file. `objectors` counts these, by file and test.
fn objection<'s>(
    trial: &Trial<'s>,
    tests: &[Test],
    mut time: Duration,
    objectors: &Mutex<HashMap<(&'s str, usize), u32>>,
) -> Result<Option<String>> {
    let mut order =
        Vec::from_iter((0..tests.len()).filter(|&test| tests[test].sites.contains(&trial.site)));
    let counts = objectors.lock().unwrap().clone();
    order.sort_by_cached_key(|&test| {
        let noticed = 1 + 20 * counts.get(&(trial.file, test)).unwrap_or(&0);
        let sites = tests[test].sites.len() as u32;
        tests[test].time / noticed / ((sites / 100).pow(2) + 2000 / sites)
    });
    for test in order {
        let Some(left) = time.checked_sub(tests[test].time) else {
            continue;
        };
        time = left;
        if let Some(how) = tests[test].objection(trial.site, trial.arm)? {
            *objectors
                .lock()
                .unwrap()
                .entry((trial.file, test))
                .or_default() += 1;
            return Ok(Some(format!("{} {how}", tests[test].name)));
        }
    }
    Ok(None)
}

/// Two jobs for each core, since many tests sleep, and so do many that hang.
fn in_parallel<T, R: Send>(
    items: impl Iterator<Item = T> + Send,
    job: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = Mutex::new(items);
    let next = || items.lock().unwrap().next();
    let jobs = 2 * thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let work = || Vec::from_iter(std::iter::from_fn(next).map(&job));
        let workers = Vec::from_iter((0..jobs).map(|_| scope.spawn(work)));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    })
}
