//! The lines about calls, and about the ways to end that are no crash.

use serde_json::Value;

use super::write::{NAME_LIMIT, clauses, frame, plain, printable};
use super::{CLAUSE_SEPARATOR, read};
use crate::telling::{self, AGE};
use crate::{Call, Ending, Module, Record, note_text};

const VALUE_LIMIT: usize = 300;
const LINE_LIMIT: usize = 3000;
const FAILED: &str = "failed: ";
const NOTED: &str = "noted: ";
const LOADED: &str = "loaded: ";
const OOM_KILLS: &str = "OOM kills in its cgroup: ";
const PHASE: &str = "phase: ";
const ALONE: &str = "MPI sees a world of one process, so the launcher and the MPI library do not match";
const OWN_ABORT: &str = " called MPI_Abort with code ";
const MPIS_ABORT: &str = " was aborted by its MPI with code ";
const EXIT: &str = " exited with status ";
const VANISHED: &str = " was killed without warning";

/// What follows the program's name in the first line.
pub fn ending(record: &Record) -> Option<String> {
    Some(match record.ending? {
        Ending::Aborted { code } if record.active_calls.iter().any(|call| call == "MPI_Abort") => {
            format!("{OWN_ABORT}{code}")
        }
        Ending::Aborted { code } => format!("{MPIS_ABORT}{code}"),
        Ending::Exited { status } if status != 0 => format!("{EXIT}{status}"),
        Ending::Vanished => VANISHED.to_owned(),
        _ => return None,
    })
}

/// What a verdict needs besides the fault and the stack.
pub fn lines(record: &Record) -> Vec<String> {
    let failures = telling::failures(record);
    let is_mapped = record.fault.as_ref().is_some_and(|fault| fault.mapping.is_some());
    let runtime = telling::gpu_runtime_in(record.modules.iter().map(|module| module.name.as_str()));
    let gpu = record.modules.iter().find(|module| is_mapped && Some(module.name.as_str()) == runtime);
    let loaded: Vec<_> = telling::two_mpis(record)
        .into_iter()
        .flatten()
        .chain(gpu)
        .map(|module| plain(&module.name, NAME_LIMIT))
        .collect();
    let phase = record.process.phase.filter(|_| !failures.is_empty() && telling::uses_mpi(record));
    let circumstances = clauses([
        phase.and_then(|phase| Some(format!("{PHASE}{}", note_text(&serde_json::to_value(phase).ok()?)))),
        (!loaded.is_empty()).then(|| format!("{LOADED}{}", loaded.join(", "))),
        record.oom_kills.filter(|&kills| kills > 0).map(|kills| format!("{OOM_KILLS}{kills}")),
    ]);
    let calls = failures.into_iter().map(|call| call_line(call, telling::age_ms(record, call)));
    let alone = telling::ranks_unseen(record).map(|_| ALONE.to_owned());
    alone.into_iter().chain(calls).chain([circumstances]).collect()
}

fn call_line(call: &Call, age: Option<u64>) -> String {
    let errno =
        call.errno.as_ref().map(|errno| format!(" gave {}", plain(errno, NAME_LIMIT))).unwrap_or_default();
    let head =
        format!("{}{}{errno}", if call.failed { FAILED } else { NOTED }, plain(&call.call, NAME_LIMIT));
    // A provider's name has a semicolon, but never one before a space.
    let note = |name: &str, sign, value| {
        Some(format!(
            "{}{sign}{}",
            plain(name, NAME_LIMIT),
            printable(&note_text(value), VALUE_LIMIT).replace(CLAUSE_SEPARATOR, ", ")
        ))
    };
    let arguments = call.arguments.iter().map(|(name, value)| note(name, "=", value));
    let details =
        call.details.iter().filter(|(name, _)| *name != AGE).map(|(name, value)| note(name, ": ", value));
    let rest = [
        call.caller.as_ref().map(|caller| format!("from {}", frame(caller))),
        age.map(|age| format!("{AGE}: {age}")),
    ];
    printable(&clauses([Some(head)].into_iter().chain(arguments).chain(details).chain(rest)), LINE_LIMIT)
}

/// Takes a whole line, if it is about a call.
pub fn add_line(record: &mut Record, body: &str) -> Option<()> {
    if body == ALONE {
        let details = [("world_size".to_owned(), 1.into())].into();
        record
            .calls
            .insert(0, Call { call: "MPI_Init".to_owned(), result: Some(0), details, ..Call::default() });
        return Some(());
    }
    let mut clauses = body.strip_prefix(FAILED).or(body.strip_prefix(NOTED))?.split(CLAUSE_SEPARATOR);
    let head = clauses.next()?;
    let (name, errno) =
        head.split_once(" gave ").map_or((head, None), |(name, errno)| (name, Some(errno.to_owned())));
    let mut call = Call { call: name.to_owned(), errno, failed: body.starts_with(FAILED), ..Call::default() };
    for clause in clauses {
        if let Some(caller) = clause.strip_prefix("from ") {
            call.caller = Some(read::frame(caller));
        } else if let Some(at) = clause.find(['=', ':']) {
            let notes = if clause[at..].starts_with('=') { &mut call.arguments } else { &mut call.details };
            let text = clause[at + 1..].trim();
            notes.insert(
                clause[..at].to_owned(),
                text.parse::<u64>().map_or_else(|_| text.into(), Value::from),
            );
        }
    }
    record.calls.push(call);
    Some(())
}

/// Takes a clause, if it is one of this file's.
pub fn add_clause(record: &mut Record, clause: &str) -> Option<()> {
    let numbered =
        |words| clause.rsplit_once(words).and_then(|(program, number)| Some((program, number.parse().ok()?)));
    if let Some(phase) = clause.strip_prefix(PHASE) {
        record.process.phase = serde_json::from_value(phase.into()).ok();
    } else if let Some(names) = clause.strip_prefix(LOADED) {
        record.modules = names
            .split(", ")
            .map(|name| Module { name: name.to_owned(), path: name.to_owned(), ..Module::default() })
            .collect();
    } else if let Some(kills) = clause.strip_prefix(OOM_KILLS) {
        record.oom_kills = kills.parse().ok();
    } else {
        let (program, ending) = numbered(OWN_ABORT)
            .or(numbered(MPIS_ABORT))
            .map(|(program, code)| (program, Ending::Aborted { code }))
            .or(numbered(EXIT).map(|(program, status)| (program, Ending::Exited { status })))
            .or(clause.strip_suffix(VANISHED).map(|program| (program, Ending::Vanished)))?;
        if numbered(OWN_ABORT).is_some() {
            record.active_calls = vec!["MPI_Abort".to_owned()];
        }
        (record.process.executable, record.ending) = (Some(program.to_owned()), Some(ending));
    }
    Some(())
}
