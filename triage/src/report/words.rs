//! Wording that all formats share.

use fabtrace_record::{Process, file_name};
use serde::Serialize;

use super::Report;
use crate::cause::Cause;
use crate::causes::shell_word;
use crate::evidence::Quote;
use crate::finding::{Confidence, Finding, Remedy};
use crate::job::ranges::{self, abridged};
use crate::job::{Group, Job, Role};

/// Makes visible whatever could drive a terminal, reorder a line or break XML.
pub fn printable(text: &str) -> String {
    const CONTROL_PICTURES: u32 = 0x2400;
    let visible = |c: char| match c {
        '\t' => ' ',
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => c,
    };
    text.chars().map(visible).collect()
}

/// Keeps at most `limit` characters, and marks the cut.
pub fn clipped(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// `a, b and 7 more`
pub fn first_of(names: &[&str], limit: usize) -> String {
    let (shown, rest) = names.split_at(names.len().min(limit));
    let more = (!rest.is_empty()).then(|| format!("and {} more", rest.len()));
    phrase([Some(shown.join(", ")), more])
}

/// The summary with a capital, unless it starts with a name such as `mpirun`.
pub fn summary(finding: &Finding) -> String {
    const WORDS: [&str; 10] = ["a", "all", "an", "each", "every", "no", "one", "rank", "ranks", "the"];
    let mut summary = finding.summary.trim().to_owned();
    if summary.split_once(' ').is_some_and(|(first, _)| WORDS.contains(&first)) {
        summary[..1].make_ascii_uppercase();
    }
    summary
}

pub fn confidence(finding: &Finding) -> &'static str {
    match finding.confidence {
        _ if finding.rescued => "rescued",
        Confidence::Low => "low confidence",
        Confidence::Medium => "medium confidence",
        Confidence::High => "high confidence",
    }
}

/// A remedy as lines for a shell.
pub fn shell_lines(remedy: &Remedy) -> Vec<String> {
    let unset = remedy.unset.iter().map(|name| format!("unset {}", shell_word(name)));
    let set =
        remedy.env.iter().map(|(name, value)| format!("export {}={}", shell_word(name), shell_word(value)));
    unset.chain(set).chain(remedy.command.clone()).collect()
}

/// Prose, in pieces that are and aren't between backticks. A backtick without a partner stays in its text.
pub fn code_spans(mut prose: &str) -> Vec<(bool, &str)> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = prose.split_once('`')
        && let Some((code, after)) = rest.split_once('`').filter(|(code, _)| !code.trim().is_empty())
    {
        pieces.extend([(false, before), (true, code)]);
        prose = after;
    }
    pieces.push((false, prose));
    pieces
}

/// The labelled lines under a finding's summary. Give the `job` for the verdict alone.
pub fn particulars(finding: &Finding, job: Option<&Job>) -> Vec<(&'static str, String)> {
    let facts = &finding.facts;
    let source = facts.file.as_deref().map(file_name).map(|file| match facts.line {
        Some(line) => format!("at {file}:{line}"),
        None => format!("at {file}"),
    });
    let culprit = [finding.culprit.clone(), facts.function.as_ref().map(|name| format!("in {name}")), source];
    let fault = [
        facts.signal.map(|signal| signal.to_string()),
        facts.errno.clone(),
        facts.fp_exception.map(|exception| format!("({exception})")),
        facts.instruction.as_ref().map(|instruction| format!("at {instruction}")),
        (!facts.missing_isa.is_empty()).then(|| format!("(needs {})", facts.missing_isa.join(", "))),
        facts.call.as_ref().map(|call| format!("during {call}")),
    ];
    let suspects: Vec<_> = finding.suspects.iter().map(|cause| cause.name()).collect();
    let mut lines = vec![
        (if finding.culprit.is_some() { "Culprit" } else { "Place" }, phrase(culprit)),
        (if finding.ranks.len() == 1 { "Rank" } else { "Ranks" }, ranks(finding, job)),
        ("Failure", phrase(fault)),
        ("Suspects", suspects.join(", ")),
    ];
    lines.retain(|(_, text)| !text.is_empty());
    lines
}

