//! The job as a whole: which ranks ended how, which failed first, and what sets those apart.

mod differences;
mod place;
pub mod ranges;

use std::collections::HashMap;

use fabtrace_record::{Ending, Frame, Record};
use serde::Serialize;

pub use self::differences::Difference;
pub use self::place::{function, source, without_start_up};
use crate::cause::Cause;
use crate::evidence::{self, Evidence, Process};
use crate::finding::Diagnosis;

#[derive(Clone, Debug, Serialize)]
pub struct Job {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many ranks the launcher started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hosts: String,
    /// Those of the ranks that the verdict is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failed_hosts: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<Member>,
    /// The verdict's first, and within each role the largest first.
    pub groups: Vec<Group>,
    /// The ranks of which no input says anything.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unrecorded_ranks: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
}

/// Processes that ended in the same way at the same place.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub count: usize,
    pub ranks: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hosts: String,
    /// How and where they ended.
    pub summary: String,
    /// In a deadlock: these few are not where the others are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub odd: bool,
    /// Innermost first. That of a waiting rank starts at its MPI call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    #[serde(skip)]
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The verdict is about it.
    Failed,
    /// One of the other findings is.
    AlsoFailed,
    /// It was ended with the job.
    Aftermath,
    Running,
    Finished,
}

#[derive(Clone, Debug, Serialize)]
pub struct Member {
    pub rank: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_ns: Option<u64>,
}

/// One record, and the ranks that it stands for.
struct Class<'a> {
    record: &'a Record,
    role: Role,
    cause: Option<Cause>,
    members: Vec<Member>,
}

impl Job {
    /// `None` if no input tells of a rank.
    pub fn of(diagnosis: &Diagnosis, evidence: &Evidence) -> Option<Self> {
        let processes = evidence::processes(&evidence.witnesses);
        let classes = classes(&processes, diagnosis, evidence);
        let identities = || classes.iter().map(|class| &class.record.process);
        let members = || classes.iter().flat_map(|class| &class.members);
        let failed =
            || classes.iter().filter(|class| class.role == Role::Failed).flat_map(|class| &class.members);
        members().next()?;
        let size = identities().filter_map(|identity| identity.size).max();
        let unrecorded_ranks = ranges::missing_ranks(members().map(|member| member.rank), size.unwrap_or(0));
        // In a hang all are stopped at once, so none is first.
        let has_first = !matches!(diagnosis.verdict.cause, Cause::Deadlock | Cause::TimeLimit);
        let timed = failed().filter(|member| has_first && member.ended_ns.is_some());
        Some(Self {
            name: identities().find_map(|identity| identity.job.clone()),
            size,
            hosts: hosts_of(members()),
            failed_hosts: hosts_of(failed()),
            first_failure: timed.min_by_key(|member| member.ended_ns).cloned(),
            groups: groups(&classes),
            differences: differences::find(&classes, &diagnosis.verdict, unrecorded_ranks.is_empty()),
            unrecorded_ranks,
        })
    }
}

fn classes<'a>(processes: &'a [Process], diagnosis: &Diagnosis, evidence: &Evidence) -> Vec<Class<'a>> {
    let others = diagnosis.other_findings.iter().rev().map(|finding| (Role::AlsoFailed, finding));
    let findings = others.chain([(Role::Failed, &diagnosis.verdict)]);
    let (mut by_witness, mut by_rank) = (HashMap::new(), HashMap::new());
    for (role, finding) in findings.filter(|(_, finding)| finding.cause != Cause::NoFailure) {
        by_witness.extend(finding.witnesses.iter().map(|&index| (index, (role, finding.cause))));
        if finding.witnesses.is_empty() {
            by_rank.extend(finding.ranks.iter().map(|&rank| (rank, (role, finding.cause))));
        }
    }
    let twins = |index: &usize| &evidence.witnesses[*index].twins;
    let class = |process: &'a Process| {
        let record = &*process.record;
        let rank = record.process.rank?;
        let finding = process.witnesses.iter().find_map(|index| by_witness.get(index)).or(by_rank.get(&rank));
        let role = finding.map_or_else(|| Role::by_ending(record.ending), |(role, _)| *role);
        let twins = process.witnesses.iter().flat_map(twins).map(|twin| (&twin.process, twin.ended_ns));
        let members = [(&record.process, record.ended_ns)].into_iter().chain(twins).filter_map(
            |(identity, ended_ns)| {
                Some(Member { rank: identity.rank?, host: identity.host.clone(), ended_ns })
            },
        );
        Some(Class { record, role, cause: finding.map(|(_, cause)| *cause), members: members.collect() })
    };
    processes.iter().filter_map(class).collect()
}

impl Role {
    fn by_ending(ending: Option<Ending>) -> Self {
        match ending {
            Some(Ending::Exited { status: 0 }) => Self::Finished,
            Some(Ending::Running) => Self::Running,
            _ => Self::Aftermath,
        }
    }
}

fn groups(classes: &[Class]) -> Vec<Group> {
    let place_of = |class: &Class| {
        let stack = place::telling_stack(class.record);
        (place::summary(class.record, &stack), stack)
    };
    let places: Vec<_> = classes.iter().map(place_of).collect();
    // The keys borrow: a table frees its own in no order, which scatters the heap of a large job.
    let mut known = HashMap::with_capacity(classes.len());
    let number = |(class, (summary, stack)): (&Class, _)| {
        let next = known.len();
        *known.entry((class.role, class.cause, summary, place::Key(stack))).or_insert(next)
    };
    let numbers: Vec<_> =
        classes.iter().zip(places.iter().map(|(summary, stack)| (summary, &stack[..]))).map(number).collect();
    let mut groups: Vec<Group> = Vec::new();
    for ((&Class { role, cause, ref members, .. }, (summary, stack)), number) in
        classes.iter().zip(places).zip(numbers)
    {
        if number == groups.len() {
            let (ranks, hosts, members) = (String::new(), String::new(), members.clone());
            groups.push(Group { role, cause, count: 0, ranks, hosts, summary, odd: false, stack, members });
        } else {
            groups[number].members.extend_from_slice(members);
        }
    }
    for group in &mut groups {
        group.members.sort_by_key(|member| member.rank);
        group.count = group.members.len();
        group.ranks = ranges::ranks(group.members.iter().map(|member| member.rank));
        group.hosts = hosts_of(&group.members);
    }
    groups.sort_by_key(|group| (group.role, usize::MAX - group.count, group.members[0].rank));
    if groups[0].cause == Some(Cause::Deadlock) {
        let smallest = groups.iter().map(|group| group.count).min().unwrap_or_default();
        let has_others = groups.len() > 1;
        if let [odd] = &mut groups.iter_mut().filter(|group| group.count == smallest).collect::<Vec<_>>()[..]
        {
            odd.odd = has_others;
        }
    }
    groups
}

fn hosts_of<'a>(members: impl IntoIterator<Item = &'a Member>) -> String {
    ranges::hosts(members.into_iter().filter_map(|member| member.host.as_deref()))
}
