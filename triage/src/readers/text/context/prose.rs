//! What a reporter says about a job: that it fails, hangs or works.

use std::borrow::Cow;

use super::circumstances;
use super::phrases::{
    CONCESSIONS, CONDITIONS, CURRENT, DOUBTS, EARLIER, ENDS_SO, FAILS, IN_START_UP, MINIMAL, NEVER_ENDS,
    NOT_FAILS, NOT_HANGS, OVERDUE, QUESTIONS, RERUNS, RESULTS, RIGHT, SOLVED, SOLVERS_TERMS, STUCK, THRASHES,
    WARNINGS, WORKS, is_denied, spaced, works,
};
use crate::evidence::{Fact, Remark};
use crate::readers::text::line::Line;
use crate::readers::text::words::{after, has_any, number, starts_with_any};

/// How wide a line is that was wrapped.
pub const WRAPPED: std::ops::RangeInclusive<usize> = 56..=82;
const TITLES: [&str; 9] =
    ["## ", "### ", "#### ", "subject: ", "problem: ", "title: ", "issue: ", "summary: ", "symptom: "];

/// Returns whether the first of `lines` is the reporter's own.
pub fn read(lines: &[Line], is_amid_output: bool, facts: &mut Vec<Fact>) -> bool {
    let line = &lines[0];
    // Programs print updates too, but not about "it".
    let postscripts = ["update: ", "edit: "].iter().filter(|_| has_any(&line.lower, &[" it ", " i "]));
    let title = TITLES.iter().chain(postscripts).find(|title| line.lower.starts_with(**title));
    let body = &line.body()[title.map_or(0, |title| title.len())..];
    let is_word = |word: &&str| {
        word.starts_with("MPI_")
            || word
                .trim_matches(|c: char| c.is_ascii_punctuation())
                .chars()
                .all(|c| c.is_alphabetic() || c == '\'')
    };
    let (all, words) = (body.split_whitespace().count(), body.split_whitespace().filter(is_word).count());
    let has_label = body.split(' ').next().is_some_and(|word| {
        word.ends_with(':') || word.starts_with(['[', '#', '=']) || ["checking", "--"].contains(&word)
    });
    let is_terse = starts_with_any(body, &["MPI_", "It "]) && body.ends_with(['.', ':']);
    let is_sentence = words >= if is_terse { 2 } else { 3 }
        && words * 2 > all
        && body.contains(char::is_lowercase)
        && !body.contains("   ");
    if !is_sentence
        || has_label
        || is_ranks_greeting(&line.lower)
        || line.writer.host.is_some()
        || line.writer.rank.is_some()
    {
        return false;
    }
    let line = &*with_rest_of_sentence(lines);
    let body = line.body();
    let before = facts.len();
    let text = without_denials(spaced(&line.lower));
    let is_doubt = has_any(&text, DOUBTS);
    let (fails, works) = (has_any(&text, FAILS), has_any(&text, WORKS));
    // A guess in one sentence takes nothing from a fact in the next, nor does a condition that follows the fact.
    let is_stated = |phrases: &[&str]| {
        let sentences = line.lower.split(". ").flat_map(|part| part.split("; "));
        let sentences =
            sentences.filter(|part| !(part.ends_with('?') && starts_with_any(&spaced(part), QUESTIONS)));
        let mut statements =
            sentences.map(|part| without_denials(spaced(part.split(" if ").next().unwrap_or(part))));
        has_any(&text, phrases) && statements.any(|part| has_any(&part, phrases) && !has_any(&part, DOUBTS))
    };
    let is_of_solver = has_any(&text, SOLVERS_TERMS) && !has_any(&text, &[" hangs ", " deadlocks "]);
    let thrashes = has_any(&text, THRASHES) && !text.contains(" hangs ");
    let is_endless = is_stated(STUCK) || is_stated(NEVER_ENDS);
    let hangs = is_endless && !has_any(&text, NOT_HANGS) && !is_of_solver && !thrashes;
    // A program's `Failed to open x` is a complaint, not a report.
    let is_told = body.ends_with(['.', ':', '?', '`'])
        || has_any(&text, &[" i ", " my ", " we ", " it ", " the ", " work "]);
    let opening = line.lower.trim_start_matches(['*', '!', ' ']);
    let starts_as_error =
        starts_with_any(opening, &["error", "fatal", "failed", "cannot", "unable", "warning", "stop "]);
    let is_personal =
        || has_any(&text, &[" i ", " i'", " my ", " our ", " it ", " job ", " same ", " works "]);
    if starts_as_error || line.lower.contains("(): ") || is_amid_output && !is_personal() {
        return false;
    }
    let clauses = || {
        let parts = line.lower.split(['.', ';', ',']).flat_map(|part| part.split(" but "));
        parts.flat_map(|part| part.split(" and then ")).flat_map(|part| part.split(" this and"))
    };
    let works_as_it_is = !is_doubt && clauses().any(went_on);
    // "But" takes back what comes before it.
    let after_but = line.lower.rsplit(" but ").next().unwrap_or_default();
    let has_results = is_told
        && !text.contains(" serial ")
        && after_but.split(['.', ';', ',']).flat_map(|part| part.split(" and the ")).any(approves_results);
    let only_ends = fails
        && !has_any(&text, &[" error", " nan ", " wrong ", " fault"])
        && !FAILS.iter().any(|words| text.contains(words) && !ENDS_SO.contains(words));
    facts.extend(Fact::remarks([
        (Remark::Fails, is_told && is_stated(FAILS) && !(has_results && has_any(&text, ENDS_SO))),
        (Remark::OnlyEnds, only_ends),
        (
            Remark::Crashes,
            is_stated(&[" crash", " dumps core", " aborts ", " from the core", " core file shows"]),
        ),
        (Remark::Hangs, hangs),
        (Remark::IsStuck, hangs && has_any(&text, STUCK)),
        (
            Remark::MovedOn,
            has_any(&text, SOLVED)
                && !text.contains(" i thought i ")
                && has_any(&text, &[" now ", " next error", " new error"]),
        ),
        (Remark::WasEarlier, has_any(&text, EARLIER)),
        (Remark::IsCurrent, has_any(&text, CURRENT)),
        (Remark::NamesMemory, is_told && circumstances::names_memory(&text)),
        (Remark::IsMinimal, fails && has_any(&text, MINIMAL)),
        (Remark::MemoryIsTight, thrashes),
        (Remark::IsOverdue, has_any(&text, OVERDUE) && !text.contains(" limit ")),
        (Remark::FailsInStartUp, fails && has_any(&text, IN_START_UP)),
        (Remark::OnlyWarns, has_any(&text, WARNINGS)),
        (Remark::HasResults, has_results),
        (Remark::Works, works_as_it_is),
        (Remark::WentOn, works_as_it_is && has_any(&text, CONCESSIONS)),
    ]));
    circumstances::read(&line.lower, &text, works || fails || hangs, facts);
    let is_reporters = facts.len() > before
        || body.starts_with("I ")
        || body.contains(" I ")
        || has_any(&text, &[" i'm ", " i've ", " my "])
        || body.ends_with(':') && has_any(&text, &[" it now ", " now it "]);
    // "My log ends with" goes on with the same run.
    let is_new_run = facts.len() > before || has_any(&text, RERUNS);
    facts.extend((is_reporters && is_new_run).then_some(Fact::Break));
    is_reporters
}

