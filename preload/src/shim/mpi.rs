//! Tells which MPI a program is about to start, and whether it can use libfabric.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{environment, next};

/// More than any MPI's `MPI_MAX_LIBRARY_VERSION_STRING`.
const VERSION_LIMIT: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Intel,
    /// MPICH, and the others that derive from it.
    Mpich,
}

/// The MPI that the code at `caller` uses.
pub fn family(caller: *const c_void) -> Option<Family> {
    let (get_version, library) = locate(caller)?;
    Some(if next::lookup_in(library, c"ompi_mpi_comm_world", None).is_some() {
        Family::OpenMpi
    } else if version(get_version).starts_with(b"Intel(R) MPI") {
        Family::Intel
    } else {
        Family::Mpich
    })
}

/// Gives nothing for an MPI that doesn't reach a shared libfabric.
pub fn with_libfabric(caller: *const c_void) -> Option<Family> {
    let (_, library) = locate(caller)?;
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
    let Some((get_version, _)) = locate(caller).filter(|_| family(caller) == Some(Family::Mpich)) else {
        return false;
    };
    let text = version(get_version);
    let release = text.strip_prefix(b"MPICH Version:").map(<[u8]>::trim_ascii_start);
    !release.is_some_and(|release| {
        ["3.", "4.0", "4.1", "4.2"].iter().any(|old| release.starts_with(old.as_bytes()))
    })
}

/// The MPI's `PMPI_Get_library_version`, and the path of the library that has it.
fn locate(caller: *const c_void) -> Option<(*mut c_void, &'static CStr)> {
    let get_version = next::for_caller(c"PMPI_Get_library_version", caller)?.as_ptr();
    // SAFETY: the loader keeps the name of a loaded module, and an MPI is not unloaded while it starts.
    Some((get_version, unsafe { CStr::from_ptr(next::module_of(get_version)?.dli_fname) }))
}

fn version(get_version: *mut c_void) -> Vec<u8> {
    type GetVersion = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
    let mut text = vec![0; VERSION_LIMIT];
    // SAFETY: the MPI standard gives the function this type, and allows it before `MPI_Init`.
    unsafe { std::mem::transmute::<*mut c_void, GetVersion>(get_version)(text.as_mut_ptr().cast(), &mut 0) };
    text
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
