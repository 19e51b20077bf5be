//! The report for a terminal: one screen, the answer first.

use super::page::{BAD, BOLD, CODE, DIM, DOUBT, GOOD, Page, clipped, styled};
use super::{Report, printable, stack, words};
use crate::cause::Cause;
use crate::finding::Finding;

pub fn render(report: &Report, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let verdict = &report.diagnosis.verdict;
    page.line(headline(verdict));
    page.hanging("", &styled(BOLD, printable(&verdict.summary)));
    for (label, text) in words::particulars(verdict) {
        page.hanging(&styled(DIM, format_args!("  {label:10}")), &printable(&text));
    }
    page.heading("Evidence");
    for quote in verdict.evidence.iter().take(5) {
        page.hanging("  ", &clipped(&printable(&quote.text), 300));
    }
    for row in stack::rows(&report.stack, 10) {
        page.line(printable(&format!("  {:2} {} {} {}", row.number, row.function, row.source, row.module)));
    }
    page.heading("What to do");
    for (number, remedy) in (1..).zip(&verdict.remedies) {
        page.hanging(&format!("  {number}. "), &printable(&remedy.text));
        for line in words::shell_lines(remedy) {
            page.line(format_args!("       {}", styled(CODE, printable(&line))));
        }
    }
    for warning in &report.diagnosis.warnings {
        page.hanging("Warning: ", &printable(warning));
    }
    page.text
}

fn headline(finding: &Finding) -> String {
    let style = match finding.cause {
        Cause::NoFailure => GOOD,
        Cause::Unknown => DOUBT,
        _ => BAD,
    };
    format!("{} ({:?} confidence)", styled(style, finding.cause), finding.confidence).to_lowercase()
}
