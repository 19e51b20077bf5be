//! The evidence isn't enough. The finding lists the suspects, and the command that would settle it.

use fabtrace_record::{Access, Ending, FaultKind, Signal, file_name};

use super::advice::{as_rank, rerun_under_fabtrace};
use super::standstill::Standstill;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Message, Remark, Scheduler, Setup};
use crate::finding::{Confidence, Facts, Finding, Remedy};
use crate::rules::Role;

pub(super) const NO_REASON: &str = ", and the evidence does not say why";

pub(super) struct Unknown;

impl Reasoning for Unknown {
    /// A rank that went without a word.
    fn job(&self, case: &Case) -> Option<Finding> {
        let mut finding = Finding::new(
            Cause::Unknown,
            Confidence::Low,
            format!("a rank vanished, as after SIGKILL{NO_REASON}"),
        );
        finding.suspects = suspects(Signal::KILL).to_vec();
        for process in case.processes.iter().filter(|process| process.record.ending == Some(Ending::Vanished))
        {
            if finding.witnesses.is_empty() {
                finding.evidence.extend_from_slice(case.quotes(process));
            }
            case.include(&mut finding, process);
        }
        if finding.witnesses.is_empty() {
            let standstill = Standstill::of(case).filter(|standstill| standstill.is_recorded)?;
            let silent = standstill.silent.filter(|silent| *silent > 0)?;
            finding.summary = format!(
                "{silent} of the ranks ended without a word, and the rest were stopped: {}",
                standstill.describe()
            );
            standstill.cite(case, &mut finding, |_| true);
            finding.ranks = standstill.silent_ranks();
            finding.facts = Facts::default();
        }
        Some(finding)
    }

    /// No cause stands for broken hardware. Programs abort over it, and their peers wait or lose them.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        use Cause::*;
        let may_follow = matches!(
            finding.cause,
            ApplicationAbort | LibraryBug | NetworkUnreachable | Deadlock | TimeLimit | Unknown
        ) || finding.confidence == Confidence::Low;
        let is_broken = |message: &&Message| {
            let place = case.place(&message.quotes[0]);
            message.fact("hardware") == Some("failed")
                && finding.evidence.first().is_some_and(|quote| case.place(quote).shares_episode(place))
        };
        let message = case.messages(Role::Symptom).find(is_broken).filter(|_| may_follow)?;
        let advice = "Tell the cluster's staff which node it was, and run the job again without that node.";
        Some(Finding {
            evidence: message.quotes.clone(),
            suspects: message.suspects.clone(),
            remedies: vec![Remedy::new(advice)],
            ..finding.clone().recast(Unknown, Confidence::Low, &message.summary)
        })
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        if finding.facts.signal == Some(Signal::BUS) && finding.suspects.is_empty() {
            let look = "Look for errors of the memory or the file system in that node's kernel log.";
            return vec![Remedy::new(look).run("dmesg -T | tail -n 50".to_owned())];
        }
        let mut remedies: Vec<_> =
            finding.suspects.iter().filter_map(|suspect| test(*suspect, setup)).collect();
        remedies.dedup_by(|one, other| one.command == other.command);
        remedies.truncate(2);
        if remedies.is_empty() && setup.has_output && !finding.evidence.is_empty() {
            let look = "In the job's working folder, look for the first error in its other files.";
            remedies
                .push(Remedy::new(look).run("grep -r -I -n -i -m 3 -E 'error|fatal|abort' . | head -n 50"));
        }
        let is_fault =
            finding.facts.signal.is_some_and(|signal| [Signal::SEGV, Signal::BUS].contains(&signal));
        if setup.is_under_run && is_fault && finding.witnesses.is_empty() {
            let text = "No record shows the fault, as when its thread blocks the signal. Allow a core dump, run the \
                        job again, and give the core to `fabtrace triage`.";
            remedies.insert(0, Remedy::new(text).run("ulimit -c unlimited".to_owned()));
        } else if setup.is_under_run {
            remedies.push(Remedy::new(
                "Read the end of the job's output: it holds no message that fabtrace knows.",
            ));
        } else if finding.suspects.first() == Some(&Cause::OutOfMemory) {
            remedies.push(rerun_under_fabtrace());
        } else if !setup.has_output && !finding.witnesses.is_empty() && finding.facts.signal.is_none() {
            let text = "MPI prints its reason. Give `fabtrace triage` the job's output too.";
            remedies.insert(0, Remedy::new(text));
        } else {
            remedies.insert(0, rerun_under_fabtrace());
        }
        remedies
    }
}

/// What would confirm a suspect or rule it out.
fn test(suspect: Cause, setup: &Setup) -> Option<Remedy> {
    let (what, command) = match suspect {
        Cause::OutOfMemory => (
            "Ask whether memory ran out.",
            accounting(setup).unwrap_or("dmesg -T | grep -i -E 'out of memory|oom-kill'").to_owned(),
        ),
        Cause::StackOverflow => {
            ("To rule out a stack overflow, run it again after this.", "ulimit -s unlimited".to_owned())
        }
        Cause::ShmExhausted => ("See whether shared memory is full.", as_rank("df -h /dev/shm", setup)),
        Cause::MemlockLimit => {
            ("See how much memory the ranks may lock.", as_rank("sh -c 'ulimit -l'", setup))
        }
        Cause::ProviderUnavailable => ("See which fabrics a compute node offers.", as_rank("fi_info", setup)),
        Cause::LaunchConfig | Cause::NetworkUnreachable => {
            ("See whether anything can be launched.", as_rank("hostname", setup))
        }
        Cause::TimeLimit => ("Ask the scheduler why the job ended.", accounting(setup)?.to_owned()),
        _ => return None,
    };
    Some(Remedy::new(what).run(command))
}

