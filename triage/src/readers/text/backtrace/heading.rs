//! The lines that announce a signal, and those that add to it.

use fabtrace_record::{Access, Address, Fault, FaultKind, FpException, FpTrap, Frame, Signal};

use crate::readers::text::line::Line;
use crate::readers::text::words::{address, after, between, has_any, number, split_while};

/// What a line says about a backtrace, other than its frames.
pub enum Heading {
    /// A new report begins, of a signal if the line names one.
    Opens(Option<Fault>),
    /// The frames of the last report follow.
    Frames,
    /// They follow in full, after a summary that gave only the innermost.
    AllFrames,
    /// A new report begins, whose outermost frame comes first, and whose signal comes after it.
    Walkback,
    /// A stack follows that belongs to an error or a warning, not to a signal.
    Report,
    /// The kernel's line, which is all that it says.
    Kernel {
        fault: Fault,
        pid: Option<u32>,
        frame: Frame,
    },
    Closes,
}

pub fn parse(line: &Line) -> Option<Heading> {
    let lower = line.lower.as_str();
    if let Some(rest) = after(lower, "forrtl: ") {
        return intel_fortran(rest);
    }
    if let Some(rest) = after(lower, "sanitizer: ").filter(|_| lower.starts_with("error: ")) {
        return Some(sanitizer(rest));
    }
    if let Some(heading) = kernel(line) {
        return Some(heading);
    }
    if let Some(signal) = announced(lower) {
        return Some(Heading::Opens(Some(described(signal, lower))));
    }
    let is_table = lower.starts_with("image ") && lower.contains(" routine");
    let frames =
        ["==== backtrace", "backtrace for this error", "stack trace (most recent call", "stack traceback:"];
    let reports = [
        "error termination. backtrace",
        "======= backtrace:",
        "invalid read of size",
        "invalid write of size",
        "invalid free()",
        "conditional jump or move",
        "syscall param ",
        "in loss record",
        "use of uninitialised",
        " leak of ",
        "freed by thread",
        "allocated by thread",
        "inside a block of size",
        "after a block of size",
        "before a block of size",
        "block was alloc'd at",
    ];
    if lower.contains("process received signal") {
        Some(Heading::Opens(None))
    } else if lower.starts_with("atp stack walkback") && lower.ends_with("starting:") {
        Some(Heading::Walkback)
    } else if lower.starts_with("native frames: ") {
        Some(Heading::AllFrames)
    } else if is_table || has_any(lower, &frames) {
        Some(Heading::Frames)
    } else if lower.contains("*** end of error message") {
        Some(Heading::Closes)
    } else {
        has_any(lower, &reports).then_some(Heading::Report)
    }
}

/// The signal that a runtime's handler or a debugger announces.
fn announced(lower: &str) -> Option<Signal> {
    const MARKERS: [&str; 8] = [
        "received signal ",
        "caught signal number ",
        "caught signal ",
        "terminated with signal ",
        "default action of signal ",
        "stop reason = signal ",
        "caught error: ",
        "got signal ",
    ];
    if lower.contains("sig") {
        let by_marker = MARKERS.iter().find_map(|marker| signal_at(after(lower, marker)?));
        // Julia: `signal (11): ...`, `[123] signal (11.2): ...` and `[123] signal 11 (2): ...`.
        let julia = || {
            let rest = lower.strip_prefix("signal ").filter(|rest| rest.contains("): "))?;
            Some(Signal(number(rest.trim_start_matches('('))?.0))
        };
        let gasnet = || signal_at(after(after(lower, "caught a fatal signal")?, ": ")?);
        let hotspot = || signal_at(lower.strip_prefix('#').filter(|rest| rest.contains(") at pc=0x"))?);
        if let Some(signal) = by_marker.or_else(julia).or_else(gasnet).or_else(hotspot) {
            return Some(signal);
        }
    }
    // NVHPC's runtime, Python's faulthandler and lldb.
    let words = lower.strip_prefix("error: ").or_else(|| lower.strip_prefix("fatal python error: "));
    words.or_else(|| after(lower, "stop reason = ")).and_then(signal_in_words)
}

