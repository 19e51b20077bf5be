//! The variables that `run` gives a job.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bstr::ByteSlice;
use fabtrace_record::launch::Environment;

pub const JOB_VARIABLE: &str = "FABTRACE_JOB";
pub const DIR_VARIABLE: &str = "FABTRACE_DIR";

pub type Variables = BTreeMap<String, OsString>;

/// This process's own.
pub fn all() -> Environment {
    env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect()
}

/// Where records are, unless a flag says otherwise.
pub fn records_folder() -> PathBuf {
    env::var_os(DIR_VARIABLE)
        .filter(|dir| !dir.is_empty())
        .unwrap_or(fabtrace_record::DEFAULT_DIR.into())
        .into()
}

/// Sorts by time, and differs between jobs that start together on hosts that share a folder.
pub fn new_job_name() -> String {
    let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("run-{seconds}-{:06x}", RandomState::new().hash_one(seconds) >> 40)
}

pub fn for_job(job: &str, folder: &Path, library: &Path) -> Variables {
    let preload = preload_with(env::var_os("LD_PRELOAD").unwrap_or_default(), library);
    [("LD_PRELOAD", preload), (JOB_VARIABLE, job.into()), (DIR_VARIABLE, folder.into())]
        .map(|(name, value)| (name.to_owned(), value))
        .into()
}

/// The user's libraries stay first, as AddressSanitizer demands. Two copies of ours would report twice.
fn preload_with(mut theirs: OsString, library: &Path) -> OsString {
    let mut entries = theirs.as_encoded_bytes().split(|byte| b" :".contains(byte));
    if !entries.any(|entry| entry.rsplit_str("/").next() == Some(super::library::FILE_NAME.as_bytes())) {
        theirs.push(if theirs.is_empty() { "" } else { ":" });
        theirs.push(library);
    }
    theirs
}
