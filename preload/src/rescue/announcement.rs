//! A rescue is never silent: each rank writes a record, and one on each node prints a line.

use fabtrace_record::{Address, Ending, Process, Record, Rescue, summary};

use super::node::{self, Claim, Name};
use crate::crash::{self, capture, identity, output};
use crate::{environment, workspace};

/// Says what was done, on stderr and in a record. It needs the workspace.
pub fn announce(record: Record, rescue: Rescue) {
    // A trial's copy of the rank: the rank will meet the same itself.
    if crash::diversion().is_some() {
        return;
    }
    let kind = format!("{rescue:?}");
    let record = Record { ending: Some(Ending::Running), rescue: Some(rescue), ..record };
    if is_first_to_say(&record.process, &kind) {
        summary::lines(&record).iter().for_each(|line| output::print(line));
    }
    output::store(&record).ok();
}

pub fn print_once(line: &str) {
    if is_first_to_say(&identity::of_this_process(&environment::of_the_job()), line) {
        output::print(line);
    }
}

/// One rank of a node speaks for all. In doubt each does, and none relies on one whose words are thrown away.
fn is_first_to_say(process: &Process, what: &str) -> bool {
    let claim = process
        .job
        .as_ref()
        .filter(|_| output::is_heard())
        .and_then(|job| node::claim_for(job, Name::Line(what)));
    claim.is_none_or(Claim::keep)
}

/// For a rescue outside a signal handler. `crash` is what a trial died of.
pub fn announce_now(rescue: &Rescue, crash: Option<&Record>) {
    workspace::enter(|memory| {
        let own = capture::record(memory, Ending::Running, Address(0), None);
        let record = match crash {
            Some(crash) => Record { process: own.process, ..crash.clone() },
            None => own,
        };
        announce(record, rescue.clone());
    });
}
