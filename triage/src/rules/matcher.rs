//! Runs one rule's patterns around an anchor. A pattern is compiled when its anchor and its words are first seen.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_automata::{Input, PatternID};

use super::flat::Flat;
use super::hit::Hit;
use super::pattern;
use super::rule::Rule;

/// How far a match may reach on either side of its anchor, before the line there is completed.
const REACH: usize = 200;
const REACH_WITH_GAP: usize = 2000;
/// Bounds the work for each anchor in a line without end.
const LONGEST_LINE: usize = 1000;

pub struct Matcher {
    pub rule: Rule,
    patterns: Vec<OnceLock<Option<Regex>>>,
    /// For each pattern, the words that every match contains.
    words: Vec<Vec<String>>,
    unless: OnceLock<Option<Regex>>,
}

/// None only for a pattern too large to compile, which then fails its rule's examples when it is loaded.
fn compile(pattern: &str) -> Option<Regex> {
    // The anchor has done a prefilter's work, and the other engines cost more to build than they save here.
    let config = Regex::config().utf8_empty(false).auto_prefilter(false).onepass(false).dfa(false);
    Regex::builder().configure(config).build_from_hir(&pattern::parse(pattern).ok()?).ok()
}

impl Matcher {
    pub fn new(rule: Rule, words: Vec<Vec<String>>) -> Self {
        let patterns = rule.patterns.iter().map(|_| OnceLock::new()).collect();
        Self { rule, patterns, words, unless: OnceLock::new() }
    }

    /// Adds the matches of one pattern that lie near `anchor` and start at or after `from`.
    /// Returns where the next search for this pattern may start.
    pub fn search<'r>(
        &'r self,
        pattern: usize,
        flat: &Flat,
        anchor: usize,
        mut from: usize,
        hits: &mut Vec<(Range<usize>, Hit<'r>)>,
    ) -> usize {
        let text = &self.rule.patterns[pattern];
        let reach = if pattern::has_gap(text) { REACH_WITH_GAP } else { REACH };
        let near = flat.whole_lines(anchor.saturating_sub(reach)..anchor + reach, LONGEST_LINE);
        let is_near =
            |word: &String| memchr::memmem::find(&flat.folded[near.clone()], word.as_bytes()).is_some();
        if self.patterns[pattern].get().is_none() && !self.words[pattern].iter().all(is_near) {
            return from;
        }
        let Some(regex) = self.patterns[pattern].get_or_init(|| compile(text)) else { return from };
        let mut captures = regex.create_captures();
        while from <= anchor {
            regex.search_captures(
                &Input::new(&flat.folded).range(near.start.max(from)..near.end),
                &mut captures,
            );
            // A later match is left to its own anchor, from which all of it is in reach.
            let Some(span) =
                captures.get_match().map(|found| found.range()).filter(|span| span.start <= anchor)
            else {
                break;
            };
            from = span.end;
            let lines = flat.line_numbers(&span);
            let hit = Hit { rule: &self.rule, lines, captures: named(regex, &captures, flat) };
            if hit.has_wanted_values() && !self.is_excluded(flat, &span) {
                hits.push((span, hit));
            }
        }
        from
    }

    fn is_excluded(&self, flat: &Flat, span: &Range<usize>) -> bool {
        let unless = self.unless.get_or_init(|| compile(self.rule.unless.as_ref()?));
        unless.as_ref().is_some_and(|unless| {
            unless.is_match(Input::new(&flat.folded).range(flat.whole_lines(span.clone(), LONGEST_LINE)))
        })
    }
}

fn named<'r>(regex: &'r Regex, captures: &Captures, flat: &Flat) -> Vec<(&'r str, String)> {
    let names = regex.group_info().pattern_names(PatternID::ZERO);
    let text =
        |span: regex_automata::Span| String::from_utf8_lossy(&flat.spaced.as_bytes()[span]).into_owned();
    names.zip(captures.iter()).filter_map(|(name, span)| Some((name?, text(span?)))).collect()
}
