//! Lines that speak of an error and report none: denials, questions, guesses, a site's hints, commit subjects,
//! tests' names and comments.

use super::context::phrases::{CONDITIONS, spaced};
use super::harness::is_harmless_result;
use super::line::Line;
use super::listing::Listing;
use super::words::{has_any, starts_with_any};
use crate::rules::{Hit, Role, Strength};

/// Adds those lines to `marks`.
pub fn mark(marks: &mut [bool], lines: &[Line], hits: &[Hit]) {
    // If nothing shows a job at work, a comment may be how the reporter tells of its error.
    let has_run = hits.iter().any(|hit| matches!(hit.rule.role, Role::Progress | Role::Finished));
    let comments = if has_run { script_comments(lines) } else { Vec::new() };
    for hit in hits.iter().filter(|hit| hit.rule.role != Role::Context) {
        let (at, is_error) = (hit.lines.start, !matches!(hit.rule.role, Role::Progress | Role::Finished));
        let is_comment = is_error && comments.binary_search(&at).is_ok();
        let tests = [is_asked_about, is_disowned, is_hint];
        marks[at] = marks[at] || is_comment || tests.iter().any(|test| test(&lines[at]));
    }
    let mut listing = None;
    for (line, mark) in lines.iter().zip(marks) {
        listing = listing.and_then(|listing: Listing| listing.with(line));
        *mark |=
            listing.is_some() || starts_with_any(&line.lower, COMMITS) || is_harmless_result(line.body());
        listing = listing.or_else(|| Listing::opened_by(line));
    }
}

/// How checkouts and CI systems give a commit's subject.
const COMMITS: &[&str] =
    &["head is now at ", "previous head position was ", "commit message: \"", "ci_commit_"];

/// From a job script's first line to its launch command.
fn script_comments(lines: &[Line]) -> Vec<usize> {
    let mut is_in_script = false;
    let is_comment = |(_, line): &(usize, &Line)| {
        let is_end = starts_with_any(&line.lower, &["$ ", "```", "mpirun ", "mpiexec", "srun ", "./"]);
        is_in_script =
            starts_with_any(&line.lower, &["#!/", "#sbatch ", "#pbs ", "#bsub "]) || is_in_script && !is_end;
        is_in_script && (line.lower.starts_with("# ") || line.lower.contains(" # "))
    };
    lines.iter().enumerate().filter(is_comment).map(|(at, _)| at).collect()
}

/// What a prologue or an epilogue tells every job: `Hint: if the state is OUT_OF_MEMORY, ask for more`.
fn is_hint(line: &Line) -> bool {
    #[rustfmt::skip]
    const OPENINGS: &[&str] = &[
        "if your job", "if the state ", "if the job state ", "if the job's state ", "should your job", "jobs that ",
        "jobs which ", "jobs exceeding ", "any job that ", "a state of ",
    ];
    let words = line.lower.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let labels = ["hint:", "tip:", "note:", "notice:", "reminder:", "info:"];
    let sentence = labels.iter().find_map(|label| words.strip_prefix(label)).map_or(words, str::trim_start);
    // People open so too, and then show the error after a colon.
    let advises =
        has_any(sentence, &[" will ", " ask ", " request ", " increase ", " raise ", " please ", " means "]);
    starts_with_any(sentence, OPENINGS) && advises && !has_any(sentence, &[": ", "\""])
}

/// A reply's `Do you see "Killed process" in dmesg?`. The line's first quotation must stand in such a sentence.
fn is_asked_about(line: &Line) -> bool {
    #[rustfmt::skip]
    const OPENINGS: &[&str] = &[
        "do you see ", "do you get ", "did you see ", "did you get ", "are you seeing ", "are you getting ",
        "does it print ", "does it also ", "does it say ", "does the log ", "does your ", "check whether your ",
        "check if your ", "if you see ", "if the log ", "if your log ", "if it says ", "if it prints ",
    ];
    let Some((before, _)) = line.lower.split_once(['"', '`']) else { return false };
    // A speaker's name may come first.
    let before =
        before.split_once(": ").filter(|(name, _)| !name.contains(' ')).map_or(before, |(_, words)| words);
    let (earlier, sentence) = before.rsplit_once(". ").unwrap_or(("", before));
    before.ends_with("| grep ") || starts_with_any(sentence, OPENINGS) && !has_any(earlier, &[":", "error"])
}

/// Drops what a command searches for, and a reporter's guess if the output names a cause or has a grave warning.
pub fn drop_guesses(hits: &mut Vec<Hit>, lines: &[Line]) {
    #[rustfmt::skip]
    const HEDGES: &[&str] = &[
        "I think ", "I thought ", "I guess ", "I suspect ", "I assume ", "I believe ", "I read that ", "I wonder ",
        "My guess is ",
    ];
    let searches = |line: &Line| {
        line.lower.trim_start_matches(['$', '+', ' ']).starts_with("grep ") && !line.lower.contains(": ")
    };
    hits.retain(|hit| hit.rule.role == Role::Context || !searches(&lines[hit.lines.start]));
    let is_guess = |hit: &Hit| {
        let line = &lines[hit.lines.start];
        hit.rule.role == Role::Cause && starts_with_any(line.body(), HEDGES) && !line.lower.contains(": ")
    };
    let names_cause = |hit: &Hit| {
        hit.rule.role == Role::Cause || hit.rule.cause.is_some() && hit.rule.strength == Strength::Strong
    };
    if hits.iter().any(|hit| names_cause(hit) && !is_guess(hit)) {
        hits.retain(|hit| !is_guess(hit));
    }
}

/// `I do not get "MPI_ERR_TRUNCATE"`. A denial must run straight into each quotation of the line.
fn is_disowned(line: &Line) -> bool {
    #[rustfmt::skip]
    const DENIALS: &[&str] = &[
        "not see", "n't see", "not get", "n't get", "never see", "never get", "no longer see", "no longer get",
        "there is no", "there's no", "there was no", "there are no", "no sign of", "this is not", "it is not", "it's not",
        "this isn't", "unlike", "not show", "n't show", "not contain", "n't contain", "shows no", "has no",
    ];
    const FILLERS: [&str; 9] = ["the", "a", "an", "any", "usual", "message", "error", "warning", "like"];
    let parts: Vec<_> = line.lower.split(['"', '`']).collect();
    let Some((rest, quoting)) = parts.split_last().filter(|_| parts.len() >= 3 && parts.len() % 2 == 1)
    else {
        return false;
    };
    let is_denial = |(index, before): (usize, &&str)| {
        let mut words: Vec<_> = before.split_whitespace().collect();
        while words.pop_if(|word| FILLERS.contains(word)).is_some() {}
        let goes_on = index > 0 && matches!(words.last(), Some(&("no" | "nor" | "or")));
        let before = words.join(" ");
        goes_on || DENIALS.iter().any(|denial| before.ends_with(denial))
    };
    // "I don't get it on one node" says that it comes elsewhere.
    let rest = spaced(rest);
    let names_text = has_any(&rest, &[" log ", " logs ", " output ", " stderr ", " stdout "]);
    let is_condition = |word: &&str| rest.contains(word) && !(names_text && *word == " in ");
    let is_conditional = CONDITIONS.iter().chain(&[" unless ", " but "]).any(is_condition);
    quoting.iter().step_by(2).enumerate().all(is_denial) && !is_conditional
}
