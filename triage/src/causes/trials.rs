//! The runs of a transcript, each with the build that made its program.

use fabtrace_record::file_name;

use super::{Case, Place};
use crate::evidence::{Clue, Fact, Quote, Remark};
use crate::rules::Role;

/// A build log has thousands of commands, and a comparison by hand has few.
const MOST_STEPS: usize = 64;

pub struct Trial<'a> {
    pub compiler: &'a str,
    pub build: &'a Quote,
    /// The first sign that it failed.
    pub failure: Option<&'a Quote>,
    /// Empty if the build does not name them.
    sources: &'a [String],
    /// The file that ran, and its arguments.
    command: Vec<&'a str>,
    /// A heading stands for its build and its run, so less is known of both.
    pub is_titled: bool,
    start: Place,
    /// How many lines follow before the next build or run.
    length: u64,
}

impl Trial<'_> {
    pub fn holds(&self, place: Place) -> bool {
        place.follows(self.start, self.length)
    }

    /// Whether nothing but the compiler sets the two apart.
    fn is_comparable(&self, other: &Self) -> bool {
        let is_same_program = if self.sources.is_empty() || other.sources.is_empty() {
            (!self.command.is_empty() || self.is_titled && other.is_titled)
                && self.command.first() == other.command.first()
        } else {
            self.sources == other.sources
        };
        // Two wrappers may differ in their MPI as well as in their compiler.
        let are_wrappers = self.compiler.starts_with("mpi") && other.compiler.starts_with("mpi");
        is_same_program
            && self.command.get(1..) == other.command.get(1..)
            && self.compiler != other.compiler
            && !are_wrappers
    }
}

/// Two runs of one source, built by different compilers: one that passed, and one that failed.
pub fn differing_builds<'a>(case: &Case<'a>) -> Option<(Trial<'a>, Trial<'a>)> {
    let (failed, passed): (Vec<_>, Vec<_>) = Some(typed(case))
        .filter(|trials| !trials.is_empty())
        .unwrap_or_else(|| titled(case))
        .into_iter()
        .partition(|trial| trial.failure.is_some());
    let failing = failed.into_iter().find(|trial| {
        passed.iter().all(|other| other.build != trial.build || other.command != trial.command)
    })?;
    let passing = passed.into_iter().find(|trial| trial.is_comparable(&failing))?;
    Some((passing, failing))
}

fn typed<'a>(case: &Case<'a>) -> Vec<Trial<'a>> {
    let is_step = |clue: &&Clue| matches!(clue.fact, Fact::Build { .. } | Fact::Run);
    let steps: Vec<_> = case.evidence.clues.iter().filter(is_step).collect();
    if steps.is_empty() || steps.len() > MOST_STEPS {
        return Vec::new();
    }
    let failures = failures(case);
    let trial = |(index, run): (usize, &&'a Clue)| {
        let (build, command) = (run.fact == Fact::Run).then(|| maker(&steps[..index], &run.quote))??;
        let Fact::Build { compiler, sources, .. } = &build.fact else { return None };
        let start = case.place(&run.quote);
        let next = steps.get(index + 1).and_then(|next| next.quote.line?.checked_sub(start.line + 1));
        let (compiler, length) = (compiler.as_deref()?, next.unwrap_or(u64::MAX));
        let mut trial = Trial {
            compiler,
            build: &build.quote,
            failure: None,
            sources,
            command,
            is_titled: false,
            start,
            length,
        };
        trial.failure = failures.iter().find(|(place, _)| trial.holds(*place)).map(|(_, quote)| *quote);
        let is_since_build =
            |place: Place| place > case.place(&build.quote) && place < start || trial.holds(place);
        let is_unbuilt =
            case.remark(Remark::BuiltNothing).is_some_and(|quote| is_since_build(case.place(quote)));
        (!is_unbuilt).then_some(trial)
    };
    steps.iter().enumerate().filter_map(trial).collect()
}

/// Each heading reaches to the next. Beneath it must be a failure, or a sign that the run ended well.
fn titled<'a>(case: &Case<'a>) -> Vec<Trial<'a>> {
    let headings = case.evidence.clues.iter().filter_map(|clue| match &clue.fact {
        Fact::BuiltWith(compiler) => Some((compiler.as_str(), &clue.quote)),
        _ => None,
    });
    let headings: Vec<_> = headings.take(MOST_STEPS).collect();
    if headings.len() < 2 || case.remark(Remark::BuiltNothing).is_some() {
        return Vec::new();
    }
    let failures = failures(case);
    let ends =
        || case.messages(Role::Finished).map(|end| &end.quotes[0]).chain(case.lines_with(Fact::Closing));
    let trial = |(index, &(compiler, build)): (usize, &(&'a str, &'a Quote))| {
        let start = case.place(build);
        let end = headings.get(index + 1).map_or(Place::OUTSIDE, |(_, next)| case.place(next));
        let length = if end.text == start.text { end.line.saturating_sub(start.line + 1) } else { u64::MAX };
        let run = case.lines_with(Fact::Run).find(|run| case.place(run).follows(start, length));
        let command = run.map(program_and_arguments).unwrap_or_default();
        let mut trial =
            Trial { compiler, build, failure: None, sources: &[], command, is_titled: true, start, length };
        trial.failure = failures.iter().find(|(place, _)| trial.holds(*place)).map(|(_, quote)| *quote);
        (trial.failure.is_some() || ends().any(|end| trial.holds(case.place(end)))).then_some(trial)
    };
    headings.iter().enumerate().filter_map(trial).collect()
}

fn program_and_arguments(run: &Quote) -> Vec<&str> {
    let last_command = run.text.rsplit("&&").next().unwrap_or_default();
    let words = last_command.split_whitespace().skip_while(|word| !word.starts_with("./"));
    words.take_while(|word| !word.contains(['>', '|', ';', '#'])).collect()
}

/// The latest build that may have made what a command runs, and the command from that file on.
fn maker<'a>(earlier: &[&'a Clue], run: &'a Quote) -> Option<(&'a Clue, Vec<&'a str>)> {
    let command = program_and_arguments(run);
    let file = command.first().map(|path| file_name(path));
    let mut builds = earlier.iter().rev().filter_map(|clue| match &clue.fact {
        Fact::Build { program, .. } => Some((*clue, program.as_deref())),
        _ => None,
    });
    let (build, _) =
        builds.clone().find(|(_, program)| program.is_none() || *program == file).or(builds.next())?;
    Some((build, command))
}

/// In the order of the text.
fn failures<'a>(case: &Case<'a>) -> Vec<(Place, &'a Quote)> {
    let evidence = case.evidence;
    let messages = evidence
        .messages
        .iter()
        .filter(|message| message.cause.is_some() || matches!(message.role, Role::Symptom | Role::Aftermath));
    let complaints =
        evidence.clues.iter().filter(|clue| matches!(clue.fact, Fact::Complaint | Fact::Signal(_)));
    let crashes = evidence.witnesses.iter().filter_map(|witness| witness.quotes.first());
    let quotes =
        messages.map(|message| &message.quotes[0]).chain(complaints.map(|clue| &clue.quote)).chain(crashes);
    let mut failures: Vec<_> = quotes.map(|quote| (case.place(quote), quote)).collect();
    failures.sort_by_key(|(place, _)| *place);
    failures
}
