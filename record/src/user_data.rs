//! Tells a communication library's own arithmetic from what it does to the application's numbers.

use crate::owner::{Owner, blame};
use crate::{Record, file_name};

/// These only move bytes, or start jobs.
const MOVERS: &[&str] =
    &["libucp", "libucs", "libuct", "libucm", "libhwloc", "libpmi", "libpsm", "libibverbs"];
const OPERATORS: &[&str] =
    &["ompi_op_", "MPIR_SUM", "MPIR_PROD", "MPIR_MAX", "MPIR_MIN", "MPIR_Reduce_local"];
const REDUCING_CALLS: &[&str] = &["reduce", "scan", "accumulate", "fetch_and_op", "atomic"];
/// Parts of the mnemonics that MPI's predefined operations compile to.
const REDUCING_INSTRUCTIONS: &[&str] = &["add", "sub", "mul", "min", "max", "cmp", "com"];
const OTHER_INSTRUCTIONS: &[&str] = &["div", "sqrt"];

/// Whether the faulting code may be combining the application's numbers, as a reduction does. A trap there
/// is the application's, though the code is a library's.
pub fn may_be_reduction(record: &Record) -> bool {
    let Some((first, Owner::Communication)) = blame(&record.stack) else { return false };
    if is_never_reduction(record) {
        return false;
    }
    let in_library =
        record.stack[first..].iter().take_while(|frame| Owner::of(frame) != Some(Owner::Application));
    let is_named = in_library.filter_map(|frame| frame.function.as_deref()).any(|function| {
        let lower = function.to_ascii_lowercase();
        OPERATORS.iter().any(|operator| function.starts_with(operator))
            || lower.trim_start_matches('p').starts_with("mpi")
                && REDUCING_CALLS.iter().any(|call| lower.contains(call))
    });
    // A nonblocking or one-sided reduction runs under any call that makes progress, and a stripped library
    // has no name for it. libgcc multiplies complex numbers for it.
    let looks_like_one = (first == 0 || module(record, 0).starts_with("libgcc"))
        && has_instruction(record, REDUCING_INSTRUCTIONS)
        && !record.active_calls.iter().any(|call| crate::telling::starts_mpi(call));
    is_named || looks_like_one || module(record, first).starts_with("mca_op_")
}

/// Whether the blamed module or the instruction rules a reduction out, whoever the callers are.
pub fn is_never_reduction(record: &Record) -> bool {
    let Some((index, _)) = blame(&record.stack) else { return false };
    // A division inside libm proves nothing: the application's operator may have jumped there.
    MOVERS.iter().any(|name| module(record, index).starts_with(name))
        || index == 0 && has_instruction(record, OTHER_INSTRUCTIONS)
}

fn module(record: &Record, frame: usize) -> &str {
    record.stack[frame].module.as_deref().map(file_name).unwrap_or_default()
}

fn has_instruction(record: &Record, parts: &[&str]) -> bool {
    let instruction = record.fault.as_ref().and_then(|fault| fault.instruction.as_ref());
    instruction.is_some_and(|instruction| parts.iter().any(|part| instruction.mnemonic().contains(part)))
}
