//! Errors that end only one command of a script, or that a program can catch.

use std::collections::HashMap;

use crate::evidence::Message;
use crate::rules::{Role, Strength};

/// A traceback starts before its error.
const BEFORE: u64 = 64;
/// So many lines of ordinary output are another program's.
const OTHER_OUTPUT: usize = 5;

/// Such an error is a warning if the job then got to work, and no sure sign if another error comes after more output.
/// Neither holds once something tells of a rank's end.
pub fn weigh(found: Vec<(Message, usize)>, output: &[u64]) -> Vec<Message> {
    let start = |message: &Message| message.quotes[0].line.unwrap_or(0);
    let (mut last_progress, mut last_cause, mut ends) = (HashMap::new(), HashMap::new(), Vec::new());
    for (message, episode) in &found {
        match message.role {
            Role::Progress => {
                let last = last_progress.entry(*episode).or_insert(0);
                *last = message.last_line.max(*last);
            }
            Role::Cause => drop(last_cause.insert(*episode, start(message))),
            Role::Symptom | Role::Aftermath => ends.push(start(message)),
            _ => {}
        }
    }
    let output_up_to = |line: u64| output.partition_point(|output| *output <= line);
    let weigh = |(mut error, episode): (Message, usize)| {
        if error.role != Role::Cause || error.fact("ends") != Some("part") {
            return error;
        }
        let next_end = ends.get(ends.partition_point(|end| end + BEFORE < start(&error))).copied();
        let is_outlived = |line: u64| line > error.last_line && next_end.is_none_or(|end| end > line);
        let next_error = last_cause
            .get(&episode)
            .into_iter()
            .copied()
            .chain(next_end)
            .filter(|line| *line > error.last_line)
            .min();
        let has_gone_on = |line: u64| {
            is_outlived(line - 1) && output_up_to(line) - output_up_to(error.last_line) >= OTHER_OUTPUT
        };
        if last_progress.get(&episode).copied().is_some_and(is_outlived) {
            error.role = Role::Warning;
        } else if next_error.is_some_and(has_gone_on) {
            (error.strength, error.is_decisive) = (error.strength.min(Strength::Fair), false);
        }
        error
    };
    found.into_iter().map(weigh).collect()
}
