//! The job hangs in communication.

use fabtrace_record::Ending;

use super::advice::plain_transport;
use super::standstill::{Activity, Standstill};
use super::time_limit::stop_message;
use super::{APPLICATION, Case, Place, Reasoning, calls};
use crate::cause::Cause;
use crate::evidence::{Message, Process, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct Deadlock;

impl Reasoning for Deadlock {
    fn job(&self, case: &Case) -> Option<Finding> {
        let remark = case.remark(Remark::Hangs);
        let Some(standstill) = Standstill::of(case).filter(Standstill::is_all_waiting) else {
            // A log also stops when a node dies under its job, or the program gives up.
            let is_loss =
                |end: &Message| end.signal().is_none() && end.suspects.contains(&Cause::OutOfMemory);
            let has_ended = case.messages(Role::Symptom).any(is_loss)
                || case.messages(Role::Cause).any(|error| error.cause == Some(Cause::ApplicationAbort));
            if case.remark(Remark::IsStuck).is_none() && has_ended {
                return None;
            }
            let suspects = vec![Cause::NetworkUnreachable, Cause::LibraryBug];
            let finding =
                Finding::new(Cause::Deadlock, Confidence::Low, "the report says that the job hangs");
            return Some(Finding { suspects, ..finding }.citing(remark?));
        };
        let confidence = if standstill.is_recorded {
            // A launcher also stops the waiting ranks when one dies without a word.
            match (standstill.silent, stop_message(case)) {
                (Some(0), _) => Confidence::High,
                (_, Some(_)) => Confidence::Medium,
                (None, None) => Confidence::Low,
                (Some(_), None) => return None,
            }
        } else if remark.is_some() {
            Confidence::Medium
        } else if case.remark(Remark::Crashes).is_none() && case.processes.iter().all(is_under_debugger) {
            Confidence::Low
        } else {
            return None;
        };
        let odd = standstill.odd().filter(|group| group.count == 1).and_then(|group| group.ranks.first());
        let odd = odd.map(|rank| format!("; rank {rank} is the odd one")).unwrap_or_default();
        let mut finding = Finding::new(
            Cause::Deadlock,
            confidence,
            format!("the job hangs in MPI: {}{odd}", standstill.describe()),
        );
        standstill.cite(case, &mut finding, |_| true);
        let is_starting = |activity: &Activity| matches!(activity, Activity::Waiting(Some(call)) if calls::starts_mpi(call));
        if standstill.groups.keys().all(is_starting) {
            finding.suspects = vec![Cause::NetworkUnreachable, Cause::LauncherMismatch];
        } else if standstill.is_recorded && standstill.is_in_step() {
            finding.confidence = finding.confidence.min(Confidence::Medium);
            finding.summary +=
                "; their calls match, so either the transport is stuck or the job was still at work";
        } else if standstill.is_recorded {
            finding.culprit = Some(APPLICATION.to_owned());
        }
        finding.evidence.extend(remark.or(stop_message(case)).cloned());
        Some(finding)
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        /// A debugger's own closing lines. After more, the job had gone on.
        const DETACHING: usize = 5;
        if finding.cause != Cause::TimeLimit {
            return None;
        }
        let is_last_seen = |process: &Process| {
            is_under_debugger(process)
                && case.output_between(case.place_of(process), Place::OUTSIDE) < DETACHING
        };
        let is_told = case.remark(Remark::IsStuck).is_some()
            || case.is_from_text() && case.processes.iter().any(is_last_seen);
        let Some(mut hang) = self.job(case).filter(|hang| hang.confidence > Confidence::Low || is_told)
        else {
            let summary = "the time limit ended a job that should have been done long before";
            let overdue = case.remark(Remark::IsOverdue).filter(|_| case.is_from_text())?;
            return Some(finding.clone().recast(Cause::Deadlock, Confidence::Low, summary).citing(overdue));
        };
        hang.confidence = hang.confidence.max(Confidence::Medium);
        hang.evidence.extend_from_slice(&finding.evidence);
        Some(hang)
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let compare = "Compare where the ranks wait. Each must call the same collectives in the same order, and each \
                       receive needs a send with its tag. Two blocking sends that face each other work only for small \
                       messages: use MPI_Sendrecv or MPI_Isend.";
        let look = "Run it under `fabtrace run --timeout SECONDS --`, which notes where each rank waits.";
        let mut remedies = vec![Remedy::new(compare)];
        remedies.extend(finding.ranks.is_empty().then(|| Remedy::new(look)));
        remedies.push(plain_transport("If the calls do match, try another transport.", setup));
        remedies
    }
}

fn is_under_debugger(process: &Process) -> bool {
    process.record.ending == Some(Ending::Running)
}
