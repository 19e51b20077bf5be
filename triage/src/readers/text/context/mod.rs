//! Clues from the lines that are neither a known message nor a backtrace.

mod afterword;
mod boxes;
mod ci;
mod circumstances;
mod closing;
mod command;
pub mod complaint;
mod cpus;
pub mod form;
mod hints;
mod instructions;
pub mod phrases;
mod prose;
mod settings;
mod shapes;
mod source;
mod topic;
mod usage;
mod versions;
mod world;

use std::collections::{HashMap, HashSet};

use fabtrace_record::Signal;

use self::afterword::Afterword;
use self::boxes::{Boxes, is_rule};
use self::closing::Closings;
use self::cpus::Cpus;
use self::form::Wish;
use self::instructions::Instructions;
use self::settings::AskedLimit;
use self::shapes::{is_row, is_timing, is_wrapped_sentence, shell_signal};
use self::usage::Usage;
use self::world::Greetings;
use super::line::Line;
use super::voice::Voice;
use super::{backtrace, harness};
use crate::evidence::{Clue, Fact, Remark, signal_of_status};
use crate::versions::Product;

const LIMIT: usize = 16_384;
const OUTPUT_LIMIT: usize = 1 << 19;
/// Of an episode's complaints, so many are kept: the first ones and the last.
const COMPLAINT_LIMIT: usize = 16;
/// With so many lines of output on both sides, a sentence is most likely the program's.
const LONG_OUTPUT: usize = 20;

#[derive(Default)]
pub struct Context {
    pub clues: Vec<Clue>,
    pub output_lines: Vec<u64>,
    pub cpus: Cpus,
    pub instructions: Instructions,
    pub wish: Wish,
    pub episode: usize,
    pub is_cut: bool,
    known: HashSet<Fact>,
    /// Where the latest repeats of some facts stand among the clues.
    latest: HashMap<Fact, usize>,
    /// Where this episode's output and its last complaint stand among the clues.
    output: Option<usize>,
    complaint: Option<usize>,
    complaints: usize,
    /// The lines of output since the last command, fence or remark.
    unbroken: usize,
    afterword: Afterword,
    boxes: Boxes,
    /// Whether the last line was a known message's, and ended in the midst of a sentence.
    is_message_open: bool,
    is_hearsay: bool,
    is_verbose_ctest: bool,
    /// The tests that have printed a known message or a backtrace.
    failing_tests: HashSet<u32>,
    /// Whether this episode has a known message or a backtrace.
    has_known: bool,
    greetings: Greetings,
    closings: Closings,
    usage: Usage,
    asked_limit: Option<AskedLimit>,
}

