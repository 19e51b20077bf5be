//! Known messages. The rules are data, in `triage/rules/` and in a site's own folders; see docs/rules.md.
//!
//! The build script checks the built-in rules and extracts their anchors. At run time a rule is decoded, and a
//! pattern compiled, only once its anchor is seen.

mod anchor;
mod facts;
mod file;
mod flat;
mod hit;
mod matcher;
mod pattern;
mod prefilter;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::OnceLock;

pub use file::RuleError;
pub use hit::Hit;
pub use prefilter::Prefilter;
pub use rule::{Role, Rule, Strength};

use anchor::Anchor;
use flat::Flat;
use matcher::Matcher;

/// `PREFILTER`; `RULES`, each as JSON with its patterns' words; and `OFFSETS`, where each starts and the last ends.
mod built_in {
    use std::borrow::Cow;

    use super::Anchor;
    use super::prefilter::{Entry, Prefilter};
    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

/// The built-in rules and a site's own. Threads can share one.
pub struct RuleSet {
    matchers: Vec<OnceLock<Box<Matcher>>>,
    prefilter: Prefilter,
}

impl RuleSet {
    pub fn built_in() -> Self {
        let matchers = built_in::OFFSETS[1..].iter().map(|_| OnceLock::new()).collect();
        Self { matchers, prefilter: built_in::PREFILTER }
    }

    /// Adds the rules of every `*.toml` in a folder, each checked against its own examples.
    pub fn with_folder(mut self, folder: &Path) -> Result<Self, RuleError> {
        let first = self.matchers.len();
        let added = file::read_folder(folder, first)?;
        let anchors = self.prefilter.anchors.iter().chain(added.iter().flat_map(|checked| &checked.anchors));
        self.prefilter = Prefilter::new(anchors.copied().collect());
        self.matchers.extend(
            added
                .iter()
                .map(|checked| Box::new(Matcher::new(checked.rule.clone(), checked.words.clone())).into()),
        );
        for (number, checked) in (first..).zip(&added) {
            self.check_examples(number).map_err(|problem| checked.error(&problem))?;
        }
        Ok(self)
    }

    /// A prefilter for the rules' anchors and for the caller's own `markers`, so that one pass finds both.
    ///
    /// # Panics
    /// If a marker is shorter than eight bytes.
    pub fn prefilter(&self, markers: &[&str]) -> Prefilter {
        let marker =
            |text: &&str| Anchor::new(text.as_bytes(), 0, 0).expect("a marker has eight bytes or more");
        Prefilter::new(self.prefilter.anchors.iter().copied().chain(markers.iter().map(marker)).collect())
    }

    /// The known messages in consecutive lines, from which prefixes and quoting have been removed, in order.
    pub fn scan<'a>(&self, lines: impl IntoIterator<Item = &'a str>) -> Vec<Hit<'_>> {
        let flat = Flat::new(lines);
        let mut candidates = Vec::new();
        let ControlFlow::<Infallible>::Continue(()) =
            self.prefilter.each(flat.spaced.as_bytes(), |at, anchor| {
                candidates.push((anchor.rule as usize, usize::from(anchor.pattern), at));
                ControlFlow::Continue(())
            });
        let mut searched_to = BTreeMap::new();
        let (mut site, mut built_in) = (Vec::new(), Vec::new());
        for (rule, pattern, at) in candidates {
            let from = searched_to.entry((rule, pattern)).or_insert(0);
            let hits = if rule + 1 < built_in::OFFSETS.len() { &mut built_in } else { &mut site };
            if *from <= at {
                *from = self.matcher(rule).search(pattern, &flat, at, *from, hits);
            }
        }
        // A site knows its own machine best.
        yield_lines(&mut built_in, &site, |_| true);
        site.append(&mut built_in);
        settle(site)
    }

    fn matcher(&self, number: usize) -> &Matcher {
        self.matchers[number].get_or_init(|| {
            let json = &built_in::RULES[built_in::OFFSETS[number]..built_in::OFFSETS[number + 1]];
            let (rule, words) = serde_json::from_str(json).expect("the build script wrote this rule");
            Box::new(Matcher::new(rule, words))
        })
    }

    fn check_examples(&self, number: usize) -> Result<(), String> {
        let rule = &self.matcher(number).rule;
        let is_found =
            |text: &&String| self.scan(text.lines()).iter().any(|hit| std::ptr::eq(hit.rule, rule));
        if let Some(example) = rule.examples.iter().find(|example| !is_found(example)) {
            return Err(format!("its example {example:?} does not match, or another rule takes it"));
        }
        match rule.counterexamples.iter().find(is_found) {
            Some(counterexample) => Err(format!("its counterexample {counterexample:?} matches")),
            None => Ok(()),
        }
    }
}

type Found<'r> = (Range<usize>, Hit<'r>);

/// Drops what help texts cover, fallbacks where another rule speaks, and a rule's second match on a line.
fn settle(mut found: Vec<Found<'_>>) -> Vec<Hit<'_>> {
    found.sort_by_key(|(span, hit)| (span.start, hit.rule.role != Role::Help));
    let mut help_end = 0;
    found.retain(|(span, hit)| {
        if hit.rule.role == Role::Help {
            help_end = help_end.max(span.end);
        }
        span.start >= help_end || matches!(hit.rule.role, Role::Help | Role::Context)
    });
    let (mut fallbacks, mut kept): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(_, hit)| hit.rule.fallback);
    // A vague message says nothing against a fallback that names a cause.
    yield_lines(&mut fallbacks, &kept, |rule| rule.cause.is_some() || rule.role != Role::Symptom);
    kept.append(&mut fallbacks);
    kept.sort_by_key(|(span, hit)| (span.start, &hit.rule.id));
    let mut seen = HashSet::new();
    let hits = kept.into_iter().map(|(_, hit)| hit);
    hits.filter(|hit| seen.insert((&hit.rule.id, hit.lines.start))).collect()
}

/// Drops the `losers` that end on a line which one of the `winners` explains.
fn yield_lines(losers: &mut Vec<Found<'_>>, winners: &[Found<'_>], explains: impl Fn(&Rule) -> bool) {
    let winners = winners.iter().filter(|(_, hit)| hit.rule.role != Role::Context && explains(hit.rule));
    let taken: HashSet<usize> = winners.flat_map(|(_, hit)| hit.lines.clone()).collect();
    losers.retain(|(_, hit)| hit.rule.role == Role::Context || !taken.contains(&(hit.lines.end - 1)));
}
