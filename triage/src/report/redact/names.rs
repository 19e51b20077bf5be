//! Learns which words of the inputs are the names of users and hosts.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexSet};

use crate::evidence::Evidence;

/// The ways in which tools name a host or a user. `%h`, `%l` (a list of hosts) and `%u` stand for the name.
const FORMS: &[&str] = &[
    r"\[%h:\s*\d+\s*[\]:]",
    r"\[%h\]\[\[\d+,\d+\],\d+\]",
    r"\d{4}\] \[%h\] - Abort\(",
    r#"connect from "[^"]*" to "%h"#,
    r#"connect from "%h"#,
    r"\b(?:peer|from|to) %h<\d{4,5}>",
    r"\[(?:rank \d+(?: of \d+)?, )%h:\d+\]",
    r"\[(?:mpiexec|proxy[:\d]*|bstrap[:\d]*)@%h\]",
    r"(?:^|[\s\[(<,;:=])%u@%h",
    r"(?:^|\s)%h(?::\d+:\d+ |:rank\d|:pid\d|\.\d+[ :A-Z]|:UCM:|:SCM:|: rank \d)",
    r"(?i:\b(?:host|hostname|host ?name|node|nodename|node name|peer|server)\s*[:=]\s*)%l",
    r#"(?i:\b(?:on|resolve) (?:remote |local )?(?:host|node|hostname) ["']?)%h"#,
    r#"(?i:\b(?:host|node|hostname) ["']?)(?<hosts>[A-Za-z][\w-]*\d[\w-]*)"#,
    r"(?:RUNNING AT|\d ON|MPI startup\(\): \d+ +\d+|connect to host|\bLinux|gethostbyname failed,|host address for) +%h",
    r"\bnode \d+ \(%h\) requested job",
    r"\btransport to %h:\d",
    r"\bconnect\w* to \('?%h'?, \d{4,5}\)",
    r"(?:^|[\s'(=])(?<hosts>[a-z][\w-]*(?:\.[a-z][\w-]*)+\.(?:edu|gov|ac\.[a-z]{2}))\b",
    r"^launch failed on %h: ",
    r"\bmlx\d: %h: got completion",
    r"\] from %h to: ",
    r"\] from \S+ to: %h",
    r"\b(?<hosts>(?:x\d{4}c\ds\d+b\dn\d|i-[\da-f]{17}|ip(?:-\d{1,3}){4})(?:\.[a-z][\w-]*)*)\b",
    r"\b(?<hosts>[A-Za-z][\w-]*(?:MacBook[\w-]*\.local|\.localdomain))\b",
    r"srun: error: %l: task",
    r"slurmstepd-%h:",
    r"(?:_NODELIST=|HOSTNAME=|NodeList=|\s(?:--?hosts?|-H|--nodelist)[ =])%l",
    r"\bon (?<hosts>[a-z]{2,}[a-z\d-]*\d\d)\b",
    r"\b(?<hosts>(?:node|nid|compute)-?\d\d+)",
    r"\bnamed %h by %u",
    r"\d\d:\d\d:\d\d %h kernel:",
    r"/(?:ompi|prte|openmpi-sessions)[.-]%h\.\d+",
    r"/(?:[a-z]*home\w*|[Uu]sers?|u\d?|scratch\d*|people)/(?:(?:[a-z]|[a-z]?\d+|\d[A-F]|nfs_[a-z]|j?users|home|staff|students|faculty)/)*%u",
    r"/(?:work\d*/\d{5}|work/[a-z]\d\d/[a-z]\d\d|pscratch/sd/[a-z])/%u",
    r"\b(?:by|as) user <%u>",
    r"\b(?:from host|host\(s\)) <(?:\d+\*)?%h>",
    r"\d\d:\d\d:\d\d\S* (?<hosts>[a-z][\w.-]*|[A-Z][\w-]*\d) [\w.-]+\[\d+\]: ",
    r"[A-Za-z]:\\+Users\\+%u",
    r"(?:^|[\s=:(])/g/g\d+/%u",
    r"(?:\b(?:USER|LOGNAME|USERNAME|SLURM_JOB_USER|PBS_O_LOGNAME|UserId)=|\buid=\d+\(|\s~)%u",
];

