//! Visits every text of a report that an input may have put there.
//!
//! The patterns name each field, so that a new one doesn't compile until it is dealt with here.

use std::mem;

use fabtrace_record::Frame;

use super::details::Details;
use super::{Batch, Report};
use crate::evidence::Quote;
use crate::finding::{Facts, Finding, Remedy};
use crate::job::{Difference, Group, Job};

type Edit<'a> = &'a mut dyn FnMut(&mut String);

pub trait Texts {
    fn rewrite(&mut self, edit: Edit);
}

impl Texts for Batch {
    fn rewrite(&mut self, edit: Edit) {
        self.reports.iter_mut().for_each(|report| report.rewrite(edit));
        self.problems.iter_mut().for_each(edit);
    }
}

impl Texts for Report {
    fn rewrite(&mut self, edit: Edit) {
        let Self { diagnosis, input, stack, other_threads, job, subject, details, is_checklist: _ } = self;
        input.iter_mut().chain([subject]).chain(&mut diagnosis.warnings).for_each(&mut *edit);
        for each in [&mut diagnosis.verdict].into_iter().chain(&mut diagnosis.other_findings) {
            finding(each, edit);
        }
        diagnosis.checks.iter_mut().for_each(|check| edit(&mut check.text));
        diagnosis.files.iter_mut().for_each(|file| edit(&mut file.path));
        frames(stack, edit);
        other_threads.iter_mut().for_each(|thread| frames(&mut thread.frames, edit));
        if let Some(job) = job {
            whole_job(job, edit);
        }
        let Details { instructions, calls, passages } = details;
        instructions.iter_mut().for_each(|instruction| edit(&mut instruction.text));
        calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.about]).for_each(&mut *edit);
        for passage in passages {
            edit(&mut passage.source);
            passage.lines.iter_mut().for_each(|line| edit(&mut line.text));
        }
    }
}

fn finding(finding: &mut Finding, edit: Edit) {
    let Finding {
        summary,
        culprit,
        facts,
        evidence,
        remedies,
        cause: _,
        confidence: _,
        ranks: _,
        suspects: _,
        witnesses: _,
        rescued: _,
    } = finding;
    let Facts { instruction, missing_isa, call, errno, function, file, signal: _, fp_exception: _, line: _ } =
        facts;
    let optional = [culprit, instruction, call, errno, function, file].into_iter().flatten();
    optional.chain([summary]).chain(missing_isa).for_each(&mut *edit);
    evidence.iter_mut().flat_map(|Quote { source, text, line: _ }| [source, text]).for_each(&mut *edit);
    for Remedy { text, env, unset, command } in remedies {
        let mut settings = Vec::from_iter(mem::take(env));
        let words = settings.iter_mut().flat_map(|(name, value)| [name, value]);
        words.chain([text]).chain(unset).chain(command).for_each(&mut *edit);
        env.extend(settings);
    }
}

fn frames(stack: &mut [Frame], edit: Edit) {
    for Frame { module, function, file, address: _, offset: _, line: _, found_by: _ } in stack {
        [module, function, file].into_iter().flatten().for_each(&mut *edit);
    }
}

fn whole_job(job: &mut Job, edit: Edit) {
    let Job { name, hosts, failed_hosts, first_failure, groups, differences, size: _, unrecorded_ranks: _ } =
        job;
    let first_host = first_failure.iter_mut().flat_map(|member| &mut member.host);
    name.iter_mut().chain([hosts, failed_hosts]).chain(first_host).for_each(&mut *edit);
    for Group { hosts, summary, stack, members, role: _, cause: _, count: _, ranks: _, odd: _ } in groups {
        members.iter_mut().flat_map(|member| &mut member.host).chain([hosts, summary]).for_each(&mut *edit);
        frames(stack, edit);
    }
    for Difference { name, failing, others, text, kind: _ } in differences {
        [name, failing, others, text].into_iter().for_each(&mut *edit);
    }
}
