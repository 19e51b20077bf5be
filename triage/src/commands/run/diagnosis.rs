//! What `run` says once its command has ended.

use std::fmt::Display;
use std::path::Path;

use bstr::ByteSlice;
use console::Term;
use fabtrace_record::Ending;

use super::files::{files_of, store};
use crate::analysis::Analysis;
use crate::cause::Cause;
use crate::causes::shell_word;
use crate::commands::output;
use crate::evidence::Witness;
use crate::finding::Finding;
use crate::launch::{self, Outcome, environment};
use crate::readers::{Input, Options};
use crate::report::{self, Format, Report};

/// How the library's lines on stderr start.
const LIBRARY_LINE: &str = "fabtrace: [";

/// Stores the log and prints the diagnosis, unless the job was healthy.
pub fn diagnose(job: &str, folder: &Path, outcome: &Outcome) -> Option<Finding> {
    let complain = |error: &dyn Display| output::complain(format_args!("{error:#}"));
    launch::vanished::collect_late(folder);
    let records: Vec<_> = files_of(job, folder).into_iter().map(Input::File).collect();
    let failed = outcome.failed();
    if !failed && records.is_empty() && !outcome.log.contains_str(LIBRARY_LINE) {
        return None;
    }
    let log_path = folder.join(format!("{job}.log"));
    let options = Options::new(output::progress(&records));
    let mut analysis = Analysis::new(&options);
    records.iter().for_each(|input| analysis.read(input));
    // Some programs probe the CPU in a fork, and let it die.
    let witnesses = &analysis.evidence.witnesses;
    if !failed && !witnesses.is_empty() && witnesses.iter().all(|witness| witness.record.process.forked) {
        return None;
    }
    // The rank that failed first has a `run` of its own.
    if failed && was_only_stopped(outcome, witnesses) && is_one_rank_of_many(witnesses) {
        complain(
            &"this rank was told to stop; for a report on all ranks, put `fabtrace run` before the launcher",
        );
        return None;
    }
    let has_stopped_rank = witnesses.iter().any(was_stopped);
    analysis.read_text(&log_path.display().to_string(), &outcome.log);
    let report = analysis.report(Vec::new(), None);
    options.progress.finish_and_clear();
    let names_a_cause = |report: &Report| {
        report.failed() && !matches!(report.cause(), Cause::Unknown | Cause::TimeLimit | Cause::Deadlock)
    };
    if !failed && !report.as_ref().is_some_and(names_a_cause) {
        if outcome.abandoned() && outcome.signalled() {
            complain(&match has_stopped_rank {
                true => format!(
                    "interrupted; `fabtrace triage {}` tells where each rank was",
                    shell_word(&folder.to_string_lossy())
                ),
                false => {
                    "interrupted; if the job hung, `fabtrace run --timeout SECS` tells where each rank waits"
                        .to_owned()
                }
            });
        }
        return None;
    }
    let stored = store(folder, &log_path, &outcome.log);
    match report.as_ref().map(|report| report.render(Format::Text, output::width(&Term::stderr()))) {
        Some(Ok(text)) => output::print_on_stderr(&format!("\nfabtrace: {text}")),
        Some(Err(error)) => complain(&error),
        None => {}
    }
    match stored {
        Ok(()) => {
            output::print_on_stderr(&format!("Log: {}\n", report::printable(&log_path.display().to_string())))
        }
        Err(error) => complain(&format_args!("cannot store the log as {}: {error}", log_path.display())),
    }
    report.map(Report::into_verdict)
}

/// As in `mpirun fabtrace run ./app`. An interactive shell can be a rank too, but its jobs have other ranks.
/// A job may also be sent signals that it survives, such as one that asks for a checkpoint.
fn was_only_stopped(outcome: &Outcome, witnesses: &[Witness]) -> bool {
    outcome.told_to_stop() && !outcome.timed_out && witnesses.iter().all(was_stopped)
}

fn was_stopped(witness: &Witness) -> bool {
    matches!(witness.record.ending, Some(Ending::Stopped { .. }))
}

fn is_one_rank_of_many(witnesses: &[Witness]) -> bool {
    let own = fabtrace_record::launch::identify(&environment::all());
    own.size > Some(1) && witnesses.iter().all(|witness| witness.record.process.rank == own.rank)
}
