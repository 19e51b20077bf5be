//! Names the frames of all witnesses, reading each module once and resolving each address once.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use fabtrace_record::owner::Owner;
use fabtrace_record::{FoundBy, Frame, Offset, Record, file_name};
use rayon::prelude::*;

use super::dwarf::Place;
use super::{Absence, ModuleFiles, Search, Wanted, absence_warnings, demangle};
use crate::evidence::Evidence;

/// Gives every frame its function, file and line, and puts the functions inlined there before it.
pub fn name_frames(evidence: &mut Evidence, search: &Search) {
    let mut requests = Requests::new(evidence, search);
    let answers: Vec<Vec<_>> =
        evidence.witnesses.iter().map(|witness| requests.add(&witness.record)).collect();
    let (places, mut absences) = requests.resolve(search);
    // The reader of cores has warned of its own modules.
    absences.retain(|(path, _)| !evidence.compared.contains_key(path));
    let warnings = absence_warnings(&absences, "names and lines");

    let mut demangled = HashMap::new();
    for (witness, answers) in evidence.witnesses.iter_mut().zip(answers) {
        let mut answers = answers.into_iter();
        for stack in witness.record.stacks_mut() {
            let frames = std::mem::replace(stack, Vec::with_capacity(stack.len()));
            for (mut frame, answer) in frames.into_iter().zip(&mut answers) {
                frame.function = frame.function.map(|symbol| {
                    demangled.entry(symbol).or_insert_with_key(|symbol| demangle(symbol)).clone()
                });
                push_named(stack, frame, answer.map_or(&[], |answer| &places[answer as usize]));
            }
        }
    }
    evidence.warn_once(warnings.into_iter().chain(search.take_warnings()));
}

fn push_named(stack: &mut Vec<Frame>, frame: Frame, places: &[Place]) {
    let Some((outermost, inlined)) = places.split_last() else { return stack.push(frame) };
    for Place { function, file, line } in inlined.iter().cloned() {
        stack.push(Frame { function, file, line, found_by: Some(FoundBy::Inlined), ..frame.clone() });
    }
    let Place { function, file, line } = outermost.clone();
    stack.push(Frame { function: function.or(frame.function), file, line, ..frame });
}

/// The distinct sites in each distinct module, numbered as they were first seen.
struct Requests<'a> {
    modules: HashMap<Wanted<'a>, HashMap<Offset, u32>>,
    count: u32,
    /// Logs give no build ids, so their frames borrow those of the job's records. `None` if ranks differ.
    recorded: HashMap<&'a str, Option<Wanted<'a>>>,
    /// The addresses of `--exe`, if it is not relocated. They identify frames that have no module.
    fixed_exe: Option<Range<Offset>>,
    earliest_end_ns: Option<u64>,
    compared: &'a HashMap<String, bool>,
}

impl<'a> Requests<'a> {
    fn new(evidence: &'a Evidence, search: &Search) -> Self {
        let records = || evidence.witnesses.iter().map(|witness| &witness.record);
        let mut requests = Self {
            modules: HashMap::new(),
            count: 0,
            recorded: HashMap::new(),
            fixed_exe: search.exe().filter(|exe| exe.is_fixed_in_place()).and_then(|exe| exe.span()),
            earliest_end_ns: records().filter_map(|record| record.ended_ns).min(),
            compared: &evidence.compared,
        };
        let unlisted = records().filter(|record| record.modules.is_empty()).flat_map(|record| &record.stack);
        let names: BTreeSet<_> =
            unlisted.filter_map(|frame| frame.module.as_deref().map(file_name)).collect();
        for (name, record) in names.into_iter().flat_map(|name| records().map(move |record| (name, record))) {
            if let Some(wanted) = requests.listed(record, name) {
                let known = requests.recorded.entry(name).or_insert(Some(wanted));
                known.take_if(|known| known.build_id != wanted.build_id);
            }
        }
        requests
    }

    /// The number of each frame's request, in the order of [`Record::stacks`].
    fn add(&mut self, record: &'a Record) -> Vec<Option<u32>> {
        let frames = record.stacks().flat_map(|stack| stack.iter().enumerate());
        frames.map(|(depth, frame)| self.add_frame(record, frame, depth)).collect()
    }

