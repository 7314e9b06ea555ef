//! The switch, which is copied into each crate that is mutated. It allocates nothing after its first call.

use std::fs::File;
use std::io::Write;
use std::iter::{Chain, Flatten};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{option, vec};

/// The site that is mutated, and the arm that it takes.
static CHOICE: LazyLock<Option<(u16, usize)>> = LazyLock::new(|| {
    let choice = std::env::var("MUTANT").ok()?;
    let (site, arm) = choice.split_once('.')?;
    Some((site.parse().ok()?, arm.parse().ok()?))
});

static LOG: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = std::env::var_os("SITES_REACHED")?;
    File::options().append(true).open(path).ok()
});

static REACHED: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];

/// The arm to take at `site`. The first one has the code as it was.
#[inline(never)]
pub(crate) fn arm(site: u16) -> usize {
    if let Some((chosen, arm)) = *CHOICE {
        return if site == chosen { arm } else { 0 };
    }
    let reached = &REACHED[usize::from(site)];
    if let Some(mut log) = LOG.as_ref().filter(|_| !reached.load(Relaxed)) {
        reached.store(true, Relaxed);
        log.write_all(&site.to_le_bytes()).unwrap();
    }
    0
}

/// One type for a function's `own` iterator and for the `other` that a mutant returns.
pub(crate) type Either<I> =
    Chain<Flatten<option::IntoIter<I>>, vec::IntoIter<<I as Iterator>::Item>>;

pub(crate) fn own<I: Iterator>(items: I) -> Either<I> {
    Some(items).into_iter().flatten().chain(Vec::new())
}

pub(crate) fn other<I: Iterator>(items: impl Iterator<Item = I::Item>) -> Either<I> {
    None.into_iter().flatten().chain(Vec::from_iter(items))
}
