//! The stacks of all ranks, merged from `main` inwards.

use fabtrace_record::{Frame, file_name};
use serde::Serialize;

use crate::job::{self, Group, Job, Role, ranges};

/// The tree takes the groups that matter most, which come first.
const GROUPS: usize = 48;

/// Frames that the same ranks pass through, and the ways on from there.
#[derive(Serialize)]
pub struct Branch {
    role: Role,
    ranks: String,
    count: usize,
    /// Function, source line and module, outermost first.
    frames: Vec<[String; 3]>,
    branches: Vec<Branch>,
}

/// Nothing, unless there are different stacks to merge.
pub fn of(job: &Job) -> Vec<Branch> {
    let groups: Vec<_> = job.groups.iter().filter(|group| !group.stack.is_empty()).take(GROUPS).collect();
    if groups.len() > 1 { branches(&groups, 0) } else { Vec::new() }
}

/// The ways on for `groups`, which share their outermost `depth` frames.
fn branches(groups: &[&Group], depth: usize) -> Vec<Branch> {
    let mut ways: Vec<Vec<&Group>> = Vec::new();
    for &group in groups.iter().filter(|group| group.stack.len() > depth) {
        match ways.iter_mut().find(|way| frame(way[0], depth) == frame(group, depth)) {
            Some(way) => way.push(group),
            None => ways.push(vec![group]),
        }
    }
    let branch = |way: Vec<&Group>| {
        let shared = |depth| {
            frame(way[0], depth)
                .filter(|own| way.iter().all(|group| frame(group, depth).as_ref() == Some(own)))
        };
        let frames: Vec<_> = (depth..).map_while(shared).collect();
        let ranks = ranges::ranks(way.iter().flat_map(|group| &group.members).map(|member| member.rank));
        Branch {
            role: way[0].role,
            ranks: ranges::abridged(&ranks),
            count: way.iter().map(|group| group.count).sum(),
            branches: branches(&way, depth + frames.len()),
            frames,
        }
    };
    ways.into_iter().map(branch).collect()
}

fn frame(group: &Group, depth: usize) -> Option<[String; 3]> {
    let frame: &Frame = group.stack.iter().rev().nth(depth)?;
    let module = frame.module.as_deref().map(file_name).unwrap_or_default();
    Some([job::function(frame), job::source(frame), module.to_owned()])
}
