//! The `fabtrace:` lines that a dying process prints.
//!
//! They are prose, but of a fixed grammar, because they are all that is left where no record can be
//! written. Every line starts with a tag that names the process, and goes on with clauses joined by `; `.

mod calls;
mod read;
mod write;

pub use self::read::{Line, parse};
pub use self::write::{lines, tag};
use crate::FaultKind;

const PREFIX: &str = "fabtrace: [";
const RESCUED: &str = "rescued from ";
const HARDWARE_ERROR: &str = "the hardware found that memory damaged";
const CLAUSE_SEPARATOR: &str = "; ";
const FRAME_SEPARATOR: &str = " < ";
const CALL_SEPARATOR: &str = " > ";

const KINDS: [(FaultKind, &str); 9] = [
    (FaultKind::MissingIsa, "an instruction that this CPU cannot run"),
    (FaultKind::DeliberateTrap, "a deliberate trap"),
    (FaultKind::NotCode, "a jump to bytes that are not code"),
    (FaultKind::IntegerDivide, "an impossible integer division"),
    (FaultKind::FloatingPoint, "a floating-point trap"),
    (FaultKind::StackOverflow, "a stack overflow"),
    (FaultKind::BadAccess, "an invalid memory access"),
    (FaultKind::Raised, "raised by the process itself"),
    (FaultKind::Sent, "sent by another process"),
];

#[cfg(test)]
mod tests;
