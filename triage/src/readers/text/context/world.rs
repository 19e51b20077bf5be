//! Lines in which a process says that it is alone.

use crate::readers::text::words::has_any;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Greeting {
    /// `rank 0 of 1` and its like.
    RankAndSize,
    /// `running on 1 processors` and its like.
    Size,
}

pub fn of_one(lower: &str) -> Option<Greeting> {
    const FILLERS: [&str; 13] =
        ["", "out", "the", "total", "world", "comm", "with", "and", "is", "in", "a", "mpi", "commsize"];
    const UNITS: [&str; 7] = ["ranks", "processes", "processors", "procs", "tasks", "cores", "nprocs"];
    let is_about_ranks = has_any(lower, &["rank", "proc", "hello", "task", "node", "mpi", "i am", "cores"]);
    if !lower.contains('1') || !is_about_ranks || lower.contains("thread") {
        return None;
    }
    let words =
        lower.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').map(|word| word.trim_end_matches('.'));
    let words: Vec<_> = words.filter(|word| !FILLERS.contains(word)).collect();
    let is = |word: &str, value: u32| word.parse() == Ok(value);
    let names_both = words.windows(3).any(|three| match three {
        [rank, "of" | "size" | "nprocs" | "np" | "numprocs", size] => is(rank, 0) && is(size, 1),
        ["rank" | "process" | "task", rank, size] => is(rank, 0) && is(size, 1) && lower.contains('/'),
        _ => false,
    });
    let names_size = words.windows(2).enumerate().any(|(at, two)| {
        let is_labelled = at > 0 && words[at - 1] == "of" && UNITS.contains(&two[0])
            || matches!(two[0], "nprocs" | "numprocs");
        is(two[0], 1) && UNITS.contains(&two[1]) || is_labelled && is(two[1], 1)
    });
    if names_both { Some(Greeting::RankAndSize) } else { names_size.then_some(Greeting::Size) }
}
