//! The variables that send each MPI's traffic through libfabric, and to our provider there.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fabtrace_provider::NAME;

use super::mpi::{self, Family};
use crate::environment;
use crate::mpi_library::Library;

/// Why an MPI won't go through libfabric.
pub enum Obstacle {
    NoLibfabric,
    /// The user's own `NAME=value`.
    Chosen(String),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoLibfabric => out.write_str("this MPI was built without a shared libfabric"),
            Self::Chosen(setting) => write!(out, "{} chooses otherwise", setting.escape_debug()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    /// A list that has to admit this value. If the user's doesn't, nothing is changed.
    Needed,
    /// The user's value stays.
    Preferred,
    /// It names a provider, and there is no other any more.
    Forced,
}
use Rule::*;

static WANTS_THREADS: AtomicBool = AtomicBool::new(false);

/// The program has asked for `MPI_THREAD_MULTIPLE`.
pub fn expect_threads() {
    WANTS_THREADS.store(true, Relaxed);
}

/// Open MPI's one-sided calls reach libfabric through `btl/ofi`, which sleeps for a second as it closes. Before
/// version 5 it can be spared, since `osc/pt2pt` makes messages of them, though not for several threads.
fn open_mpi_btls(caller: *const c_void) -> &'static CStr {
    let has_pt2pt =
        |mpi: Library| ["Open MPI v3", "Open MPI v4"].iter().any(|old| mpi.version.starts_with(old));
    match Library::for_caller(caller).is_some_and(has_pt2pt) && !WANTS_THREADS.load(Relaxed) {
        true => c"^ofi,openib,uct,usnic,ugni,portals4",
        false => c"^openib,uct,usnic,ugni,portals4",
    }
}

fn variables(family: Family, caller: *const c_void) -> Vec<(&'static CStr, &'static CStr, Rule)> {
    match family {
        Family::OpenMpi => vec![
            (c"OMPI_MCA_pml", c"cm", Needed),
            (c"OMPI_MCA_mtl", c"ofi", Needed),
            (c"OMPI_MCA_mtl_ofi_provider_include", NAME, Forced),
            // These would start a vendor's library for one-sided calls or collectives.
            (c"OMPI_MCA_btl", open_mpi_btls(caller), Preferred),
            (c"OMPI_MCA_osc", c"^ucx,portals4", Preferred),
            (c"OMPI_MCA_coll", c"^hcoll,ucc,portals4", Preferred),
        ],
        Family::Mpich => {
            vec![(c"MPIR_CVAR_CH4_NETMOD", c"ofi", Needed), (c"MPIR_CVAR_NOLOCAL", c"1", Preferred)]
        }
        Family::Intel => vec![
            (c"I_MPI_FABRICS", c"ofi", Preferred),
            (c"I_MPI_OFI_PROVIDER", NAME, Forced),
            (c"FI_PROVIDER", NAME, Forced),
        ],
    }
}

/// Sets the variables for the MPI that the code at `caller` is about to start.
pub fn steer(caller: *const c_void) -> Result<(), Obstacle> {
    let variables = variables(mpi::with_libfabric(caller).ok_or(Obstacle::NoLibfabric)?, caller);
    for (name, value, _) in variables.iter().filter(|(.., rule)| *rule == Needed) {
        let name = name.to_string_lossy();
        if let Some(list) = environment::get(&name).map(String::from_utf8_lossy)
            && !admits(&list, &value.to_string_lossy())
        {
            return Err(Obstacle::Chosen(format!("{name}={list}")));
        }
    }
    for (name, value, rule) in variables {
        if rule != Preferred || environment::get(&name.to_string_lossy()).is_none() {
            // SAFETY: both are C strings. MPI libraries change the environment as they start too, so a
            // program can't be reading it on another thread now.
            unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
        }
    }
    Ok(())
}

/// A list is `a,b` for only those, or `^a,b` for all but those.
fn admits(list: &str, value: &str) -> bool {
    let named = list.trim_start_matches('^').split(',').any(|item| item.trim().eq_ignore_ascii_case(value));
    named != list.starts_with('^')
}
