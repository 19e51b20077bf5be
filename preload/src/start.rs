//! The library's constructor.

use std::ffi::{c_char, c_int};

use crate::{environment, errno, forwarding, hooks, process, settings, signals};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const *const c_char, *const *const c_char) = start;

/// Runs in every process of a job, the launcher and its shells too, and before the C library's own
/// constructor. So it allocates nothing and makes few system calls.
extern "C" fn start(_count: c_int, arguments: *const *const c_char, variables: *const *const c_char) {
    let _errno = errno::Saved::new();
    environment::remember_initial(variables);
    forwarding::remember(arguments);
    settings::get();
    process::start();
    hooks::resolve_early();
    signals::altstack::give_to_main_thread();
    signals::watch_faults();
}
