//! Leaves the proof that `fabtrace run --rescue` needs before it may start a job again.

use std::os::unix::process::parent_id;
use std::panic::catch_unwind;

use fabtrace_record::launch;
use fabtrace_record::progress::{EXTENSION, Milestone, VARIABLE};

use crate::crash::{identity, output};
use crate::{environment, next};

fn note(milestone: impl FnOnce(Option<(u32, u32)>) -> Option<Milestone> + std::panic::UnwindSafe) {
    if environment::get(VARIABLE).is_some() {
        let write = || {
            let variables = environment::all();
            let launched = launch::identify(&variables);
            let line = serde_json::to_string(&milestone(launched.rank.zip(launched.size))?).ok()? + "\n";
            output::append(&identity::of_this_process(&variables), EXTENSION, line.as_bytes()).ok()
        };
        catch_unwind(write).ok();
    }
}

/// As a program starts. With its MPI linked statically, a rank would pass `MPI_Init` unseen.
pub fn note_program() {
    note(|place| match place {
        Some(_) if next::Next::new(c"MPI_Init").address().is_null() => Some(Milestone::Launched),
        Some((rank, size)) => Some(Milestone::Watched { rank, size }),
        None if launch::is_launcher(&std::env::current_exe().ok()?.to_string_lossy()) => {
            Some(Milestone::Launched)
        }
        None => {
            (environment::get(VARIABLE)? == parent_id().to_string().as_bytes()).then_some(Milestone::Heard)
        }
    });
}

pub(super) fn note_watched() {
    note(|place| place.map(|(rank, size)| Milestone::Watched { rank, size }));
}

pub(super) fn note_started() {
    note(|_| Some(Milestone::Started));
}
