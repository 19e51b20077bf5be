//! What all failing ranks have, and none of the others.

use std::collections::{BTreeSet, HashMap, HashSet};

use fabtrace_record::{Ending, Module, Phase, Record, file_name};
use serde::Serialize;

use super::{Class, Role, hosts_of, ranges};
use crate::cause::Cause;
use crate::evidence::settings;
use crate::finding::Finding;

const EXTENSIONS_NAMED: usize = 4;
const BUILD_ID_DIGITS: usize = 12;

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub kind: Kind,
    /// The library, limit or variable.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub failing: String,
    pub others: String,
    /// The same, as a sentence.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Isa,
    CpuModel,
    Program,
    BuildId,
    Limit,
    Variable,
    Host,
}

/// `all_recorded` tells whether every rank of the job is among the classes.
pub(super) fn find(classes: &[Class], verdict: &Finding, all_recorded: bool) -> Vec<Difference> {
    let (failing, mut others): (Vec<_>, Vec<_>) =
        classes.iter().partition(|class| class.role == Role::Failed);
    if failing.is_empty() || others.is_empty() {
        return Vec::new();
    }
    let failed = || failing.iter().flat_map(|class| &class.members);
    let failed_hosts: HashSet<_> = failed().map(|member| &member.host).collect();
    let is_elsewhere =
        |class: &Class| class.members.iter().any(|member| !failed_hosts.contains(&member.host));
    let is_by_host = !failed_hosts.contains(&None)
        && others.iter().flat_map(|class| &class.members).all(|member| !failed_hosts.contains(&member.host));
    let hosts = hosts_of(failed());
    let mut subject = match (is_by_host, failed().count()) {
        (true, _) => format!("the ranks on {} fail", ranges::abridged(&hosts)),
        (false, 1) => format!("rank {} fails", ranges::ranks(failed().map(|member| member.rank))),
        _ => format!("ranks {} fail", ranges::abridged(&ranges::ranks(failed().map(|member| member.rank)))),
    };
    let mut only = if !is_by_host && failed().count() == 1 { Only::One } else { Only::Those };
    let mut found = Sides::of(&failing, &others).compare(verdict, only);

    // A rank beside the failing ones may have been killed before it came to the same fault.
    let is_more_than_chance = failed().count() > 1 || verdict.cause == Cause::IsaMismatch;
    if found.is_empty() && is_more_than_chance && !is_by_host {
        others.retain(|class| class.role != Role::Aftermath || is_elsewhere(class));
        (subject, only) = (format!("ranks on {} fail", ranges::abridged(&hosts)), Only::Those);
        found = Sides::of(&failing, &others).compare(verdict, only);
    }

    let opening = if all_recorded { "Only" } else { "Of those recorded, only" };
    if found.is_empty() && is_by_host && failed().count() > 1 {
        let others = hosts_of(others.iter().flat_map(|class| &class.members));
        let text = format!("{opening} {subject}.");
        return vec![Difference { kind: Kind::Host, name: String::new(), failing: hosts, others, text }];
    }
    for (index, difference) in found.iter_mut().enumerate() {
        let start = if index == 0 { format!("{opening} {subject}, and only") } else { "Only".to_owned() };
        difference.text = format!("{start} {}.", difference.text);
    }
    found
}

#[derive(Clone, Copy)]
enum Only {
    One,
    Those,
}

impl Only {
    fn verb(self, singular: &str, plural: &str) -> String {
        match self {
            Self::One => format!("that rank {singular}"),
            Self::Those => format!("those {plural}"),
        }
    }
}

struct Sides<'a> {
    failing: Vec<&'a Record>,
    others: Vec<&'a Record>,
}

