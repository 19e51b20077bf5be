//! Logs, mails, threads and saved web pages. `docs/triage.md` lists what is read, and the limits.

mod accounts;
mod backtrace;
mod context;
mod google_test;
mod harmless;
mod harness;
mod html;
mod line;
mod listing;
mod mail;
mod margin;
mod markup;
mod mere_words;
mod messages;
mod own;
mod passages;
mod passed_tests;
mod posts;
mod prefix;
mod reason;
mod splitter;
mod survey;
mod voice;
mod words;

use std::io::{self, Read};
use std::sync::OnceLock;

use fabtrace_record::Signal;

use self::backtrace::Backtraces;
use self::context::{Context, form};
use self::line::Line;
use self::messages::Messages;
use self::own::OwnLines;
use self::passages::Skipped;
use self::splitter::Splitter;
use self::voice::Voice;
use crate::evidence::{Evidence, Fact};
use crate::rules::{Hit, Prefilter, Role, RuleSet};

/// So many processes are read from one text, of our own lines and of other tools' backtraces each.
const WITNESS_LIMIT: usize = 4096;

/// Words that start what no rule knows, so that it is found in the middle of a large input.
const MARKERS: [&str; 15] = [
    "fabtrace: [",
    "received signal",
    "caught signal",
    "terminated with signal",
    "default action of signal",
    "forrtl: ",
    "stack trace (most",
    "error::printstack",
    "segfault at",
    "trap invalid opcode",
    "trap divide error",
    "segmentation fault",
    "segmentation violation",
    "illegal instruction",
    "floating point exception",
];

/// Threads can share one.
pub struct Reader {
    rules: RuleSet,
    prefilter: OnceLock<Prefilter>,
}

impl Default for Reader {
    fn default() -> Self {
        Self::new(RuleSet::built_in())
    }
}

impl Reader {
    pub fn new(rules: RuleSet) -> Self {
        Self { rules, prefilter: OnceLock::new() }
    }

    /// Adds what a text says to `evidence`, also if the input ends in an error.
    pub fn read(&self, source: &str, input: impl Read, evidence: &mut Evidence) -> io::Result<()> {
        let mut scan = Scan::new(source, &self.rules);
        let outcome = self.scan(input, &mut scan);
        let finished = scan.finish(evidence);
        outcome.and(finished)
    }

    /// Finds what is worth reading in a large text.
    pub fn prefilter(&self) -> &Prefilter {
        self.prefilter.get_or_init(|| self.rules.prefilter(&MARKERS))
    }

    fn scan(&self, input: impl Read, scan: &mut Scan) -> io::Result<()> {
        let decoded = super::input::decoded(input);
        let mut input = passages::UntilError::new(decoded);
        let mut start = Vec::new();
        input.by_ref().take(html::SIGN as u64).read_to_end(&mut start)?;
        if html::is_page(&start) {
            input.by_ref().take((html::LIMIT - start.len()) as u64).read_to_end(&mut start)?;
            if io::copy(&mut input, &mut io::sink())? > 0 {
                scan.warn(&format!("only the first {} MiB of the page were read", html::LIMIT >> 20));
            }
            start = html::text(&start);
        } else if mail::is_mail(&start) {
            input.by_ref().take((mail::LIMIT - start.len()) as u64).read_to_end(&mut start)?;
            start = mail::text(&start);
        }
        let prefilter = || self.prefilter();
        let Skipped { repeats, from_line } =
            passages::each(start.as_slice().chain(&mut input), prefilter, |line, bytes| {
                scan.read(line, bytes)
            })?;
        if repeats > 0 {
            let limit = passages::REPEATS;
            scan.warn(&format!(
                "{repeats} lines were skipped, each after {limit} like it; lists of ranks may be short"
            ));
        }
        if let Some(line) = from_line {
            let limit = passages::BUDGET >> 20;
            scan.warn(&format!(
                "it has over {limit} MiB of messages; after line {line}, only its end was read"
            ));
        }
        input.finish()
    }
}

/// The reading of one input.
struct Scan<'a> {
    source: &'a str,
    rules: &'a RuleSet,
    splitter: Splitter,
    messages: Messages<'a>,
    own: OwnLines,
    backtraces: Backtraces,
    context: Context,
    warnings: Vec<String>,
    /// How many bytes were read, and how many of those are control characters that terminals do not print.
    bytes: usize,
    control_bytes: usize,
}

impl<'a> Scan<'a> {
    fn new(source: &'a str, rules: &'a RuleSet) -> Self {
        Self {
            source,
            rules,
            splitter: Splitter::default(),
            messages: Messages::default(),
            own: OwnLines::default(),
            backtraces: Backtraces::default(),
            context: Context::default(),
            warnings: Vec::new(),
            bytes: 0,
            control_bytes: 0,
        }
    }

    fn warn(&mut self, warning: &str) {
        self.warnings.push(format!("{}: {warning}", self.source));
    }

