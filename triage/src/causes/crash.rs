//! One process's fatal signal, and the questions that several causes ask of it.

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::{Fault, FaultKind, Frame, Record, Signal, file_name};

use super::calls;
use crate::cause::Cause;
use crate::finding::{Confidence, Facts, Finding};

pub const APPLICATION: &str = "application";

pub struct Crash<'a> {
    pub record: &'a Record,
    pub fault: &'a Fault,
    /// The index of the frame that answers for the fault, and whose it is.
    blamed: Option<(usize, Owner)>,
    /// Whether the fault was decoded from the machine's state, not read off another tool's backtrace.
    pub is_decoded: bool,
}

impl<'a> Crash<'a> {
    pub fn new(record: &'a Record, is_decoded: bool) -> Option<Self> {
        Some(Self { record, fault: record.fault.as_ref()?, blamed: blame_in(record), is_decoded })
    }

    pub fn is(&self, kind: FaultKind) -> bool {
        self.fault.kind == Some(kind)
    }

    /// Whether it is this signal, and nothing more is known about its kind.
    pub fn is_only(&self, signal: Signal) -> bool {
        self.fault.kind.is_none() && self.fault.signal == signal
    }

    pub fn is_bad_access(&self) -> bool {
        self.is(FaultKind::BadAccess) || self.is_only(Signal::SEGV) || self.is_only(Signal::BUS)
    }

    pub fn is_floating_point(&self) -> bool {
        self.is(FaultKind::FloatingPoint) || self.is_only(Signal::FPE)
    }

    /// Whether the process ended itself, by `abort`, `raise` or a trap instruction.
    pub fn is_deliberate(&self) -> bool {
        // The kernel sends SIGXFSZ in the name of the process itself.
        self.is(FaultKind::Raised) && self.fault.signal != Signal::XFSZ
            || self.is(FaultKind::DeliberateTrap)
            || self.is_only(Signal::ABRT)
    }

    pub fn owner(&self) -> Option<Owner> {
        self.blamed.map(|(_, owner)| owner)
    }

