//! Whether the caller of `fi_getinfo` can do without an answer.
//!
//! MPICH and Intel MPI ask only once they are set on libfabric. Several of Open MPI's components ask in every
//! job, and the job needs none of them unless the user has chosen so.

use std::ffi::c_void;

use fabtrace_libfabric::FI_TAGGED;

use crate::fabric_info::hints::Hint;
use crate::{environment, modules, tracing};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Probe,
    /// Open MPI has been told to send its messages through libfabric.
    Chosen,
    Plain,
}

impl Need {
    pub fn of(caller: *const c_void, hints: &[Hint]) -> Self {
        const OPEN_MPI: [&str; 5] = ["mca_", "libmca_", "libopen-pal", "libmpi.so.40", "libopen_mpi"];
        let module = tracing::unseen(|| modules::frame_at(caller)?.module).unwrap_or_default();
        let is_for_messages =
            hints.iter().any(|hint| hint.field.name == "caps" && hint.number & FI_TAGGED != 0);
        let is = |name, value: &str| environment::get(name) == Some(value.as_bytes());
        match OPEN_MPI.iter().any(|name| module.starts_with(name)) {
            false => Self::Plain,
            true if is_for_messages
                && is("OMPI_MCA_pml", "cm")
                && (is("OMPI_MCA_mtl", "ofi") || environment::get("OMPI_MCA_mtl").is_none()) =>
            {
                Self::Chosen
            }
            true => Self::Probe,
        }
    }

    /// Open MPI asks for all providers, and then picks by name. This is the setting that leaves it none.
    pub fn refusal(self, offered: &str) -> Option<String> {
        const LISTS: [&str; 2] =
            ["OMPI_MCA_mtl_ofi_provider_include", "OMPI_MCA_opal_common_ofi_provider_include"];
        let (name, list) = LISTS
            .iter()
            .filter(|_| self == Self::Chosen)
            .find_map(|name| Some((name, environment::get(name)?)))?;
        let list = String::from_utf8_lossy(list);
        let is_offered = |wanted: &str| offered.to_ascii_lowercase().contains(&wanted.to_ascii_lowercase());
        (!list.split(',').any(is_offered)).then(|| format!("{name}={list}"))
    }
}
