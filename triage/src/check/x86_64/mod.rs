//! Tells code that was compiled for a newer CPU from code that is chosen at run time.
//!
//! `sweep` finds the functions that use an extension. `answers` and `taint` find the branches that test the
//! CPU. `reach` walks from the entry points without taking those, and `needs` weighs what it met.

mod answers;
mod code;
pub mod cpus;
mod declared;
mod flow;
mod needs;
mod reach;
mod set;
mod sweep;
mod taint;
mod variants;

pub use self::needs::{Called, Needs, Site, calls, needs};
pub use self::reach::Reach;
pub use self::set::Extensions;