    pub fn frame(&self) -> Option<&'a Frame> {
        self.record.stack.get(self.blamed?.0)
    }

    pub fn function(&self) -> Option<&'a str> {
        self.frame()?.function.as_deref()
    }

    /// The runtime's frames above the one blamed.
    pub fn helpers(&self) -> &'a [Frame] {
        &self.record.stack[..self.blamed.map_or(self.record.stack.len(), |(index, _)| index)]
    }

    /// Whether so many frames have neither a name nor a module that the fault lies deep in some library.
    pub fn is_deep_in_unknown_code(&self) -> bool {
        self.helpers().iter().filter(|frame| Owner::of(frame).is_none()).count() >= 4
    }

    /// Whether a communication library called the code that is blamed. It may be a callback, or that library's helper.
    pub fn is_called_by_library(&self) -> bool {
        self.record.stack[self.helpers().len()..]
            .iter()
            .any(|frame| Owner::of(frame) == Some(Owner::Communication))
    }

    pub fn is_in_fortran(&self) -> bool {
        const SUFFIXES: [&str; 6] = [".f", ".for", ".f90", ".f95", ".f03", ".f08"];
        let is_source = |file: &str| SUFFIXES.iter().any(|end| file.to_ascii_lowercase().ends_with(end));
        let is_procedure = |name: &str| {
            !name.contains("::") && (name.ends_with('_') || name.contains("_MOD_") || name.contains("_mp_"))
        };
        self.frame().is_some_and(|frame| {
            frame
                .file
                .as_deref()
                .map_or_else(|| frame.function.as_deref().is_some_and(is_procedure), is_source)
        })
    }

    /// An interpreter's frames say nothing about whose code it had called.
    pub fn is_in_script(&self) -> bool {
        let file = self.frame().and_then(|frame| frame.file.as_deref());
        file.is_some_and(|file| file.ends_with(".py") || file.starts_with("<frozen ") || file == "<string>")
    }

    /// Whether it happened in a parallel region, whose threads have small stacks of their own.
    pub fn is_in_openmp(&self) -> bool {
        let mut modules = self.record.stack.iter().filter_map(|frame| frame.module.as_deref()).map(file_name);
        self.passes_through(&["_omp_fn", "gomp_thread_start", "__kmp_invoke"])
            || modules
                .any(|module| ["libgomp", "libiomp5", "libomp."].iter().any(|name| module.starts_with(name)))
    }

    /// Whether any frame's function has one of the words in its name.
    pub fn passes_through(&self, words: &[&str]) -> bool {
        let mut functions = self.record.stack.iter().filter_map(|frame| frame.function.as_deref());
        functions.any(|function| words.iter().any(|word| function.contains(word)))
    }

    /// Whether the stack ends before it reaches the program, so that the first caller is unknown.
    pub fn is_cut_within_libraries(&self) -> bool {
        self.record.stack.iter().all(|frame| frame.module.as_deref().is_some_and(|name| name.contains(".so")))
    }

    /// The frames from the fault down to the application's innermost.
    pub fn library_frames(&self) -> impl Iterator<Item = &'a Frame> + use<'a> {
        calls::inside_libraries(self.record).iter()
    }

    /// The innermost MPI, libfabric or verbs call that was running.
    pub fn call(&self) -> Option<String> {
        let hooked = self.record.active_calls.last().cloned();
        hooked
            .or_else(|| self.record.stack.iter().find_map(|frame| calls::public(frame.function.as_deref()?)))
    }

    /// The MPI call that the application made.
    pub fn mpi_call(&self) -> Option<String> {
        let hooked = self.record.active_calls.iter().find(|call| call.starts_with("MPI_")).cloned();
        hooked.or_else(|| calls::outermost_mpi(self.record))
    }

    pub fn is_under_main(&self) -> bool {
        self.record.stack.iter().any(|frame| matches!(frame.function.as_deref(), Some("main" | "MAIN__")))
    }

    pub fn is_in_allocator(&self) -> bool {
        let mut functions = self.helpers().iter().filter_map(|frame| frame.function.as_deref());
        // Open MPI 1 replaces the C library's allocator. Before `main`, the program cannot have damaged the heap.
        let is_replaced = self.function().is_some_and(|name| name.contains("ptmalloc2"));
        functions.any(calls::is_allocator)
            || is_replaced && self.is_under_main()
            || self.is_aborted_by_c_library()
    }

    /// The C library's checks of the heap and the stack have no exported names. `assert` has one in some builds.
    pub fn is_aborted_by_c_library(&self) -> bool {
        let is_abort = |frame: &Frame| frame.function.as_deref() == Some("abort");
        let is_nameless = |frame: &&Frame| {
            let module = frame.module.as_deref().map(file_name).unwrap_or_default();
            frame.function.is_none() && (module.starts_with("libc.") || module.starts_with("libc-"))
        };
        let callers = self.helpers().split(is_abort).nth(1).unwrap_or_default();
        let is_assertion =
            |frame: &Frame| frame.function.as_deref().is_some_and(|name| name.contains("assert"));
        !self.is_decoded
            && callers.iter().take_while(is_nameless).count() >= 2
            && !callers.iter().any(is_assertion)
    }

    /// Whether it is an illegal instruction in a function of the C library that memory hooks rewrite.
    pub fn is_in_patched_code(&self) -> bool {
        const HOOKED: [&str; 8] = ["brk", "sbrk", "mmap", "munmap", "mremap", "madvise", "shmat", "shmdt"];
        let function = self.record.stack.first().and_then(|frame| frame.function.as_deref());
        let name = function.and_then(|function| function.trim_end_matches("64").rsplit('_').next());
        self.is_only(Signal::ILL)
            && self.owner() == Some(Owner::Communication)
            && name.is_some_and(|name| HOOKED.contains(&name))
    }

    /// Whether a communication library was most likely reading or writing a buffer that it was handed.
    pub fn is_on_user_buffer(&self) -> bool {
        if self.owner() != Some(Owner::Communication) || self.is_in_allocator() {
            return false;
        }
        let top = &self.record.stack[..=self.helpers().len()];
        let copies = top.iter().filter_map(|frame| frame.function.as_deref()).any(calls::touches_buffers);
        // The C library exports no name for its memcpy, and MPIs inline their own.
        let is_nameless_helper = !self.helpers().is_empty()
            && self.helpers().iter().all(|f| f.function.is_none() && f.module.is_some());
        let moves_bulk = self.fault.instruction.as_ref().is_some_and(|instruction| {
            let mnemonic = instruction.mnemonic().trim_start_matches('v');
            ["movdq", "movnt", "movup", "movsb", "lddqu"].iter().any(|start| mnemonic.starts_with(start))
        });
        let may_have_buffer = self.mpi_call().is_none_or(|call| !calls::starts_or_ends_mpi(&call));
        may_have_buffer && (copies || is_nameless_helper || moves_bulk)
    }

    /// A library's file name, or `application`.
    pub fn culprit(&self) -> Option<String> {
        match self.owner()? {
            Owner::Application | Owner::Runtime => Some(APPLICATION.to_owned()),
            Owner::Communication | Owner::Gpu => library(self.frame()?),
        }
    }

    /// Where it happened, to follow a verb: ` in solve (solver.c:12) during MPI_Init`.
    pub fn place(&self) -> String {
        let frame = self.frame().and_then(describe).map(|frame| format!(" in {frame}"));
        let call = self.call().map(|call| format!(" during {call}"));
        frame.into_iter().chain(call).collect()
    }

    /// `high` if the fault was decoded, and otherwise `medium`.
    pub fn confidence(&self) -> Confidence {
        if self.is_decoded { Confidence::High } else { Confidence::Medium }
    }

    /// A finding with the facts and the culprit that the fault and its stack give.
    pub fn finding(&self, cause: Cause, confidence: Confidence, summary: String) -> Finding {
        let instruction = self.fault.instruction.as_ref().map(|instruction| instruction.mnemonic());
        let mut facts = Facts {
            signal: Some(self.fault.signal),
            instruction: instruction.filter(|name| name.starts_with(char::is_alphabetic)).map(str::to_owned),
            missing_isa: self.fault.isa.as_ref().map(|isa| isa.missing.clone()).unwrap_or_default(),
            fp_exception: self.fault.fp.as_ref().and_then(|fp| fp.exception),
            call: self.call(),
            ..Facts::default()
        };
        locate(&mut facts, self.frame());
        Finding { culprit: self.culprit(), facts, ..Finding::new(cause, confidence, summary) }
    }

    /// The same, for a fault in a library that the application brought about.
    pub fn callers_finding(&self, cause: Cause, confidence: Confidence, summary: String) -> Finding {
        let mut finding = self.finding(cause, confidence, summary);
        finding.culprit = Some(APPLICATION.to_owned());
        locate_caller(&mut finding.facts, self.record);
        finding
    }
}

