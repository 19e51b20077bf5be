//! The MPI, libfabric and verbs calls that a stack is inside.

use fabtrace_record::Frame;
use fabtrace_record::owner::Owner;

/// Outermost first, and of each interface only the call that entered it.
pub(super) fn active_calls(stack: &[Frame]) -> Vec<String> {
    let mut calls: Vec<String> = Vec::new();
    let interface = |call: &str| call.split('_').next().map(str::to_owned);
    for call in stack.iter().rev().filter_map(call_of) {
        if calls.iter().all(|outer| interface(outer) != interface(&call)) {
            calls.push(call);
        }
    }
    calls
}

fn call_of(frame: &Frame) -> Option<String> {
    let function = frame.function.as_deref().filter(|_| Owner::of(frame) == Some(Owner::Communication))?;
    let function = function.rsplit("::").next()?;
    let module = frame.module.as_deref()?;
    let interfaces = [("fi_", "libfabric"), ("ibv_", "libibverbs"), ("rdma_", "librdmacm")];
    if interfaces.iter().any(|(prefix, library)| function.starts_with(prefix) && module.starts_with(library))
    {
        return Some(function.to_owned());
    }
    // Profiling and Fortran have their own spellings of each call.
    let lower = function.to_ascii_lowercase();
    let name = ["mpi_", "pmpi_", "pmpir_"]
        .iter()
        .find_map(|prefix| lower.strip_prefix(prefix))?
        .trim_end_matches('_');
    let name = ["_f08ts", "_f08", "_f"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let (first, rest) = name.split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", first.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(frames: &[(&str, &str)]) -> Vec<String> {
        let frame = |&(module, function): &(&str, &str)| Frame {
            module: Some(module.to_owned()),
            function: Some(function.to_owned()),
            ..Frame::default()
        };
        active_calls(&frames.iter().map(frame).collect::<Vec<_>>())
    }

    #[test]
    fn each_interface_counts_once_under_its_c_name() {
        let stack = [
            ("libfabric.so.1", "fi_ini"),
            ("libfabric.so.1", "fi_getinfo"),
            ("libmpi.so.40", "ompi_mpi_init"),
            ("libmpi.so.40", "PMPI_Init_thread"),
            ("libmpi_usempif08.so.40", "mpi_init_thread_f08"),
            ("ocean", "mpi_setup"),
        ];
        assert_eq!(calls(&stack), ["MPI_Init_thread", "fi_getinfo"]);
        assert_eq!(calls(&[("libmpichfort.so.12", "MPI_ALLREDUCE")]), ["MPI_Allreduce"]);
        assert!(calls(&[("ocean", "fi_solve"), ("libmpich.so.12", "MPIR_Wait")]).is_empty());
    }
}