    fn read(&mut self, first_line: u64, passage: &[u8]) {
        self.bytes += passage.len();
        self.control_bytes += passage.iter().filter(|byte| matches!(byte, 3..=6 | 16..=26 | 28..=31)).count();
        let lines = self.splitter.lines(first_line, passage);
        let mut hits = messages::find(self.rules, &lines);
        mere_words::drop_guesses(&mut hits, &lines);
        let mut harmless = harmless::lines(&lines, &hits);
        mere_words::mark(&mut harmless, &lines, &hits);
        let voices = voice::of_lines(&lines, &hits);
        let mut hits = hits.into_iter().peekable();
        // The lines before each of these belong to a message, a help text, a backtrace or a line of our own.
        let (mut message_end, mut help_end, mut trace_end, mut own_end) = (0, 0, 0, 0);
        for (index, line) in lines.iter().enumerate() {
            let starting: Vec<_> =
                std::iter::from_fn(|| hits.next_if(|hit| hit.lines.start == index)).collect();
            if voices[index] == Voice::Unrelated {
                continue;
            }
            if index >= own_end && !harmless[index] {
                own_end = index + self.own.read(self.source, &lines[index..]).unwrap_or(0);
            }
            if harmless[index] {
                self.read_context(&lines, index, &starting);
                continue;
            }
            let has = |roles: &[Role]| starting.iter().any(|hit| roles.contains(&hit.rule.role));
            let is_template = form::is_template(line) && !has(&[Role::Cause]);
            if has(&[Role::Cause, Role::Symptom, Role::Warning]) {
                self.context.wish.end();
            }
            if index < own_end || line.text.trim().is_empty() || line.is_code() || is_template {
                continue;
            }
            for hit in starting.iter().filter(|hit| hit.rule.role != Role::Context) {
                let end = if hit.rule.role == Role::Help { &mut help_end } else { &mut message_end };
                *end = hit.lines.end.max(*end);
            }
            if index >= trace_end && !line.is_numbers() && (index >= help_end || index < message_end) {
                trace_end = index + self.backtraces.read(self.source, &lines[index..]).unwrap_or(0);
            }
            let is_known = index < message_end.max(help_end).max(trace_end);
            self.context.note_voice(self.source, line, voices[index], is_known);
            self.context.read(self.source, &lines[index..], is_known);
            let mut telling = starting.iter().filter(|hit| hit.rule.role != Role::Context).peekable();
            if telling.peek().is_some() && telling.all(|hit| hit.rule.is_vague()) {
                self.context.note_topic(self.source, line);
            }
            let is_wished = |hit: &Hit| {
                matches!(hit.rule.role, Role::Progress | Role::Finished) && self.context.wish.covers(line)
            };
            for hit in starting.iter().filter(|hit| !is_wished(hit)) {
                self.messages.add(self.source, hit, &lines, self.context.episode);
            }
        }
    }

    /// Takes from a line only what it tells of the job's software.
    fn read_context(&mut self, lines: &[Line], index: usize, hits: &[Hit<'a>]) {
        self.context.read_setup(self.source, &lines[index]);
        for hit in hits.iter().filter(|hit| hit.rule.role == Role::Context) {
            self.messages.add(self.source, hit, lines, self.context.episode);
        }
    }

    fn finish(mut self, evidence: &mut Evidence) -> io::Result<()> {
        if self.own.is_cut || self.backtraces.is_cut {
            self.warn("it has more backtraces than are kept; the later ones were not read");
        }
        if self.messages.is_cut || self.context.is_cut {
            self.warn("it has more messages and commands than are kept; the later ones were not read");
        }
        let mut witnesses = self.backtraces.into_witnesses();
        // One in 13 random bytes is such a character. A log with a damaged stretch still has its errors.
        let is_silent = witnesses.is_empty()
            && self.own.witnesses.is_empty()
            && self.messages.found.is_empty()
            && !self.context.clues.iter().any(|clue| matches!(clue.fact, Fact::Signal(_) | Fact::Complaint));
        if is_silent && self.control_bytes > self.bytes / 20 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it holds binary data, not text"));
        }
        let names_sigill = self.context.clues.iter().any(|clue| clue.fact == Fact::Signal(Signal::ILL))
            || self.messages.found.iter().any(|message| message.signal() == Some(Signal::ILL));
        self.context.instructions.explain(&mut witnesses, names_sigill);
        let known = evidence.witnesses.len();
        evidence.witnesses.extend(self.own.witnesses.into_iter().chain(witnesses));
        self.context.cpus.compare(evidence, known);
        evidence.messages.extend(self.messages.into_found());
        evidence.numberings.insert(self.source.to_owned(), self.splitter.numbering);
        evidence.output.insert(self.source.to_owned(), self.context.output_lines);
        evidence.clues.extend(self.context.clues);
        evidence.warnings.extend(self.warnings);
        Ok(())
    }
}
