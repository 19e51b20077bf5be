//! Many programs announce an error on one line, and say what it is on another.

use std::collections::BTreeMap;
use std::ops::Range;

use super::line::Line;
use super::words::after;

const REACH: usize = 8;
const LONGEST: usize = 200;

/// The words that a rule's facts point to, and their line. `message` indexes `passage`.
pub fn find<'a>(
    facts: &BTreeMap<String, String>,
    passage: &'a [Line],
    message: &Range<usize>,
) -> Option<(String, &'a Line)> {
    let rank = passage[message.start].writer.rank;
    let has_words = |line: &&Line| line.writer.rank == rank && line.lower.contains(char::is_alphabetic);
    let mut below = passage[message.end..].iter().take(REACH).filter(has_words);
    let whole = |line: &'a Line| (after(line.body(), "PETSC ERROR: ").unwrap_or(line.body()), line);
    let (words, line) = if facts.contains_key("reason_below") {
        whole(below.next()?)
    } else if facts.contains_key("reason_above") {
        // A box wraps its text, and the first line tells most.
        let above = passage[..message.start].iter().rev().take(REACH);
        whole(above.skip_while(|line| !has_words(line)).take_while(has_words).last()?)
    } else {
        let labels = facts.get("reason_label")?.split('|');
        let labelled =
            |line: &'a Line| Some((labels.clone().find_map(|label| after(line.body(), label))?, line));
        match below.find_map(labelled)? {
            (words, _) if !words.contains(char::is_alphanumeric) => whole(below.next()?),
            found => found,
        }
    };
    let words = words.trim_matches([' ', '\t', '|', '.']);
    let kept = &words[..words.floor_char_boundary(LONGEST)];
    Some((if kept.len() < words.len() { format!("{kept} [...]") } else { kept.to_owned() }, line))
}
