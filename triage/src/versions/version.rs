//! A dotted version number.

use std::fmt;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(try_from = "String")]
pub struct Version(Vec<u32>);

impl Version {
    /// Reads the numbers that a text starts with: `22.2-0` is 22.2, and `11.7.0-nvhpc` is 11.7.0.
    pub fn parse(text: &str) -> Option<Self> {
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let numbers: Vec<_> = text[..end].split('.').map_while(|number| number.parse().ok()).collect();
        (!numbers.is_empty()).then_some(Self(numbers))
    }

    /// Whether this lies in `series` or before it, as far as both are given. 11.6.1 is within 11.6 and within 11.
    pub fn is_within(&self, series: &Self) -> bool {
        let shared = self.0.len().min(series.0.len());
        self.0[..shared] <= series.0[..shared]
    }

    /// Takes missing numbers as zeros, so 12 has reached 12.0.
    pub fn has_reached(&self, start: &Self) -> bool {
        self.0.iter().chain(&[0]).cmp(&start.0).is_ge()
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is no version"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}