fn blame_in(record: &Record) -> Option<(usize, Owner)> {
    let (index, owner) = blame(&record.stack)?;
    let is_launcher = record
        .process
        .executable
        .as_deref()
        .is_some_and(|path| Owner::of_module(path) == Owner::Communication);
    let is_mpis =
        owner == Owner::Application && (is_launcher || index < calls::inside_libraries(record).len());
    Some((index, if is_mpis { Owner::Communication } else { owner }))
}

/// Takes the function, file and line of the application's innermost frame.
pub fn locate_caller(facts: &mut Facts, record: &Record) {
    // A run-time library that is linked in prints its report from frames without a name.
    let first_known =
        || record.stack.iter().find(|frame| frame.line.is_some()).filter(|_| record.ending.is_none());
    let caller = calls::caller(record);
    locate(facts, caller.filter(|frame| frame.function.is_some()).or_else(first_known).or(caller));
}

pub(super) fn locate(facts: &mut Facts, frame: Option<&Frame>) {
    facts.function = frame.and_then(|frame| frame.function.clone());
    facts.file = frame.and_then(|frame| frame.file.clone());
    facts.line = frame.and_then(|frame| frame.line);
}

/// The file name of a frame's library, or else the library that its function's name belongs to.
pub fn library(frame: &Frame) -> Option<String> {
    let module =
        frame.module.as_deref().map(file_name).filter(|name| name.contains(".so") || name.starts_with("lib"));
    module.or_else(|| calls::library_of(frame.function.as_deref()?)).map(str::to_owned)
}

/// A frame in a few words.
pub fn describe(frame: &Frame) -> Option<String> {
    let source =
        frame.file.as_deref().zip(frame.line).map(|(file, line)| format!("{}:{line}", file_name(file)));
    let module = frame.module.as_deref().map(|module| file_name(module).to_owned());
    let place =
        if Owner::of(frame) == Some(Owner::Application) { source.or(module) } else { module.or(source) };
    match (&frame.function, place) {
        (Some(function), Some(place)) => Some(format!("{function} ({place})")),
        (function, place) => place.or_else(|| function.clone()),
    }
}
