use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::analysis::Analysis;
use super::output;
use crate::launch::environment::records_folder;
use crate::readers::Options;
use crate::readers::inputs::Survey;
use crate::report::Format;
use crate::symbols::Search;

/// Diagnose records, logs, threads, cores and folders of them
#[derive(clap::Args)]
pub struct Triage {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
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
        if self.paths.is_empty() {
            let folder = records_folder();
            ensure!(
                folder.exists(),
                "there is no {}, and a healthy job leaves none; name a log, a core or a folder, or - for stdin",
                folder.display()
            );
            self.paths.push(folder);
        }
        let options = Options { search: Search::new(self.exe, self.sysroot)?, text: Default::default() };
        let survey = Survey::of(&self.paths);
        let mut analysis = Analysis::new(&options);
        analysis.problems.clone_from(&survey.problems);
        let case = survey.one_job(self.job.as_deref())?;
        case.inputs.iter().for_each(|input| analysis.read(input));
        analysis.problems.iter().for_each(output::complain);
        let Some(report) = analysis.report(case.warnings) else { return Ok(ExitCode::from(2)) };
        output::print_report(&report, self.format)?;
        Ok(ExitCode::from(u8::from(self.fail && report.failed())))
    }
}
