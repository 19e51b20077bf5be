//! One match of a rule, with its captures put into the rule's words.

use std::collections::BTreeMap;
use std::ops::Range;

use super::rule::{self, Rule};
use super::{facts, pattern};
use crate::finding::Remedy;

#[derive(Clone, Debug)]
pub struct Hit<'r> {
    pub rule: &'r Rule,
    /// The lines that the match touches, counted from 0 among those scanned.
    pub lines: Range<usize>,
    pub(super) captures: Vec<(&'r str, String)>,
}

impl Hit<'_> {
    /// What the message means, in the rule's words.
    pub fn summary(&self) -> String {
        self.fill(&self.rule.says)
    }

    pub fn culprit(&self) -> Option<String> {
        facts::normalise("library", &self.fill(self.rule.culprit.as_ref()?))
    }

    pub fn remedies(&self) -> Vec<Remedy> {
        let fill = |remedy: &rule::Remedy| Remedy {
            text: self.fill(&remedy.text),
            env: remedy.env.iter().map(|(name, value)| (name.clone(), self.fill(value))).collect(),
            unset: remedy.unset.clone(),
            command: None,
        };
        self.rule.remedies.iter().map(fill).collect()
    }

    /// The captures and the rule's fixed facts. `errno` and `signal` are names, and `library` is a file name.
    pub fn facts(&self) -> BTreeMap<String, String> {
        let captured = self.captures.iter().map(|(name, text)| (*name, text.clone()));
        let fixed = self.rule.facts.iter().map(|(name, template)| (name.as_str(), self.fill(template)));
        captured
            .chain(fixed)
            .filter_map(|(name, text)| Some((name.to_owned(), facts::normalise(name, &text)?)))
            .collect()
    }

    pub(super) fn has_wanted_values(&self) -> bool {
        self.rule.only.iter().all(|(name, wanted)| {
            let value = self.captured(name).and_then(|text| facts::normalise(name, text));
            value.is_some_and(|value| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(&value)))
        })
    }

    fn captured(&self, name: &str) -> Option<&str> {
        self.captures.iter().find(|(captured, _)| *captured == name).map(|(_, text)| text.as_str())
    }

    fn fill(&self, template: &str) -> String {
        let mut filled = String::new();
        let mut rest = template;
        while let Some(brace) = rest.find('{') {
            filled.push_str(&rest[..brace]);
            let Some((name, after)) = pattern::split_placeholder(&rest[brace..]) else {
                filled.push('{');
                rest = &rest[brace + 1..];
                continue;
            };
            let text = self.captured(name).unwrap_or("?");
            filled.push_str(facts::normalise(name, text).as_deref().unwrap_or(text));
            rest = after;
        }
        filled + rest
    }
}