/// Lists the user's latest jobs, with how each ended and what it used.
fn accounting(setup: &Setup) -> Option<&'static str> {
    match setup.scheduler? {
        Scheduler::Slurm => Some("sacct -S now-1day -o JobID,State,Elapsed,Timelimit,MaxRSS,ReqMem"),
        Scheduler::Pbs => Some("qstat -xf $(qselect -x -u \"$USER\" | tail -n 1)"),
        Scheduler::Lsf => Some("bjobs -d -l"),
        Scheduler::GridEngine => Some("qacct -o \"$USER\" -d 1 -j"),
        Scheduler::Flux => Some("flux jobs -a"),
    }
}

/// For a bus error at a sound address, which says nothing about the code that it struck.
pub(super) fn lost_page(crash: &Crash) -> Option<Finding> {
    let fault = crash.fault;
    let is_binary = |path: &&str| {
        fault.access == Some(Access::Execute)
            || file_name(path).split(['.', ' ']).skip(1).any(|part| part == "so")
    };
    let summary = if fault.is_hardware_error() {
        "the node's memory had an error that the hardware could not correct; the program itself did not fault"
            .to_owned()
    } else {
        let path = fault.mapping.as_ref()?.path.as_deref().filter(|_| fault.signal == Signal::BUS);
        format!(
            "a page of {} could not be read: the file was overwritten while the job ran, or its file system failed",
            path.filter(is_binary)?
        )
    };
    let mut finding = Finding::new(Cause::Unknown, Confidence::Low, summary);
    finding.facts.signal = Some(Signal::BUS);
    Some(finding)
}

/// For a crash that no cause claims.
pub(super) fn crash(crash: &Crash) -> Finding {
    let signal = crash.fault.signal;
    if crash.is(FaultKind::Sent) {
        let sender = match (crash.fault.sender, crash.fault.code.as_deref()) {
            (Some(pid), _) => format!("process {pid}"),
            (None, Some("SI_TIMER")) => "one of the process's timers".to_owned(),
            (None, _) => "another process".to_owned(),
        };
        let summary = format!("{sender} sent {signal}; the program itself did not fault");
        let mut finding = Finding::new(Cause::Unknown, Confidence::Low, summary);
        finding.facts.signal = Some(signal);
        finding.suspects = suspects(Signal::TERM).to_vec();
        return finding;
    }
    let summary = format!("a process died of {signal}{}{NO_REASON}", crash.place());
    Finding {
        suspects: suspects(signal).to_vec(),
        culprit: None,
        ..crash.finding(Cause::Unknown, Confidence::Low, summary)
    }
}

/// For a job of which nothing suggests a cause. It quotes the most telling line.
pub fn without_candidate(case: &Case) -> Finding {
    let message = case.messages(Role::Symptom).chain(case.messages(Role::Aftermath)).next();
    let complaint = case.complaints().next_back();
    let warning = case.messages(Role::Warning).next_back();
    let summary = match message {
        Some(message) => format!("{}{NO_REASON}", message.summary),
        None if complaint.is_some() || case.remark(Remark::Fails).is_some() => {
            format!("something failed{NO_REASON}")
        }
        None if let Some(warning) = warning => format!("the input shows only a warning: {}", warning.summary),
        None => "the input shows neither a failure nor a job that ran".to_owned(),
    };
    let mut finding = Finding::new(Cause::Unknown, Confidence::Low, summary);
    finding.evidence.extend(complaint.cloned());
    if let Some(message) = message {
        finding.evidence.extend_from_slice(&message.quotes);
        finding.ranks.clone_from(&message.ranks);
    }
    finding.suspects = case.suspects().collect();
    if let Some(warning) = warning.filter(|_| finding.evidence.is_empty()) {
        finding.evidence.clone_from(&warning.quotes);
        finding.suspects.extend(&warning.suspects);
    } else if finding.suspects.is_empty() && !finding.evidence.is_empty() {
        finding.suspects = vec![Cause::ApplicationAbort, Cause::OutOfMemory];
    }
    finding
}

fn suspects(signal: Signal) -> &'static [Cause] {
    match signal {
        Signal::SEGV => &[Cause::MemoryFault, Cause::StackOverflow, Cause::LibraryBug, Cause::AbiMismatch],
        Signal::BUS => &[Cause::ShmExhausted, Cause::MemoryFault, Cause::OutOfMemory],
        Signal::ABRT | Signal::TRAP => &[Cause::ApplicationAbort, Cause::MemoryFault, Cause::LibraryBug],
        Signal::KILL => &[Cause::OutOfMemory, Cause::TimeLimit],
        // The process at the other end has gone.
        Signal::PIPE => &[Cause::ApplicationAbort, Cause::OutOfMemory, Cause::FabricLinkError],
        _ => &[Cause::TimeLimit, Cause::Deadlock],
    }
}
