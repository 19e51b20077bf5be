use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use console::Term;
use rayon::prelude::*;

use super::output;
use crate::analysis::Analysis;
use crate::launch::environment::records_folder;
use crate::launch::vanished::collect_late;
use crate::readers::inputs::{Case, Survey};
use crate::readers::text::Reader;
use crate::readers::{Input, Options};
use crate::report::{self, Batch, Format, Names, Report};
use crate::rules::RuleSet;
use crate::symbols::Search;

const NOTHING_READ: u8 = 2;

/// Diagnose records, logs, threads, cores and folders of them
///
/// Inputs are told apart by content, and may be compressed. The exit status is 0, or 1 with --fail if the job
/// failed, or 2 if nothing could be read.
#[derive(clap::Args)]
pub struct Triage {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Make a report of each file and each recorded job, and group equal failures
    #[arg(long, conflicts_with = "job")]
    each: bool,
    /// Replace users, hosts and addresses, so that the report can be posted
    #[arg(long)]
    redact: bool,
    /// Add a site's own rule files; may be repeated
    #[arg(long, value_name = "DIR")]
    rules: Vec<PathBuf>,
    /// Diagnose this job of a folder, not the newest
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// The program, if it is not where the core or record says
    #[arg(long, value_name = "FILE")]
    exe: Option<PathBuf>,
    /// The root of the machine or container that the job ran in
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// Exit with status 1 if the job failed
    #[arg(long)]
    fail: bool,
    /// Files and folders that together describe one job; - is stdin [default: $FABTRACE_DIR, or else fabtrace-records]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Triage {
    pub fn run(mut self) -> Result<ExitCode> {
        self.paths.iter().filter(|path| !path.is_file()).for_each(|path| collect_late(path));
        if self.paths.is_empty() {
            let folder = records_folder();
            collect_late(&folder);
            ensure!(
                folder.exists(),
                "there is no {}, and a healthy job leaves none; name a log, a core or a folder, or - for stdin",
                folder.display()
            );
            self.paths.push(folder);
        }
        let rules =
            self.rules.iter().try_fold(RuleSet::built_in(), |rules, folder| rules.with_folder(folder))?;
        let mut survey = Survey::of(&self.paths);
        let problems = std::mem::take(&mut survey.problems);
        let exe = self.exe.clone().or_else(|| survey.take_program());
        let cases = if self.each { survey.each() } else { vec![survey.one_job(self.job.as_deref())?] };
        let options = Options {
            search: Search::new(exe, self.sysroot.clone())?,
            text: Reader::new(rules),
            progress: output::progress(cases.iter().flat_map(|case| &case.inputs)),
        };
        let failed = if self.each {
            self.each_job(cases, problems, &options)
        } else {
            self.one_job(cases, problems, &options)
        }?;
        Ok(failed.map_or(NOTHING_READ, |failed| u8::from(self.fail && failed)).into())
    }

    /// Tells whether the job failed, unless nothing could be read.
    fn one_job(
        &self,
        mut cases: Vec<Case>,
        problems: Vec<String>,
        options: &Options,
    ) -> Result<Option<bool>> {
        let Examined { report, problems, names, .. } = self.examine(cases.remove(0), problems, options);
        options.progress.finish_and_clear();
        problems.iter().for_each(output::complain);
        let Some(mut report) = report else { return Ok(None) };
        if self.redact {
            report::redact(&mut report, names)?;
        }
        output::print_report(&report, self.format)?;
        Ok(Some(report.failed()))
    }

    /// Tells whether any job failed, unless nothing could be read.
    fn each_job(
        &self,
        cases: Vec<Case>,
        mut problems: Vec<String>,
        options: &Options,
    ) -> Result<Option<bool>> {
        let all: Vec<_> = cases.into_par_iter().map(|case| self.examine(case, Vec::new(), options)).collect();
        options.progress.finish_and_clear();
        let (mut batch, mut names) = (Batch::default(), Names::default());
        for examined in all {
            problems.extend(examined.problems);
            names.append(examined.names);
            if let Some(report) = examined.report {
                batch.add(&examined.name, report);
            }
        }
        for problem in &problems {
            output::complain(problem);
            batch.add_problem(problem);
        }
        if batch.is_empty() {
            return Ok(None);
        }
        if self.redact {
            report::redact(&mut batch, names)?;
        }
        output::print(&batch.render(self.format, output::width(&Term::stdout()))?)?;
        Ok(Some(batch.failed()))
    }

    fn examine(&self, case: Case, problems: Vec<String>, options: &Options) -> Examined {
        let Case { name, mut inputs, warnings } = case;
        let mut analysis = Analysis::new(options);
        analysis.problems = problems;
        let is_page = self.format == Format::Html && !self.each;
        if is_page || self.redact {
            inputs.retain_mut(|input| {
                let kept = input.keep();
                analysis
                    .problems
                    .extend(kept.as_ref().err().map(|error| format!("{}: {error}", input.name())));
                kept.is_ok()
            });
        }
        inputs.iter().for_each(|input| analysis.read(input));
        let mut names = Names::default();
        if self.redact {
            names.learn_from_records(&analysis.evidence);
            inputs.iter().flat_map(Input::log_lines).for_each(|line| names.learn_from_text(&line));
        }
        let problems = analysis.problems.clone();
        Examined { name, report: analysis.report(warnings, is_page.then_some(&inputs)), problems, names }
    }
}

struct Examined {
    name: String,
    report: Option<Report>,
    problems: Vec<String>,
    /// For `--redact`.
    names: Names,
}
