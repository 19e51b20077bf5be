//! Descriptors, processes, hardware contexts, queue pairs, communicators or disk used up.

use super::Reasoning;
use super::advice::as_rank;
use crate::evidence::Setup;
use crate::finding::{Finding, Remedy};

pub struct ResourceLimit;

impl Reasoning for ResourceLimit {
    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let cure = match finding.facts.errno.as_deref() {
            Some("EMFILE" | "ENFILE") => Remedy::new("Raise the limit on open files before the launcher.")
                .run("ulimit -n \"$(ulimit -Hn)\""),
            Some("ENOSPC" | "EDQUOT") => {
                Remedy::new("Free some space, or write elsewhere.").run("df -h . \"${TMPDIR:-/tmp}\"")
            }
            _ => Remedy::new(
                "Put fewer ranks or threads on each node, or raise the limit. This shows the ranks' own:",
            )
            .run(as_rank("cat /proc/self/limits", setup)),
        };
        vec![
            cure,
            Remedy::new(
                "If it fails only after a while, look for communicators, requests or files that are never freed.",
            ),
        ]
    }
}
