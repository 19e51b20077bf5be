//! Where each rank was when the job was stopped, or when a debugger looked at it.

use std::collections::{BTreeMap, HashSet};

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::{Ending, Phase, Record};

use super::{Case, calls};
use crate::evidence::{Origin, Process, Quote};
use crate::finding::Finding;
use crate::job::ranges;

/// What a rank was doing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Inside this MPI call, or inside MPI if the stack doesn't name it.
    Waiting(Option<String>),
    Computing,
    /// It had ended with status 0.
    Gone,
}

#[derive(Default)]
pub struct Group<'a> {
    pub processes: Vec<&'a Process<'a>>,
    pub ranks: Vec<u32>,
    pub count: usize,
}

pub struct Standstill<'a> {
    pub groups: BTreeMap<Activity, Group<'a>>,
    /// How many of the job's ranks left no word, if its size is known.
    pub silent: Option<usize>,
    /// Whether the ranks wrote it down themselves, rather than a text showing some of them.
    pub is_recorded: bool,
}

impl<'a> Standstill<'a> {
    /// `None` if no rank was stopped, or if one failed by itself and the others were stopped for it.
    pub fn of(case: &'a Case) -> Option<Self> {
        let is_recorded = case.processes.iter().any(|process| case.origin(process) != Origin::Log);
        let is_stopped = |record: &&Record| matches!(record.ending, Some(Ending::Stopped { .. }));
        let records = case.processes.iter().map(|process| &*process.record);
        let first_stop = records.filter(is_stopped).filter_map(|record| record.ended_ns).min();
        // A launcher may crash as it clears up, and so may a rank's helper.
        let is_aftermath = |record: &Record| {
            record.process.rank.is_none()
                && first_stop.zip(record.ended_ns).is_some_and(|(stop, ended)| stop < ended)
        };
        let mut groups: BTreeMap<_, Group> = BTreeMap::new();
        for process in
            case.processes.iter().filter(|process| is_recorded == (case.origin(process) != Origin::Log))
        {
            let activity = match process.record.ending {
                Some(Ending::Stopped { .. } | Ending::Running) if process.record.stack.is_empty() => continue,
                Some(Ending::Stopped { .. } | Ending::Running) => activity(&process.record),
                Some(Ending::Exited { status: 0 })
                    if process.record.process.phase != Some(Phase::Running) =>
                {
                    Activity::Gone
                }
                Some(Ending::Vanished) | None => continue,
                Some(_) if is_aftermath(&process.record) => continue,
                Some(_) => return None,
            };
            let group = groups.entry(activity).or_default();
            group.processes.push(process);
            group.ranks.extend(case.ranks(process));
            group.count += case.evidence.witnesses[process.witnesses[0]].processes().count();
        }
        groups.values_mut().for_each(|group| group.ranks.sort_unstable());
        let heard: usize = groups.values().map(|group| group.count).sum();
        let size = case.processes.iter().find_map(|process| process.record.process.size);
        let silent = size.map(|size| (size as usize).saturating_sub(heard));
        groups.keys().any(|activity| *activity != Activity::Gone).then_some(Self {
            groups,
            silent,
            is_recorded,
        })
    }

    pub fn silent_ranks(&self) -> Vec<u32> {
        /// More than any machine has: a damaged record's size must not fill the memory.
        const MOST: usize = 1 << 24;
        let heard: HashSet<_> = self.groups.values().flat_map(|group| &group.ranks).collect();
        let size = (heard.len() + self.silent.unwrap_or(0)).min(MOST) as u32;
        (0..size).filter(|rank| !heard.contains(rank)).collect()
    }

    pub fn is_all_waiting(&self) -> bool {
        !self.groups.contains_key(&Activity::Computing)
    }