    fn add_frame(&mut self, record: &'a Record, frame: &'a Frame, depth: usize) -> Option<u32> {
        if frame.line.is_some() || frame.found_by == Some(FoundBy::Inlined) {
            return None;
        }
        let (wanted, offset) = self.locate(record, frame)?;
        // A return address may already belong to the next line, or to the next function.
        let is_exact = frame.found_by.map_or(depth == 0, FoundBy::is_exact);
        let site = Offset(offset.0.saturating_sub((!is_exact).into()));
        Some(*self.modules.entry(wanted).or_default().entry(site).or_insert_with(|| {
            self.count += 1;
            self.count - 1
        }))
    }

    fn locate(&self, record: &'a Record, frame: &'a Frame) -> Option<(Wanted<'a>, Offset)> {
        if let Some((path, offset)) = frame.module.as_deref().zip(frame.offset) {
            // Two loaded files may have one name.
            let by_address = frame.address.and_then(|address| {
                record.modules.iter().find(|module| module.contains(address) && module.name == path)
            });
            let wanted = by_address
                .map(|module| self.for_whole_job(Wanted::of(module, record)))
                .or_else(|| self.listed(record, path))
                .or_else(|| *self.recorded.get(file_name(path))?);
            return Some((wanted.unwrap_or(Wanted { path, ..Wanted::default() }), offset));
        }
        let offset = Offset(frame.address?.0);
        let is_in_exe = record.modules.is_empty() && self.fixed_exe.as_ref()?.contains(&offset);
        is_in_exe.then_some((Wanted { is_executable: true, ..Wanted::default() }, offset))
    }

    fn listed(&self, record: &'a Record, name: &str) -> Option<Wanted<'a>> {
        let module =
            record.modules.iter().find(|module| module.name == name || file_name(&module.path) == name)?;
        Some(self.for_whole_job(Wanted::of(module, record)))
    }

    /// Each rank ends at its own moment, which must not make its modules look like different ones.
    fn for_whole_job(&self, wanted: Wanted<'a>) -> Wanted<'a> {
        let comparison = self.compared.get(wanted.path).copied();
        Wanted { in_use_at_ns: self.earliest_end_ns, comparison, ..wanted }
    }

    /// The places of each request, and the modules that are worth a warning.
    fn resolve(self, search: &Search) -> (Vec<Vec<Place>>, Vec<(String, Absence)>) {
        // One build may have a different path on each node, as after `sbcast`.
        let mut builds: HashMap<_, Vec<_>> = HashMap::new();
        for (wanted, sites) in self.modules {
            builds.entry(wanted.build_id.ok_or(wanted)).or_default().push((wanted, sites));
        }
        // The modules of a log's stack have no build id and are mostly elsewhere, so threads would only cost time.
        let resolve = |(_, copies)| resolve_build(search, copies);
        let resolved: Vec<_> = if builds.keys().any(Result::is_ok) {
            builds.into_par_iter().map(resolve).collect()
        } else {
            builds.into_iter().map(resolve).collect()
        };
        let mut places = vec![Vec::new(); self.count as usize];
        let mut absences = Vec::new();
        for Resolved { answers, absence } in resolved {
            absences.extend(absence);
            for (number, answer) in answers {
                places[number as usize] = answer;
            }
        }
        (places, absences)
    }
}

struct Resolved {
    answers: Vec<(u32, Vec<Place>)>,
    absence: Option<(String, Absence)>,
}

fn resolve_build(search: &Search, mut copies: Vec<(Wanted, HashMap<Offset, u32>)>) -> Resolved {
    copies.sort_by_key(|(wanted, _)| wanted.path);
    let (last, others) = copies.split_last().expect("a build has a copy");
    let (wanted, _) = others.iter().find(|(wanted, _)| search.binary(wanted).is_ok()).unwrap_or(last);
    let files = ModuleFiles::find(search, wanted);

    let requests = || copies.iter().flat_map(|(_, sites)| sites);
    let sites = Vec::from_iter(requests().map(|(&site, _)| site).collect::<BTreeSet<_>>());
    let places = files.places(&sites);
    let answer = |(site, &number)| (number, places[sites.partition_point(|other| other < site)].clone());
    // A log names files on other machines all the time.
    let is_worth_a_warning = wanted.size.is_some() && Owner::of_module(wanted.path) != Owner::Runtime;
    let absence = files.absence().filter(|_| is_worth_a_warning);
    Resolved {
        answers: requests().map(answer).collect(),
        absence: absence.map(|absence| (wanted.path.to_owned(), absence.clone())),
    }
}
