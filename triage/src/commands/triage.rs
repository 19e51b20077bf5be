use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::evidence::Evidence;
use crate::{readers, verdict};

/// Diagnose records, logs, threads, cores and folders of them
#[derive(clap::Args)]
pub struct Triage {
    paths: Vec<PathBuf>,
}

impl Triage {
    pub fn run(self) -> Result<ExitCode> {
        let mut evidence = Evidence::default();
        for path in &self.paths {
            let source = path.display().to_string();
            let file = File::open(path).context(source.clone())?;
            readers::record::read(&source, BufReader::new(file), &mut evidence).context(source)?;
        }
        serde_json::to_writer_pretty(io::stdout(), &verdict::diagnose(&evidence))?;
        Ok(ExitCode::SUCCESS)
    }
}