impl Context {
    /// Reads the first of `lines`. `is_known` says that it is part of a known message or a backtrace.
    pub fn read(&mut self, source: &str, lines: &[Line], is_known: bool) {
        let line = &lines[0];
        let lower = line.lower.as_str();
        let continues_message = self.is_message_open && line.body().starts_with(char::is_lowercase);
        self.is_message_open = (is_known || continues_message) && is_wrapped_sentence(line);
        self.afterword.read(line);
        self.wish.read(line);
        self.is_verbose_ctest |= line.test.is_some();
        let starts_test = harness::starts_test(lines, self.is_verbose_ctest);
        // Tests that run side by side print in turns.
        let is_other_test = is_known && line.test.is_some_and(|test| self.failing_tests.insert(test));
        if (starts_test || is_other_test) && self.has_known {
            self.add(Fact::Test, source, line);
        }
        self.has_known |= is_known;
        if lower.starts_with("```") || starts_test {
            self.start_block();
        }
        if is_rule(line) {
            // Not every help text has a rule.
            if let Some(opening) = self.boxes.turn(lines)
                && complaint::is_complaint(&opening.lower)
            {
                self.note_output(source, &opening);
            }
            return;
        }
        self.boxes.unknown.take_if(|_| is_known);
        if let Some(limit) = self.asked_limit.as_mut().and_then(|asked| asked.answer(lower)) {
            let is_news = self.clues.last().is_none_or(|last| last.fact != limit);
            if is_news {
                self.add(limit, source, line);
            }
            return;
        }
        self.asked_limit = AskedLimit::by(lower);
        if !lower.contains(|c: char| c.is_ascii_alphabetic()) {
            if is_row(line) && !is_known && !self.follows_complaint() && !self.afterword.covers(line) {
                self.count_output(source, line);
            }
            return self.greet(source, line);
        }
        // What `time` prints is no sign of life.
        if is_timing(lower) {
            return;
        }
        if line.is_numbers() {
            if !self.afterword.covers(line) {
                self.count_output(source, line);
            }
            return;
        }
        if let Some(compiler) = command::compiler_of_heading(line.body()).filter(|_| !is_known) {
            self.start_block();
            self.add(Fact::Break, source, line);
            return self.add(Fact::BuiltWith(compiler.to_ascii_lowercase()), source, line);
        }
        let mut facts = Vec::new();
        let is_command = command::read(line.body(), is_known, &mut facts);
        if is_command {
            self.start_block();
            self.afterword.read_command(line);
        } else if is_known {
            self.afterword.hear_job();
        }
        let is_setting = settings::read(line.body(), &mut facts)
            | self.cpus.read(source, line)
            | self.instructions.read(source, line);
        ci::read(lower, &mut facts);
        harness::read(lower, &mut facts);
        versions::read(lower, &mut facts);
        hints::read(lower, &mut facts);
        self.usage.read(lower, &mut facts);

        let is_new = !is_known && !is_command && !is_setting && !self.boxes.holds(line);
        let is_amid_output = self.unbroken.min(lines.len()) >= LONG_OUTPUT;
        let is_prose = is_new && !continues_message && prose::read(lines, is_amid_output, &mut facts);
        if is_new {
            facts.extend(backtrace::mentioned(lower).or_else(|| shell_signal(lower)).map(Fact::Signal));
        }
        let faults = [Signal::ILL, Signal::BUS, Signal::FPE, Signal::SEGV];
        let signal = complaint::exit_status(lower).and_then(signal_of_status);
        facts.extend(signal.filter(|signal| faults.contains(signal)).map(Fact::Signal));
        // A reply names other versions than those in use.
        let is_hearsay = |fact: &Fact| matches!(fact, Fact::Version { product, .. } if is_prose && self.has_version(*product));
        facts.retain(|fact| !is_hearsay(fact));
        for fact in facts {
            let add = if fact == Fact::Remark(Remark::Fails) { Self::add_latest } else { Self::add };
            add(self, fact, source, line);
        }
        if !is_command && !is_prose {
            self.greet(source, line);
        }
        if is_new && !is_prose {
            self.note_output(source, line);
        }
    }

    /// Another's errors are an episode of their own. Mere remarks between quoted lines do not divide a log.
    pub fn note_voice(&mut self, source: &str, line: &Line, voice: Voice, is_known: bool) {
        let is_hearsay = voice == Voice::Hearsay && (is_known || self.is_hearsay);
        if std::mem::replace(&mut self.is_hearsay, is_hearsay) != is_hearsay {
            self.add(Fact::Speaker { is_hearsay }, source, line);
        }
    }

    /// For a line whose errors and output do not count.
    pub fn read_setup(&mut self, source: &str, line: &Line) {
        let mut facts = Vec::new();
        command::read(line.body(), false, &mut facts);
        facts.retain(|fact| matches!(fact, Fact::Flag(_)));
        settings::read(line.body(), &mut facts);
        versions::read(&line.lower, &mut facts);
        facts.into_iter().for_each(|fact| self.add(fact, source, line));
    }

    fn start_block(&mut self) {
        (self.boxes.start, self.unbroken) = (None, 0);
        self.greetings.forget();
    }

    /// Whether no ordinary output has come since an unknown error, which may list its values.
    fn follows_complaint(&self) -> bool {
        self.complaint.is_some_and(|at| self.clues[at].quote.line > self.output_lines.last().copied())
    }

    fn has_version(&self, wanted: Product) -> bool {
        self.known.iter().any(|fact| matches!(fact, Fact::Version { product, .. } if *product == wanted))
    }

