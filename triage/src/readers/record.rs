//! Files of records, one to a line.

use std::io::BufRead;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use fabtrace_record::{ReadError, Salvage, summary};

use crate::evidence::{Evidence, Origin, Quote, Witness};

pub fn read(source: &str, input: impl BufRead, evidence: &mut Evidence) -> Result<()> {
    for (number, line) in (1..).zip(input.split(b'\n')) {
        let line = line?;
        let line = line.to_str_lossy();
        match fabtrace_record::read(&line) {
            Ok(Salvage { record, damage }) => {
                let warning =
                    |damage| format!("{source}:{number}: the record is {damage}; using the rest of it");
                evidence.warnings.extend(damage.map(warning));
                let quote = |text: &String| {
                    let text = summary::parse(text)?.body.to_owned();
                    Some(Quote { source: source.to_owned(), line: Some(number), text })
                };
                let quotes = summary::lines(&record).iter().filter_map(quote).collect();
                evidence.witnesses.push(Witness {
                    record,
                    origin: Origin::Record,
                    quotes,
                    twins: Vec::new(),
                });
            }
            Err(ReadError::NotARecord) if line.trim().is_empty() => {}
            Err(error @ ReadError::NotARecord) => {
                evidence.warnings.push(format!("{source}:{number}: {error}"))
            }
            Err(error) => return Err(error).with_context(|| format!("line {number}")),
        }
    }
    Ok(())
}
