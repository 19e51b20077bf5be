use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::output;
use crate::launch::library;

/// Print the absolute path of libfabtrace.so, for LD_PRELOAD
#[derive(clap::Args)]
pub struct Lib;

impl Lib {
    pub fn run(self) -> Result<ExitCode> {
        let path = library::path()?;
        output::unless_closed(
            io::stdout().write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat()),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
