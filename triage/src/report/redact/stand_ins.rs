//! Gives each name a stand-in, and finds the names in a text.

use std::collections::BTreeMap;

use super::Names;
use crate::job::ranges::Numbered;

/// A shorter stem, such as the `x` of `x86`, starts too many other words.
const STEM_LENGTH: usize = 3;

/// Sorted by name. An Aho-Corasick automaton would take quadratic time to build for so many alike.
pub struct StandIns(Vec<Entry>);

struct Entry {
    /// In lower case.
    name: Vec<u8>,
    then: Then,
    stand_in: String,
}

/// What must follow a name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Then {
    EndOfWord,
    Range,
    NumberOrRange,
}

impl Then {
    fn allows(self, after: &str) -> bool {
        match self {
            Self::EndOfWord => !after.starts_with(char::is_alphanumeric),
            Self::Range => after.starts_with('['),
            Self::NumberOrRange => after.starts_with(|c: char| c == '[' || c.is_ascii_digit()),
        }
    }
}

impl StandIns {
    /// A numbered host keeps its number, so that `node07` and `node[01-16]` still fit together.
    pub fn of(names: &Names) -> Self {
        let mut table = BTreeMap::new();
        let mut add = |name: &str, then, stand_in| table.insert((name.to_ascii_lowercase(), then), stand_in);
        let mut stems = BTreeMap::new();
        let mut stand_in = |stem: &str| {
            let next = stems.len();
            format!("host-{}", letters(*stems.entry(stem.to_lowercase()).or_insert(next)))
        };
        for host in &names.hosts {
            let (label, domain) = host.split_once('.').unwrap_or((host, ""));
            let Numbered { stem, digits, rest } = Numbered::of(label);
            if stem.is_empty() || digits.is_empty() || !rest.is_empty() && !rest.starts_with('-') {
                add(label, Then::EndOfWord, stand_in(label));
            } else {
                let then = if stem.len() < STEM_LENGTH { Then::Range } else { Then::NumberOrRange };
                add(stem, then, stand_in(stem));
                add(&format!("{stem}{digits}"), Then::EndOfWord, stand_in(stem) + digits);
            }
            if !domain.is_empty() {
                add(&format!(".{domain}"), Then::EndOfWord, ".example".to_owned());
            }
        }
        for (number, user) in (1..).zip(&names.users) {
            add(user, Then::EndOfWord, format!("user{number}"));
        }
        let entry = |((name, then), stand_in): ((String, _), _)| Entry { name: name.into(), then, stand_in };
        Self(table.into_iter().map(entry).collect())
    }

    pub fn replace(&self, text: &str) -> String {
        let (mut redacted, mut done) = (String::new(), 0);
        for (at, first) in text.char_indices() {
            let starts_word = first == '.' || !text[..at].ends_with(char::is_alphanumeric);
            if at >= done
                && starts_word
                && let Some(entry) = self.longest_at(&text[at..])
            {
                redacted.extend([&text[done..at], &entry.stand_in]);
                done = at + entry.name.len();
            }
        }
        redacted + &text[done..]
    }

    fn longest_at(&self, text: &str) -> Option<&Entry> {
        let (mut candidates, mut longest) = (&self.0[..], None);
        for (at, byte) in text.bytes().map(|byte| byte.to_ascii_lowercase()).enumerate() {
            candidates = &candidates[candidates.partition_point(|entry| entry.name.get(at) < Some(&byte))..];
            candidates = &candidates[..candidates.partition_point(|entry| entry.name[at] == byte)];
            if candidates.is_empty() {
                break;
            }
            let mut ending_here = candidates.iter().take_while(|entry| entry.name.len() == at + 1);
            longest = ending_here.find(|entry| entry.then.allows(&text[at + 1..])).or(longest);
        }
        longest
    }
}

/// `a` to `z`, then `aa`.
fn letters(number: usize) -> String {
    let last = char::from(b'a' + (number % 26) as u8);
    if number < 26 { last.to_string() } else { format!("{}{last}", letters(number / 26 - 1)) }
}