    /// Whether all ranks are in one collective, called from one place. Their calls match, then.
    pub fn is_in_step(&self) -> bool {
        const COLLECTIVES: [&str; 7] =
            ["barrier", "bcast", "reduce", "gather", "scatter", "alltoall", "scan"];
        let mut groups = self.groups.iter();
        let (Some((Activity::Waiting(Some(call)), group)), None) = (groups.next(), groups.next()) else {
            return false;
        };
        let place = |process: &&Process| calls::caller(&process.record).map(|frame| frame.offset);
        COLLECTIVES.iter().any(|word| call.to_ascii_lowercase().contains(word))
            && group.processes.iter().map(place).collect::<HashSet<_>>().len() == 1
    }

    /// The one group that is smaller than every other.
    pub fn odd(&self) -> Option<&Group<'a>> {
        let smallest = self.groups.values().min_by_key(|group| group.count)?;
        let as_small = self.groups.values().filter(|group| group.count == smallest.count).count();
        (self.groups.len() > 1 && as_small == 1).then_some(smallest)
    }

    /// `rank 0 waits in MPI_Recv, ranks 1-3 wait in MPI_Barrier`, the smallest group first.
    pub fn describe(&self) -> String {
        const SHOWN: usize = 4;
        let sentences: Vec<_> = self
            .by_size()
            .into_iter()
            .take(SHOWN)
            .map(|(activity, group)| sentence(activity, group))
            .collect();
        sentences.join(", ") + if self.groups.len() > SHOWN { ", ..." } else { "" }
    }

    fn by_size(&self) -> Vec<(&Activity, &Group<'a>)> {
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|(_, group)| group.count);
        groups
    }

    /// Adds the groups that pass the test to a finding, with a line of evidence for each.
    pub fn cite(&self, case: &Case, finding: &mut Finding, test: impl Fn(&Activity) -> bool) {
        for (activity, group) in self.by_size().into_iter().filter(|(activity, _)| test(activity)) {
            let first = group.processes[0];
            let quotes = case.quotes(first);
            if self.is_recorded {
                let caller = calls::caller(&first.record).and_then(super::crash::describe);
                let text = sentence(activity, group)
                    + &caller.map(|frame| format!(", at {frame}")).unwrap_or_default();
                finding.evidence.extend(quotes.first().map(|quote| Quote { text, ..quote.clone() }));
            } else {
                finding.evidence.extend_from_slice(quotes);
            }
            if finding.witnesses.is_empty() {
                super::locate_caller(&mut finding.facts, &first.record);
                if let Activity::Waiting(call) = activity {
                    finding.facts.call.clone_from(call);
                }
            }
            group.processes.iter().for_each(|process| case.include(finding, process));
        }
    }
}

fn activity(record: &Record) -> Activity {
    let hooked = record.active_calls.iter().find(|call| call.starts_with("MPI_")).cloned();
    match hooked.or_else(|| calls::outermost_mpi(record)) {
        // A loop that reads the clock or reads a file is not waiting for its peers.
        Some(call) if call == "MPI_Wtime" || call.starts_with("MPI_File_") && !call.ends_with("_all") => {
            Activity::Computing
        }
        Some(call) => Activity::Waiting(Some(call)),
        None if matches!(blame(&record.stack), Some((_, Owner::Communication))) => Activity::Waiting(None),
        None => Activity::Computing,
    }
}

fn sentence(activity: &Activity, group: &Group) -> String {
    let who = match group.ranks.as_slice() {
        [] if group.count == 1 => "a process".to_owned(),
        [] => format!("{} processes", group.count),
        [rank] => format!("rank {rank}"),
        ranks => format!("ranks {}", ranges::ranks(ranks.iter().copied())),
    };
    let (one, many) = match activity {
        Activity::Waiting(_) => ("waits", "wait"),
        Activity::Computing => ("was computing", "were computing"),
        Activity::Gone => ("has already ended", "have already ended"),
    };
    let place = match activity {
        Activity::Waiting(call) => format!(" in {}", call.as_deref().unwrap_or("MPI")),
        _ => String::new(),
    };
    format!("{who} {}{place}", if group.count == 1 { one } else { many })
}
