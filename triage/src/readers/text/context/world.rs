//! Lines in which a process says that it is alone.

use std::collections::HashMap;

use crate::readers::text::line::Line;
use crate::readers::text::words::{after, has_any, number, starts_with_any};

const LIMIT: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Greeting {
    /// `rank 0 of 1` and its like.
    RankAndSize,
    /// `running on 1 processors` and its like.
    Size,
    /// Rank 0 of the world calls `MPI_Abort`, which a process does only once.
    Abort,
    /// `Hello from rank 0`, and a bare `0 1`.
    Rank,
}

/// Those of one episode.
#[derive(Default)]
pub struct Greetings {
    /// How many ranks the episode's command asks for.
    pub asked: Option<u32>,
    /// For each greeting, the line that last had it, and how many did in a row.
    seen: HashMap<String, (u64, u32)>,
}

impl Greetings {
    /// What follows is another run's output.
    pub fn forget(&mut self) {
        self.seen.clear();
    }

    /// A serial run says it once. Ranks that cannot see each other say it once each.
    pub fn shows_lone_ranks(&mut self, line: &Line) -> bool {
        /// A serial program may give its size again for each stage, but not so soon.
        const NEAR: u64 = 8;
        /// Open MPI's help text, and the program's words before it. A second run would add its launcher's.
        const ONE_ABORT: u64 = 12;
        let several = self.asked.filter(|ranks| *ranks > 1);
        // MPICH has no line to a launcher. A long code is that of a failed MPI_Init, which may not have opened it yet.
        let code = after(&line.lower, "write_line error; fd=-1 buf=:cmd=abort exitcode=");
        if several.is_some() && code.is_some_and(|code| code.len() <= 3) {
            return true;
        }
        let greeting = of_one(&line.lower).or_else(|| {
            let launched = several?;
            of_rank_zero(&line.lower)
                .or_else(|| wants_company(&line.lower, launched))
                .or_else(|| of_abort(&line.lower))
        });
        let Some(greeting) = greeting.filter(|_| self.seen.len() < LIMIT) else { return false };
        let key = line.lower.replace(|c: char| !c.is_alphabetic(), "");
        let last = self.seen.get(&key).copied();
        let gap = if greeting == Greeting::Abort { ONE_ABORT } else { 1 };
        let in_a_row = 1 + last.filter(|(last, _)| line.number <= last + gap).map_or(0, |(_, count)| count);
        self.seen.insert(key, (line.number, in_a_row));
        last.is_some_and(|(last, _)| match greeting {
            Greeting::RankAndSize => true,
            Greeting::Size => several.is_some() || line.number - last <= NEAR,
            Greeting::Rank | Greeting::Abort => Some(in_a_row) == several,
        })
    }
}

fn of_rank_zero(lower: &str) -> Option<Greeting> {
    let is_greeting = has_any(lower, &["hello", "i am ", "i'm ", "my rank"])
        && !lower.contains("thread")
        && [" rank 0", " process 0", " rank is 0", " rank: 0", " rank = 0"]
            .iter()
            .any(|end| lower.trim_end_matches(['.', '!']).ends_with(end));
    (is_greeting || lower == "0 1").then_some(Greeting::Rank)
}

/// Older MPICHs print one abort twice, but without this opening.
fn of_abort(lower: &str) -> Option<Greeting> {
    let is_mpichs = lower.starts_with("abort(") && lower.contains("(rank 0 in comm 0): application called");
    (is_mpichs || lower.contains("was invoked on rank 0 in communicator mpi_comm_world"))
        .then_some(Greeting::Abort)
}

/// The program asks for no more ranks than were launched.
fn wants_company(lower: &str, launched: u32) -> Option<Greeting> {
    let count = |marker| {
        let rest = after(lower, marker)?;
        let (count, rest) = rest.strip_prefix("two").map(|rest| (2, rest)).or_else(|| number::<u32>(rest))?;
        starts_with_any(rest.trim_start().trim_start_matches("mpi "), &["process", "ranks", "tasks"])
            .then_some(count)
    };
    let is_met = count("at least ").is_some_and(|least| least <= launched)
        || count("exactly ") == Some(launched)
        || lower.contains("only one mpi process");
    let is_demand = has_any(lower, &["need", "requir", "must "]) && !has_any(lower, &[" per ", "each "]);
    (is_met && is_demand).then_some(Greeting::Size)
}

fn of_one(lower: &str) -> Option<Greeting> {
    const FILLERS: [&str; 13] =
        ["", "out", "the", "total", "world", "comm", "with", "and", "is", "in", "a", "mpi", "commsize"];
    const UNITS: [&str; 7] = ["ranks", "processes", "processors", "procs", "tasks", "cores", "nprocs"];
    let is_about_ranks = has_any(lower, &["rank", "proc", "hello", "task", "node", "mpi", "i am", "core"]);
    // padb heads each group of ranks so.
    let is_group = lower == "(1 processes)";
    if !lower.contains('1') || !is_about_ranks || has_any(lower, &["thread", " object:"]) || is_group {
        return None;
    }
    let lower = lower.replace("(s)", "s").replace("(es)", "es");
    let words =
        lower.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').map(|word| word.trim_end_matches('.'));
    let words: Vec<_> = words.filter(|word| !FILLERS.contains(word)).collect();
    let is = |word: &str, value: u32| word.parse() == Ok(value);
    // A rank that is not the first has company, whatever else it counts.
    if words.windows(2).any(|two| two[0] == "rank" && two[1].parse::<u32>().is_ok_and(|rank| rank > 0)) {
        return None;
    }
    let is_hardware = |at: usize| at > 0 && ["socket", "numa", "gpu", "device"].contains(&words[at - 1]);
    let names_both = words.windows(3).enumerate().any(|(at, three)| match three {
        _ if is_hardware(at) => false,
        [rank, "of" | "size" | "nprocs" | "np" | "numprocs", size] => is(rank, 0) && is(size, 1),
        ["rank" | "process" | "task", rank, size] => is(rank, 0) && is(size, 1) && lower.contains('/'),
        _ => false,
    });
    let names_size = words.windows(2).enumerate().any(|(at, two)| {
        let is_labelled = at > 0 && words[at - 1] == "of" && UNITS.contains(&two[0])
            || at + 2 == words.len()
                && UNITS.contains(&two[0])
                && has_any(&lower, &["total number of ", "number of mpi "])
            || words.len() == 2 && UNITS.contains(&two[0]) && lower.starts_with("mpi")
            || matches!(two[0], "nprocs" | "numprocs");
        // In `processes=1 cores=8`, a number belongs to the word before it.
        is(two[0], 1) && UNITS.contains(&two[1]) && !lower.contains("=1 ") || is_labelled && is(two[1], 1)
    });
    let names_size = names_size
        || lower.ends_with(" 1 mpi process")
        || lower.trim_end_matches('.').ends_with(" on 1 core");
    if names_both { Some(Greeting::RankAndSize) } else { names_size.then_some(Greeting::Size) }
}
