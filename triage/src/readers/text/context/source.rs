//! What quoted source code, a debugger's view of it, or a word about it implies.

use crate::evidence::{Fact, Remark};
use crate::readers::text::words::{address, after, has_any, starts_with_any};

pub fn read(lower: &str, facts: &mut Vec<Fact>) {
    let traps = [
        "feenableexcept",
        "ieee_set_halting_mode",
        "fpe_trap",
        "fpe-trap",
        "fp_trap",
        "trapfpe",
        "traps are on",
        "traps on",
    ];
    facts.extend(Fact::remarks([
        (
            Remark::HasLocalArrays,
            has_any(lower, &["automatic array", "local array"]) || declares_matrix(lower),
        ),
        (
            Remark::LacksErrorArgument,
            after(lower, "call mpi_").is_some_and(|call| call.contains("mpi_comm_world)")),
        ),
        (Remark::HasUnreadableFrame, is_unreadable_frame(lower)),
        (Remark::SharesMemory, has_any(lower, &["allocate_shared", "shared window", "shared-memory window"])),
        (Remark::DividesIntegers, divides_integers(lower)),
        (Remark::TrapsFloatingPoint, has_any(lower, &traps)),
    ]));
}

/// `double a[N][N]`, which C puts on the stack.
fn declares_matrix(lower: &str) -> bool {
    let declared = || ["double ", "float ", "int "].iter().filter_map(|kind| after(lower, kind));
    lower.contains("][")
        && !has_any(lower, &["static ", "global"])
        && declared().any(|rest| rest.split([' ', ',', ';']).next().is_some_and(|name| name.contains("][")))
}

/// A remainder, or a share of the ranks.
fn divides_integers(lower: &str) -> bool {
    const COUNTS: [&str; 7] = ["size", "nproc", "nrank", "ntask", "num", "nchunk", "world_size"];
    let divisor_of = |sign: char| {
        let (dividend, divisor) = lower.split_once(sign)?;
        let is_value = dividend.trim_end().ends_with(|c: char| c.is_ascii_alphabetic() || c == ')');
        is_value.then(|| divisor.trim_start_matches([' ', '(']).split([' ', ')', ';']).next())?
    };
    let is_count = |divisor: &str| {
        divisor.rsplit(['>', '.']).next().is_some_and(|field| starts_with_any(field, &COUNTS))
    };
    has_any(lower, &[" = ", " == ", "if(", "if ("])
        && (lower.contains("mod(")
            || lower.contains(" % ") && divisor_of('%').is_some()
            || divisor_of('/').is_some_and(is_count))
}

/// The arguments lie on the stack. A short address is that of a null reference.
fn is_unreadable_frame(lower: &str) -> bool {
    let rest = after(lower, "=<error reading variable: cannot access memory at address ");
    rest.and_then(address).is_some_and(|(address, _)| address.0 >> 40 != 0)
}
