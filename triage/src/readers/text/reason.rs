//! Many programs announce an error on one line, and say what it is on another.

use std::collections::BTreeMap;
use std::ops::Range;

use super::line::Line;
use super::words::{after, starts_with_any};

const REACH: usize = 8;
const BOX_LINES: usize = 32;
const TRACEBACK_LINES: usize = 256;
const LONGEST: usize = 200;

/// The words that a rule's facts point to, and their line. `message` indexes `passage`.
pub fn find<'a>(
    facts: &BTreeMap<String, String>,
    passage: &'a [Line],
    message: &Range<usize>,
) -> Option<(String, &'a Line)> {
    let heading = &passage[message.start];
    let is_own = |line: &&Line| line.writer.rank == heading.writer.rank && is_worded(line);
    // What follows another heading is another error's.
    let opening = words(heading).split(' ').next();
    let is_heading = |line: &&Line| words(line).split(' ').next() == opening;
    let below = passage[message.end..].iter().take(REACH).filter(is_own);
    let mut below = below
        .skip_while(|line| words(line) == words(heading))
        .take_while(|line| !is_heading(line) && !line.lower.starts_with("$ "));
    let whole = |line: &'a Line| (words(line), line);
    let (words, line) = if facts.contains_key("reason_below") {
        whole(below.next()?)
    } else if facts.contains_key("reason_in_box") {
        let inside = passage[..message.start]
            .iter()
            .rev()
            .take(BOX_LINES)
            .take_while(|line| line.lower.ends_with('|'));
        whole(inside.filter(is_own).last()?)
    } else if facts.contains_key("reason_raised") {
        raised(passage[message.end..].iter().take(TRACEBACK_LINES).filter(is_own))?
    } else {
        let labels = facts.get("reason_label")?.split('|');
        let labelled =
            |line: &'a Line| Some((labels.clone().find_map(|label| after(line.body(), label))?.trim(), line));
        match below.find_map(labelled)? {
            // YAML's block.
            ("|", _) => whole(below.next()?),
            found => found,
        }
    };
    Some((shortened(words.trim_matches([' ', '|', '.']))?, line))
}

/// The name of the exception on which a Python traceback ends, or the last of a chain. Its words vary from run to run.
fn raised<'a>(lines: impl Iterator<Item = &'a Line>) -> Option<(&'a str, &'a Line)> {
    const LINKS: [&str; 2] =
        ["during handling of the above exception", "the above exception was the direct cause"];
    let is_frame = |line: &&Line| line.text.starts_with([' ', '\t']) || line.lower.starts_with("traceback (");
    let mut rest = lines.filter(|line| !is_frame(line));
    let mut last = rest.next()?;
    while rest.next().is_some_and(|line| starts_with_any(&line.lower, &LINKS)) {
        last = rest.next()?;
    }
    let name = last.body().split(':').next()?;
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
    (is_name && name.rsplit('.').next()?.starts_with(char::is_uppercase)).then_some((name, last))
}

/// Letters drawn from smaller letters are no words.
fn is_worded(line: &Line) -> bool {
    words(line)
        .as_bytes()
        .windows(2)
        .any(|pair| pair[0] != pair[1] && pair.iter().all(u8::is_ascii_alphabetic))
}

fn words(line: &Line) -> &str {
    after(line.body(), "PETSC ERROR:").unwrap_or(line.body()).trim()
}

/// Cuts between words, since half a name would escape `--redact`.
fn shortened(words: &str) -> Option<String> {
    if words.len() <= LONGEST {
        return (!words.is_empty()).then(|| words.to_owned());
    }
    Some(format!("{} [...]", words[..words.floor_char_boundary(LONGEST)].rsplit_once(' ')?.0))
}
