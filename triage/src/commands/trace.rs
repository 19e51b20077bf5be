use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fabtrace_record::{Call, Frame, Record};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::output;
use crate::evidence::{Evidence, Origin};
use crate::launch::environment::records_folder;
use crate::launch::vanished;
use crate::readers::inputs::Survey;
use crate::readers::{self, Options};
use crate::report::printable;
use crate::symbols;

/// List the recorded MPI, libfabric and verbs calls
///
/// A healthy job keeps its calls only under FABTRACE_TRACE=1.
#[derive(clap::Args)]
pub struct Trace {
    /// The form of the list; json is one object a line
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// List this job of a folder, not the newest
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// List only this rank's calls
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// A file or folder of records; - is stdin [default: $FABTRACE_DIR, or else fabtrace-records]
    path: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Trace {
    pub fn run(self) -> Result<ExitCode> {
        let path = self.path.clone().unwrap_or_else(records_folder);
        vanished::collect_late(&path);
        ensure!(
            path.exists() || path.as_os_str() == "-",
            "there is no {}; a healthy job leaves records only under FABTRACE_TRACE=1",
            path.display()
        );
        let mut survey = Survey::of(std::slice::from_ref(&path));
        std::mem::take(&mut survey.problems).iter().for_each(output::complain);
        let case = survey.one_job(self.job.as_deref())?;
        case.warnings.iter().for_each(output::complain);
        let options = Options::new(ProgressBar::hidden());
        let mut listed = 0;
        // One file at a time, since a large job has a file for each host.
        for input in &case.inputs {
            let mut evidence = Evidence::default();
            if let Err(error) = readers::read(input, &options, &mut evidence) {
                output::complain(format_args!("{}: {error:#}", input.name()));
            }
            evidence.warnings.iter().for_each(output::complain);
            // A log repeats the failed calls of the records beside it.
            evidence.witnesses.retain(|witness| {
                let is_chosen = self
                    .rank
                    .is_none_or(|rank| witness.processes().any(|process| process.rank == Some(rank)));
                is_chosen
                    && !witness.record.calls.is_empty()
                    && (case.inputs.len() == 1 || witness.origin == Origin::Record)
            });
            evidence.witnesses.sort_by_key(|witness| witness.record.process.rank);
            symbols::name_callers(&mut evidence, &options.search, |_| true);
            for witness in &evidence.witnesses {
                listed += 1;
                output::print(&match self.format {
                    Format::Text => text(&witness.record),
                    Format::Json => json_lines(&witness.record),
                })?;
                if !witness.twins.is_empty() {
                    output::complain(format_args!(
                        "{} more ranks made the same calls, and are not listed",
                        witness.twins.len()
                    ));
                }
            }
        }
        ensure!(
            listed > 0,
            "{} holds no recorded call{}",
            path.display(),
            self.rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default()
        );
        Ok(ExitCode::SUCCESS)
    }
}

fn json_lines(record: &Record) -> String {
    let process = &record.process;
    let line = |call: &Call| {
        let mut object = json!(call);
        object["rank"] = json!(process.rank);
        object["result"] = json!(call.result);
        let known = [
            ("host", json!(process.host)),
            ("pid", json!(process.pid)),
            ("calls_dropped", json!(record.calls_dropped)),
        ];
        for (name, value) in known.into_iter().filter(|(_, value)| *value != Value::Null) {
            object[name] = value;
        }
        format!("{object}\n")
    };
    record.calls.iter().map(line).collect()
}

fn text(record: &Record) -> String {
    let process = &record.process;
    let rank = process.rank.map_or("process".to_owned(), |rank| format!("rank {rank}"));
    let host = printable(process.host.as_deref().unwrap_or("?"));
    let mut text = format!(
        "{rank} ({host}:{})\n  {:>10} {:>10}  call\n",
        process.pid.unwrap_or_default(),
        "at ms",
        "took ms"
    );
    let start = record.calls.iter().map(|call| call.started_ns).min().unwrap_or_default();
    let milliseconds = |nanoseconds: u64| format!("{:.3}", nanoseconds as f64 / 1e6);
    for call in &record.calls {
        let (at, took) =
            (milliseconds(call.started_ns - start), call.duration_ns.map(milliseconds).unwrap_or_default());
        let caller =
            call.caller.as_ref().and_then(place).map(|place| format!(" from {place}")).unwrap_or_default();
        let _ = writeln!(text, "  {at:>10} {took:>10}  {}", printable(&(call.describe() + &caller)));
    }
    text.extend(record.calls_dropped.map(|count| format!("  the recorder dropped {count} more calls\n")));
    text + "\n"
}

fn place(caller: &Frame) -> Option<String> {
    match (&caller.function, caller.offset) {
        (None, Some(offset)) => Some(format!("{}+{offset}", caller.module.as_ref()?)),
        _ => crate::causes::describe(caller),
    }
}
