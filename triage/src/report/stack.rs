//! A stack as rows to show.

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::{FoundBy, Frame, file_name};
use serde::Serialize;

use super::words::clipped;
use crate::job::{function, source, without_start_up};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
        (!is_vital, frame.is_hook(), frame.function.is_none(), !is_entry, index)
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

/// The rows as aligned lines. Their numbers show where frames are left out.
pub fn lines(rows: &[Row]) -> Vec<String> {
    const NAME_WIDTH: usize = 48;
    let name = |row: &Row| clipped(&row.function, NAME_WIDTH) + if row.inlined { " (inlined)" } else { "" };
    let names = rows.iter().map(|row| name(row).chars().count()).max().unwrap_or_default();
    let sources = rows.iter().map(|row| row.source.chars().count().min(NAME_WIDTH)).max().unwrap_or_default();
    let gap = if sources == 0 { "" } else { "  " };
    let line = |row: &Row| {
        let mark = if row.blamed { '>' } else { ' ' };
        let line = format!(
            "{mark} {:2}  {:names$}  {:sources$}{gap}{}",
            row.number,
            name(row),
            row.source,
            row.module
        );
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
