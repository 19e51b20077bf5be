//! Files of records, one to a line.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use fabtrace_record::{Ending, ReadError, Record, Salvage, summary};
use rayon::prelude::*;

use crate::evidence::{Evidence, Origin, Quote, Witness};

/// A thousand times a usual record.
const RECORD_BYTES: u64 = 16 << 20;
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
                Some(Ok(Salvage { record, damage })) => {
                    evidence.add_record(record, |record| witness(record, source, number));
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
