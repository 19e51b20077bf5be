use std::fmt::Display;

use super::{
    CALL_SEPARATOR, CLAUSE_SEPARATOR, FRAME_SEPARATOR, HARDWARE_ERROR, KINDS, PREFIX, RESCUED, calls,
};
use crate::owner::{Owner, blame, serves_start_up};
use crate::user_data::may_be_reduction;
use crate::{Fault, FaultKind, Frame, Process, Record, Rescue, file_name, telling};

/// With these, a line stays under `PIPE_BUF`, so that ranks don't interleave within it.
const FRAME_LIMIT: usize = 16;
pub(super) const NAME_LIMIT: usize = 100;
const MESSAGE_LIMIT: usize = 400;

/// The start of every line that `process` prints.
pub fn tag(process: &Process) -> String {
    let rank = process.rank.map(|rank| match process.size {
        Some(size) => format!("rank {rank} of {size}, "),
        None => format!("rank {rank}, "),
    });
    let host = plain(process.host.as_deref().unwrap_or("?"), NAME_LIMIT);
    format!("{PREFIX}{}{host}:{}] ", rank.unwrap_or_default(), process.pid.unwrap_or_default())
}

/// The lines for a process that failed, each with its newline.
pub fn lines(record: &Record) -> Vec<String> {
    if let Some(Rescue { cause, culprit, action }) = &record.rescue {
        let culprit =
            culprit.iter().map(|name| format!(" in {}", plain(name, NAME_LIMIT).replace(": ", "?")));
        let what = format!("{}{}", plain(cause, NAME_LIMIT), String::from_iter(culprit));
        return vec![format!(
            "{}{RESCUED}{what}: {}\n",
            tag(&record.process),
            printable(action, MESSAGE_LIMIT)
        )];
    }
    let fault = record.fault.as_ref();
    let ending = calls::ending(record).map(|words| clauses([Some(program(record) + &words), during(record)]));
    let headline = fault.map(|fault| headline(record, fault)).or(ending);
    let stack =
        (headline.is_some() && !record.stack.is_empty()).then(|| format!("stack: {}", stack(&record.stack)));
    // The C library's words may hold anything, so they get a line of their own.
    let message = fault
        .and_then(|fault| fault.message.as_ref())
        .map(|text| format!("the C library said: {}", printable(text, MESSAGE_LIMIT)));
    let is_failure = headline.is_some() || telling::ranks_unseen(record).is_some();
    [headline, fault.map(|fault| details(record, fault)), message, stack]
        .into_iter()
        .flatten()
        .chain(is_failure.then(|| calls::lines(record)).into_iter().flatten())
        .filter(|body| !body.is_empty())
        .map(|body| format!("{}{body}\n", tag(&record.process)))
        .collect()
}

fn program(record: &Record) -> String {
    plain(file_name(record.process.executable.as_deref().unwrap_or("a process")), NAME_LIMIT)
}

fn during(record: &Record) -> Option<String> {
    (!record.active_calls.is_empty()).then(|| format!("during {}", record.active_calls.join(CALL_SEPARATOR)))
}

fn headline(record: &Record, fault: &Fault) -> String {
    let program = program(record);
    let kind =
        KINDS.iter().find(|(kind, _)| Some(*kind) == fault.kind).map(|(_, words)| format!(", {words}"));
    let place =
        blame(&record.stack).filter(|_| fault.kind != Some(FaultKind::Sent)).and_then(|(index, owner)| {
            let whose = match owner {
                Owner::Communication if may_be_reduction(record) => "MPI, on the application's data",
                Owner::Communication => "a communication library",
                Owner::Application if serves_start_up(record, index) => "called by a communication library",
                Owner::Gpu => "a GPU library",
                Owner::Application | Owner::Runtime => "the application's code",
            };
            Some(format!("in {} ({whose})", plain(record.stack[index].module.as_ref()?, NAME_LIMIT)))
        });
    clauses([
        Some(format!("{program} died of {}{}", fault.signal, kind.unwrap_or_default())),
        place,
        during(record),
    ])
}

