use super::{
    CALL_SEPARATOR, CLAUSE_SEPARATOR, FRAME_SEPARATOR, HARDWARE_ERROR, KINDS, PREFIX, RESCUED, calls,
};
use crate::{
    Access, Cpu, Ending, Fault, FpException, FpUnit, Frame, Instruction, Limit, Mapping, Process, Record,
    Rescue, Signal,
};

/// One of our lines, split into who printed it and what it says.
#[derive(Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// Its rank, size, host and pid.
    pub process: Process,
    pub body: &'a str,
}

/// Finds our tag anywhere in `text`, since launchers put their own prefixes first.
pub fn parse(text: &str) -> Option<Line<'_>> {
    let (tag, body) = text.split_once(PREFIX)?.1.split_once("] ")?;
    let (ranks, place) = tag.strip_prefix("rank ").and_then(|tag| tag.split_once(", ")).unwrap_or(("", tag));
    let (rank, size) = ranks.split_once(" of ").unwrap_or((ranks, ""));
    let (host, pid) = place.rsplit_once(':')?;
    let process = Process {
        rank: rank.parse().ok(),
        size: size.parse().ok(),
        host: (host != "?").then(|| host.to_owned()),
        pid: Some(pid.parse().ok()?),
        ..Process::default()
    };
    Some(Line { process, body: body.trim_end() })
}

impl Line<'_> {
    /// A line about a rescue is a record of its own, since the process went on.
    pub fn rescue(&self) -> Option<Record> {
        let (what, action) = self.body.strip_prefix(RESCUED)?.split_once(": ")?;
        let (cause, culprit) =
            what.split_once(" in ").map_or((what, None), |(cause, name)| (cause, Some(name.to_owned())));
        let rescue = Some(Rescue { cause: cause.to_owned(), culprit, action: action.to_owned() });
        Some(Record {
            process: self.process.clone(),
            ending: Some(Ending::Running),
            rescue,
            ..Record::default()
        })
    }

    /// Adds what the line says to the record of its process. Lines must come in the order printed.
    pub fn add_to(&self, record: &mut Record) {
        if let Some(frames) = self.body.strip_prefix("stack: ") {
            record.stack = frames.split(FRAME_SEPARATOR).map(frame).collect();
        } else if let Some((message, fault)) =
            self.body.strip_prefix("the C library said: ").zip(record.fault.as_mut())
        {
            fault.message = Some(message.to_owned());
        } else if calls::add_line(record, self.body).is_none() {
            for clause in self.body.split(CLAUSE_SEPARATOR) {
                add_clause(record, clause).or_else(|| calls::add_clause(record, clause));
            }
        }
    }
}

fn add_clause(record: &mut Record, clause: &str) -> Option<()> {
    if let Some((program, death)) = clause.rsplit_once(" died of ") {
        let (signal, kind) = death.split_once(", ").unwrap_or((death, ""));
        let kind = KINDS.iter().find(|(_, words)| *words == kind).map(|(kind, _)| *kind);
        record.fault = Some(Fault { kind, ..Fault::of(Signal::from_name(signal)?) });
        record.ending = Some(Ending::Crashed);
        record.process.executable = Some(program.to_owned());
    } else if let Some(calls) = clause.strip_prefix("during ") {
        record.active_calls = calls.split(CALL_SEPARATOR).map(str::to_owned).collect();
    } else if let Some(model) = clause.strip_prefix("CPU: ") {
        record.cpu = Some(Cpu { model: Some(model.to_owned()), ..Cpu::default() });
    } else if let Some(size) = clause.strip_prefix("stack limit: ") {
        let soft = size.strip_suffix(" KiB")?.parse::<u64>().ok()?.checked_mul(1024);
        record.limits.insert("stack".to_owned(), Limit { soft, hard: None });
    } else {
        add_detail(record.fault.as_mut()?, clause)?;
    }
    Some(())
}

fn add_detail(fault: &mut Fault, clause: &str) -> Option<()> {
    let names = |list: &str| list.split(", ").map(str::to_owned).collect::<Vec<_>>();
    if let Some(text) = clause.strip_prefix("instruction ") {
        fault.instruction =
            Some(Instruction { text: text.trim_matches('`').to_owned(), bytes: String::new() });
    } else if let Some(list) = clause.strip_prefix("needs ") {
        fault.isa.get_or_insert_default().needs = names(list);
    } else if let Some(list) = clause.strip_prefix("the CPU lacks ") {
        fault.isa.get_or_insert_default().missing = names(list);
    } else if let Some(list) = clause.strip_prefix("the OS has left off ") {
        let isa = fault.isa.get_or_insert_default();
        isa.disabled = names(list);
        isa.missing.extend(names(list));
    } else if let Some(operation) = clause.strip_prefix("computing ") {
        fault.operation = Some(operation.to_owned());
    } else if let Some(name) = clause.strip_prefix("exception: ") {
        fault.fp.get_or_insert_default().exception = FpException::from_name(name);
    } else if let Some(name) = clause.strip_prefix("unit: ") {
        fault.fp.get_or_insert_default().unit = FpUnit::from_name(name);
    } else if let Some(list) = clause.strip_prefix("traps on: ") {
        fault.fp.get_or_insert_default().traps =
            list.split(", ").filter_map(FpException::from_name).collect();
    } else if let Some((access, address)) =
        clause.strip_prefix("cannot ").and_then(|rest| rest.split_once(' '))
    {
        fault.address = Some(address.parse().ok()?);
        fault.access = Access::from_name(access);
    } else if let Some((permissions, path)) =
        clause.strip_prefix("mapped ").and_then(|rest| rest.split_once(" from "))
    {
        let path = (path != "anonymous memory").then(|| path.to_owned());
        fault.mapping = Some(Mapping { permissions: permissions.to_owned(), path, ..Mapping::default() });
    } else if clause == HARDWARE_ERROR {
        fault.code = Some("BUS_MCEERR_AR".to_owned());
    } else {
        fault.sender = Some(clause.strip_prefix("sender: pid ")?.parse().ok()?);
    }
    Some(())
}

pub(super) fn frame(text: &str) -> Frame {
    let named = text.strip_suffix(')').and_then(|text| text.split_once(" ("));
    let (function, place) =
        named.map_or((None, text), |(function, place)| (Some(function.to_owned()), place));
    match place.rsplit_once('+') {
        Some((module, offset)) => Frame {
            function,
            module: Some(module.to_owned()),
            offset: offset.parse().ok(),
            ..Frame::default()
        },
        None => Frame { function, address: place.parse().ok(), ..Frame::default() },
    }
}
