//! Finds `libfabtrace.so`.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub const FILE_NAME: &str = "libfabtrace.so";

/// Its absolute path: beside the command as in a build folder, or where `make install` puts it.
pub fn path() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where fabtrace is installed")?;
    let places =
        [command.with_file_name(FILE_NAME), command.with_file_name("../lib/fabtrace").join(FILE_NAME)];
    let path = places.iter().find_map(|place| place.canonicalize().ok());
    let path =
        path.with_context(|| format!("found neither {} nor {}", places[0].display(), places[1].display()))?;
    ensure!(
        !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte)),
        "LD_PRELOAD cannot name {}, as the path holds a space or colon: install fabtrace elsewhere",
        path.display()
    );
    Ok(path)
}
