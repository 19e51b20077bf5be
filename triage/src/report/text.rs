//! The report for a terminal: one screen, the answer first.

use anstyle::Style;
use fabtrace_record::owner::Owner;

use super::page::{BAD, BOLD, CODE, DIM, DOUBT, GOOD, Page, styled};
use super::words::{self, clipped};
use super::{Batch, Report, stack};
use crate::cause::Cause;
use crate::evidence::Quote;
use crate::finding::{Check, Finding, Remedy, Status};
use crate::job::{Job, Role, without_start_up};

const QUOTES: usize = 5;
const QUOTE_LENGTH: usize = 240;
const FRAMES: usize = 9;
const GROUPS: usize = 5;
const DIFFERENCES: usize = 3;
const OTHER_FINDINGS: usize = 4;
const WARNINGS: usize = 4;
const INPUTS: usize = 3;

pub fn report(report: &Report, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let (verdict, others) = (&report.diagnosis.verdict, &report.diagnosis.other_findings);
    answer(&mut page, verdict, report.job.as_ref());
    evidence(&mut page, &report.quotes());
    // In a hang, the table of the job tells where each rank is.
    let outcomes = report.job.as_ref().map(|job| words::outcomes(job, GROUPS)).unwrap_or_default();
    if outcomes.is_empty() || !matches!(verdict.cause, Cause::Deadlock | Cause::TimeLimit) {
        frames(&mut page, report);
    }
    whole_job(&mut page, &outcomes);
    remedies(&mut page, &verdict.remedies);
    if report.is_checklist {
        for finding in others {
            page.line("");
            in_full(&mut page, finding);
        }
    } else if !others.is_empty() {
        page.heading("Also found");
        for finding in others.iter().take(OTHER_FINDINGS) {
            page.hanging("  ", &format!("{}: {}", styled(colour(finding), finding.cause), finding.summary));
        }
        more(&mut page, others.len(), OTHER_FINDINGS);
    }
    checks(&mut page, &report.diagnosis.checks);
    let warnings = &report.diagnosis.warnings;
    let further = report.further_reading().filter(|_| !report.is_checklist);
    if !warnings.is_empty() || further.is_some() {
        page.line("");
    }
    for warning in warnings.iter().take(WARNINGS) {
        page.hanging(&styled(DOUBT, "Note: "), warning);
    }
    more(&mut page, warnings.len(), WARNINGS);
    further.inspect(|command| page.line(styled(DIM, format_args!("More: {command}"))));
    page.text
}

pub fn batch(batch: &Batch, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let kinds = batch.kinds();
    page.line(styled(BOLD, batch.tally(&kinds)));
    let digits = kinds.iter().map(|kind| kind.inputs.len().to_string().len()).max().unwrap_or_default();
    let indent = " ".repeat(digits + 3);
    for kind in &kinds {
        let verdict = &kind.example.diagnosis.verdict;
        page.line(format_args!("\n{:digits$} x {}", kind.inputs.len(), headline(verdict)));
        if kind.example.failed() {
            page.hanging(&indent, &words::summary(verdict));
        }
        page.hanging(&indent, &styled(DIM, words::first_of(&kind.inputs, INPUTS)));
        if let Some(remedy) = verdict.remedies.first().filter(|_| kind.example.failed()) {
            one_remedy(&mut page, &format!("{indent}Try: "), remedy);
        }
    }
    page.text
}

/// One finding on its own, without colours.
pub fn plain_finding(finding: &Finding) -> String {
    let mut page = Page::new(None);
    in_full(&mut page, finding);
    plain(&page.text)
}

pub fn plain_report(whole: &Report) -> String {
    plain(&report(whole, None))
}

fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn in_full(page: &mut Page, finding: &Finding) {
    answer(page, finding, None);
    evidence(page, &Vec::from_iter(&finding.evidence));
    remedies(page, &finding.remedies);
}

fn colour(finding: &Finding) -> Style {
    match finding.cause {
        Cause::NoFailure => GOOD,
        Cause::Unknown => DOUBT,
        _ if finding.rescued => DOUBT,
        _ => BAD,
    }
}

fn headline(finding: &Finding) -> String {
    format!("{} ({})", styled(colour(finding), finding.cause), words::confidence(finding))
}

