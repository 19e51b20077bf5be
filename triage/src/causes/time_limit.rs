//! The scheduler or a timeout ended a job that was still working.

use fabtrace_record::{Ending, Signal};

use super::standstill::{Activity, Standstill};
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Quote, Remark, Scheduler, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct TimeLimit;

impl Reasoning for TimeLimit {
    /// Schedulers send these as a limit comes near, and programs do not send them to themselves.
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        let confidence = match crash.fault.signal {
            _ if crash.is_decoded => return None,
            Signal::XCPU => Confidence::Medium,
            Signal::USR2 => Confidence::Low,
            _ => return None,
        };
        let summary =
            format!("a process died of {}, which schedulers send when time runs out", crash.fault.signal);
        Some(Finding { culprit: None, ..crash.finding(Cause::TimeLimit, confidence, summary) })
    }

    fn job(&self, case: &Case) -> Option<Finding> {
        let standstill = Standstill::of(case)
            .filter(|standstill| standstill.is_recorded && !standstill.is_all_waiting())?;
        let stop = stop_message(case);
        // A debugger's snapshot of a working job is no sign that anything ended it.
        let was_stopped = case
            .processes
            .iter()
            .any(|process| matches!(process.record.ending, Some(Ending::Stopped { .. })));
        // Without such a message, a rank that left no word may be why the others were stopped.
        let (confidence, what) = match (stop, standstill.silent) {
            (Some(_), _) => (Confidence::High, "the time limit ended the job while it was working"),
            (None, Some(0) | None) if was_stopped => {
                (Confidence::Medium, "the job was told to stop while it was working")
            }
            (None, _) => return None,
        };
        let mut finding =
            Finding::new(Cause::TimeLimit, confidence, format!("{what}: {}", standstill.describe()));
        finding.evidence.extend(stop.cloned());
        standstill.cite(case, &mut finding, |activity| *activity == Activity::Computing);
        Some(finding)
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        /// A rank that fails without ending the job leaves the others to wait out the limit.
        const NEAR: u64 = 12;
        if finding.cause != Cause::TimeLimit {
            return None;
        }
        self.job(case).or_else(|| {
            let stop = case.place(stop_message(case)?);
            let is_last_word =
                |quote: &&Quote| !is_schedulers(quote) && stop.follows(case.place(quote), NEAR);
            let last = case.complaints().rfind(is_last_word)?;
            let confidence = finding.confidence.min(Confidence::Medium);
            Some(Finding { confidence, ..finding.clone() }.citing(last))
        })
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        case.remark(Remark::UsedAllTime).cloned()
    }

    /// The account shows that the time ran out, and not that the job was working until then.
    fn is_settled(&self, _: &Finding, _: &Case) -> bool {
        false
    }

    /// Every stack that the job printed as it was stopped waits in MPI.
    fn is_in_doubt(&self, _: &Finding, case: &Case) -> bool {
        Standstill::of(case).is_some_and(|standstill| standstill.is_all_waiting())
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        if setup.is_preempted && finding.confidence == Confidence::Low {
            return Vec::new();
        }
        let option = match setup.scheduler {
            Some(Scheduler::Slurm) => " (`#SBATCH --time=`)",
            Some(Scheduler::Pbs) => " (`#PBS -l walltime=`)",
            Some(Scheduler::Lsf) => " (`#BSUB -W`)",
            Some(Scheduler::GridEngine) => " (`#$ -l h_rt=`)",
            Some(Scheduler::Flux) => " (`--time-limit=`)",
            None => "",
        };
        vec![
            Remedy::new(format!("Ask for more time{option}, or write checkpoints and go on from the last.")),
            Remedy::new(
                "If the output stopped long before the limit, the job hung or looped, and more time will not help.",
            ),
        ]
    }
}

/// The line in which a scheduler or a timeout says that it stopped the job.
pub(super) fn stop_message<'a>(case: &Case<'a>) -> Option<&'a Quote> {
    case.evidence
        .messages
        .iter()
        .find(|message| message.cause == Some(Cause::TimeLimit))
        .map(|message| &message.quotes[0])
}

/// A warning of `cause` that can bring a job to a halt, and was its last word before the limit.
pub(super) fn stalled_by(cause: Cause, finding: &Finding, case: &Case) -> Option<Finding> {
    let is_stop = matches!(finding.cause, Cause::TimeLimit | Cause::Deadlock) && case.is_from_text();
    // A collective's own timeout stops a job too.
    let timeout = || finding.evidence.first().filter(|_| finding.confidence > Confidence::Low);
    let stop = case.place(stop_message(case).or_else(timeout).filter(|_| is_stop)?);
    let warning = case.messages(Role::Warning).find(|warning| {
        let place = case.place(&warning.quotes[0]);
        (warning.cause, warning.fact("stalls")) == (Some(cause), Some("job"))
            && stop.is_later_in_episode(place)
            && case.output_after(warning, stop) == 0
    })?;
    let summary = format!("{}, and the job printed nothing more until its time ran out", warning.summary);
    Some(finding.clone().recast(cause, Confidence::Medium, summary).citing(&warning.quotes[0]))
}

fn is_schedulers(quote: &Quote) -> bool {
    let text = quote.text.to_ascii_lowercase();
    ["pbs", "slurm", "srun", "lsf", "flux"].iter().any(|name| text.contains(name))
}
