//! Whose code a frame is, and which frame answers for a fault.

mod names;

use self::names::*;
use crate::{Frame, Record, file_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// The program, and any library of its own choosing that is none of the below.
    Application,
    /// MPI, its plug-ins, and the transports and start-up libraries beneath it.
    Communication,
    /// A GPU's driver or runtime.
    Gpu,
    /// The C library, a language's runtime, or fabtrace's hooks: they only do what their caller asked.
    Runtime,
}

impl Owner {
    /// Takes a module's name or path. It may be cut short, as Intel Fortran does.
    pub fn of_module(module: &str) -> Self {
        let name = file_name(module);
        let stem = name.split('.').next().unwrap_or(name);
        let library = stem
            .strip_prefix("lib")
            .filter(|_| name.contains(".so") || name.ends_with(".dylib") || name.len() >= 17);
        let among = |patterns| library.is_some_and(|library| is_among(library, patterns));
        let is_plug_in = stem.starts_with("mca_") || library.is_some() && stem.ends_with("-fi");
        if is_plug_in
            || LAUNCHERS.contains(&name)
            || stem.contains("-rdmav")
            || among(COMMUNICATION_LIBRARIES)
        {
            Self::Communication
        } else if among(GPU_LIBRARIES) {
            Self::Gpu
        } else if among(RUNTIME_LIBRARIES)
            || ["ld-linux", "ld-2", "linux-vdso", "[vdso]"].iter().any(|start| name.starts_with(start))
        {
            Self::Runtime
        } else {
            Self::Application
        }
    }

    /// `None` if the frame has neither a module nor a function.
    pub fn of(frame: &Frame) -> Option<Self> {
        let by_module = frame.module.as_deref().map(Self::of_module);
        let (None | Some(Self::Application), Some(function)) = (by_module, frame.function.as_deref()) else {
            return by_module;
        };
        let source = frame.file.as_deref().filter(|_| by_module.is_none()).unwrap_or_default();
        let lies_in = |folder: &&str| {
            source.starts_with(folder)
                || source.match_indices('/').any(|(at, _)| source[at + 1..].starts_with(folder))
        };
        Some(if is_users(function) {
            Self::Application
        } else if is_among(function, RUNTIME_FUNCTIONS) {
            Self::Runtime
        } else if COMMUNICATION_FUNCTIONS.iter().any(|start| function.starts_with(start))
            || COMMUNICATION_SOURCES.iter().any(lies_in)
        {
            Self::Communication
        } else if lies_in(&"sysdeps/") || source.starts_with("<frozen ") {
            Self::Runtime
        } else {
            Self::Application
        })
    }
}

fn is_among(name: &str, patterns: &[&str]) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start)))
}

/// These can start like a library's: Cython's, a Fortran module's procedures, and plain ones such as `fi_`.
fn is_users(function: &str) -> bool {
    function.starts_with("__pyx")
        || function.contains("_MOD_")
        || function.strip_suffix('_').is_some_and(|name| !name.contains('_'))
}

/// Whether a frame works for the MPI as it starts, as libxml2 does for hwloc. None of the application's code
/// runs then.
pub fn serves_start_up(record: &Record, index: usize) -> bool {
    const START_UP: [&str; 7] = [
        "MPI_Init",
        "MPI_Init_thread",
        "MPI_Session_init",
        "ompi_mpi_init",
        "ompi_mpi_instance_init",
        "MPIR_Init_thread",
        "MPII_Init_thread",
    ];
    // Fortran spells them in lower case, with an underscore at the end.
    let is_start_up = |name: &str| {
        let name = name.trim_start_matches(['P', 'p']).trim_end_matches('_');
        START_UP.iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    let callers = || record.stack.iter().skip(index + 1);
    let is_communication = |module| Owner::of_module(module) == Owner::Communication;
    callers().filter_map(|frame| frame.function.as_deref()).any(is_start_up)
        || record.active_calls.iter().any(|call| is_start_up(call))
            && callers().filter_map(|frame| frame.module.as_deref()).any(is_communication)
}

/// The frame that answers for a fault: the innermost that is not a runtime's, with its index.
pub fn blame(stack: &[Frame]) -> Option<(usize, Owner)> {
    stack.iter().enumerate().find_map(|(index, frame)| match Owner::of(frame)? {
        Owner::Runtime => None,
        owner => Some((index, owner)),
    })
}