fn answer(page: &mut Page, finding: &Finding, job: Option<&Job>) {
    page.line(headline(finding));
    page.hanging("", &styled(BOLD, words::summary(finding)));
    for difference in job.iter().flat_map(|job| &job.differences).take(DIFFERENCES) {
        page.hanging("", &difference.text);
    }
    let particulars = words::particulars(finding, job);
    if !particulars.is_empty() {
        page.line("");
    }
    for (label, text) in particulars {
        page.hanging(&format!("  {}", styled(DIM, format_args!("{label:9}"))), &text);
    }
}

fn evidence(page: &mut Page, quotes: &[&Quote]) {
    for from_one_source in quotes[..quotes.len().min(QUOTES)].chunk_by(|a, b| a.source == b.source) {
        let first = from_one_source[0];
        // A record gives several sentences from one line.
        let is_one_line = from_one_source.iter().all(|quote| quote.line == first.line);
        let source = if is_one_line { words::location(first) } else { first.source.clone() };
        page.line(format_args!(
            "\n{} {}",
            styled(BOLD, "Evidence"),
            styled(DIM, format_args!("from {source}"))
        ));
        let number = |quote: &Quote| {
            quote.line.filter(|_| !is_one_line).map(|line| format!("{line} ")).unwrap_or_default()
        };
        let digits = from_one_source.iter().map(|quote| number(quote).len()).max().unwrap_or_default();
        for quote in from_one_source {
            let lead = styled(DIM, format_args!("{:>digits$}| ", number(quote)));
            page.hanging(&format!("  {lead}"), &clipped(quote.text.trim(), QUOTE_LENGTH));
        }
    }
    more(page, quotes.len(), QUOTES);
}

fn frames(page: &mut Page, report: &Report) {
    let rows = stack::rows(&report.stack, FRAMES);
    if rows.is_empty() {
        return;
    }
    let all = without_start_up(&report.stack).len();
    let part = if rows.len() < all { format!(" ({} of {all} frames)", rows.len()) } else { String::new() };
    page.line(format_args!("\n{}{}", styled(BOLD, report.stack_title()), styled(DIM, part)));
    for (row, line) in rows.iter().zip(stack::lines(&rows)) {
        let style = match Owner::of(&report.stack[row.number]) {
            _ if row.blamed => BOLD,
            Some(Owner::Runtime) => DIM,
            _ => Style::new(),
        };
        page.line(format_args!("  {}", styled(style, clipped(&line, page.width.unwrap_or(usize::MAX) - 2))));
    }
}

fn whole_job(page: &mut Page, rows: &[words::Outcome]) {
    if rows.is_empty() {
        return;
    }
    page.heading("Ranks");
    let ranks = rows.iter().map(|row| row.ranks.len()).max().unwrap_or_default();
    let has_many_hosts = rows.iter().any(|row| !row.hosts.is_empty() && row.hosts != rows[0].hosts);
    for row in rows {
        let style = if matches!(row.role, Some(Role::Failed | Role::AlsoFailed)) { BOLD } else { DIM };
        let hosts = if has_many_hosts && !row.hosts.is_empty() {
            format!("on {}, ", row.hosts)
        } else {
            String::new()
        };
        page.hanging(
            &format!("  {}  ", styled(style, format_args!("{:ranks$}", row.ranks))),
            &(hosts + &row.text),
        );
    }
}

fn checks(page: &mut Page, checks: &[Check]) {
    if !checks.is_empty() {
        page.heading("Checks");
    }
    for check in checks {
        let style = match check.status {
            Status::Ok => GOOD,
            Status::MayFail => DOUBT,
            Status::Fails => BAD,
            Status::Skipped => DIM,
        };
        let status = styled(style, format_args!("{:9}", check.status.words()));
        page.hanging(
            &format!("  {status}{}", styled(DIM, format_args!("{:13}", check.topic.name()))),
            &check.text,
        );
    }
}

fn remedies(page: &mut Page, remedies: &[Remedy]) {
    if !remedies.is_empty() {
        page.heading("What to do");
    }
    for (number, remedy) in (1..).zip(remedies) {
        one_remedy(page, &format!("  {number}. "), remedy);
    }
}

fn one_remedy(page: &mut Page, lead: &str, remedy: &Remedy) {
    page.hanging(lead, &remedy.text);
    for line in words::shell_lines(remedy) {
        page.line(format_args!("{:indent$}{}", "", styled(CODE, line), indent = lead.len() + 2));
    }
}

fn more(page: &mut Page, count: usize, shown: usize) {
    if count > shown {
        page.line(styled(DIM, format_args!("  and {} more (--format markdown shows all)", count - shown)));
    }
}
