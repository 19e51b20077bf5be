//! The evidence of one job, prepared for reasoning.

use std::collections::HashMap;

use fabtrace_record::{Fault, Limit, Signal};

use super::Crash;
use crate::cause::Cause;
use crate::evidence::{
    Clue, Evidence, Fact, Message, Origin, Process, Quote, Remark, Setup, Witness, processes,
};
use crate::finding::Finding;
use crate::rules::Role;
use crate::versions::Release;

/// The ranks of a job run on one stack, so a few of them tell it.
const ASKED: usize = 16;

pub struct Case<'a> {
    pub evidence: &'a Evidence,
    pub processes: Vec<Process<'a>>,
    pub setup: Setup,
    /// For each text, its place in the order read, and the lines at which its episodes begin.
    texts: HashMap<&'a str, (usize, Vec<u64>)>,
    /// By a text's place in that order, the numbers of its lines of ordinary output.
    output: HashMap<usize, &'a [u64]>,
    /// The first line with each. Every crash asks for several.
    remarks: HashMap<Remark, &'a Quote>,
}

/// Where something stands in the texts. Records and cores stand after them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The stdout and stderr of a job are both episode 0.
    pub episode: usize,
    pub text: usize,
    pub line: u64,
}

impl Place {
    pub const OUTSIDE: Self = Self { episode: 0, text: usize::MAX, line: 0 };

    /// Whether it comes after `other` in the same text, by `lines` at most.
    pub fn follows(self, other: Self, lines: u64) -> bool {
        self.text == other.text && self.line.checked_sub(other.line).is_some_and(|gap| gap <= lines)
    }

    /// Whether it comes after `other` in the same text and episode.
    pub fn is_later_in_episode(self, other: Self) -> bool {
        self.shares_episode(other) && self.follows(other, u64::MAX)
    }

    pub fn shares_episode(self, other: Self) -> bool {
        self.episode == other.episode || self.text != other.text
    }
}

impl<'a> Case<'a> {
    pub fn new(evidence: &'a Evidence) -> Self {
        let processes = processes(&evidence.witnesses);
        let mut setup = Setup::default();
        processes.iter().take(ASKED).for_each(|process| setup.learn(&process.record));
        setup.learn_from_text(&evidence.messages, &evidence.clues);
        setup.is_under_valgrind = setup.is_under_valgrind && !shows_native_sigill(evidence);

        let mut texts = HashMap::new();
        let in_logs = evidence.witnesses.iter().filter(|witness| witness.origin >= Origin::Summary);
        let firsts = evidence
            .messages
            .iter()
            .map(|message| &message.quotes[0])
            .chain(in_logs.filter_map(|w| w.quotes.first()));
        let breaks = evidence.clues.iter().map(|clue| (&clue.quote, clue.fact.starts_episode()));
        for (quote, is_break) in breaks.chain(firsts.map(|quote| (quote, false))) {
            let number = texts.len();
            let (_, breaks) = texts.entry(quote.source.as_str()).or_insert((number, Vec::new()));
            breaks.extend(quote.line.filter(|_| is_break));
        }
        let numbered = |(source, lines): (&'a String, &'a Vec<u64>)| {
            Some((texts.get(source.as_str())?.0, lines.as_slice()))
        };
        let output = evidence.output.iter().filter_map(numbered).collect();
        let remarks = evidence.clues.iter().rev().filter_map(|clue| match clue.fact {
            Fact::Remark(remark) => Some((remark, &clue.quote)),
            _ => None,
        });
        Self { evidence, processes, setup, texts, output, remarks: remarks.collect() }
    }

    pub fn place(&self, quote: &Quote) -> Place {
        let Some(((text, breaks), line)) = self.texts.get(quote.source.as_str()).zip(quote.line) else {
            return Place::OUTSIDE;
        };
        Place { episode: breaks.partition_point(|start| *start <= line), text: *text, line }
    }

    /// How many lines of ordinary output follow a message's last repeat, up to `end` if that is in its text.
    pub fn output_after(&self, message: &Message, end: Place) -> usize {
        self.output_between(Place { line: message.last_line, ..self.place(&message.quotes[0]) }, end)
    }

    /// The same, from any place.
    pub fn output_between(&self, start: Place, end: Place) -> usize {
        let lines = self.output.get(&start.text).copied().unwrap_or_default();
        let end = if start.text == end.text { end.line } else { u64::MAX };
        let up_to = |last| lines.partition_point(|line| *line <= last);
        up_to(end).saturating_sub(up_to(start.line))
    }

