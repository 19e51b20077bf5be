//! Asks an MPI library what it is, and how large it takes the job to be.

use std::ffi::{CStr, c_char, c_int, c_void};

use fabtrace_record::file_name;

use crate::{modules, next};

/// More than any MPI's `MPI_MAX_LIBRARY_VERSION_STRING`.
const VERSION_LIMIT: usize = 16 << 10;
const MPICH_COMM_WORLD: usize = 0x4400_0000;
const STANDARD_COMM_WORLD: usize = 0x101;

pub struct Library {
    path: &'static CStr,
    /// The first line of its own description: `Open MPI v4.1.4`.
    pub version: String,
}

impl Library {
    /// The MPI that the code at `caller` calls.
    pub fn for_caller(caller: *const c_void) -> Option<Self> {
        type GetVersion = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
        let get_version = next::for_caller(c"PMPI_Get_library_version", caller)?.as_ptr();
        let mut text = vec![0_u8; VERSION_LIMIT];
        // SAFETY: the standard gives the function this type, and allows it before `MPI_Init`. Its module is
        // in use.
        let path = unsafe {
            std::mem::transmute::<*mut c_void, GetVersion>(get_version)(text.as_mut_ptr().cast(), &mut 0);
            modules::name_at(get_version)?
        };
        let line = text.split(|byte| b"\0\n,".contains(byte)).next()?;
        Some(Self {
            path,
            version: String::from_utf8_lossy(line).split_whitespace().collect::<Vec<_>>().join(" "),
        })
    }

    pub fn path(&self) -> &CStr {
        self.path
    }

    /// Only after a successful start-up.
    pub fn world_size(&self) -> Option<c_int> {
        type CommSize = unsafe extern "C" fn(usize, *mut c_int) -> c_int;
        let (world, function) = (self.world()?, next::lookup_in(self.path, c"PMPI_Comm_size", None)?);
        let mut size = 0;
        // SAFETY: the standard gives the function this type, and either kind of handle fits a register.
        let result =
            unsafe { std::mem::transmute::<*mut c_void, CommSize>(function.as_ptr())(world, &raw mut size) };
        (result == 0).then_some(size)
    }

    /// That of MPI 5. Drafts of it had the library's name, but not this function.
    fn has_standard_abi(&self) -> bool {
        type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let mut major = 0;
        if let Some(function) = next::lookup_in(self.path, c"PMPI_Abi_get_version", None) {
            // SAFETY: the standard gives the function this type.
            unsafe {
                std::mem::transmute::<*mut c_void, GetVersion>(function.as_ptr())(&raw mut major, &mut 0)
            };
        }
        major == 1
    }

    /// A wrong handle is fatal, and a layer that translates between MPIs borrows their descriptions. So the
    /// library must show in two ways which kind it is.
    fn world(&self) -> Option<usize> {
        const MPICHS: [&str; 4] = ["MPICH", "Intel(R) MPI", "MVAPICH", "MPI VERSION : CRAY MPICH"];
        let defines = |name| next::lookup_in(self.path, name, None);
        if file_name(&self.path.to_string_lossy()).starts_with("libmpi_abi") {
            self.has_standard_abi().then_some(STANDARD_COMM_WORLD)
        } else if self.version.starts_with("Open MPI") {
            // The program may hold the copy that counts.
            let own = defines(c"ompi_mpi_comm_world")?;
            Some(next::lookup(libc::RTLD_DEFAULT, c"ompi_mpi_comm_world", None).unwrap_or(own).as_ptr()
                as usize)
        } else {
            (MPICHS.iter().any(|name| self.version.starts_with(name)) && defines(c"MPIR_Dup_fn").is_some())
                .then_some(MPICH_COMM_WORLD)
        }
    }
}
