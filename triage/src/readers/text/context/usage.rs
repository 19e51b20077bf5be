//! A scheduler's closing account of what a job asked for, and what it used.

use crate::evidence::{Fact, Remark};
use crate::readers::text::words::{after, has_any, number, split_while};

#[derive(Default)]
pub struct Usage {
    /// In seconds, from an earlier line of the account.
    time_asked: Option<u64>,
}

impl Usage {
    pub fn read(&mut self, lower: &str, facts: &mut Vec<Fact>) {
        facts.extend(Fact::remarks([(Remark::MemoryIsTight, fills_memory(lower))]));
        if !has_any(lower, &["walltime", "memory requested:"]) {
            return;
        }
        let time = |label| seconds(after(lower, label)?);
        let (asked, used) = if has_any(lower, &["used", "allocated"]) {
            (time("walltime requested:"), time("walltime used:").or_else(|| time("walltime=")))
        } else {
            (time("walltime="), None)
        };
        self.time_asked = asked.or(self.time_asked);
        let memory = |label| bytes(after(lower, label)?);
        let memory = memory("memory requested:").zip(memory("memory used:"));
        facts.extend(Fact::remarks([
            (Remark::UsedAllTime, self.time_asked.zip(used).is_some_and(|(asked, used)| used >= asked)),
            (Remark::MemoryIsTight, memory.is_some_and(|(asked, used)| used >= asked)),
        ]));
    }
}

/// `seff` samples the use, so it seldom sees the very peak.
fn fills_memory(lower: &str) -> bool {
    lower.strip_prefix("memory efficiency:").and_then(number::<u32>).is_some_and(|(percent, _)| percent >= 95)
}

/// `HH:MM:SS`. Zero stands for no limit.
fn seconds(text: &str) -> Option<u64> {
    let clock = split_while(text.trim_start(), |c| c.is_ascii_digit() || c == ':').0;
    let parts: Vec<u32> = clock.split(':').map(str::parse).collect::<Result<_, _>>().ok()?;
    let [hours, minutes, seconds] = <[u32; 3]>::try_from(parts).ok()?.map(u64::from);
    Some(hours * 3600 + minutes * 60 + seconds).filter(|total| *total > 0)
}

/// `1.5gb` and its like.
fn bytes(text: &str) -> Option<f64> {
    let (amount, unit) = split_while(text.trim_start(), |c| c.is_ascii_digit() || c == '.');
    let (_, power) =
        [("kb", 1), ("mb", 2), ("gb", 3), ("tb", 4)].into_iter().find(|(name, _)| unit.starts_with(name))?;
    Some(amount.parse::<f64>().ok()? * 1024_f64.powi(power))
}
