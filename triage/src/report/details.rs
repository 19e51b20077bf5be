//! What only the page has room for: the instructions around the fault, the last calls, and the log around
//! each line of evidence.

use std::collections::BTreeSet;

use fabtrace_record::{Address, Offset, Record, x86_64};
use serde::Serialize;

use super::first_failure;
use crate::evidence::{self, Evidence, Origin, Quote, Witness};
use crate::finding::Finding;
use crate::readers::Input;
use crate::symbols::{Code, ModuleFiles, Search, Wanted};

const INSTRUCTIONS_BEFORE: usize = 8;
const INSTRUCTIONS_AFTER: usize = 5;
const CALLS_SHOWN: usize = 60;
const LINES_AROUND: u64 = 4;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Details {
    pub instructions: Vec<Instruction>,
    pub calls: Vec<Call>,
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Instruction {
    offset: Offset,
    bytes: String,
    pub text: String,
    faulted: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    pub name: String,
    /// Its arguments and result.
    pub about: String,
    failed: bool,
    returned: bool,
    /// From its start to the end of the process.
    before_end_ms: f64,
    duration_ms: f64,
}

/// Consecutive lines of a log.
#[derive(Clone, Debug, Serialize)]
pub struct Passage {
    pub source: String,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub number: u64,
    pub text: String,
    pub quoted: bool,
}

impl Details {
    pub fn gather(verdict: &Finding, evidence: &Evidence, inputs: &[Input], search: &Search) -> Self {
        let first = first_failure(verdict, evidence);
        let record = first.map(|witness| &witness.record);
        let mut quotes = verdict.evidence.clone();
        quotes.extend(first.and_then(|witness| echo_in_log(witness, evidence)));
        Self {
            instructions: record.and_then(|record| instructions(record, search)).unwrap_or_default(),
            calls: record.map(calls).unwrap_or_default(),
            passages: inputs.iter().flat_map(|input| passages(input, &quotes)).collect(),
        }
    }
}

/// Where a log first speaks of a process whose evidence comes from its record or core.
fn echo_in_log(witness: &Witness, evidence: &Evidence) -> Option<Quote> {
    let is_text = |witness: &&Witness| witness.origin >= Origin::Summary;
    if is_text(&witness) || !evidence.witnesses.iter().any(|other| is_text(&other)) {
        return None;
    }
    let processes = evidence::processes(&evidence.witnesses);
    let of = |process: &evidence::Process| {
        process.witnesses.iter().map(|&index| &evidence.witnesses[index]).collect::<Vec<_>>()
    };
    let witnesses = processes.iter().map(of).find(|all| all.iter().any(|one| std::ptr::eq(*one, witness)))?;
    let quote = witnesses.into_iter().find(is_text)?.quotes.first()?;
    Some(Quote { line: evidence.line_in_file(quote), ..quote.clone() })
}

/// From the binary if it is here, and else from the few bytes in the record.
fn instructions(record: &Record, search: &Search) -> Option<Vec<Instruction>> {
    const BYTES_AFTER: usize = 96;
    let recorded = hex::decode(&record.fault.as_ref()?.instruction.as_ref()?.bytes).ok()?;
    let top = record.stack.first()?;
    let fault = top.offset.or(top.address.map(|address| Offset(address.0)))?;
    let module = record.modules.iter().find(|module| Some(&module.name) == top.module.as_ref());
    let code = module.and_then(|module| {
        ModuleFiles::find(search, &Wanted::of(module, record)).code_around(fault, BYTES_AFTER)
    });
    // Code that was patched in memory, or data within a function, would give a listing that misleads.
    let agrees = |code: &Code| code.bytes.get((fault.0 - code.start.0) as usize) == recorded.first();
    let from_file = code.filter(agrees).and_then(|code| listing(&code, fault));
    from_file.or_else(|| listing(&Code { start: fault, bytes: recorded }, fault))
}

/// `None` unless an instruction starts at `fault`.
fn listing(code: &Code, fault: Offset) -> Option<Vec<Instruction>> {
    let address = |at: usize| Address(code.start.0).plus(at as u64);
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(decoded) = x86_64::decode(&code.bytes[at..], address(at)) {
        spans.push(at..at + decoded.len());
        at += decoded.len();
    }
    let faulted = spans.iter().position(|span| address(span.start).0 == fault.0)?;
    let shown = spans
        .into_iter()
        .take(faulted + 1 + INSTRUCTIONS_AFTER)
        .skip(faulted.saturating_sub(INSTRUCTIONS_BEFORE));
    let instruction = |span: std::ops::Range<usize>| {
        let offset = Offset(address(span.start).0);
        let described = x86_64::describe(&code.bytes[span], Address(offset.0));
        Instruction { offset, bytes: described.bytes, text: described.text, faulted: offset == fault }
    };
    Some(shown.map(instruction).collect())
}

fn calls(record: &Record) -> Vec<Call> {
    let calls = &record.calls[record.calls.len().saturating_sub(CALLS_SHOWN)..];
    let ends = calls.iter().map(fabtrace_record::Call::ended_ns);
    let end = ends.chain(record.ended_ns).max().unwrap_or_default();
    let milliseconds = |nanoseconds: u64| nanoseconds as f64 / 1e6;
    let call = |call: &fabtrace_record::Call| Call {
        name: call.call.clone(),
        about: call.describe().strip_prefix(&call.call).unwrap_or_default().to_owned(),
        failed: call.failed,
        returned: call.result.is_some(),
        before_end_ms: milliseconds(end - call.started_ns),
        duration_ms: milliseconds(call.duration_ns.unwrap_or(end - call.started_ns)),
    };
    calls.iter().map(call).collect()
}

fn passages(input: &Input, quotes: &[Quote]) -> Vec<Passage> {
    let source = input.name();
    let quoted: BTreeSet<_> =
        quotes.iter().filter(|quote| quote.source == source).filter_map(|quote| quote.line).collect();
    let Some(last) = quoted.last().map(|line| line + LINES_AROUND) else { return Vec::new() };
    let mut passages: Vec<Passage> = Vec::new();
    for (number, text) in (1..=last).zip(input.log_lines()) {
        if quoted.range(number.saturating_sub(LINES_AROUND)..=number + LINES_AROUND).next().is_none() {
            continue;
        }
        let line = Line { number, text, quoted: quoted.contains(&number) };
        match passages
            .last_mut()
            .filter(|passage| passage.lines.last().is_some_and(|last| last.number + 1 == number))
        {
            Some(passage) => passage.lines.push(line),
            None => passages.push(Passage { source: source.clone(), lines: vec![line] }),
        }
    }
    passages
}
