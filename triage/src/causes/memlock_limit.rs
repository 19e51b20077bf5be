//! The locked-memory limit stops registration or queue creation.

use super::advice::{as_rank, plain_transport};
use super::{Case, Reasoning, starts_mpi};
use crate::cause::Cause;
use crate::evidence::{Fact, Quote, Remark, Scheduler, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct MemlockLimit;

/// The kernel's default is 8 MiB, and was 64 KiB. A fabric wants gigabytes.
const TOO_LOW: u64 = 256 << 20;

impl Reasoning for MemlockLimit {
    /// Libraries report a queue that they could not pin as a lack of memory or of a device.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        if let Some(finding) = at_scale(finding, case) {
            return Some(finding);
        }
        let is_refusal = matches!(finding.facts.errno.as_deref(), Some("ENOMEM" | "EAGAIN" | "EPERM"));
        let is_fabrics =
            matches!(finding.cause, Cause::ProviderUnavailable | Cause::ResourceLimit) && is_refusal;
        if finding.confidence == Confidence::High
            || !is_fabrics && !finding.suspects.contains(&Cause::MemlockLimit)
        {
            return None;
        }
        self.support(case)?;
        let summary = format!("too little memory may be locked: {}", finding.summary);
        Some(finding.clone().recast(Cause::MemlockLimit, Confidence::Low, summary))
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        case.limit_within("memlock", TOO_LOW)
    }

    /// The adapter runs out of queues and keys with the same error.
    fn is_in_doubt(&self, finding: &Finding, case: &Case) -> bool {
        case.setup.shows_unlimited_memlock && finding.suspects.contains(&Cause::ResourceLimit)
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let daemon = match setup.scheduler {
            Some(Scheduler::Slurm) => "slurmd (and set PropagateResourceLimitsExcept=MEMLOCK)",
            Some(Scheduler::Pbs) => "pbs_mom",
            _ => "the daemon that starts the ranks",
        };
        let lift =
            Remedy::new("Lift the limit in the job script, before the launcher.").run("ulimit -l unlimited");
        let when = if setup.shows_unlimited_memlock {
            "If the ranks have a lower limit than your shell"
        } else {
            "If that is refused"
        };
        let grant = Remedy::new(format!(
            "{when}, an administrator must set LimitMEMLOCK=infinity for {daemon}, or memlock in limits.conf; a \
             container needs `--ulimit memlock=-1`. This shows what the ranks get:"
        ))
        .run(as_rank("sh -c 'ulimit -l'", setup));
        let tcp = plain_transport("Until then, TCP needs no locked memory.", setup);
        (!setup.shows_unlimited_memlock).then_some(lift).into_iter().chain([grant, tcp]).collect()
    }
}

/// The first queues would not have fitted under a low limit either. Later ones use up the adapter's own.
fn at_scale(finding: &Finding, case: &Case) -> Option<Finding> {
    let is_under_way = case.failed_call().is_some_and(|(_, call)| !starts_mpi(call));
    let is_ranks_own = case.setup.shows_unlimited_memlock && case.remark(Remark::AsksRanksLimits).is_some();
    let is_open = finding.cause == Cause::MemlockLimit
        && finding.suspects.contains(&Cause::ResourceLimit)
        && (is_under_way || is_ranks_own);
    let lifted = case
        .clue(|fact| matches!(fact, Fact::Limit { name: "memlock", soft: None, .. }))
        .filter(|_| is_open)?;
    let summary = format!("{}, though locked memory has no limit", finding.summary);
    Some(finding.clone().recast(Cause::ResourceLimit, Confidence::Low, summary).citing(&lifted.quote))
}
