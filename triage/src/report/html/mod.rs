//! The page: one file, with no script and nothing to fetch.

mod map;
mod tree;

use std::collections::BTreeMap;

use anyhow::Result;
use fabtrace_record::Thread;
use minijinja::{Value, context};

use super::{Batch, Report, manual, stack, templates, words};
use crate::evidence::Quote;
use crate::finding::Finding;
use crate::job::Job;
use crate::job::ranges::{self, abridged};

const FRAMES: usize = 64;
const GROUPS: usize = 24;

pub fn report(report: &Report) -> Result<String> {
    let (diagnosis, job, details) = (&report.diagnosis, report.job.as_ref(), &report.details);
    let is_in_passage = |quote: &&Quote| {
        let mut passages = details.passages.iter().filter(|passage| passage.source == quote.source);
        passages.any(|passage| passage.lines.iter().any(|line| Some(line.number) == quote.line))
    };
    let quotes: Vec<_> = report.quotes().into_iter().filter(|quote| !is_in_passage(quote)).collect();
    let values = context! {
        verdict => finding(&diagnosis.verdict, job, &quotes),
        others => Vec::from_iter(diagnosis.other_findings.iter().map(in_full)),
        warnings => diagnosis.warnings,
        checks => Vec::from_iter(diagnosis.checks.iter().map(|check| {
            context! { status => check.status.words(), topic => check.topic, text => check.text }
        })),
        job => job.map(|job| context! {
            name => job.name,
            differences => job.differences,
            outcomes => words::outcomes(job, GROUPS),
            map => map::Map::of(job),
            tree => tree::of(job),
        }),
        subject => report.subject,
        stack => stack::rows(&report.stack, FRAMES),
        threads => threads(&report.other_threads),
        details,
    };
    templates::fill("report.html", values)
}

pub fn batch(batch: &Batch) -> Result<String> {
    let kinds = batch.kinds();
    let tally = batch.tally(&kinds);
    let kinds = kinds
        .iter()
        .map(|kind| context! { verdict => in_full(&kind.example.diagnosis.verdict), inputs => kind.inputs });
    templates::fill(
        "batch.html",
        context! { tally, kinds => Vec::from_iter(kinds), problems => batch.problems },
    )
}

/// Threads with the same stack, as those of a pool have, are shown once.
fn threads(threads: &[Thread]) -> Vec<Value> {
    let mut ids = BTreeMap::<_, Vec<_>>::new();
    for thread in threads {
        ids.entry(stack::rows(&thread.frames, FRAMES)).or_default().push(thread.id);
    }
    ids.into_iter()
        .map(|(rows, ids)| context! { count => ids.len(), ids => abridged(&ranges::ranks(ids)), rows })
        .collect()
}

fn in_full(each: &Finding) -> Value {
    finding(each, None, &Vec::from_iter(&each.evidence))
}

fn finding(finding: &Finding, job: Option<&Job>, quotes: &[&Quote]) -> Value {
    let remedies = finding
        .remedies
        .iter()
        .map(|remedy| context! { text => remedy.text, lines => words::shell_lines(remedy) });
    let sources = quotes.chunk_by(|a, b| a.source == b.source);
    context! {
        cause => finding.cause,
        definition => manual::definition(finding.cause),
        confidence => words::confidence(finding),
        summary => words::summary(finding),
        particulars => words::particulars(finding, job),
        sources => Vec::from_iter(sources),
        remedies => Vec::from_iter(remedies),
    }
}
