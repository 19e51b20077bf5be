//! The steps of a CI job, and how it ended.

use crate::evidence::{Fact, Remark};
use crate::readers::text::words::has_any;

const FAILURES: [&str; 5] = [
    "process completed with exit code",
    "the operation was canceled",
    "final attempt failed",
    "has timed out after",
    "error: job failed",
];
/// The last words of GitLab and Jenkins on a job that passed, and of GitHub Actions on any.
const ENDS: [&str; 3] = ["job succeeded", "finished: success", "cleaning up orphan processes"];

pub fn read(lower: &str, facts: &mut Vec<Fact>) {
    let found = [
        (Fact::Step, lower.starts_with("##[group]run ")),
        (Fact::FailedStep, has_any(lower, &FAILURES)),
        (Fact::EndOfCiJob, ENDS.contains(&lower)),
        (Fact::Remark(Remark::Fails), lower == "finished: failure"),
    ];
    facts.extend(found.into_iter().filter_map(|(fact, is_found)| is_found.then_some(fact)));
}
