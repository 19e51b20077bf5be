//! The ways out of a signal handler and out of the process, and the way into `main`.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fabtrace_record::{Ending, Record};

use crate::arch::export_with_prelude;
use crate::fabric_info::unmet;
use crate::next::Next;
use crate::{crash, errno, forwarding, handler, process, recorder, settings, signals, thread};

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Exports functions that call `$before` with their first argument, and then are the C library's.
macro_rules! hooks {
    ($($name:ident: $next:ident = $symbol:literal after $before:ident;)*) => {
        $(
            static $next: Next = Next::new($symbol);

            const _: () = {
                extern "C" fn prelude(first: c_int) -> *mut c_void {
                    let _errno = errno::Saved::new();
                    $before(first);
                    $next.address()
                }
                export_with_prelude!($name => prelude);
            };
        )*

        pub const ALL: [&Next; [$($symbol),*].len()] = [$(&$next),*];
    };
}

hooks! {
    __libc_start_main: START_MAIN = c"__libc_start_main" after starting;
    exit: EXIT = c"exit" after exiting;
    _exit: POSIX_EXIT = c"_exit" after ending;
    _Exit: C_EXIT = c"_Exit" after ending;
    quick_exit: QUICK_EXIT = c"quick_exit" after exiting;
    longjmp: LONGJMP = c"longjmp" after jumping;
    _longjmp: BSD_LONGJMP = c"_longjmp" after jumping;
    siglongjmp: SIGLONGJMP = c"siglongjmp" after jumping;
    setcontext: SETCONTEXT = c"setcontext" after jumping;
    swapcontext: SWAPCONTEXT = c"swapcontext" after jumping;
    __longjmp_chk: CHECKED_LONGJMP = c"__longjmp_chk" after jumping;
}

/// The libraries' constructors have all run.
fn starting(_: c_int) {
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        ending(status);
    }
    signals::watch_faults();
    crate::rescue::progress::note_program();
    super::absent::clear_weak_references();
    forwarding::arrange();
    // SAFETY: the library is never unloaded. This is how we learn of a return from `main`.
    unsafe { on_exit(at_exit, std::ptr::null_mut()) };
}

/// May be called more than once, and in a child of `vfork`.
fn ending(status: c_int) {
    handler::process_is_ending(status);
    let status = status & 0xff;
    if recorder::current().is_some() && crash::is_unreported() {
        match status != 0 || settings::get().traces || process::is_alone() {
            true => report(Ending::Exited { status }, |_| {}),
            false => recorder::retire(),
        }
    }
    if status == 0 {
        crash::note_clean_end();
    }
    if crash::may_have_outlived_ranks(status) {
        crash::report_vanished();
    }
}

/// The program's exit handlers have yet to run. One of them may be its `MPI_Finalize`, or may hang.
fn exiting(status: c_int) {
    if status & 0xff == 0 { handler::process_is_ending(status) } else { ending(status) }
}

pub fn report(ending: Ending, amend: impl FnOnce(&mut Record)) {
    let may_inquire = ending != Ending::Exited { status: 0 } && !thread::current().in_workspace.get();
    let answer = may_inquire.then(unmet::inquire).flatten();
    crash::report_ending(ending, |record| {
        answer.inspect(|answer| answer.add_to(record));
        amend(record);
    });
}

/// After a return from `main`, `at_exit` hears of it only once libfabric's destructor has run.
pub fn report_before_destructors() {
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        exiting(status);
    }
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.swap(true, Relaxed) {
        // SAFETY: the library is never unloaded.
        unsafe { on_exit(at_exit, std::ptr::null_mut()) };
    }
}

fn jumping(_: c_int) {
    handler::leaving_handler();
}
