//! A crash at each write, sync, rename and delete, and again during the recovery.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::image::{Crash, Image};
use super::lives::{LIMIT, Outcome, first_life, later_life};
use super::stand_in::StandIn;

/// `CRASH_SEED` gives other tears, and `CRASH_STRIDE=1` has every recovery crash too.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

pub fn crashes(moment: usize) -> [Crash; 4] {
    let seed = setting("CRASH_SEED", 0) << 32 | moment as u64;
    [Crash::Kill, Crash::Lose, Crash::Zero, Crash::Tear(seed)]
}

/// Returns the images of all moments of a life that begins with `image`.
pub fn moments(image: Image, life: impl FnOnce(&StandIn) -> Outcome) -> Vec<Image> {
    let system = StandIn::new(image);
    system.lock().moments = Some(Vec::new());
    life(&system).unwrap();
    system.lock().moments.take().unwrap()
}

pub fn recover(image: &Image, crash: Crash, context: impl std::fmt::Debug) {
    let life = || later_life(&StandIn::new(image.after(crash)), 2000).unwrap();
    assert!(
        catch_unwind(AssertUnwindSafe(life)).is_ok(),
        "after {crash:?} at {context:?}"
    );
}

#[test]
fn a_crash_at_any_moment_loses_nothing_that_was_synced() {
    let moments = moments(Image::default(), first_life);
    assert!(moments.len() > 150 && moments.iter().all(|image| image.size() <= LIMIT));
    for (moment, image) in moments.iter().enumerate() {
        for crash in crashes(moment) {
            recover(image, crash, moment);
        }
    }
}

#[test]
fn nor_does_another_during_the_recovery() {
    let stride = setting("CRASH_STRIDE", 7) as usize;
    for (first, image) in moments(Image::default(), first_life)
        .iter()
        .enumerate()
        .step_by(stride)
    {
        let [kill, _, _, tear] = crashes(first);
        for crash in [kill, tear] {
            let again = moments(image.after(crash), |system| later_life(system, 1000));
            for (second, image) in again.iter().enumerate() {
                let [_, lose, _, tear] = crashes(first << 16 | second);
                for last in [lose, tear] {
                    recover(image, last, (first, crash, second));
                }
            }
        }
    }
}

#[test]
fn a_kill_before_a_sync_does_not_let_consumers_have_what_is_not_synced() {
    let moments_of_first = moments(Image::default(), first_life);
    let has_unsynced = |image: &&Image| {
        image
            .inodes
            .iter()
            .any(|inode| inode.bytes.len() > inode.durable.len())
    };
    for image in moments_of_first.iter().filter(has_unsynced).take(12) {
        for (moment, image) in moments(image.clone(), |system| later_life(system, 1000))
            .iter()
            .enumerate()
        {
            recover(image, Crash::Lose, moment);
        }
    }
}

#[test]
fn progress_that_had_to_be_made_anew_is_exact_after_a_close() {
    let mut image = moments(Image::default(), first_life).pop().unwrap();
    image.names.remove("progress");
    image.sync_names();
    image.promises.gone.clear();
    for (moment, image) in moments(image, super::lives::short_life).iter().enumerate() {
        recover(image, Crash::Lose, moment);
    }
}