    fn add(&mut self, fact: Fact, source: &str, line: &Line) {
        // The last setting counts, and the last version named.
        let may_repeat = matches!(
            fact,
            Fact::Limit { .. }
                | Fact::Variable { .. }
                | Fact::Version { .. }
                | Fact::Build { .. }
                | Fact::Launch { .. }
                | Fact::Run
                | Fact::Step
                | Fact::Suite
                | Fact::EndOfSuite
                | Fact::Closing
                | Fact::ProgramListing
        ) || matches!(&fact, Fact::Library { name, .. } if name.starts_with("libmpi"));
        let is_good_news =
            matches!(fact, Fact::Closing | Fact::Remark(Remark::Works | Remark::WentOn | Remark::HasResults));
        if is_good_news && self.wish.covers(line) {
            return;
        }
        if let Fact::Launch { ranks, .. } = fact {
            self.greetings.asked = ranks.or(self.greetings.asked);
        }
        let is_room = self.clues.len() < LIMIT / 2;
        let is_kept_again = fact.starts_episode() || may_repeat && is_room;
        if !is_kept_again && self.known.contains(&fact) {
            return;
        }
        if self.push(fact.clone(), source, line).is_none() {
            return;
        }
        if fact.starts_episode() {
            self.episode += 1;
            (self.output, self.complaint, self.complaints, self.unbroken) = (None, None, 0, 0);
            (self.greetings, self.has_known) = (Greetings::default(), false);
        }
        self.known.insert(fact);
    }

    /// Keeps the first and the latest line with this fact, since a log may have thousands.
    fn add_latest(&mut self, fact: Fact, source: &str, line: &Line) {
        if !self.known.contains(&fact) {
            self.add(fact, source, line);
        } else if let Some(&at) = self.latest.get(&fact) {
            self.clues[at].quote = line.quote(source);
        } else if let Some(at) = self.push(fact.clone(), source, line) {
            self.latest.insert(fact, at);
        }
    }

    fn push(&mut self, fact: Fact, source: &str, line: &Line) -> Option<usize> {
        self.is_cut |= self.clues.len() == LIMIT;
        (!self.is_cut).then(|| {
            self.clues.push(Clue { fact, quote: line.quote(source) });
            self.clues.len() - 1
        })
    }

    fn greet(&mut self, source: &str, line: &Line) {
        if self.greetings.shows_lone_ranks(line) {
            self.add(Fact::WorldOfOne, source, line);
        }
    }

    /// Takes a line that reports an error, and notes the cause whose words it uses.
    pub fn note_topic(&mut self, source: &str, line: &Line) {
        if let Some(cause) = topic::of(&line.lower) {
            self.add_latest(Fact::Topic(cause), source, line);
        }
    }

    fn note_output(&mut self, source: &str, line: &Line) {
        if complaint::is_wrappers(&line.lower) && !line.lower.ends_with("(ignored)") {
            return self.add(Fact::Remark(Remark::Fails), source, line);
        }
        let is_stop = complaint::is_worded_stop(line.body());
        if !is_stop && !complaint::is_complaint(&line.lower) {
            if self.closings.closes_run(line) {
                self.afterword.hear_job();
                self.add(Fact::Closing, source, line);
            } else if self.afterword.covers(line) {
                return;
            }
            return self.count_output(source, line);
        }
        self.afterword.hear_job();
        self.note_topic(source, line);
        if complaint::is_final(&line.lower) {
            self.add(Fact::Remark(Remark::Fails), source, line);
        }
        if is_stop || complaint::is_own_reason(&line.lower) {
            self.add_latest(Fact::OwnReason, source, line);
        }
        self.complaints += 1;
        match self.complaint.filter(|_| self.complaints > COMPLAINT_LIMIT || self.clues.len() > LIMIT / 4) {
            Some(last) => self.clues[last].quote = line.quote(source),
            None => self.complaint = self.push(Fact::Complaint, source, line),
        }
    }

    fn count_output(&mut self, source: &str, line: &Line) {
        if self.wish.covers(line) {
            return;
        }
        self.unbroken += 1;
        if self.output_lines.len() < OUTPUT_LIMIT {
            self.output_lines.push(line.number);
        }
        self.output = self.output.or_else(|| self.push(Fact::Output { lines: 0 }, source, line));
        if let Some(Clue { fact: Fact::Output { lines }, quote }) = self.output.map(|at| &mut self.clues[at])
        {
            *lines += 1;
            *quote = line.quote(source);
        }
    }
}
