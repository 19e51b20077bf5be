//! Lines that quote something, which the line before them announces.

use super::harness::is_pytest_heading;
use super::line::Line;
use super::words::starts_with_any;

#[derive(Clone, Copy)]
pub enum Listing {
    Commits,
    /// The source of a test, which pytest prints down to the statement that failed. Whether that has begun.
    Source(bool),
    /// What a reply shows as a sample, up to a blank line. How many lines of it have come.
    Sample(usize),
    /// Another sample may follow an "or".
    AfterSample,
}

impl Listing {
    pub fn opened_by(line: &Line) -> Option<Self> {
        let lower = line.lower.trim_end_matches([':', '?']);
        match () {
            () if lower.contains("git log ") => Some(Self::Commits),
            () if is_pytest_heading(lower) => Some(Self::Source(false)),
            () => announces_sample(lower).then_some(Self::Sample(0)),
        }
    }

    /// None if the line is no longer a part of it.
    pub fn with(self, line: &Line) -> Option<Self> {
        const LONGEST_SAMPLE: usize = 4;
        let first = line.lower.split(' ').next().unwrap_or_default();
        match self {
            Self::Commits => {
                (first.len() >= 7 && first.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(self)
            }
            Self::Sample(0) | Self::Source(_) if first.is_empty() => Some(self),
            Self::Sample(_) | Self::AfterSample if line.lower == "or" => Some(Self::Sample(0)),
            Self::Sample(_) | Self::AfterSample if first.is_empty() => Some(Self::AfterSample),
            Self::AfterSample => None,
            Self::Sample(count) => (count < LONGEST_SAMPLE).then_some(Self::Sample(count + 1)),
            Self::Source(has_begun) => {
                let is_source =
                    line.text.starts_with("    ") && (has_begun || first == "def" || first.starts_with('@'));
                (is_source && !line.is_raised).then_some(Self::Source(true))
            }
        }
    }
}

fn announces_sample(lower: &str) -> bool {
    let opens_with = |openings| starts_with_any(lower.rsplit(". ").next().unwrap_or(lower), openings);
    (lower.ends_with(" like this") || lower.ends_with(" like these"))
        && opens_with(&["do you see ", "look for ", "look in "])
        || lower.ends_with(" you would see") && opens_with(&["if it "])
}
