//! Known messages, found by the rules. Repeats of one become one message with many ranks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Range, RangeInclusive};

use super::line::Line;
use super::reason;
use crate::evidence::Message;
use crate::rules::{Hit, Role, RuleSet};

pub const LIMIT: usize = 4096;
const QUOTED_LINES: usize = 3;
const RANK_LIMIT: usize = 1 << 20;
/// A launcher lists the ranks of one node on a line.
const LIST_LIMIT: usize = 1024;

/// The rules' hits, in order. Their `lines` index `lines`.
pub fn find<'r>(rules: &'r RuleSet, lines: &[Line]) -> Vec<Hit<'r>> {
    let mut hits = rules.scan(lines.iter().map(|line| line.text.as_str()));
    // A terminal cuts lines at its width, even within a word. But a table's rows are all of one width too, so
    // the lines are read both ways.
    let whole = hits.len();
    let helps: Vec<_> =
        hits.iter().filter(|hit| hit.rule.role == Role::Help).map(|hit| hit.lines.clone()).collect();
    for hit in scan_apart(rules, rejoined(lines)) {
        let first = hits[..whole].partition_point(|known| known.lines.start < hit.lines.start);
        let mut on_same_lines =
            hits[first..whole].iter().take_while(|known| known.lines.start < hit.lines.end);
        let explains = |known: &Hit| hit.rule.fallback && known.rule.role != Role::Context;
        let is_help = helps[..helps.partition_point(|help| help.start <= hit.lines.start)]
            .last()
            .is_some_and(|help| help.contains(&hit.lines.start));
        if !is_help && !on_same_lines.any(|known| known.rule.id == hit.rule.id || explains(known)) {
            hits.push(hit);
        }
    }
    hits.extend(scan_apart(rules, with_margins(lines, &hits)));
    hits.sort_by_key(|hit| hit.lines.start);
    hits
}

/// Scans texts that do not follow one another, each of which stands for some of the lines.
fn scan_apart(rules: &RuleSet, texts: Vec<(Range<usize>, String)>) -> Vec<Hit<'_>> {
    let mut hits = rules.scan(texts.iter().flat_map(|(_, text)| [text.as_str(), "\0"]));
    hits.iter_mut().for_each(|hit| hit.lines = texts[hit.lines.start / 2].0.clone());
    hits
}

/// The unexplained lines that lost a margin, with it. It may have been a program's own label, which a rule names.
fn with_margins(lines: &[Line], known: &[Hit]) -> Vec<(Range<usize>, String)> {
    if lines.iter().all(|line| line.margin.is_empty()) {
        return Vec::new();
    }
    let explained =
        known.iter().filter(|hit| hit.rule.role != Role::Context).flat_map(|hit| hit.lines.clone());
    let explained: HashSet<_> = explained.collect();
    let open =
        lines.iter().enumerate().filter(|(at, line)| !line.margin.is_empty() && !explained.contains(at));
    open.map(|(at, line)| (at..at + 1, line.margin.clone() + &line.text)).collect()
}

/// Each run of lines that fill a usual terminal's or mail program's width, with the line after it.
fn rejoined(lines: &[Line]) -> Vec<(Range<usize>, String)> {
    const NARROWEST: usize = 60;
    const MOST_LINES: usize = 16;
    let widest = lines.iter().map(|line| line.width).max().filter(|width| *width >= NARROWEST);
    let is_full = |line: &Line| Some(line.width) == widest || line.width == 80;
    let mut runs = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        let full = lines[start..].iter().take(MOST_LINES).take_while(|line| is_full(line)).count();
        let span = start..lines.len().min(start + full + 1);
        start = span.end;
        if span.len() > 1 {
            runs.push((span.clone(), lines[span].iter().map(|line| line.text.as_str()).collect()));
        }
    }
    runs
}

#[derive(Default)]
pub struct Messages<'r> {
    pub found: Vec<Message>,
    /// By rule, episode, and the signal, status or plug-in that it tells of.
    known: HashMap<(&'r str, usize, Option<String>), usize>,
    ranks: usize,
    /// The rank that the latest error's heading named, with its episode and line.
    speaker: Option<(u32, usize, u64)>,
    pub is_cut: bool,
}

impl<'r> Messages<'r> {
    pub fn add(&mut self, source: &str, hit: &Hit<'r>, passage: &[Line], episode: usize) {
        let lines = &passage[hit.lines.clone()];
        if hit.rule.role == Role::Help {
            return;
        }
        let facts = hit.facts();
        let ranks = self.ranks_of(hit.rule.role, &facts, &lines[0], episode);
        let subject = ["signal", "status", "plugin"].into_iter().find_map(|name| facts.get(name));
        let key = (hit.rule.id.as_str(), episode, subject.cloned());
        if !self.known.contains_key(&key) && self.found.len() == LIMIT {
            self.is_cut = true;
            return;
        }
        let number = *self.known.entry(key).or_insert(self.found.len());
        if number == self.found.len() {
            let filled = lines.iter().filter(|line| !line.lower.is_empty());
            let reason = reason::find(&facts, passage, &hit.lines);
            self.found.push(Message {
                component: hit.rule.component.clone(),
                role: hit.rule.role,
                cause: hit.rule.cause,
                strength: hit.rule.strength,
                is_decisive: hit.rule.decisive,
                suspects: hit.rule.suspects.clone(),
                summary: hit.summary(),
                culprit: hit.culprit(),
                facts,
                remedies: hit.remedies(),
                ranks: Vec::new(),
                quotes: filled.take(QUOTED_LINES).map(|line| line.quote(source)).collect(),
                reason: reason.map(|(words, line)| (words, line.quote(source))),
                last_line: 0,
            });
        }
        let message = &mut self.found[number];
        message.last_line = lines[lines.len() - 1].number;
        for rank in ranks.into_iter().take(RANK_LIMIT - self.ranks) {
            if message.ranks.last() != Some(&rank) {
                message.ranks.push(rank);
                self.ranks += 1;
            }
        }
    }

    fn ranks_of(
        &mut self,
        role: Role,
        facts: &BTreeMap<String, String>,
        line: &Line,
        episode: usize,
    ) -> Vec<u32> {
        /// An error stack has about so many lines beneath its heading.
        const NEAR: u64 = 12;
        if let Some(list) = facts.get("failed_ranks") {
            return list.split(',').filter_map(range).flatten().take(LIST_LIMIT).collect();
        }
        let named = facts.get("rank").and_then(|rank| rank.parse().ok());
        if let Some(rank) = named.filter(|_| role == Role::Context) {
            self.speaker = Some((rank, episode, line.number));
        }
        // A scheduler speaks of whichever rank it ended, and that one printed no heading.
        let is_own_end = matches!(role, Role::Cause | Role::Symptom) && !facts.contains_key("scheduler");
        let speaker = self
            .speaker
            .filter(|(_, during, at)| is_own_end && *during == episode && line.number <= at + NEAR);
        Vec::from_iter(named.or(line.writer.rank).or(speaker.map(|(rank, ..)| rank)))
    }

    /// Under another launcher, the tasks that srun lists are that launcher's daemons.
    pub fn into_found(mut self) -> Vec<Message> {
        if self.found.iter().any(|message| matches!(message.fact("launcher"), Some("hydra" | "mpirun"))) {
            self.found
                .iter_mut()
                .filter(|message| message.fact("failed_ranks").is_some())
                .for_each(|message| message.ranks.clear());
        }
        self.found
    }
}

/// `3` or `3-7`.
fn range(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
}
