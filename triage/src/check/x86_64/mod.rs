//! Tells code that was compiled for a newer CPU from code that is chosen at run time.
//!
//! `sweep` finds the functions that use an extension. `answers` and `taint` find the branches that test the
//! CPU. `reach` walks from the entry points without taking those, and `needs` weighs what it met.

mod answers;
mod code;
mod cpu;
mod cpus;
mod declared;
mod facts;
mod flow;
mod needs;
mod order;
mod reach;
mod set;
mod spread;
mod sweep;
mod taint;
mod variants;

pub use self::cpu::Cpu;
pub use self::facts::{constants_of, largest_frame};
pub use self::needs::{Called, Needs, Site, calls, needs};
pub use self::order::calls_first;
pub use self::reach::Reach;
pub use self::set::Extensions;

/// The folders that one distribution's loader or another's has built in.
pub const SYSTEM_FOLDERS: &[&str] =
    &["/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib"];

/// The subfolders in which the loader looks for a library's builds for newer CPUs, best first.
pub fn hwcaps_folders(cpu: &Cpu) -> Vec<String> {
    let offered =
        (1..cpus::LEVELS.len()).rev().filter(|&level| (cpus::LEVELS[level] - cpu.extensions).is_empty());
    offered.map(|level| format!("glibc-hwcaps/x86-64-v{}", level + 1)).collect()
}
