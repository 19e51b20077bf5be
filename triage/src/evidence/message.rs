//! A known message, with what its rule says about it.

use std::collections::BTreeMap;

use fabtrace_record::Signal;

use super::Quote;
use crate::cause::Cause;
use crate::finding::{Finding, Remedy};
use crate::rules::{Role, Strength};

/// It stands for all its repeats within one episode.
#[derive(Clone, Debug)]
pub struct Message {
    /// Who prints it.
    pub component: String,
    pub role: Role,
    pub cause: Option<Cause>,
    pub strength: Strength,
    pub is_decisive: bool,
    pub suspects: Vec<Cause>,
    pub summary: String,
    pub culprit: Option<String>,
    pub facts: BTreeMap<String, String>,
    pub remedies: Vec<Remedy>,
    /// In the order printed.
    pub ranks: Vec<u32>,
    /// Its first appearance. Never empty.
    pub quotes: Vec<Quote>,
    /// The words beside it that say why, and their line, if its rule tells where to look.
    pub reason: Option<(String, Quote)>,
    /// Where its last repeat ends.
    pub last_line: u64,
}

impl Message {
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).map(String::as_str)
    }

    /// Whether it is the finding's first line of evidence.
    pub fn grounds(&self, finding: &Finding) -> bool {
        self.quotes.first() == finding.evidence.first()
    }

    pub fn status(&self) -> Option<i32> {
        self.fact("status")?.parse().ok()
    }

    pub fn is_about_bad_address(&self) -> bool {
        self.fact("errno") == Some("EFAULT") || self.quotes[0].text.contains("Bad address")
    }

    /// The signal that it names, or that its exit status stands for.
    pub fn signal(&self) -> Option<Signal> {
        self.fact("signal").and_then(Signal::from_name).or_else(|| signal_of_status(self.status()?))
    }
}

/// Shells report death by a signal as 128 plus its number.
pub fn signal_of_status(status: i32) -> Option<Signal> {
    let usual = [
        Signal::INT,
        Signal::ILL,
        Signal::ABRT,
        Signal::BUS,
        Signal::FPE,
        Signal::KILL,
        Signal::SEGV,
        Signal::TERM,
        Signal::XCPU,
    ];
    usual.into_iter().find(|signal| status == 128 + signal.0)
}