/// What those forms catch besides names, and names that tell nothing.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "a", "an", "and", "app", "application", "apps", "at", "bin", "buffer", "build", "device", "error", "failed", "fabtrace", "has", "host", "in", "is", "lib",
    "local", "localhost", "main", "memory", "mpi", "mpiexec", "mpirun", "name", "no", "node", "none", "not", "null", "of", "on", "or",
    "proxy", "rank", "root", "shared", "software", "src", "stderr", "stdout", "that", "the", "this", "tmp", "to", "unknown", "user",
    "cellar", "opt", "include", "lib64", "aarch64", "amd64", "arm64", "ppc64", "riscv64",
    "version", "was", "which", "with",
];
const SOURCE_ENDINGS: &[&str] =
    &["c", "cc", "cpp", "cxx", "cu", "f", "f90", "h", "hpp", "inl", "jl", "py", "rs", "so"];

static PATTERNS: LazyLock<(RegexSet, Vec<Regex>)> = LazyLock::new(|| {
    const HOST: &str = r"[A-Za-z0-9][\w-]*(?:\.[A-Za-z][\w-]*)*";
    let item = format!(r"{HOST}(?:\[[\d,-]+\])?(?::\d+)?");
    let pattern = |form: &&str| {
        let form = form
            .replace("%h", &format!("(?<hosts>{HOST})"))
            .replace("%l", &format!("(?<hosts>{item}(?:,{item})*)"));
        format!("(?-u){}", form.replace("%u", r"(?<user>[A-Za-z_][\w.-]*\w)"))
    };
    let patterns: Vec<_> = FORMS.iter().map(pattern).collect();
    let each = patterns.iter().map(|pattern| Regex::new(pattern).expect("the forms are valid")).collect();
    (RegexSet::new(&patterns).expect("the forms are valid"), each)
});

#[derive(Debug, Default)]
pub struct Names {
    pub(super) users: BTreeSet<String>,
    pub(super) hosts: BTreeSet<String>,
}

impl Names {
    pub fn learn_from_text(&mut self, text: &str) {
        let (any, each) = &*PATTERNS;
        for found in
            any.matches(text.as_bytes()).iter().flat_map(|index| each[index].captures_iter(text.as_bytes()))
        {
            let named = |group| found.name(group).map(|name| &text[name.range()]);
            // `MPI_Init@plt` and `memcpy@GLIBC_2.14` are symbols.
            if named("hosts")
                .is_some_and(|host| host == "plt" || host.contains('_') && named("user").is_some())
            {
                continue;
            }
            self.users.extend(named("user").filter(|user| is_telling(user)).map(str::to_owned));
            for item in named("hosts").into_iter().flat_map(|list| list.split(',')) {
                // The first host of `node[01-04]` stands for its family.
                let host = match item.split_once('[') {
                    Some((stem, numbers)) => {
                        stem.to_owned() + numbers.split(['-', ']']).next().unwrap_or_default()
                    }
                    None => item.split(':').next().unwrap_or_default().to_owned(),
                };
                let is_file = host.rsplit_once('.').is_some_and(|(_, ending)| {
                    SOURCE_ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(ending))
                });
                if is_telling(&host) && !is_file {
                    self.hosts.insert(host);
                }
            }
        }
    }

    pub fn learn_from_records(&mut self, evidence: &Evidence) {
        let processes = evidence.witnesses.iter().flat_map(|witness| witness.processes());
        let hosts = processes.filter_map(|process| process.host.as_ref());
        self.hosts.extend(hosts.filter(|host| *host != "localhost").cloned());
        let records = evidence.witnesses.iter().map(|witness| &witness.record);
        let paths = records.flat_map(|record| {
            record
                .modules
                .iter()
                .map(|module| &module.path)
                .chain(&record.process.executable)
                .chain(record.environment.values())
        });
        paths.collect::<BTreeSet<_>>().into_iter().for_each(|path| self.learn_from_text(path));
    }

    pub fn append(&mut self, mut other: Self) {
        self.users.append(&mut other.users);
        self.hosts.append(&mut other.hosts);
    }
}

fn is_telling(name: &str) -> bool {
    // Slurm's `CANCELLED AT 2024-03-01T10:00:00`.
    let is_date = name.len() >= 10 && name.bytes().take(10).all(|byte| byte.is_ascii_digit() || byte == b'-');
    name.len() > 1
        && !is_date
        && name.contains(char::is_alphabetic)
        && !COMMON.iter().any(|word| word.eq_ignore_ascii_case(name))
}