impl<'a> Sides<'a> {
    fn of(failing: &[&Class<'a>], others: &[&Class<'a>]) -> Self {
        let records = |classes: &[&Class<'a>]| classes.iter().map(|class| class.record).collect();
        Self { failing: records(failing), others: records(others) }
    }

    /// The differences, each with the end of its sentence.
    fn compare(&self, verdict: &Finding, only: Only) -> Vec<Difference> {
        let mut found = Vec::from_iter(self.extensions(verdict, only));
        let mut add = |kind, name: &str, verb: String, values: Option<(String, Vec<String>)>| {
            let Some((failing, others)) = values else { return };
            let others = ranges::abridged(&others.join(", "));
            let text = format!("{verb} {failing} (the others: {others})");
            found.push(Difference { kind, name: name.to_owned(), failing, others, text });
        };
        add(
            Kind::CpuModel,
            "",
            only.verb("runs on", "run on"),
            self.split(|record| record.cpu.as_ref()?.model.clone()),
        );
        let program = |record: &Record| Some(file_name(record.process.executable.as_ref()?).to_owned());
        add(Kind::Program, "", only.verb("runs", "run"), self.split(program));

        let sample =
            self.failing.iter().find(|record| !record.modules.is_empty()).unwrap_or(&self.failing[0]);
        let [mut failing, mut others] = [&self.failing, &self.others].map(|side| builds(side));
        for Module { name, .. } in sample.modules.iter().filter(|module| module.path.contains('/')) {
            let ids =
                |side: &mut Builds<'a>| side.remove(name.as_str()).into_iter().flatten().map(str::to_owned);
            let verb = format!("{} {name} with build id", only.verb("loads", "load"));
            add(Kind::BuildId, name, verb, split(ids(&mut failing), ids(&mut others)));
        }
        let has = only.verb("has", "have");
        for name in sample.limits.keys() {
            let limit = |record: &Record| Some(amount(name, record.limits.get(name)?.soft));
            add(Kind::Limit, name, format!("{has} the {name} limit at"), self.split(limit));
        }
        let records = self.failing.iter().chain(&self.others);
        // An MPI sets variables as it starts, so one that a rank lacks until then may be yet to come.
        let stage = |record: &Record| (record.process.phase, record.ending == Some(Ending::Vanished));
        let is_one_stage = records.clone().all(|record| stage(record) == stage(sample));
        let is_settled = |record: &Record| {
            is_one_stage || !matches!(record.process.phase, Some(Phase::BeforeInit | Phase::Initializing))
        };
        for name in records.flat_map(|record| settings(record)).map(|(name, _)| name).collect::<BTreeSet<_>>()
        {
            let value = |record: &Record| match record.environment.get(name) {
                Some(value) => Some(format!("set to {value}")),
                None => (!record.environment.is_empty() && is_settled(record)).then(|| "unset".to_owned()),
            };
            // A variable that differs among the others too, such as each rank's GPU, sets nobody apart.
            add(
                Kind::Variable,
                name,
                format!("{has} {name}"),
                self.split(value).filter(|(_, others)| others.len() == 1),
            );
        }
        found
    }

    fn split(&self, value: impl Fn(&Record) -> Option<String>) -> Option<(String, Vec<String>)> {
        let value = |record: &&Record| value(record);
        split(self.failing.iter().filter_map(value), self.others.iter().filter_map(value))
    }

    fn extensions(&self, verdict: &Finding, only: Only) -> Option<Difference> {
        let lists = |records: &[&'a Record]| -> Vec<&'a Vec<String>> {
            let cpus = records.iter().filter_map(|record| record.cpu.as_ref());
            cpus.map(|cpu| &cpu.flags).filter(|flags| !flags.is_empty()).collect()
        };
        let (failing, others) = (lists(&self.failing), lists(&self.others));
        failing.first()?;
        let present: HashSet<_> = failing.into_iter().flatten().collect();
        let mut lacking: Vec<_> =
            others.first()?.iter().filter(|flag| !present.contains(flag)).map(String::as_str).collect();
        for flags in HashSet::<_>::from_iter(others) {
            let flags: HashSet<_> = flags.iter().map(String::as_str).collect();
            lacking.retain(|flag| flags.contains(flag));
        }
        let is_needed = |flag: &&str| verdict.facts.missing_isa.iter().any(|missing| missing == flag);
        if lacking.iter().any(is_needed) {
            lacking.retain(is_needed);
        }
        lacking.first()?;
        let mut named = lacking[..lacking.len().min(EXTENSIONS_NAMED)].join(", ").to_uppercase();
        if lacking.len() > EXTENSIONS_NAMED {
            named += &format!(" and {} more extensions", lacking.len() - EXTENSIONS_NAMED);
        }
        let text = format!("{} {named}", only.verb("lacks", "lack"));
        Some(Difference {
            kind: Kind::Isa,
            name: lacking.join(","),
            failing: "absent".into(),
            others: "present".into(),
            text,
        })
    }
}

/// The one value of the failing ranks and the values of the others, if none of those is the same.
fn split(
    mut failing: impl Iterator<Item = String>,
    others: impl Iterator<Item = String>,
) -> Option<(String, Vec<String>)> {
    let shared = failing.next()?;
    let others: BTreeSet<_> =
        others.map(|other| (other != shared).then_some(other)).collect::<Option<_>>()?;
    (!others.is_empty() && failing.all(|other| other == shared)).then(|| (shared, Vec::from_iter(others)))
}

/// The starts of the build ids that were loaded under each name.
type Builds<'a> = HashMap<&'a str, BTreeSet<&'a str>>;

fn builds<'a>(records: &[&'a Record]) -> Builds<'a> {
    let mut builds = Builds::new();
    for Module { name, build_id, .. } in records.iter().flat_map(|record| &record.modules) {
        let start = build_id.as_ref().map(|id| &id[..id.floor_char_boundary(BUILD_ID_DIGITS)]);
        builds.entry(name).or_default().extend(start);
    }
    builds
}

/// In the unit that `ulimit` takes.
fn amount(limit: &str, value: Option<u64>) -> String {
    const IN_BYTES: [&str; 7] = ["as", "core", "data", "fsize", "memlock", "rss", "stack"];
    match value {
        None => "unlimited".to_owned(),
        Some(bytes) if IN_BYTES.contains(&limit) && bytes % 1024 == 0 => format!("{} KiB", bytes / 1024),
        Some(count) => count.to_string(),
    }
}