/// A signal at the start of the text, by number, name or description.
pub fn signal_at(lower: &str) -> Option<Signal> {
    const HIGHEST: i32 = 31;
    let word = split_while(lower.trim_start(), |c| c.is_ascii_alphanumeric()).0;
    let named =
        Signal::from_name(&word.to_ascii_uppercase()).filter(|signal| (1..=HIGHEST).contains(&signal.0));
    named.or_else(|| signal_in_words(lower.trim_start()))
}

fn signal_in_words(lower: &str) -> Option<Signal> {
    const WORDS: [(&str, Signal); 12] = [
        ("segmentation ", Signal::SEGV),
        ("exc_bad_access", Signal::SEGV),
        ("illegal instruction", Signal::ILL),
        ("exc_bad_instruction", Signal::ILL),
        ("floating point exception", Signal::FPE),
        ("floating-point exception", Signal::FPE),
        ("exc_arithmetic", Signal::FPE),
        ("bus error", Signal::BUS),
        ("aborted", Signal::ABRT),
        ("abort trap", Signal::ABRT),
        ("trace/bpt", Signal::TRAP),
        ("exc_breakpoint", Signal::TRAP),
    ];
    WORDS.iter().find(|(words, _)| lower.starts_with(words)).map(|(_, signal)| *signal)
}

fn described(signal: Signal, lower: &str) -> Fault {
    let mut fault = Fault::of(signal);
    // PETSc guesses: "probably divide by zero".
    add_details(&mut fault, lower.split("probably").next().unwrap_or(lower));
    fault
}

/// Takes the `si_code` and the address, in the words of Open MPI, UCX, valgrind and psiginfo(3).
pub fn add_details(fault: &mut Fault, lower: &str) -> bool {
    let before = (fault.kind, fault.code.is_some(), fault.address);
    let mut code = |name: &str| fault.code = Some(name.to_owned());
    match fault.signal {
        Signal::SEGV if has_any(lower, &["not mapped", "not within mapped", "segv_maperr"]) => {
            code("SEGV_MAPERR")
        }
        Signal::SEGV if has_any(lower, &["invalid permissions", "bad permissions", "segv_accerr"]) => {
            code("SEGV_ACCERR")
        }
        Signal::SEGV if has_any(lower, &["(128)", "sent by the kernel"]) => code("SI_KERNEL"),
        Signal::BUS if has_any(lower, &["non-existant physical", "nonexistent physical"]) => {
            code("BUS_ADRERR")
        }
        Signal::BUS if lower.contains("alignment") => code("BUS_ADRALN"),
        // Old releases of Open MPI give only the code's number.
        Signal::FPE
            if has_any(lower, &["integer div", "fpe_intdiv"])
                || lower.contains("signal code:") && lower.ends_with(" (1)") =>
        {
            fault.kind = Some(FaultKind::IntegerDivide)
        }
        Signal::FPE => set_exception(fault, lower),
        _ => {}
    }
    let markers =
        ["at address: ", "at address ", "at addr:", "si_addr:", "unknown address ", "address=", "[0x"];
    let found = markers.iter().find_map(|marker| address(after(lower, marker)?));
    // For a signal that was sent or raised again, the field holds the sender's pid and uid.
    let is_sent = has_any(lower, &["(-6)", "tkill", "user function"]);
    if is_sent {
        fault.code = Some("SI_TKILL".to_owned());
    }
    if matches!(fault.signal, Signal::SEGV | Signal::BUS) && fault.code.as_deref() != Some("SI_TKILL") {
        fault.address = fault.address.or(found.map(|(address, _)| address));
    }
    before != (fault.kind, fault.code.is_some(), fault.address)
}

