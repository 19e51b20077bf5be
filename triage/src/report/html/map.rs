//! The hosts of a job, each with its ranks by outcome.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::job::ranges::{self, Numbered};
use crate::job::{Job, Member, Role};

/// Up to so many ranks, each is a cell of its own. Past that, a host is a bar with a part for each group.
const RANKS_IN_CELLS: usize = 256;
/// Up to so many hosts, each shows its name.
const HOSTS_NAMED: usize = 320;

#[derive(Serialize)]
pub struct Map<'a> {
    style: &'static str,
    ranks: usize,
    hosts: Vec<Host<'a>>,
    /// How many ranks have each role.
    legend: Vec<(Role, usize)>,
}

#[derive(Serialize)]
struct Host<'a> {
    name: &'a str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
struct Part<'a> {
    role: Role,
    ranks: String,
    count: usize,
    summary: &'a str,
    has_first_failure: bool,
}

impl<'a> Map<'a> {
    pub fn of(job: &'a Job) -> Self {
        let ranks = job.groups.iter().map(|group| group.count).sum();
        let in_cells = ranks <= RANKS_IN_CELLS;
        let mut legend = BTreeMap::new();
        let mut hosts = BTreeMap::<_, Vec<(usize, &Member)>>::new();
        for (number, group) in job.groups.iter().enumerate() {
            *legend.entry(group.role).or_default() += group.count;
            for member in &group.members {
                let name = member.host.as_deref().unwrap_or("unknown host");
                let Numbered { stem, digits, .. } = Numbered::of(name);
                hosts.entry((stem, digits.len(), name)).or_default().push((number, member));
            }
        }
        let first = job.first_failure.as_ref().map(|first| first.rank);
        let part = |members: &[(usize, &Member)]| {
            let group = &job.groups[members[0].0];
            let is_uniform = members.iter().all(|(number, _)| *number == members[0].0);
            Part {
                role: group.role,
                ranks: ranges::abridged(&ranges::ranks(members.iter().map(|(_, member)| member.rank))),
                count: members.len(),
                summary: if is_uniform { &group.summary } else { "in several places" },
                has_first_failure: members.iter().any(|(_, member)| Some(member.rank) == first),
            }
        };
        let style = match hosts.len() {
            _ if in_cells => "cells",
            ..=HOSTS_NAMED => "bars",
            _ => "dots",
        };
        let host = |((_, _, name), mut members): (_, Vec<(usize, &Member)>)| {
            if in_cells {
                members.sort_by_key(|(_, member)| member.rank);
            }
            let parts = members.chunk_by(|a, b| !in_cells && job.groups[a.0].role == job.groups[b.0].role);
            Host { name, parts: parts.map(part).collect() }
        };
        Self { style, ranks, hosts: hosts.into_iter().map(host).collect(), legend: Vec::from_iter(legend) }
    }
}