/// `2-3 of 16 on node03; rank 3 failed first`
fn ranks(finding: &Finding, job: Option<&Job>) -> String {
    let mut text = abridged(&ranges::ranks(finding.ranks.iter().copied()));
    let Some(job) = job.filter(|_| !text.is_empty()) else { return text };
    text.extend(job.size.map(|size| format!(" of {size}")));
    if !job.failed_hosts.is_empty() {
        text += &format!(" on {}", abridged(&job.failed_hosts));
    }
    let first = job.first_failure.as_ref().filter(|_| finding.ranks.len() > 1);
    text.extend(first.map(|first| format!("; rank {} failed first", first.rank)));
    text
}

fn phrase(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// `rank 2 on node03`
pub fn process(process: &Process) -> String {
    let who =
        process.rank.map(|rank| format!("rank {rank}")).or(process.pid.map(|pid| format!("process {pid}")));
    who.map(|who| phrase([Some(who), process.host.as_ref().map(|host| format!("on {host}"))]))
        .unwrap_or_default()
}

/// `job.log:41`
pub fn location(quote: &Quote) -> String {
    quote.line.map_or_else(|| quote.source.clone(), |line| format!("{}:{line}", quote.source))
}

/// A row of the table of the whole job.
#[derive(Serialize)]
pub struct Outcome {
    /// `None` for ranks that left no record.
    pub role: Option<Role>,
    pub ranks: String,
    pub hosts: String,
    pub text: String,
}

/// At most `limit` groups and a row for the rest, or nothing if the job's ranks all fared alike.
pub fn outcomes(job: &Job, limit: usize) -> Vec<Outcome> {
    if job.groups.len() == 1 && job.unrecorded_ranks.is_empty() {
        return Vec::new();
    }
    let has_failure = job.first_failure.is_some();
    let row = |group: &Group| Outcome {
        role: Some(group.role),
        ranks: abridged(&group.ranks),
        hosts: abridged(&group.hosts),
        text: match (group.role, group.cause) {
            _ if group.odd => format!("the odd one out: {}", group.summary),
            (Role::AlsoFailed, Some(cause)) => format!("{cause}: {}", group.summary),
            (Role::Aftermath, _) if has_failure => format!("aftermath: {}", group.summary),
            _ => group.summary.clone(),
        },
    };
    let is_shown =
        |(index, group): &(usize, &Group)| *index < limit || job.groups.len() == limit + 1 || group.odd;
    let (shown, rest): (Vec<_>, Vec<_>) = job.groups.iter().enumerate().partition(is_shown);
    let mut rows: Vec<_> = shown.into_iter().map(|(_, group)| row(group)).collect();
    if let Some((_, first)) = rest.first() {
        let ranks =
            ranges::ranks(rest.iter().flat_map(|(_, group)| &group.members).map(|member| member.rank));
        let text = format!("{} more groups, which the JSON report lists", rest.len());
        rows.push(Outcome { role: Some(first.role), ranks: abridged(&ranks), hosts: String::new(), text });
    }
    if !job.unrecorded_ranks.is_empty() {
        let (ranks, text) = (abridged(&job.unrecorded_ranks), "left no record".to_owned());
        rows.push(Outcome { role: None, ranks, hosts: String::new(), text });
    }
    rows
}

impl Report {
    /// The verdict's evidence, less the line that a stack shown in full would repeat.
    pub(super) fn quotes(&self) -> Vec<&Quote> {
        let is_repeated = |quote: &&Quote| !self.stack.is_empty() && quote.text.starts_with("stack: ");
        self.diagnosis.verdict.evidence.iter().filter(|quote| !is_repeated(quote)).collect()
    }

    pub(super) fn stack_title(&self) -> String {
        if self.subject.is_empty() { "Stack".to_owned() } else { format!("Stack of {}", self.subject) }
    }

    /// The command that tells more about the cause.
    pub(super) fn further_reading(&self) -> Option<String> {
        (!matches!(self.cause(), Cause::NoFailure)).then(|| format!("fabtrace explain {}", self.cause()))
    }
}
