//! How far a job came: what `fabtrace run --rescue` must know before it starts the job again.
//!
//! Processes append these lines to a file beside the records, which `run` reads and removes. It is no
//! stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// `run` sets it to its process id, to ask for the lines.
pub const VARIABLE: &str = "FABTRACE_PROGRESS";
pub const EXTENSION: &str = "progress";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Milestone {
    /// The command has the library and can write here, so that silence means something.
    Heard,
    /// Processes were started whose progress we may not see.
    Launched,
    /// A launcher that no other launcher started.
    Launcher { pid: u32 },
    /// This rank can't return from `MPI_Init` without saying so.
    Watched { rank: u32, size: u32 },
    /// A process has returned from `MPI_Init`.
    Started,
}

/// Whether it is certain that no process of the job returned from `MPI_Init`.
pub fn proves_no_start(milestones: &[Milestone]) -> bool {
    let (mut launchers, mut ranks, mut largest_size) = (BTreeSet::new(), BTreeSet::new(), 0);
    for &milestone in milestones {
        match milestone {
            Milestone::Heard => {}
            Milestone::Launched => largest_size = largest_size.max(1),
            Milestone::Launcher { pid } => {
                launchers.insert(pid);
                largest_size = largest_size.max(1);
            }
            Milestone::Watched { rank, size } => {
                ranks.insert(rank);
                largest_size = largest_size.max(size);
            }
            Milestone::Started => return false,
        }
    }
    // The ranks of one launch say nothing for those of another.
    !milestones.is_empty() && launchers.len() <= 1 && (0..largest_size).all(|rank| ranks.contains(&rank))
}

#[cfg(test)]
mod tests {
    use super::Milestone::{Heard, Launched, Launcher, Started, Watched};
    use super::proves_no_start;

    #[test]
    fn every_rank_must_be_accounted_for() {
        let [first, second] = [0, 1].map(|rank| Watched { rank, size: 2 });
        assert!(proves_no_start(&[Heard]) && proves_no_start(&[Launched, second, first]));
        for doubtful in [
            &[][..],
            &[Launched],
            &[Launched, first, first],
            &[first, second, Started],
            &[Launcher { pid: 1 }, Launcher { pid: 2 }, first, second],
        ] {
            assert!(!proves_no_start(doubtful), "{doubtful:?}");
        }
    }
}
