//! JUnit XML, as CI servers show it.

use anyhow::Result;
use serde::Serialize;

use super::{Batch, Report, templates, text, words};
use crate::cause::Cause;
use crate::finding::Finding;

#[derive(Serialize)]
struct Case {
    name: String,
    /// The element that says what went wrong, if anything did.
    element: Option<&'static str>,
    kind: &'static str,
    message: String,
    body: String,
}

impl Case {
    fn of(finding: &Finding, body: String) -> Self {
        let culprit = finding.culprit.as_ref().map(|culprit| format!(" in {culprit}")).unwrap_or_default();
        Self {
            name: format!("{}{culprit}", finding.cause),
            element: (finding.cause != Cause::NoFailure).then_some("failure"),
            kind: finding.cause.name(),
            message: finding.summary.clone(),
            body,
        }
    }
}

/// One test case for each finding.
pub fn report(report: &Report) -> Result<String> {
    let verdict = Case::of(&report.diagnosis.verdict, text::plain_report(report));
    let others =
        report.diagnosis.other_findings.iter().map(|finding| Case::of(finding, text::plain_finding(finding)));
    render([verdict].into_iter().chain(others).collect())
}

/// One test case for each kind of failure, and for each input that could not be read.
pub fn batch(batch: &Batch) -> Result<String> {
    let kinds = batch.kinds().into_iter().map(|kind| {
        let body = format!("{}\nIn:\n{}\n", text::plain_report(kind.example), kind.inputs.join("\n"));
        let case = Case::of(&kind.example.diagnosis.verdict, body);
        Case { name: format!("{}: {}", case.name, words::first_of(&kind.inputs, 1)), ..case }
    });
    let problems = batch.problems.iter().map(|problem| Case {
        name: problem.clone(),
        element: Some("error"),
        kind: "unreadable",
        message: problem.clone(),
        body: String::new(),
    });
    render(kinds.chain(problems).collect())
}

fn render(cases: Vec<Case>) -> Result<String> {
    templates::fill("junit.xml", minijinja::context! { cases })
}
