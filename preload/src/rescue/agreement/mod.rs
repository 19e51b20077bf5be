//! Lets the ranks of a job agree before MPI is up, through their launcher's key-value store.

mod pmi;
mod pmix;
mod store;

use std::collections::BTreeSet;

use fabtrace_record::launch;

pub use self::pmi::overhear;
use self::store::Store;
use crate::environment;

const SEPARATOR: char = '+';
/// A store may not take an empty value.
const NOTHING: &str = "-";
const WORD_LIMIT: usize = 40;

/// Whether a word passes unchanged through every store.
pub fn can_carry(word: &str) -> bool {
    word.len() <= WORD_LIMIT
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// The union of every rank's words, or `None` if they can't be asked. All ranks must call it, at the same
/// point of the MPI's start.
pub fn union(own: &BTreeSet<String>) -> Option<BTreeSet<String>> {
    let process = launch::identify(&environment::of_the_job());
    let Some(rank) = process.rank.filter(|_| process.size != Some(1)) else { return Some(own.clone()) };
    let size = process.size?;
    match pmi::Pmi::of_the_mpi(process.launcher.as_deref() == Some("hydra")) {
        Some(mut pmi) => gather(&mut pmi, rank, size, own),
        None => gather(&mut pmix::Pmix::of_the_mpi()?, rank, size, own),
    }
}

/// Rank 0 reads for all, so the launcher's work grows with the number of ranks and not with its square.
fn gather(store: &mut impl Store, rank: u32, size: u32, own: &BTreeSet<String>) -> Option<BTreeSet<String>> {
    const DECISION: &str = "fabtrace-plan";
    let key = |rank| format!("fabtrace-{rank}");
    let encode = |words: &BTreeSet<String>| {
        words.iter().fold(NOTHING.to_owned(), |text, word| format!("{text}{SEPARATOR}{word}"))
    };
    let decode = |text: String| text.split(SEPARATOR).skip(1).map(str::to_owned).collect::<Vec<_>>();

    // Whatever fails, both fences are kept: the others wait in them.
    store.put(&key(rank), &encode(own));
    store.fence();
    if rank == 0 {
        let all: Option<Vec<_>> = (0..size).map(|rank| store.get(rank, &key(rank)).map(decode)).collect();
        store.put(
            DECISION,
            &all.map_or("unknown".to_owned(), |all| encode(&all.into_iter().flatten().collect())),
        );
    }
    store.fence();
    store.get(0, DECISION).filter(|text| text.starts_with(NOTHING)).map(decode).map(BTreeSet::from_iter)
}