    pub fn messages(&self, role: Role) -> impl DoubleEndedIterator<Item = &'a Message> + use<'a> {
        self.evidence.messages.iter().filter(move |message| message.role == role)
    }

    /// Whether a message with this fact comes before `place` in its episode.
    pub fn is_told_before(&self, fact: &str, place: Place) -> bool {
        let mut told = self.evidence.messages.iter().filter(|message| message.fact(fact).is_some());
        told.any(|message| place.is_later_in_episode(self.place(&message.quotes[0])))
    }

    /// The causes that any message leaves open.
    pub fn suspects(&self) -> impl Iterator<Item = Cause> + use<'a> {
        let of_failures = self.messages(Role::Symptom).flat_map(|message| &message.suspects);
        of_failures.copied().chain(self.evidence.messages.iter().filter_map(|message| message.cause))
    }

    /// The lines that sound like an error, but that no rule knows.
    pub fn complaints(&self) -> impl DoubleEndedIterator<Item = &'a Quote> + use<'a> {
        self.lines_with(Fact::Complaint)
    }

    /// The program's own reason for stopping, if it printed little between that and `end`.
    pub fn reason_before(&self, end: Place) -> Option<&'a Quote> {
        /// A reason runs over a few lines, and a closing banner may follow it.
        const ITS_OWN: usize = 8;
        self.reasons().find(|quote| self.output_between(self.place(quote), end) < ITS_OWN)
    }

    /// Those of the complaints in which the program itself gives a reason.
    pub fn reasons(&self) -> impl Iterator<Item = &'a Quote> + use<'a> {
        self.lines_with(Fact::OwnReason)
    }

    pub fn lines_with(&self, fact: Fact) -> impl DoubleEndedIterator<Item = &'a Quote> + use<'a> {
        self.evidence.clues.iter().filter(move |clue| clue.fact == fact).map(|clue| &clue.quote)
    }

    /// The causes whose words unknown errors use, but for those that the job had long outlived by `failure`.
    pub fn topics_before(&self, failure: Place) -> impl Iterator<Item = Cause> {
        const OUTLIVED: usize = 20;
        self.evidence.clues.iter().filter_map(move |clue| match clue.fact {
            Fact::Topic(cause) if self.output_between(self.place(&clue.quote), failure) < OUTLIVED => {
                Some(cause)
            }
            _ => None,
        })
    }

    /// Whether no witness was decoded from the machine's state.
    pub fn is_from_text(&self) -> bool {
        !self.evidence.witnesses.iter().any(Witness::is_decoded)
    }

    /// The first command from `start` on that runs a program, if it ends as the one before it does.
    pub fn rerun_from(&self, start: Place) -> Option<Place> {
        let is_later = |run: &&Quote| self.place(run).follows(start, u64::MAX);
        let (earlier, later) = (
            self.lines_with(Fact::Run).rfind(|run| !is_later(run))?,
            self.lines_with(Fact::Run).find(is_later)?,
        );
        (earlier.text.rsplit(' ').next() == later.text.rsplit(' ').next()).then(|| self.place(later))
    }

    /// The first message that names an MPI call as failed, and that call.
    pub fn failed_call(&self) -> Option<(&'a Message, &'a str)> {
        self.messages(Role::Symptom).find_map(|message| Some((message, message.fact("call")?)))
    }

    /// Where a CI system first says that a step has failed.
    pub fn failed_step(&self) -> Option<Place> {
        Some(self.place(&self.clue(|fact| *fact == Fact::FailedStep)?.quote))
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.processes.iter().filter_map(|process| process.record.fault.as_ref())
    }

    /// Where the first text that speaks of the process does so.
    pub fn place_of(&self, process: &Process) -> Place {
        let firsts =
            process.witnesses.iter().filter_map(|&index| self.evidence.witnesses[index].quotes.first());
        firsts
            .map(|quote| self.place(quote))
            .min_by_key(|place| (place.text, place.line))
            .unwrap_or(Place::OUTSIDE)
    }

    /// The lines of the best informed witness that has any.
    pub fn quotes(&self, process: &Process) -> &'a [Quote] {
        let quotes = process.witnesses.iter().map(|&index| self.evidence.witnesses[index].quotes.as_slice());
        quotes.into_iter().find(|quotes| !quotes.is_empty()).unwrap_or_default()
    }

    pub fn origin(&self, process: &Process) -> Origin {
        self.evidence.witnesses[process.witnesses[0]].origin
    }

    /// The ranks of the process and of those whose records say the same.
    pub fn ranks(&self, process: &Process) -> impl Iterator<Item = u32> {
        let twins = &self.evidence.witnesses[process.witnesses[0]].twins;
        process.record.process.rank.into_iter().chain(twins.iter().filter_map(|twin| twin.process.rank))
    }

    /// Counts a process among those that failed as `finding` says.
    pub fn include(&self, finding: &mut Finding, process: &Process) {
        finding.ranks.extend(self.ranks(process));
        finding.witnesses.extend(&process.witnesses);
    }

    /// The crash of the first process that a finding rests on.
    pub fn crash_of(&self, finding: &Finding) -> Option<Crash<'a>> {
        let witness = &self.evidence.witnesses[*finding.witnesses.first()?];
        Crash::new(&witness.record, witness.is_decoded())
    }

    pub fn clue(&self, test: impl Fn(&Fact) -> bool) -> Option<&'a Clue> {
        self.evidence.clues.iter().find(|clue| test(&clue.fact))
    }

    pub fn remark(&self, remark: Remark) -> Option<&'a Quote> {
        self.remarks.get(&remark).copied()
    }

    pub fn has_remark(&self, any_of: &[Remark]) -> bool {
        any_of.iter().any(|remark| self.remark(*remark).is_some())
    }

    /// A compiler's option that starts with one of `starts`.
    pub fn flag(&self, starts: &[&str]) -> Option<&'a Quote> {
        let is_wanted = |fact: &Fact| matches!(fact, Fact::Flag(flag) if starts.iter().any(|start| flag.starts_with(start)));
        Some(&self.clue(is_wanted)?.quote)
    }

    /// What shows that the program turns on floating-point traps.
    pub fn traps(&self) -> Option<&'a Quote> {
        self.flag(&["-fpe", "-ffpe-trap", "-Ktrap", "-qflttrap", "-fp-trap"])
            .or(self.remark(Remark::TrapsFloatingPoint))
    }

    /// Its value and the line that sets it.
    pub fn variable(&self, wanted: &str) -> Option<(&'a str, &'a Quote)> {
        self.evidence.clues.iter().rev().find_map(|clue| match &clue.fact {
            Fact::Variable { name, value } if name == wanted => Some((value.as_str(), &clue.quote)),
            _ => None,
        })
    }

    /// Proof that a soft limit is at most `most`, unless a text also shows it lifted.
    pub fn limit_within(&self, wanted: &str, most: u64) -> Option<Quote> {
        let recorded = self.evidence.witnesses.iter().take(ASKED).find_map(|witness| {
            let Limit { soft: Some(soft), .. } = *witness.record.limits.get(wanted)? else { return None };
            let text = format!("the process's {wanted} limit is {} KiB", soft / 1024);
            Some(Quote { text, ..witness.quotes.first()?.clone() }).filter(|_| soft <= most)
        });
        let shown = self.evidence.clues.iter().rev().find_map(|clue| match clue.fact {
            Fact::Limit { name, soft, .. } if name == wanted => Some((soft, &clue.quote)),
            _ => None,
        });
        recorded.or_else(|| {
            shown.filter(|(soft, _)| soft.is_some_and(|soft| soft <= most)).map(|(_, quote)| quote.clone())
        })
    }

    /// The latest named first, since a module that is loaded replaces the one before.
    pub fn releases(&self) -> impl Iterator<Item = (Release, &'a Quote)> {
        self.evidence.clues.iter().rev().filter_map(|clue| match &clue.fact {
            Fact::Version { product, version } => Some((Release::new(*product, version)?, &clue.quote)),
            _ => None,
        })
    }

    pub fn uses_gpu(&self) -> bool {
        self.setup.gpu.is_some() || self.remark(Remark::UsesGpu).is_some()
    }
}

/// Whether a SIGILL comes before the first instruction that an emulator refused.
fn shows_native_sigill(evidence: &Evidence) -> bool {
    let refusal = evidence.messages.iter().find(|message| message.fact("emulator").is_some());
    let crashes = evidence.witnesses.iter().filter(|witness| witness.signal() == Some(Signal::ILL));
    let crashes = crashes.filter_map(|witness| witness.quotes.first());
    let told = evidence.messages.iter().filter(|message| message.signal() == Some(Signal::ILL));
    let mut signs = crashes.chain(told.map(|message| &message.quotes[0]));
    refusal.is_some_and(|refusal| signs.any(|sign| sign.line < refusal.quotes[0].line))
}
