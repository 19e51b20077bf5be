//! This process's variables.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

/// `Some` if the variable is set, with whether it says yes.
pub fn switch(name: &str) -> Option<bool> {
    variable(name).map(|value| says_yes(&value))
}

pub fn says_yes(value: &str) -> bool {
    !["0", "n", "no", "off", "f", "false", "disable", "disabled"]
        .contains(&value.to_ascii_lowercase().as_str())
}

/// The program that a shell would start for `name`.
pub fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if name.as_ref().components().count() > 1 {
        return Some(name.as_ref().to_owned()).filter(is_executable);
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(&name)).find(is_executable)
}
