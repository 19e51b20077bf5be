//! Logs, mails and threads.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use bstr::ByteSlice;
use encoding_rs_io::DecodeReaderBytes;
use fabtrace_record::{Record, summary};

use crate::evidence::{Evidence, Origin, Quote, Witness};

pub fn read(source: &str, input: impl Read, evidence: &mut Evidence) -> Result<()> {
    let mut known = HashMap::new();
    for (number, line) in (1..).zip(BufReader::new(DecodeReaderBytes::new(input)).split(b'\n')) {
        let line = line?;
        let text = line.to_str_lossy();
        let Some(line) = summary::parse(&text) else { continue };
        let index = *known.entry((line.process.host.clone(), line.process.pid)).or_insert_with(|| {
            let record = Record { process: line.process.clone(), ..Record::default() };
            evidence.witnesses.push(Witness {
                record,
                origin: Origin::Summary,
                quotes: Vec::new(),
                twins: Vec::new(),
            });
            evidence.witnesses.len() - 1
        });
        let witness = &mut evidence.witnesses[index];
        line.add_to(&mut witness.record);
        witness.quotes.push(Quote {
            source: source.to_owned(),
            line: Some(number),
            text: line.body.to_owned(),
        });
    }
    Ok(())
}
