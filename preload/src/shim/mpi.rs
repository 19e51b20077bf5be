//! Tells which MPI a program is about to start, and whether it can use libfabric.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::mpi_library::Library;
use crate::{environment, next};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Intel,
    /// MPICH, and the others that derive from it.
    Mpich,
}

/// The MPI that the code at `caller` uses.
pub fn family(caller: *const c_void) -> Option<Family> {
    let mpi = Library::for_caller(caller)?;
    Some(if next::lookup_in(mpi.path(), c"ompi_mpi_comm_world", None).is_some() {
        Family::OpenMpi
    } else if mpi.version.starts_with("Intel(R) MPI") {
        Family::Intel
    } else {
        Family::Mpich
    })
}

/// Gives nothing for an MPI that doesn't reach a shared libfabric.
pub fn with_libfabric(caller: *const c_void) -> Option<Family> {
    let mpi = Library::for_caller(caller)?;
    let library = mpi.path();
    let has = |symbol, version| next::lookup_in(library, symbol, version).is_some();
    family(caller).filter(|family| match family {
        Family::OpenMpi => {
            has(c"mca_mtl_ofi_component", None)
                || has_ofi_plugin(Path::new(OsStr::from_bytes(library.to_bytes())))
        }
        Family::Intel => true,
        Family::Mpich => has(c"fi_getinfo", Some(c"FABRIC_1.0")),
    })
}

/// MPICH has used cross-memory attach itself since 4.3, and its derivatives for longer.
pub fn is_mpich_with_own_cma(caller: *const c_void) -> bool {
    let Some(mpi) = Library::for_caller(caller).filter(|_| family(caller) == Some(Family::Mpich)) else {
        return false;
    };
    let release = mpi.version.strip_prefix("MPICH Version: ");
    !release.is_some_and(|release| ["3.", "4.0", "4.1", "4.2"].iter().any(|old| release.starts_with(old)))
}

/// Open MPI keeps its plug-ins in a folder beside its library; Debian puts that two levels deeper.
fn has_ofi_plugin(library: &Path) -> bool {
    let places = [library.canonicalize().ok(), Some(library.into())];
    let beside = places.iter().flatten().flat_map(|library| {
        ["openmpi", "openmpi3", "openmpi/lib/openmpi3"].map(|folder| library.with_file_name(folder))
    });
    let chosen = environment::get("OMPI_MCA_mca_base_component_path").unwrap_or_default();
    let chosen = chosen.split(|&byte| byte == b':').map(|folder| PathBuf::from(OsStr::from_bytes(folder)));
    beside.chain(chosen).any(|folder| folder.join("mca_mtl_ofi.so").exists())
}
