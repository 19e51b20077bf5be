//! The variables that send each MPI's traffic through libfabric, and to our provider there.

use std::ffi::{CStr, c_void};
use std::fmt;

use fabtrace_provider::NAME;

use super::mpi::{self, Family};
use crate::environment;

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

fn variables(family: Family) -> &'static [(&'static CStr, &'static CStr, Rule)] {
    match family {
        Family::OpenMpi => &[
            (c"OMPI_MCA_pml", c"cm", Needed),
            (c"OMPI_MCA_mtl", c"ofi", Needed),
            (c"OMPI_MCA_mtl_ofi_provider_include", NAME, Forced),
            // These would start a vendor's library for one-sided calls or collectives.
            (c"OMPI_MCA_btl", c"^ofi,openib,uct,usnic,ugni,portals4", Preferred),
            (c"OMPI_MCA_osc", c"^ucx,portals4", Preferred),
            (c"OMPI_MCA_coll", c"^hcoll,ucc,portals4", Preferred),
        ],
        Family::Mpich => {
            &[(c"MPIR_CVAR_CH4_NETMOD", c"ofi", Needed), (c"MPIR_CVAR_NOLOCAL", c"1", Preferred)]
        }
        Family::Intel => &[
            (c"I_MPI_FABRICS", c"ofi", Preferred),
            (c"I_MPI_OFI_PROVIDER", NAME, Forced),
            (c"FI_PROVIDER", NAME, Forced),
        ],
    }
}

/// Sets the variables for the MPI that the code at `caller` is about to start.
pub fn steer(caller: *const c_void) -> Result<(), Obstacle> {
    let variables = variables(mpi::with_libfabric(caller).ok_or(Obstacle::NoLibfabric)?);
    for (name, value, _) in variables.iter().filter(|(.., rule)| *rule == Needed) {
        let name = name.to_string_lossy();
        if let Some(list) = environment::get(&name).map(String::from_utf8_lossy)
            && !admits(&list, &value.to_string_lossy())
        {
            return Err(Obstacle::Chosen(format!("{name}={list}")));
        }
    }
    for (name, value, rule) in variables {
        if *rule != Preferred || environment::get(&name.to_string_lossy()).is_none() {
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
