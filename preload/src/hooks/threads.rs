//! `pthread_create`: a new thread starts without an alternate signal stack.

use std::ffi::{c_int, c_void};

use libc::{pthread_attr_t, pthread_t};

use crate::next::Next;
use crate::signals::{self, altstack::AltStack};

/// `pthread_exit` and cancellation unwind through it.
type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    static NEXT: Next = Next::new(c"pthread_create");
    // SAFETY: that is its type, and the caller's other arguments are passed on.
    let create =
        |routine, argument| unsafe { NEXT.function::<Create>()(thread, attributes, routine, argument) };
    start(routine, argument, create)
}

/// C11's threads don't pass through `pthread_create`. Their `int` comes back in the same register as a pointer.
#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(thread: *mut pthread_t, routine: Routine, argument: *mut c_void) -> c_int {
    type Create = unsafe extern "C" fn(*mut pthread_t, Routine, *mut c_void) -> c_int;
    static NEXT: Next = Next::new(c"thrd_create");
    // SAFETY: that is its type, and the caller's other argument is passed on.
    start(routine, argument, |routine, argument| unsafe {
        NEXT.function::<Create>()(thread, routine, argument)
    })
}

fn start(routine: Routine, argument: *mut c_void, create: impl Fn(Routine, *mut c_void) -> c_int) -> c_int {
    // UCX starts a thread soon after it has been loaded and has installed its handlers.
    signals::watch_faults();
    if let Some(stack) = AltStack::map() {
        // SAFETY: the stack is page-aligned and not yet in use. Passing the routine in it spares `malloc`.
        unsafe { stack.bottom().cast::<(Routine, *mut c_void)>().write((routine, argument)) };
        if create(begin, stack.bottom()) == 0 {
            std::mem::forget(stack);
            return 0;
        }
    }
    // Our stack may be what took the last of the address space.
    create(routine, argument)
}

unsafe extern "C-unwind" fn begin(bottom: *mut c_void) -> *mut c_void {
    // SAFETY: `start` wrote the pair there and forgot the stack. The routine gets its own argument.
    unsafe {
        let (routine, argument) = bottom.cast::<(Routine, *mut c_void)>().read();
        AltStack::from_bottom(bottom).give_to_new_thread();
        crate::rescue::unblocked::on_this_thread();
        routine(argument)
    }
}
