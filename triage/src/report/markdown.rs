//! A reply that is ready to post, or a CI job's summary.

use super::{Batch, Report, stack, words};
use crate::evidence::Quote;
use crate::finding::{Check, Finding};
use crate::job::Job;

const FRAMES: usize = 24;
const GROUPS: usize = 16;
const INPUTS: usize = 20;

pub fn report(report: &Report) -> String {
    let mut blocks = Vec::new();
    let verdict = &report.diagnosis.verdict;
    blocks.push(format!("## {}", headline(verdict)));
    blocks.extend(answer(verdict, report.job.as_ref()));
    blocks.extend(titled("### Evidence", evidence(&report.quotes())));
    let rows = stack::rows(&report.stack, FRAMES);
    let frames = fenced("text", stack::lines(&rows));
    blocks.extend(titled(&format!("### {}", prose(&report.stack_title())), frames));
    blocks.extend(titled("### Ranks", report.job.as_ref().and_then(whole_job)));
    blocks.extend(titled("### What to do", remedies(verdict)));
    for finding in &report.diagnosis.other_findings {
        blocks.push(format!("### Also found: {}", headline(finding)));
        blocks.extend(in_full(finding));
    }
    blocks.extend(titled("### Checks", checks(&report.diagnosis.checks)));
    blocks.extend(titled("### Notes", list(&report.diagnosis.warnings)));
    blocks.extend(report.further_reading().map(|command| format!("More: `{command}`")));
    blocks.join("\n\n") + "\n"
}

pub fn batch(batch: &Batch) -> String {
    let kinds = batch.kinds();
    let mut table = vec!["| Jobs | Cause | Summary |\n|--:|---|---|".to_owned()];
    let mut sections = Vec::new();
    for kind in &kinds {
        let verdict = &kind.example.diagnosis.verdict;
        table.push(format!(
            "| {} | {} | {} |",
            kind.inputs.len(),
            verdict.cause,
            escaped(&words::summary(verdict))
        ));
        if kind.example.failed() {
            sections.push(format!("### {} × {}", kind.inputs.len(), headline(verdict)));
            sections.extend(in_full(verdict));
            sections.push(format!("In: {}", escaped(&words::first_of(&kind.inputs, INPUTS))));
        }
    }
    sections.extend(titled("### Not read", list(&batch.problems)));
    [vec![format!("## {}", batch.tally(&kinds)), table.join("\n")], sections].concat().join("\n\n") + "\n"
}

fn checks(checks: &[Check]) -> Option<String> {
    let row = |check: &Check| {
        format!("- **{}** ({}): {}", check.status.words(), check.topic.name(), prose(&check.text))
    };
    joined(checks.iter().map(row))
}

fn headline(finding: &Finding) -> String {
    format!("{} ({})", finding.cause, words::confidence(finding))
}

fn in_full(finding: &Finding) -> impl Iterator<Item = String> {
    answer(finding, None)
        .into_iter()
        .chain(evidence(&Vec::from_iter(&finding.evidence)))
        .chain(remedies(finding))
}

fn answer(finding: &Finding, job: Option<&Job>) -> Vec<String> {
    let differences = job.iter().flat_map(|job| &job.differences).map(|difference| prose(&difference.text));
    let particulars = words::particulars(finding, job).into_iter();
    let particulars = joined(particulars.map(|(label, text)| format!("- **{label}:** {}", escaped(&text))));
    [format!("**{}**", prose(&words::summary(finding)))]
        .into_iter()
        .chain(differences)
        .chain(particulars)
        .collect()
}

fn evidence(quotes: &[&Quote]) -> Option<String> {
    let mut lines = Vec::new();
    for from_one_source in quotes.chunk_by(|a, b| a.source == b.source) {
        lines.push(format!("{}:", from_one_source[0].source));
        let number = |quote: &Quote| quote.line.map(|line| line.to_string()).unwrap_or_default();
        lines.extend(
            from_one_source.iter().map(|quote| format!("{:>5} | {}", number(quote), quote.text.trim())),
        );
    }
    fenced("text", lines)
}

fn whole_job(job: &Job) -> Option<String> {
    let rows = words::outcomes(job, GROUPS).into_iter();
    let rows = joined(
        rows.map(|row| format!("| {} | {} | {} |", row.ranks, escaped(&row.hosts), escaped(&row.text))),
    )?;
    Some(format!("| Ranks | Hosts | Outcome |\n|---|---|---|\n{rows}"))
}

fn remedies(finding: &Finding) -> Option<String> {
    joined((1..).zip(&finding.remedies).map(|(number, remedy)| {
        let marker = format!("{number}. ");
        let commands = fenced("sh", words::shell_lines(remedy)).map(|block| format!("\n\n{block}\n"));
        let commands = textwrap::indent(&commands.unwrap_or_default(), &" ".repeat(marker.len()));
        format!("{marker}{}{commands}", prose(&remedy.text))
    }))
}

fn titled(title: &str, block: Option<String>) -> Option<String> {
    block.map(|block| format!("{title}\n\n{}", block.trim_end()))
}

fn list(items: &[String]) -> Option<String> {
    joined(items.iter().map(|item| format!("- {}", prose(item))))
}

fn joined(lines: impl Iterator<Item = String>) -> Option<String> {
    lines.reduce(|all, line| all + "\n" + &line)
}

/// The fence is longer than any run of backticks inside, so that no line can close it.
fn fenced(language: &str, lines: Vec<String>) -> Option<String> {
    let body = joined(lines.into_iter())?;
    let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    Some(format!("{fence}{language}\n{body}\n{fence}"))
}

/// Keeps code spans, and makes all else literal. Spans that touch would merge, so those are literal too.
fn prose(text: &str) -> String {
    if text.contains("``") {
        return escaped(text);
    }
    let piece = |(is_code, text): (bool, &str)| if is_code { format!("`{text}`") } else { escaped(text) };
    words::code_spans(text).into_iter().map(piece).collect()
}

fn escaped(text: &str) -> String {
    let characters: Vec<_> = text.chars().collect();
    let is_in_word = |at: usize| {
        at > 0 && [at - 1, at + 1].iter().all(|&at| characters.get(at).is_some_and(|c| c.is_alphanumeric()))
    };
    let mut literal = String::new();
    for (at, &c) in characters.iter().enumerate() {
        match c {
            '<' => literal += "&lt;",
            '>' => literal += "&gt;",
            '&' => literal += "&amp;",
            // A forge would notify whoever has that name.
            '@' => literal += "@&#8203;",
            '_' if is_in_word(at) => literal.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => literal.extend(['\\', c]),
            _ => literal.push(c),
        }
    }
    literal
}
