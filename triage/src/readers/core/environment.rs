//! The variables that the process was started with, and the host that they name.

use bstr::ByteSlice;
use fabtrace_record::Address;
use fabtrace_record::launch::Environment;

use super::dump::Dump;

/// Linux allows arguments and variables 6 MiB in all.
const STRINGS_LIMIT: u64 = 8 << 20;

/// `HOSTNAME` is not among these: launchers copy it from the node where the job was submitted.
const HOST_VARIABLES: [&str; 3] = ["PMIX_HOSTNAME", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "SLURMD_NODENAME"];

/// At the top of the first stack lie the platform's name, the arguments, the variables and the program's path.
pub(super) fn variables(dump: &Dump) -> Environment {
    let strings = || {
        let end = dump.notes.auxiliary(libc::AT_EXECFN)?;
        let start =
            dump.notes.auxiliary(libc::AT_PLATFORM)?.max(Address(end.0.saturating_sub(STRINGS_LIMIT)));
        let bytes = dump.bytes_at(start)?;
        Some(&bytes[..bytes.len().min(end.0.checked_sub(start.0)? as usize)])
    };
    let strings = strings().unwrap_or_default().split(|&byte| byte == 0);
    let pairs = strings.filter_map(|string| string.split_once_str("="));
    pairs.map(|(name, value)| (name.to_str_lossy().into_owned(), value.to_str_lossy().into_owned())).collect()
}

pub(super) fn host(variables: &Environment) -> Option<String> {
    HOST_VARIABLES.iter().find_map(|name| variables.get(*name)).cloned()
}
