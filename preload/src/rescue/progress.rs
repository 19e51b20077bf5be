//! Leaves the proof that `fabtrace run --rescue` needs before it may start a job again.

use std::os::unix::process::parent_id;
use std::panic::catch_unwind;

use fabtrace_record::launch;
use fabtrace_record::progress::{EXTENSION, Milestone, VARIABLE};

use crate::crash::{identity, output};
use crate::signals::cancellation;
use crate::{environment, errno, next};

fn note(milestone: impl FnOnce(Option<(u32, u32)>) -> Option<Milestone> + std::panic::UnwindSafe) {
    if environment::get(VARIABLE).is_some() {
        let write = || {
            let variables = environment::of_the_job();
            let launched = launch::identify(&variables);
            let line = serde_json::to_string(&milestone(launched.rank.zip(launched.size))?).ok()? + "\n";
            output::append(&identity::of_this_process(&variables), EXTENSION, line.as_bytes()).ok()
        };
        let _cancellation = cancellation::Postponed::new();
        catch_unwind(write).ok();
    }
}

/// As a program starts. With its MPI linked statically, a rank would pass `MPI_Init` unseen.
pub fn note_program() {
    note(|place| match place {
        Some(_) if next::Next::new(c"MPI_Init").address().is_null() => Some(Milestone::Launched),
        Some((rank, size)) => Some(Milestone::Watched { rank, size }),
        None if is_launcher("self") && is_launcher(&parent_id().to_string()) => Some(Milestone::Launched),
        None if is_launcher("self") => Some(Milestone::Launcher { pid: std::process::id() }),
        None => {
            (environment::get(VARIABLE)? == parent_id().to_string().as_bytes()).then_some(Milestone::Heard)
        }
    });
}

fn is_launcher(process: &str) -> bool {
    std::fs::read_link(format!("/proc/{process}/exe"))
        .is_ok_and(|path| launch::is_launcher(&path.to_string_lossy()))
}

/// Whoever opens an MPI itself can look `MPI_Init` up in it, past our hook.
pub fn note_opening(path: &[u8]) {
    if path.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libmpi")) {
        let _errno = errno::Saved::new();
        note_started();
    }
}

pub(super) fn note_watched() {
    note(|place| place.map(|(rank, size)| Milestone::Watched { rank, size }));
}

pub fn note_started() {
    note(|_| Some(Milestone::Started));
}
