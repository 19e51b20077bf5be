//! A stack as rows to show.

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::{FoundBy, Frame, file_name};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub number: usize,
    pub function: String,
    pub inlined: bool,
    /// `solver.f90:12`
    pub source: String,
    pub module: String,
    /// Whether this frame answers for the fault.
    pub blamed: bool,
    /// How many frames are left out before this one.
    pub skipped: usize,
}

/// At most `limit` frames: first the blamed one and the application's call, then those where the stack
/// enters a module, then the innermost.
pub fn rows(stack: &[Frame], limit: usize) -> Vec<Row> {
    let blamed = blame(stack).map(|(index, _)| index);
    let stack = without_start_up(stack);
    let application = stack.iter().position(|frame| Owner::of(frame) == Some(Owner::Application));
    let worth = |index: usize| {
        let frame = &stack[index];
        let is_entry = stack.get(index + 1).is_none_or(|caller| caller.module != frame.module);
        let is_vital = index == 0 || [blamed, application].contains(&Some(index));
        (!is_vital, is_hook(frame), frame.function.is_none(), !is_entry, index)
    };
    let mut kept: Vec<_> = (0..stack.len()).collect();
    kept.sort_by_cached_key(|&index| worth(index));
    kept.truncate(limit);
    kept.sort_unstable();
    let mut next = 0;
    let row = |number: usize| {
        let frame = &stack[number];
        Row {
            number,
            function: function(frame),
            inlined: frame.found_by == Some(FoundBy::Inlined),
            source: source(frame),
            module: frame.module.as_deref().map(file_name).unwrap_or_default().to_owned(),
            blamed: Some(number) == blamed,
            skipped: number - std::mem::replace(&mut next, number + 1),
        }
    };
    kept.into_iter().map(row).collect()
}

/// Drops the C library's frames outside `main`, which are the same in every stack.
pub fn without_start_up(stack: &[Frame]) -> &[Frame] {
    let is_start_up = |frame: &Frame| {
        Owner::of(frame) == Some(Owner::Runtime) || frame.function.as_deref() == Some("_start")
    };
    let main = stack.iter().rposition(|frame| frame.function.as_deref() == Some("main"));
    &stack
        [..main.or(stack.iter().rposition(|frame| !is_start_up(frame))).map_or(stack.len(), |last| last + 1)]
}

fn is_hook(frame: &Frame) -> bool {
    frame.module.as_deref().is_some_and(|module| file_name(module).starts_with("libfabtrace."))
}

/// Its name, or else what `addr2line` needs to find one.
pub fn function(frame: &Frame) -> String {
    let offset = frame.offset.map(|offset| format!("+{offset}"));
    let address = frame.address.map(|address| address.to_string());
    frame.function.clone().or(offset).or(address).unwrap_or_else(|| "?".to_owned())
}

pub fn source(frame: &Frame) -> String {
    match (frame.file.as_deref().map(file_name), frame.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (file, _) => file.unwrap_or_default().to_owned(),
    }
}
