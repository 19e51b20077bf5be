//! The `fabtrace` command. This API is internal; the promised surface is the command line and its output.
//!
//! Data flows one way: `readers` turn inputs into `evidence`, `verdict` weighs it into a `finding`, and
//! `report` prints that.

pub mod analysis;
pub mod cause;
pub mod causes;
pub mod check;
pub mod commands;
pub mod evidence;
pub mod finding;
pub mod job;
pub mod launch;
pub mod readers;
pub mod report;
pub mod rules;
pub mod symbols;
pub mod verdict;
pub mod versions;
