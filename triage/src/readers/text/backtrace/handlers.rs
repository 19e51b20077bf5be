//! A stack that a signal handler prints starts with the handler. The fault lies beneath it.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Frame, Signal, file_name};

use crate::readers::text::words::{has_any, starts_with_any};

/// Handlers and their helpers are never deeper than this.
const DEPTH: usize = 10;

/// How many frames at the top belong to signal handlers and the kernel's trampoline.
pub fn depth(stack: &[Frame]) -> usize {
    let first = one_handler(stack);
    // A handler that raises its signal again, as Python's does, lies beneath the next one.
    let raises = stack[first..].iter().take_while(|frame| is_raise(function(frame))).count();
    let rest = &stack[first + raises..];
    let is_aborting = rest.first().is_some_and(|frame| function(frame).contains("abort"));
    match one_handler(rest) {
        second @ 1..=2 if first > 0 && raises > 0 && !is_aborting => first + raises + second,
        _ => first,
    }
}

fn one_handler(stack: &[Frame]) -> usize {
    // A debugger marks each trampoline, and the deepest is the first signal's.
    if let Some(marked) = stack.iter().rposition(|frame| function(frame).starts_with("<signal handler")) {
        return marked + 1;
    }
    let top = &stack[..stack.len().min(DEPTH)];
    if let Some(trampoline) = top.iter().rposition(is_trampoline) {
        return trampoline + 1;
    }
    // The program's own function lies right under the trampoline. Any handler further down is one only by its name.
    if let [first, second, ..] = top
        && may_be_trampoline(first)
        && second.function.as_deref().is_some_and(|name| !is_handler(name))
        && Owner::of(second) == Some(Owner::Application)
    {
        return 1;
    }
    let handlers = top.iter().rposition(|frame| is_handler(function(frame))).map_or(0, |last| last + 1);
    let nameless = top[handlers..].iter().take_while(|frame| frame.function.is_none()).count();
    // The trampoline has no exported name. But neither have the frames that start a program or a thread.
    let trampoline = (handlers..handlers + nameless).find(|&index| {
        let may_start =
            |frame: &Frame| frame.function.is_none() || has_any(function(frame), &["start", "clone"]);
        let is_start_up = stack.len() - index <= 3 && index > 0 && stack[index..].iter().all(may_start);
        may_be_trampoline(&stack[index]) && !is_start_up
    });
    if let Some(trampoline) = trampoline {
        return trampoline + 1;
    }
    let same_library =
        |frame: &&Frame| handlers > 0 && module(frame) == module(&top[0]) && frame.module.is_some();
    handlers + top[handlers..handlers + nameless].iter().take_while(same_library).count()
}

/// Whether a process sends itself a signal with this function.
pub fn is_raise(function: &str) -> bool {
    has_any(function, &["raise", "gsignal", "pthread_kill"])
}

fn function(frame: &Frame) -> &str {
    frame.function.as_deref().unwrap_or_default()
}

fn module(frame: &Frame) -> &str {
    frame.module.as_deref().map(file_name).unwrap_or_default()
}

fn may_be_trampoline(frame: &Frame) -> bool {
    frame.function.is_none() && starts_with_any(module(frame), &["libc.", "libc-", "libpthread"])
}

/// Tools that look up the nearest symbol give the trampoline its neighbour's name.
fn is_trampoline(frame: &Frame) -> bool {
    let names = ["restore_rt", "sigreturn", "sigtramp", "killpg", "sigaction", "funlockfile", "_L_unlock_"];
    has_any(function(frame), &names) || module(frame).starts_with("linux-vdso") && frame.function.is_none()
}

fn is_handler(function: &str) -> bool {
    let words = [
        "sighandler",
        "signal_handl",
        "signalhandler",
        "sig_handler",
        "handle_signal",
        "backtrace",
        "stacktrace",
        "stack_trace",
        "printstack",
        "show_stackframe",
        "ucs_handle_error",
        "ucs_debug_",
        "for__issue_diag",
        "for_emit_diag",
        "tbk_",
    ];
    has_any(&function.to_ascii_lowercase(), &words)
}

/// The signal that the frames themselves give away.
pub fn signal(stack: &[Frame]) -> Option<Signal> {
    let top = || stack.iter().take(DEPTH).map(function);
    let by_handler = top().find_map(|function| match function {
        _ if function.contains("sigFpe") => Some(Signal::FPE),
        _ if function.contains("sigSegv") => Some(Signal::SEGV),
        _ => None,
    });
    let beneath = stack[depth(stack)..].iter().take(DEPTH).map(function);
    let aborts = beneath.into_iter().any(|function| matches!(function.trim_start_matches("__GI_"), "abort"));
    by_handler.or(aborts.then_some(Signal::ABRT))
}

/// Whether a program printed the stack itself, as a library does before it gives up.
pub fn is_self_printed(stack: &[Frame]) -> bool {
    stack.first().is_some_and(|frame| is_handler(function(frame)) && !function(frame).contains("ucs_handle"))
        && !stack.iter().take(DEPTH).any(is_trampoline)
}
