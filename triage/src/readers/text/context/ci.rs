//! The steps of a CI job, and how it ended.

use crate::evidence::{Fact, Remark};
use crate::readers::text::words::{has_any, starts_with_any};

const FAILURES: [&str; 5] = [
    "process completed with exit code",
    "the operation was canceled",
    "final attempt failed",
    "has timed out after",
    "error: job failed",
];
/// The last words of GitLab and Jenkins on a job that passed, and of GitHub Actions on any.
const ENDS: [&str; 3] = ["job succeeded", "finished: success", "cleaning up orphan processes"];

#[derive(Default)]
pub struct Steps {
    /// GitLab shows each command of a job's script, and stops at the first that fails.
    is_in_gitlab_script: bool,
}

impl Steps {
    pub fn read(&mut self, lower: &str, facts: &mut Vec<Fact>) {
        self.is_in_gitlab_script =
            starts_with_any(lower, &["running with gitlab-runner ", "executing \"step_script\""])
                || self.is_in_gitlab_script
                    && !starts_with_any(lower, &["running after", "error: job failed", "job succeeded"]);
        let starts_step =
            lower.starts_with("##[group]run ") || self.is_in_gitlab_script && lower.starts_with("$ ");
        let found = [
            (Fact::Step, starts_step),
            (Fact::FailedStep, has_any(lower, &FAILURES)),
            (Fact::EndOfCiJob, ENDS.contains(&lower)),
            (Fact::Remark(Remark::Fails), lower == "finished: failure"),
        ];
        facts.extend(found.into_iter().filter_map(|(fact, is_found)| is_found.then_some(fact)));
    }
}
