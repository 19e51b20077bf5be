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

/// A remainder, or a division by what is named like a count.
fn divides_integers(lower: &str) -> bool {
    const COUNTS: [&str; 3] = ["size", "n", "world_size"];
    let is_statement = has_any(lower, &[" = ", " == ", "if(", "if ("]) && lower.matches('/').count() <= 1;
    let by_count = |(at, _): (usize, &str)| {
        let divisor = lower[at + 1..].trim_start_matches([' ', '(']).split([' ', ')', ';']).next();
        let field = divisor.and_then(|divisor| divisor.rsplit(['>', '.']).next());
        field.is_some_and(|name| {
            starts_with_any(name, &COUNTS) && !starts_with_any(name, &["norm", "nu_", "null"])
        })
    };
    is_statement
        && (has_any(lower, &[" % ", "mod("]) && lower.contains([';', '('])
            || lower.match_indices('/').any(by_count))
}

/// The arguments lie on the stack. A short address is that of a null reference.
fn is_unreadable_frame(lower: &str) -> bool {
    let rest = after(lower, "=<error reading variable: cannot access memory at address ");
    rest.and_then(address).is_some_and(|(address, _)| address.0 >> 40 != 0)
}
