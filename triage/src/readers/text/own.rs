//! The `fabtrace:` lines that a dying process prints.

use std::collections::HashMap;

use fabtrace_record::{Record, summary};

use super::WITNESS_LIMIT;
use super::line::Line;
use crate::evidence::{Origin, Quote, Witness};

const QUOTE_LIMIT: usize = 8;

#[derive(Default)]
pub struct OwnLines {
    pub witnesses: Vec<Witness>,
    known: HashMap<(Option<String>, Option<u32>), usize>,
    pub is_cut: bool,
}

impl OwnLines {
    /// Reads our line at the start of `lines`, if there is one, and returns how many lines it took.
    pub fn read(&mut self, source: &str, lines: &[Line]) -> Option<usize> {
        if !lines[0].text.contains("fabtrace: [") {
            return None;
        }
        let taken = 1 + lines.windows(2).take_while(|pair| is_wrapped(&pair[0], &pair[1])).count();
        let text = lines[..taken].iter().map(|line| line.text.trim()).collect::<Vec<_>>().join(" ");
        let line = summary::parse(&text)?;
        if let Some(record) = line.rescue().filter(|_| self.witnesses.len() < WITNESS_LIMIT) {
            let quote = Quote { text: line.body.to_owned(), ..lines[0].quote(source) };
            self.witnesses.push(Witness::new(record, Origin::Summary, vec![quote]));
            return Some(taken);
        }
        let key = (line.process.host.clone(), line.process.pid);
        if !self.known.contains_key(&key) && self.witnesses.len() == WITNESS_LIMIT {
            self.is_cut = true;
            return Some(taken);
        }
        let index = *self.known.entry(key).or_insert(self.witnesses.len());
        if index == self.witnesses.len() {
            let record = Record { process: line.process.clone(), ..Record::default() };
            self.witnesses.push(Witness::new(record, Origin::Summary, Vec::new()));
        }
        let witness = &mut self.witnesses[index];
        line.add_to(&mut witness.record);
        if witness.quotes.len() < QUOTE_LIMIT {
            witness.quotes.push(Quote { text: line.body.to_owned(), ..lines[0].quote(source) });
        }
        Some(taken)
    }
}

/// Whether a mail program moved the end of one of our lines to the next.
fn is_wrapped(line: &Line, next: &Line) -> bool {
    const COLUMNS: std::ops::RangeInclusive<usize> = 60..=82;
    let word = next.body().split(' ').next().unwrap_or_default();
    let starts_anew = next.writer != line.writer || word.starts_with(['-', '=', '[']) || word == "fabtrace:";
    // After the end of a line, the next one's first word may not have fitted either. Ours are in lower case.
    let is_ours = !word.starts_with(char::is_uppercase)
        || word.contains('_')
        || word.starts_with("SIG")
        || word == "CPU";
    let did_not_fit = line.width <= *COLUMNS.end() && line.width + word.len() >= *COLUMNS.start();
    !word.is_empty() && !starts_anew && is_ours && did_not_fit
}
