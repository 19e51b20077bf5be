//! Files of records, one to a line.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use fabtrace_record::{Ending, ReadError, Record, Salvage, summary};
use rayon::prelude::*;

use crate::evidence::{Evidence, Origin, Quote, Witness};

/// A thousand times a usual record.
const RECORD_BYTES: u64 = 16 << 20;
/// A value takes far more memory than text. A record with 8,192 modules has a third of these.
const RECORD_VALUES: usize = 200_000;
/// As many as the library writes.
const FRAMES: usize = 256;
/// For all records of a job, by the estimates below.
const MEMORY_BYTES: usize = 512 << 20;
/// So much is parsed at a time, in parallel.
const BATCH_BYTES: usize = 1 << 20;
const DAMAGE_NAMED: usize = 8;

pub fn read(source: &str, mut input: impl BufRead, evidence: &mut Evidence) -> Result<()> {
    let mut number = 0;
    let mut damaged = 0;
    loop {
        let (lines, rest) = batch(&mut input);
        let parse =
            |line: &Vec<u8>| (!line.trim().is_empty()).then(|| fabtrace_record::read(&line.to_str_lossy()));
        for parsed in lines.par_iter().with_min_len(8).map(parse).collect::<Vec<_>>() {
            number += 1;
            let damage = match parsed {
                None => None,
                Some(Ok(Salvage { mut record, mut damage })) => {
                    for stack in record.stacks_mut().filter(|stack| stack.len() > FRAMES) {
                        *stack = stack[..FRAMES].to_vec();
                        damage.get_or_insert(format!("cut after {FRAMES} frames"));
                    }
                    keep(record, source, number, evidence).with_context(|| format!("line {number}"))?;
                    damage.map(|damage| format!("the record is {damage}; using the rest of it"))
                }
                Some(Err(error @ ReadError::NotARecord)) => Some(error.to_string()),
                Some(Err(error)) => return Err(error).with_context(|| format!("line {number}")),
            };
            let Some(damage) = damage else { continue };
            damaged += 1;
            if damaged <= DAMAGE_NAMED {
                let last = if damaged == DAMAGE_NAMED { " (further damage is not listed)" } else { "" };
                evidence.warnings.push(format!("{source}:{number}: {damage}{last}"));
            }
        }
        rest.with_context(|| format!("line {}", number + 1))?;
        if lines.is_empty() {
            return Ok(());
        }
    }
}

fn keep(record: Record, source: &str, line: u64, evidence: &mut Evidence) -> Result<()> {
    const RANK_BYTES: usize = 512;
    ensure!(
        evidence.record_bytes < MEMORY_BYTES,
        "the records so far fill {} MiB, so the rest are not read",
        MEMORY_BYTES >> 20
    );
    let (known, process) = (evidence.witnesses.len(), &record.process);
    let names = [&process.job, &process.host, &process.executable, &process.launcher];
    evidence.record_bytes += RANK_BYTES + names.into_iter().flatten().map(String::len).sum::<usize>();
    evidence.add_record(record, |record| witness(record, source, line));
    if let Some(Witness { record, .. }) = evidence.witnesses.get(known) {
        let text = serde_json::to_vec(record)?;
        let frames: usize = record.stacks().map(|stack| size_of_val(&stack[..])).sum();
        evidence.record_bytes += text.len() + size_of::<String>() * values_in(&text) + frames;
    }
    Ok(())
}

/// At least as many as it has.
fn values_in(json: &[u8]) -> usize {
    memchr::memchr3_iter(b',', b'[', b'{', json).count()
}

/// The next lines, and whether what follows them can be read.
fn batch(input: &mut impl BufRead) -> (Vec<Vec<u8>>, Result<()>) {
    let mut lines = Vec::new();
    let mut fill = || {
        let mut bytes = 0;
        while bytes < BATCH_BYTES {
            let mut line = Vec::new();
            match input.take(RECORD_BYTES).read_until(b'\n', &mut line)? {
                0 => break,
                count => bytes += count + size_of_val(&line),
            }
            ensure!(
                (line.len() as u64) < RECORD_BYTES,
                "a record may have at most {} MiB",
                RECORD_BYTES >> 20
            );
            ensure!(
                line.len() <= RECORD_VALUES || values_in(&line) <= RECORD_VALUES,
                "a record may have at most {RECORD_VALUES} values"
            );
            lines.push(line);
        }
        Ok(())
    };
    let rest = fill();
    (lines, rest)
}

fn witness(record: Record, source: &str, line: u64) -> Witness {
    let quote = |text: &str| Quote { source: source.to_owned(), line: Some(line), text: text.to_owned() };
    let lines = summary::lines(&record);
    let mut quotes: Vec<_> =
        lines.iter().filter_map(|line| Some(quote(summary::parse(line)?.body))).collect();
    // Such a rank prints nothing, but its record is the evidence of a hang.
    if let (Some(Ending::Stopped { signal }), []) = (record.ending, quotes.as_slice()) {
        quotes.push(quote(&format!("the process was stopped by {signal}")));
    }
    Witness::new(record, Origin::Record, quotes)
}