fn set_exception(fault: &mut Fault, lower: &str) {
    const WORDS: [(&str, FpException); 6] = [
        ("invalid", FpException::Invalid),
        ("divi", FpException::DivideByZero),
        ("overflow", FpException::Overflow),
        ("underflow", FpException::Underflow),
        ("inexact", FpException::Inexact),
        ("denormal", FpException::Denormal),
    ];
    if let Some((_, exception)) = WORDS.iter().find(|(word, _)| lower.contains(word)) {
        fault.kind = Some(FaultKind::FloatingPoint);
        fault.fp = Some(FpTrap { exception: Some(*exception), ..FpTrap::default() });
    }
}

/// Takes what follows `forrtl: `. The numbers are those of Intel Fortran's list of run-time errors.
fn intel_fortran(rest: &str) -> Option<Heading> {
    let signal = match number::<u32>(after(rest, "(")?)?.0 {
        65 | 71..=75 | 140 | 164 | 182 => Signal::FPE,
        174 if rest.contains("sigbus") => Signal::BUS,
        157 | 170 | 174 => Signal::SEGV,
        168 => Signal::ILL,
        180 => Signal::BUS,
        76 => Signal::ABRT,
        78 => Signal::TERM,
        69 => Signal::INT,
        _ => return Some(Heading::Report),
    };
    let mut fault = described(signal, rest);
    if rest.contains("stack overflow") {
        fault.kind = Some(FaultKind::StackOverflow);
    }
    Some(Heading::Opens(Some(fault)))
}

fn sanitizer(rest: &str) -> Heading {
    if rest.starts_with("stack-overflow") {
        return Heading::Opens(Some(Fault {
            kind: Some(FaultKind::StackOverflow),
            ..Fault::of(Signal::SEGV)
        }));
    }
    signal_at(rest).map_or(Heading::Report, |signal| Heading::Opens(Some(described(signal, rest))))
}

/// `app[12]: segfault at 8 ip 7f.. sp 7ffd.. error 4 in lib.so[7f..+1000]` and
/// `traps: app[12] trap invalid opcode ip:7f.. sp:7ffd.. error:0 in lib.so[7f..+1000]`.
fn kernel(line: &Line) -> Option<Heading> {
    /// A push or a new frame's first store lies this near the stack pointer.
    const NEAR_STACK: u64 = 4096;
    const WRITE: u64 = 2;
    const FETCH: u64 = 16;
    let lower = line.lower.as_str();
    let field = |name: &str| address(after(lower, name)?.strip_prefix([':', ' '])?).map(|(value, _)| value);
    let (pointer, stack) = (field(" ip").or_else(|| field(" rip"))?, field(" sp").or_else(|| field(" rsp"))?);
    let fault = if let Some(target) = field("segfault at") {
        let error = field(" error").map_or(0, |Address(bits)| bits);
        let access =
            [(FETCH, Access::Execute), (WRITE, Access::Write)].into_iter().find(|(bit, _)| error & bit != 0);
        let is_overflow = target.0.abs_diff(stack.0) < NEAR_STACK && error & FETCH == 0;
        Fault {
            kind: Some(if is_overflow { FaultKind::StackOverflow } else { FaultKind::BadAccess }),
            address: Some(target),
            access: Some(access.map_or(Access::Read, |(_, access)| access)),
            ..Fault::of(Signal::SEGV)
        }
    } else if lower.contains("invalid opcode") {
        Fault::of(Signal::ILL)
    } else if lower.contains("divide error") {
        Fault { kind: Some(FaultKind::IntegerDivide), ..Fault::of(Signal::FPE) }
    } else if lower.contains("general protection") {
        Fault { code: Some("SI_KERNEL".to_owned()), ..Fault::of(Signal::SEGV) }
    } else {
        return None;
    };
    let (before, place) = line.body().split_once(" error")?;
    let pid = before.rsplit_once('[').and_then(|(_, pid)| number(pid)).map(|(pid, _)| pid);
    let module = between(place, " in ", "[").map(|name| name.trim().to_owned());
    Some(Heading::Kernel { fault, pid, frame: Frame { address: Some(pointer), module, ..Frame::default() } })
}
