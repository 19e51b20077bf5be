//! How and where one process ended.

use std::hash::{Hash, Hasher};

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::{Ending, Frame, Record, file_name};

/// The part of a stack that equal ranks share. A stopped rank is caught anywhere in MPI's progress loop, or
/// on any line of its own.
pub fn telling_stack(record: &Record) -> Vec<Frame> {
    let stack = without_start_up(&record.stack);
    let is_stopped = matches!(record.ending, Some(Ending::Stopped { .. } | Ending::Running));
    let Some(application) = innermost_of_application(stack).filter(|_| is_stopped) else {
        return stack.to_vec();
    };
    let entry = stack[..application].iter().rposition(|frame| Owner::of(frame) == Some(Owner::Communication));
    let mut stack = stack[entry.unwrap_or(application)..].to_vec();
    stack[0] =
        Frame { module: stack[0].module.take(), function: stack[0].function.take(), ..Frame::default() };
    stack
}

/// Equal for stacks that pass through the same places.
pub struct Key<'a>(pub &'a [Frame]);

impl Key<'_> {
    fn places(&self) -> impl Iterator<Item = impl Hash + Eq> {
        self.0.iter().map(|frame| {
            let offset = frame.offset.filter(|_| frame.line.is_none());
            (&frame.module, &frame.function, frame.line, offset)
        })
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.places().eq(other.places())
    }
}

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.places().for_each(|place| place.hash(state));
    }
}

/// `stopped by SIGTERM in MPI_Recv, called from main (ring.c:12)`
pub fn summary(record: &Record, stack: &[Frame]) -> String {
    let ending = match (record.ending, &record.fault) {
        (Some(Ending::Aborted { code }), _) => format!("aborted with code {code}"),
        (Some(Ending::Exited { status: 0 }), _) => return "ran to the end".to_owned(),
        (Some(Ending::Exited { status }), _) => format!("exited with status {status}"),
        (Some(Ending::Stopped { signal }), _) => format!("stopped by {signal}"),
        (Some(Ending::Vanished), _) => "killed without a word".to_owned(),
        (Some(Ending::Running), _) => "still running".to_owned(),
        (_, Some(fault)) => format!("died of {}", fault.signal),
        (_, None) => "ended".to_owned(),
    };
    let named = |frame: &Frame| {
        let module = frame.module.as_deref().map(|module| file_name(module).to_owned());
        frame.function.clone().or(module).unwrap_or_else(|| function(frame))
    };
    let located = |frame: &Frame| match source(frame) {
        source if source.is_empty() => named(frame),
        source => format!("{} ({source})", named(frame)),
    };
    match (blame(stack), innermost_of_application(stack), record.active_calls.last()) {
        (Some((blamed, _)), Some(caller), _) if caller > blamed => {
            format!("{ending} in {}, called from {}", named(&stack[blamed]), located(&stack[caller]))
        }
        (Some((blamed, _)), ..) => format!("{ending} in {}", located(&stack[blamed])),
        (None, _, Some(call)) => format!("{ending} in {call}"),
        (None, _, None) => ending,
    }
}

fn innermost_of_application(stack: &[Frame]) -> Option<usize> {
    stack.iter().position(|frame| Owner::of(frame) == Some(Owner::Application))
}

/// Drops the C library's frames outside `main`, which are the same in every stack.
pub fn without_start_up(stack: &[Frame]) -> &[Frame] {
    let is_start_up = |frame: &Frame| {
        Owner::of(frame) == Some(Owner::Runtime) || frame.function.as_deref() == Some("_start")
    };
    &stack[..stack.iter().rposition(|frame| !is_start_up(frame)).map_or(stack.len(), |last| last + 1)]
}

/// Its name, or else what `addr2line` needs to find one.
pub fn function(frame: &Frame) -> String {
    let offset = frame.offset.map(|offset| format!("+{offset}"));
    let address = frame.address.map(|address| address.to_string());
    frame.function.clone().or(offset).or(address).unwrap_or_else(|| "?".to_owned())
}

/// `solver.f90:12`, or nothing.
pub fn source(frame: &Frame) -> String {
    match (frame.file.as_deref().map(file_name), frame.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (file, _) => file.unwrap_or_default().to_owned(),
    }
}
