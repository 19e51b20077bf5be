//! The stack limit was hit.

use fabtrace_record::FaultKind;

use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Confidence, Finding, Remedy};

pub struct StackOverflow;

impl Reasoning for StackOverflow {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        if !crash.is(FaultKind::StackOverflow) {
            return None;
        }
        let process = &crash.record.process;
        let is_other_thread = process.thread.zip(process.pid).is_some_and(|(thread, pid)| thread != pid);
        let stack = match crash.record.limits.get("stack").and_then(|limit| limit.soft) {
            _ if is_other_thread => "a thread's stack".to_owned(),
            Some(bytes) => format!("the stack, limited to {} KiB,", bytes / 1024),
            None => "the stack".to_owned(),
        };
        Some(crash.finding(
            Cause::StackOverflow,
            Confidence::High,
            format!("{stack} overflowed{}", crash.place()),
        ))
    }

    fn remedies(&self, _: &Finding, _: &Setup) -> Vec<Remedy> {
        vec![
            Remedy::new("Lift the limit in the job script, before the launcher.").run("ulimit -s unlimited"),
            Remedy::new("OpenMP's threads have a limit of their own.").set("OMP_STACKSIZE", "512M"),
            Remedy::new(
                "Or keep large arrays off the stack (allocatable, malloc, -heap-arrays, -fno-stack-arrays). \
                 If one function fills the stack, end its recursion: no limit is enough for that.",
            ),
        ]
    }
}
