//! Sure signs that may belong to another process than the one that failed, or that the job got over.

use fabtrace_record::Signal;

use super::candidate::{Basis, Candidate, Weight};
use crate::cause::Cause;
use crate::causes::{Case, Place};
use crate::evidence::{Fact, Message};
use crate::rules::Role;

pub fn doubt(case: &Case, candidates: &mut [Candidate]) {
    /// Each is set against all the others.
    const MOST: usize = 32;
    let is_sure = |index: &usize| {
        (candidates[*index].basis, candidates[*index].weight) == (Basis::Message, Weight::Sure)
    };
    for index in (0..candidates.len()).filter(is_sure).take(MOST).collect::<Vec<_>>() {
        let candidate = &candidates[index];
        let Some(message) = case.messages(Role::Cause).find(|message| message.grounds(&candidate.finding))
        else {
            continue;
        };
        let rivals: Vec<_> =
            candidates.iter().filter(|other| other.is_own_failure_beside(candidate)).collect();
        let is_strangers = !rivals.is_empty() && killed_another_program(message, case);
        candidates[index].is_doubted = is_strangers || was_survived(message, candidate.place, &rivals, case);
        if is_strangers {
            candidates[index].lower_to(Weight::Likely);
        }
    }
}

/// The kernel's log tells of every kill on the node. The job's commands run other programs, and it shows no SIGKILL.
fn killed_another_program(kill: &Message, case: &Case) -> bool {
    let Some(victim) = kill.fact("victim") else { return false };
    let is_kill = |message: &Message| {
        message.signal() == Some(Signal::KILL) || message.status() == Some(Signal::KILL.0)
    };
    let is_killed = case.evidence.messages.iter().any(is_kill)
        || case.lines_with(Fact::Signal(Signal::KILL)).next().is_some();
    // A script starts programs of any name.
    let may_run_victim = |command: &str| [victim, ".sh", ".py"].iter().any(|name| command.contains(name));
    let mut commands = case.lines_with(Fact::Run).peekable();
    !is_killed && commands.peek().is_some() && !commands.any(|command| may_run_victim(&command.text))
}

/// The job went on working after it, and then failed in another way.
fn was_survived(error: &Message, place: Place, rivals: &[&Candidate], case: &Case) -> bool {
    let progress =
        case.messages(Role::Progress).filter(|progress| case.place(&progress.quotes[0]).text == place.text);
    let resumed = progress.map(|progress| progress.last_line).filter(|line| *line > error.last_line).min();
    // A program that the loader gave up on cannot fail again.
    let is_another_programs =
        |rival: &Candidate| error.fact("started") == Some("never") && rival.finding.cause != Cause::TimeLimit;
    let mut later = rivals
        .iter()
        .filter(|rival| rival.weight >= Weight::Likely && rival.place.is_later_in_episode(place));
    later.any(|rival| resumed.is_some_and(|line| line < rival.place.line) || is_another_programs(rival))
}
