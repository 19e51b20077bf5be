//! What the name of a function tells.

use fabtrace_record::owner::{Owner, serves_start_up};
pub use fabtrace_record::telling::starts_mpi;
use fabtrace_record::{Frame, Record, file_name};

/// The name that the standard or the manual gives a function of MPI, libfabric or verbs.
pub fn public(function: &str) -> Option<String> {
    let function = function.split(['@', '(']).next()?;
    mpi(function).or_else(|| {
        let is_public = ["fi_", "ibv_"].iter().any(|start| function.starts_with(start))
            && !function.starts_with("ibv_cmd_")
            && !function.ends_with("_ini");
        is_public.then(|| function.trim_end_matches('_').to_owned())
    })
}

/// Takes C's, Fortran's and the profiling interface's spellings.
fn mpi(function: &str) -> Option<String> {
    let lower = function.split(['@', '(']).next()?.to_ascii_lowercase();
    // Open MPI's Fortran bindings: `ompi_bcast_f`.
    let binding = lower.strip_prefix('o').filter(|name| name.ends_with("_f"));
    let name =
        lower.strip_prefix('p').or(binding).unwrap_or(&lower).strip_prefix("mpi_")?.trim_end_matches('_');
    let name = ["_f08ts", "_f08", "_f"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    let (first, rest) = name.split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", first.to_ascii_uppercase()))
}

pub fn is_fortran_binding(function: &str) -> bool {
    (function.ends_with('_') || function.ends_with("_f")) && mpi(function).is_some()
}

/// The call by which the application entered MPI, if the innermost frames are inside one.
pub fn outermost_mpi(record: &Record) -> Option<String> {
    inside_libraries(record).iter().rev().find_map(|frame| mpi(frame.function.as_deref()?))
}

/// The frames above the application's innermost.
pub fn inside_libraries<'a>(record: &'a Record) -> &'a [Frame] {
    const DEPTH: usize = 4;
    let stack = &record.stack;
    // Without a module, the high bits of an address still tell a program from its libraries.
    let file = |frame: &'a Frame| frame.module.as_deref().ok_or(frame.address.map(|address| address.0 >> 40));
    let is_applications = |index: &usize| {
        // A static function shows no owner by its name. If MPI code in the same file called it, it is MPI's too.
        let in_same_file =
            stack[*index..].iter().take(DEPTH).take_while(|frame| file(frame) == file(&stack[*index]));
        Owner::of(&stack[*index]) == Some(Owner::Application)
            && !serves_start_up(record, *index)
            && in_same_file.into_iter().all(|frame| Owner::of(frame) != Some(Owner::Communication))
    };
    &stack[..(above_lowest_library(stack)..stack.len()).find(is_applications).unwrap_or(stack.len())]
}

/// How many frames lie above one of MPI's lowest libraries. Those never call the application back.
fn above_lowest_library(stack: &[Frame]) -> usize {
    const LOWEST: [&str; 6] = ["libhwloc", "libpmi", "libibverbs", "librdmacm", "libpsm", "libuct"];
    let is_lowest = |frame: &Frame| {
        frame
            .module
            .as_deref()
            .is_some_and(|module| LOWEST.iter().any(|name| file_name(module).starts_with(name)))
    };
    let in_libraries = |frame: &&Frame| frame.module.as_deref().is_some_and(|module| module.contains(".so"));
    stack.iter().take_while(in_libraries).position(is_lowest).unwrap_or(0)
}

/// The application's innermost frame.
pub fn caller(record: &Record) -> Option<&Frame> {
    record.stack.get(inside_libraries(record).len())
}

pub fn starts_or_ends_mpi(call: &str) -> bool {
    starts_mpi(call) || matches!(call, "MPI_Finalize" | "MPI_Session_finalize")
}

pub fn is_allocator(function: &str) -> bool {
    const WORDS: [&str; 11] = [
        "malloc",
        "calloc",
        "realloc",
        "memalign",
        "_int_free",
        "libc_free",
        "cfree",
        "unlink_chunk",
        "operator delete",
        "operator new",
        "tcache_",
    ];
    function == "free" || WORDS.iter().any(|word| function.contains(word))
}

/// Whether a function copies, packs or combines the contents of buffers.
pub fn touches_buffers(function: &str) -> bool {
    const WORDS: [&str; 16] = [
        "memcpy",
        "memmove",
        "localcopy",
        "_pack",
        "_unpack",
        "convertor",
        "typerep",
        "copy_content",
        "ompi_op_",
        "mpir_sum",
        "mpir_prod",
        "mpir_max",
        "mpir_min",
        "reduce_local",
        "_am_short",
        "datatype_sndrcv",
    ];
    let lower = function.to_ascii_lowercase();
    !lower.contains("packet") && WORDS.iter().any(|word| lower.contains(word))
}

/// For a log that names functions but not their libraries.
pub fn library_of(function: &str) -> Option<&'static str> {
    const LIBRARIES: [(&str, &[&str]); 11] = [
        ("libucp", &["ucp_"]),
        ("libuct", &["uct_"]),
        ("libucs", &["ucs_"]),
        ("libpsm2", &["psm2_", "psmi_", "ips_", "hfi_"]),
        ("libfabric", &["fi_", "ofi_", "psmx", "psm3_", "rxm_", "vrb_", "smr_", "efa_", "cxip_"]),
        ("libibverbs", &["ibv_"]),
        ("libhwloc", &["hwloc_"]),
        ("libpmix", &["pmix_", "PMIx_"]),
        ("libpami", &["PAMI"]),
        ("libopen-pal", &["opal_"]),
        ("libmpi", &["MPI", "PMPI_", "MPL_", "mpi_", "pmpi_", "ompi_", "mca_"]),
    ];
    let (library, _) =
        LIBRARIES.iter().find(|(_, starts)| starts.iter().any(|start| function.starts_with(start)))?;
    Some(library)
}