/// Mail wraps a sentence, and its next line may turn its sense: "works" ... "with two ranks".
fn with_rest_of_sentence(lines: &[Line]) -> Cow<'_, Line> {
    const MOST_LINES: usize = 3;
    let goes_on = |pair: &&[Line]| {
        WRAPPED.contains(&pair[0].width)
            && !pair[0].body().ends_with(['.', ':', '?', '!'])
            && pair[1].body().starts_with(char::is_lowercase)
    };
    let rest = lines.windows(2).take(MOST_LINES).take_while(goes_on);
    rest.fold(Cow::Borrowed(&lines[0]), |so_far, pair| Cow::Owned(so_far.joined(" ", &pair[1])))
}

/// Drops what only sounds like a failure.
fn without_denials(text: String) -> String {
    let denials: Vec<_> = NOT_FAILS.iter().filter(|denial| text.contains(**denial)).collect();
    denials.into_iter().fold(text, |text, denial| text.replace(denial, " "))
}

fn went_on(clause: &str) -> bool {
    let clause = spaced(clause);
    let unconditional = [" carries on", " carry on", " goes on", " go on", " in spite"]
        .iter()
        .fold(clause.clone(), |rest, words| rest.replace(words, ""));
    #[rustfmt::skip]
    let is_about_else = has_any(&clause, &[
        " build", " compil", " install", " path", " setting", " version", " link", " ssh ", " ping ", " hostname ",
    ]);
    works(&clause) && !is_about_else && !has_any(&unconditional, CONDITIONS)
}

fn approves_results(clause: &str) -> bool {
    let clause = spaced(clause);
    let first = RIGHT.iter().filter_map(|words| clause.find(words)).min();
    first.is_some_and(|at| has_any(&clause[..=at], RESULTS))
        && !is_denied(&clause)
        && !clause.contains(" output of ")
        && !has_any(&clause.replace(" with the ", " "), CONDITIONS)
}

/// Programs say "I" too: `Hello, I am rank 3`.
fn is_ranks_greeting(lower: &str) -> bool {
    let introductions = ["i am ", "i'm ", "my rank", "my id"];
    let mut rests = introductions.iter().filter_map(|words| after(lower, words));
    rests.any(|rest| rest.split_whitespace().take(3).any(|word| number::<u32>(word).is_some()))
        && lower.split_whitespace().count() <= 14
        && !has_any(lower, &[" am using ", "'m using ", " am running ", "'m running "])
}
