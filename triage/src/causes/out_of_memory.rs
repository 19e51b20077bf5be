//! Host or GPU memory ran out.

use fabtrace_record::Signal;

use super::{Case, Crash, Reasoning, put_down_to};
use crate::cause::Cause;
use crate::evidence::{Quote, Remark, Scheduler, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

const SMALL_SPACE: u64 = 8 << 30;

pub struct OutOfMemory;

impl Reasoning for OutOfMemory {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        let mut helpers = crash.helpers().iter().filter_map(|frame| frame.function.as_deref());
        let is_new = |function: &str| {
            ["operator new", "_Znwm", "_Znam", "throw_bad_alloc"].iter().any(|name| function.contains(name))
        };
        // Beneath `new`, the allocator aborts over a damaged heap. `new` itself throws when there is no memory.
        let is_thrown = crash.is_deliberate()
            && crash.fault.message.is_none()
            && helpers.clone().any(|name| name.contains("cxa_throw"));
        if is_thrown && helpers.any(is_new) {
            let summary = format!("an allocation failed{}, and nothing caught std::bad_alloc", crash.place());
            return Some(crash.finding(Cause::OutOfMemory, Confidence::High, summary));
        }
        let hints = [
            (Remark::DependsOnSize, "only large cases fail"),
            (Remark::NamesMemory, "the report speaks of memory"),
        ];
        let hint = hints.into_iter().find_map(|(remark, why)| Some((case.remark(remark)?, why)));
        let (remark, why) = hint.filter(|_| crash.is_only(Signal::KILL))?;
        let summary = format!("a process got SIGKILL, as the kernel sends when memory runs out, and {why}");
        Some(crash.finding(Cause::OutOfMemory, Confidence::Low, summary).citing(remark))
    }

    /// A limit on address space brings about a lack of memory, and ranks that lose a peer for no reason given.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        if finding.cause == Cause::ShmExhausted {
            return refused_mapping(finding, case).or_else(|| limited_mapping(finding, case));
        }
        if finding.cause == Cause::OutOfMemory && !is_of_gpu(finding) && !is_kill(finding, case) {
            return Some(blame_limit(finding.clone(), &case.limit_within("as", SMALL_SPACE)?));
        }
        let is_loss = matches!(finding.cause, Cause::Unknown | Cause::LibraryBug)
            && finding.confidence < Confidence::High;
        let quote = self.support(case).filter(|_| is_loss && finding.facts.signal != Some(Signal::SEGV))?;
        let summary = format!("memory is short, which may be behind this: {}", finding.summary);
        Some(finding.clone().recast(Cause::OutOfMemory, Confidence::Low, summary).citing(&quote))
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        case.remark(Remark::MemoryIsTight).cloned().or_else(|| case.limit_within("as", SMALL_SPACE))
    }

    /// No program means to ask for exabytes. Such a size is a negative or unset number, or one of another width.
    fn is_in_doubt(&self, finding: &Finding, _: &Case) -> bool {
        let is_absurd = |word: &str| word.parse::<u64>().is_ok_and(|bytes| bytes >= 1 << 60);
        finding.evidence.iter().any(|quote| quote.text.split([' ', '=', ':', '(', ')', ',']).any(is_absurd))
    }

    fn yields_remedies(&self, finding: &Finding) -> bool {
        is_of_gpu(finding)
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        if is_of_gpu(finding) {
            let spread = "Use more GPUs or a smaller case, and check that the ranks of a node do not all take the first GPU.";
            return vec![Remedy::new(spread)];
        }
        let option = match setup.scheduler {
            Some(Scheduler::Slurm) => " (`--mem=` or `--mem-per-cpu=`)",
            Some(Scheduler::Pbs) => " (`-l mem=`)",
            Some(Scheduler::Lsf) => " (`-M`)",
            Some(Scheduler::GridEngine) => " (`-l h_vmem=`)",
            _ => "",
        };
        vec![
            Remedy::new(format!(
                "Ask for more memory{option}, or put fewer ranks on each node and use more nodes."
            )),
            Remedy::new(
                "If the use grows with time, look for a leak. If one request is absurdly large, look for a wrong size.",
            ),
        ]
    }
}

fn is_of_gpu(finding: &Finding) -> bool {
    let summary = finding.summary.to_ascii_lowercase();
    ["gpu", "cuda", "device"].iter().any(|word| summary.contains(word))
}

/// A limit on address space makes requests fail. It kills nothing.
fn is_kill(finding: &Finding, case: &Case) -> bool {
    let mut kills = case.evidence.messages.iter().filter(|message| message.fact("killed").is_some());
    finding.facts.signal == Some(Signal::KILL) || kills.any(|message| message.grounds(finding))
}

fn blame_limit(finding: Finding, limit: &Quote) -> Finding {
    let mut finding = finding.citing(limit);
    let lift = Remedy::new("Lift the limit on address space before the launcher.");
    finding.remedies.insert(0, lift.run("ulimit -v \"$(ulimit -Hv)\""));
    finding
}

/// Libraries blame shared memory when they cannot map it, but a full /dev/shm never makes `mmap` give ENOMEM.
fn refused_mapping(finding: &Finding, case: &Case) -> Option<Finding> {
    let refusal = case.messages(Role::Cause).find(|message| message.fact("call") == Some("mmap"))?;
    put_down_to(refusal, finding)
}

/// The same where the library gives no errno, and the text shows a limit.
fn limited_mapping(finding: &Finding, case: &Case) -> Option<Finding> {
    let is_open = finding.confidence < Confidence::High && finding.suspects.contains(&Cause::OutOfMemory);
    let limit = case.limit_within("as", SMALL_SPACE).filter(|_| is_open)?;
    let summary = "MPI could not map its shared memory into a limited address space";
    Some(blame_limit(finding.clone().recast(Cause::OutOfMemory, Confidence::Low, summary), &limit))
}
