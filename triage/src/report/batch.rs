//! The reports of many jobs, with equal failures grouped.

use std::collections::HashMap;

use anyhow::Result;

use super::{Format, Report, html, junit, markdown, printable, text};
use crate::cause::Cause;

#[derive(Default)]
pub struct Batch {
    pub(super) reports: Vec<Report>,
    /// Why some inputs have no report.
    pub(super) problems: Vec<String>,
}

/// The inputs that failed in one way.
pub(super) struct Kind<'a> {
    /// The most confident report among them.
    pub example: &'a Report,
    pub inputs: Vec<&'a str>,
}

impl Batch {
    pub fn add(&mut self, input: &str, report: Report) {
        self.reports.push(Report { input: Some(printable(input)), ..report });
    }

    pub fn add_problem(&mut self, problem: &str) {
        self.problems.push(printable(problem));
    }

    pub fn is_empty(&self) -> bool {
        self.reports.is_empty()
    }

    pub fn failed(&self) -> bool {
        self.reports.iter().any(Report::failed)
    }

    pub fn render(&self, format: Format, width: Option<usize>) -> Result<String> {
        match format {
            Format::Text => Ok(text::batch(self, width)),
            Format::Json => {
                self.reports.iter().map(|report| Ok(serde_json::to_string(report)? + "\n")).collect()
            }
            Format::Markdown => Ok(markdown::batch(self)),
            Format::Junit => junit::batch(self),
            Format::Html => html::batch(self),
        }
    }

    /// Failures first, and the commonest first.
    pub(super) fn kinds(&self) -> Vec<Kind<'_>> {
        let mut kinds: Vec<Kind> = Vec::new();
        let mut known = HashMap::new();
        for report in &self.reports {
            let number = *known.entry(signature(report)).or_insert(kinds.len());
            if number == kinds.len() {
                kinds.push(Kind { example: report, inputs: Vec::new() });
            }
            let kind = &mut kinds[number];
            kind.inputs.extend(report.input.as_deref());
            if report.diagnosis.verdict.confidence > kind.example.diagnosis.verdict.confidence {
                kind.example = report;
            }
        }
        kinds.sort_by_key(|kind| {
            (!kind.example.failed(), usize::MAX - kind.inputs.len(), kind.example.cause())
        });
        kinds
    }

    /// `12 jobs: 9 failed in 3 ways, 3 ran; 1 input could not be read`
    pub(super) fn tally(&self, kinds: &[Kind]) -> String {
        let counted =
            |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let failed = self.reports.iter().filter(|report| report.failed()).count();
        let ways = kinds.iter().filter(|kind| kind.example.failed()).count();
        let mut tally = format!("{}: {failed} failed", counted(self.reports.len(), "job"));
        if failed > 1 {
            tally += &format!(" in {}", counted(ways, "way"));
        }
        if failed < self.reports.len() {
            tally += &format!(", {} ran", self.reports.len() - failed);
        }
        if !self.problems.is_empty() {
            tally += &format!("; {} could not be read", counted(self.problems.len(), "input"));
        }
        tally
    }
}

/// What two jobs share if they failed alike. Ranks, hosts and sizes may differ.
fn signature(report: &Report) -> String {
    let verdict = &report.diagnosis.verdict;
    if !report.failed() {
        return String::new();
    }
    let facts = &verdict.facts;
    // Without a signal, only the summary tells one known message from another of the same cause.
    let words =
        verdict.summary.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit() || c == '/'));
    let wording: Vec<_> = words.filter(|_| facts.signal.is_none()).collect();
    // The call in which a rank met a shortage or a lost peer is chance.
    let call =
        facts.call.as_ref().filter(|_| facts.signal.is_some() || verdict.cause == Cause::MpiUsageError);
    let place = (&verdict.culprit, &facts.function, facts.line, call);
    format!(
        "{:?}",
        (verdict.cause, place, facts.signal, &facts.errno, facts.fp_exception, &facts.missing_isa, wording)
    )
}
