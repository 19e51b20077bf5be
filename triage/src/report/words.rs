//! Wording that all formats share.

use crate::finding::{Finding, Remedy};
use crate::job::ranges;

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

/// Quotes only where a shell needs it, so that `UCX_TLS=tcp,self` reads as people type it.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=,.:/@%".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A remedy as lines for a shell.
pub fn shell_lines(remedy: &Remedy) -> Vec<String> {
    let unset = remedy.unset.iter().map(|name| format!("unset {}", shell_word(name)));
    let set =
        remedy.env.iter().map(|(name, value)| format!("export {}={}", shell_word(name), shell_word(value)));
    unset.chain(set).chain(remedy.command.clone()).collect()
}

/// The labelled lines under a finding's summary.
pub fn particulars(finding: &Finding) -> Vec<(&'static str, String)> {
    let facts = &finding.facts;
    let source = facts.file.as_ref().map(|file| match facts.line {
        Some(line) => format!("at {file}:{line}"),
        None => format!("at {file}"),
    });
    let culprit = [finding.culprit.clone(), facts.function.as_ref().map(|name| format!("in {name}")), source];
    let fault = [
        facts.signal.map(|signal| signal.to_string()),
        facts.errno.clone(),
        facts.fp_exception.map(|exception| format!("({exception})")),
        facts.instruction.as_ref().map(|instruction| format!("at {instruction}")),
        (!facts.missing_isa.is_empty()).then(|| format!("(no {} on this CPU)", facts.missing_isa.join(", "))),
        facts.call.as_ref().map(|call| format!("in {call}")),
    ];
    let suspects: Vec<_> = finding.suspects.iter().map(|cause| cause.name()).collect();
    let mut lines = vec![
        (if finding.culprit.is_some() { "Culprit" } else { "Place" }, phrase(culprit)),
        ("Ranks", ranges::abridged(&ranges::ranks(finding.ranks.iter().copied()))),
        ("Failure", phrase(fault)),
        ("Suspects", suspects.join(", ")),
    ];
    lines.retain(|(_, text)| !text.is_empty());
    lines
}

fn phrase(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