fn details(record: &Record, fault: &Fault) -> String {
    let (isa, fp) = (fault.isa.as_ref(), fault.fp.as_ref());
    let lacking: Vec<_> =
        isa.iter().flat_map(|isa| isa.missing.iter().filter(|name| !isa.disabled.contains(name))).collect();
    let model = record.cpu.as_ref().and_then(|cpu| cpu.model.as_ref()).filter(|_| isa.is_some());
    let stack_limit = record.limits.get("stack").filter(|_| fault.kind == Some(FaultKind::StackOverflow));
    clauses([
        fault
            .instruction
            .as_ref()
            .map(|instruction| format!("instruction `{}`", plain(&instruction.text, NAME_LIMIT))),
        isa.and_then(|isa| list("needs ", &isa.needs)),
        list("the CPU lacks ", &lacking),
        isa.and_then(|isa| list("the OS has left off ", &isa.disabled)),
        model.map(|model| format!("CPU: {}", plain(model, NAME_LIMIT))),
        fault.operation.as_ref().map(|operation| format!("computing {}", plain(operation, NAME_LIMIT))),
        fp.and_then(|fp| fp.exception).map(|exception| format!("exception: {exception}")),
        fp.and_then(|fp| fp.unit).map(|unit| format!("unit: {unit}")),
        fp.and_then(|fp| list("traps on: ", &fp.traps)),
        fault.address.map(|address| match fault.access {
            Some(access) => format!("cannot {access} {address}"),
            None => format!("cannot reach {address}"),
        }),
        fault.mapping.as_ref().map(|mapping| {
            let path = plain(mapping.path.as_deref().unwrap_or("anonymous memory"), NAME_LIMIT);
            format!("mapped {} from {path}", mapping.permissions)
        }),
        stack_limit.and_then(|limit| limit.soft).map(|bytes| format!("stack limit: {} KiB", bytes / 1024)),
        fault.is_hardware_error().then(|| HARDWARE_ERROR.to_owned()),
        fault.sender.map(|pid| format!("sender: pid {pid}")),
    ])
}

/// Keeps the frames that a verdict rests on: all down to the one blamed, then the outermost in each module.
fn stack(frames: &[Frame]) -> String {
    let blamed = blame(frames).map_or(0, |(index, _)| index);
    let is_entry =
        |index: usize| frames.get(index + 1).is_none_or(|caller| caller.module != frames[index].module);
    let is_start_up = |frame: &Frame| frame.function.as_deref() == Some("__libc_start_main");
    let callers = &frames[..frames.iter().position(is_start_up).unwrap_or(frames.len())];
    let outermost = callers.iter().rposition(|frame| Owner::of(frame) != Some(Owner::Runtime));
    let kept = (0..=outermost.unwrap_or(frames.len() - 1)).filter(|&index| {
        !frames[index].is_hook()
            && (index == 0
                || index == blamed
                || is_entry(index)
                || index < blamed && frames[index].function.is_some())
    });
    kept.take(FRAME_LIMIT).map(|index| frame(&frames[index])).collect::<Vec<_>>().join(FRAME_SEPARATOR)
}

pub(super) fn frame(frame: &Frame) -> String {
    let place = match (&frame.module, frame.offset) {
        (Some(module), Some(offset)) => format!("{}+{offset}", plain(module, NAME_LIMIT)),
        _ => frame.address.unwrap_or_default().to_string(),
    };
    match &frame.function {
        Some(function) => format!("{} ({place})", plain(function, NAME_LIMIT)),
        None => place,
    }
}

pub(super) fn clauses(all: impl IntoIterator<Item = Option<String>>) -> String {
    all.into_iter().flatten().collect::<Vec<_>>().join(CLAUSE_SEPARATOR)
}

fn list(label: &str, items: &[impl Display]) -> Option<String> {
    let names: Vec<_> = items.iter().map(ToString::to_string).collect();
    (!names.is_empty()).then(|| format!("{label}{}", names.join(", ")))
}

/// A file's name must neither drive the terminal nor start a new line.
pub(super) fn printable(text: &str, limit: usize) -> String {
    text[..text.floor_char_boundary(limit)].replace(char::is_control, "?")
}

/// Nor may it start a new clause or frame.
pub(super) fn plain(text: &str, limit: usize) -> String {
    printable(text, limit).replace([';', '<'], "?")
}
