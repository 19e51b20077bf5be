//! Descriptors, processes, hardware contexts, queue pairs, communicators or disk used up.

use fabtrace_record::{FaultKind, Signal};

use super::advice::as_rank;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct ResourceLimit;

impl Reasoning for ResourceLimit {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        let summary = format!("a file grew past the limit on file size{}", crash.place());
        (crash.is(FaultKind::Raised) && crash.fault.signal == Signal::XFSZ)
            .then(|| crash.finding(Cause::ResourceLimit, Confidence::High, summary))
    }

    /// A launch that fails for no reason given, of more ranks than the launcher has descriptors for.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        /// Both ends of the pipes for three streams and for the start's result, before the fork.
        const DESCRIPTORS_PER_RANK: u64 = 8;
        let is_open = matches!(finding.cause, Cause::LaunchConfig | Cause::Unknown)
            && finding.confidence == Confidence::Low
            && finding.facts.signal.is_none();
        let (ranks, launch) =
            case.evidence.clues.iter().filter(|_| is_open).find_map(|clue| match clue.fact {
                Fact::Launch { ranks, .. } => Some((ranks?, &clue.quote)),
                _ => None,
            })?;
        let limit = case.limit_within("nofile", u64::from(ranks) * DESCRIPTORS_PER_RANK)?;
        let summary = format!("the launcher may have run out of file descriptors for {ranks} ranks");
        let mut revised = finding.clone().recast(Cause::ResourceLimit, Confidence::Low, summary);
        revised.remedies = vec![more_descriptors()];
        Some(revised.citing(launch).citing(&limit))
    }

    fn yields_remedies(&self, finding: &Finding) -> bool {
        cure(finding).is_none()
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let general = Remedy::new(
            "Put fewer ranks or threads on each node, or raise the limit. This shows the ranks' own:",
        )
        .run(as_rank("cat /proc/self/limits", setup));
        vec![
            cure(finding).unwrap_or(general),
            Remedy::new(
                "If it fails only after a while, look for communicators, requests or files that are never freed.",
            ),
        ]
    }
}

/// For a finding whose facts tell what ran out.
fn cure(finding: &Finding) -> Option<Remedy> {
    match finding.facts.errno.as_deref() {
        Some("EMFILE" | "ENFILE") => Some(more_descriptors()),
        Some("ENOSPC" | "EDQUOT") => {
            Some(Remedy::new("Free some space, or write elsewhere.").run("df -h . \"${TMPDIR:-/tmp}\""))
        }
        _ => (finding.facts.signal == Some(Signal::XFSZ)).then(|| {
            Remedy::new("Raise the limit on file size before the launcher.")
                .run("ulimit -f \"$(ulimit -Hf)\"")
        }),
    }
}

fn more_descriptors() -> Remedy {
    Remedy::new("Raise the limit on open files before the launcher.").run("ulimit -n \"$(ulimit -Hn)\"")
}
