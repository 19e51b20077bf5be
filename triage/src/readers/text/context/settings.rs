//! The output of `ulimit`, `ldd`, `df`, `env` and `module show`, and commands that set the same things.

use crate::evidence::Fact;
use crate::readers::text::words::{after, between, has_any, number, split_while, starts_with_any};

const KIB: u64 = 1024;

/// A record's name for a limit, its unit in a shell, its option, and its labels in bash, csh and `/proc`.
const LIMITS: [(&str, u64, &str, &[&str]); 5] = [
    ("memlock", KIB, "-l", &["max locked memory", "memorylocked", "locked memory"]),
    ("stack", KIB, "-s", &["stack size", "stacksize", "max stack size", "stack(kbytes)"]),
    ("as", KIB, "-v", &["virtual memory", "vmemoryuse", "max address space"]),
    ("nofile", 1, "-n", &["open files", "descriptors", "max open files"]),
    ("nproc", 1, "-u", &["max user processes", "maxproc", "max processes"]),
];
const VARIABLES: [&str; 14] = [
    "CUDA_",
    "NVHPC_",
    "ROCM_",
    "OMPI_",
    "I_MPI_",
    "FI_",
    "UCX_",
    "MPICH_",
    "MPIR_",
    "MV2_",
    "PSM",
    "NCCL_",
    "OMP_STACK",
    "LD_PRELOAD",
];

/// Returns whether the whole line is a setting.
pub fn read(line: &str, facts: &mut Vec<Fact>) -> bool {
    facts.extend(set_limit(line));
    // A library's advice names settings that the job lacks.
    if !has_any(line, &[" need to set ", "lease set ", "ry setting "]) {
        variables(line, facts);
    }
    let listed = limit(line).or_else(|| library(line)).or_else(|| shared_memory(line));
    listed.map(|fact| facts.push(fact)).is_some()
}

fn limit(line: &str) -> Option<Fact> {
    LIMITS.iter().find_map(|(name, unit, _, labels)| {
        let label = labels
            .iter()
            .find(|label| line.get(..label.len()).is_some_and(|start| start.eq_ignore_ascii_case(label)))?;
        let rest = line[label.len()..].trim_start();
        let value = if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest };
        let unit = if value.trim_end().ends_with(" bytes") { 1 } else { *unit };
        Some(Fact::Limit { name, soft: amount(value, unit)?, is_requested: false })
    })
}

/// `ulimit -s unlimited`, and a reporter's `ulimit -l gives 64`.
fn set_limit(line: &str) -> Option<Fact> {
    let rest = after(line, "ulimit ")?;
    let (name, unit, value) = limit_option(rest)?;
    let mut words = value.split_whitespace().take(3).enumerate();
    words.find_map(|(at, word)| Some(Fact::Limit { name, soft: amount(word, unit)?, is_requested: at == 0 }))
}

/// Takes what follows `ulimit`, and gives the limit's name and unit, and what follows its option. `-S` changes nothing.
fn limit_option(arguments: &str) -> Option<(&'static str, u64, &str)> {
    let letters = ["-S -", "-S", "-"].iter().find_map(|start| arguments.strip_prefix(start))?;
    LIMITS.iter().find_map(|&(name, unit, option, _)| Some((name, unit, letters.strip_prefix(&option[1..])?)))
}

/// A command that ends on `ulimit -s`. Under a launcher or a parallel shell, each host answers.
pub struct AskedLimit {
    name: &'static str,
    unit: u64,
    asks_many: bool,
    /// In bytes.
    lowest: Option<u64>,
}

impl AskedLimit {
    pub fn by(line: &str) -> Option<Self> {
        let asked = after(line, "ulimit ")?.trim_end_matches(['"', '\'']);
        let (name, unit, "") = limit_option(asked)? else { return None };
        let asks_many = has_any(line, &["mpirun ", "mpiexec ", "srun ", "pdsh ", "clush "]);
        Some(Self { name, unit, asks_many, lowest: None })
    }

    /// If the line is an answer, the lowest so far.
    pub fn answer(&mut self, line: &str) -> Option<Fact> {
        let labelled = line.split_once(": ").filter(|(host, _)| self.asks_many && !host.contains(' '));
        let figure = labelled.map_or(line, |(_, rest)| rest);
        let is_awaited = (self.asks_many || self.lowest.is_none()) && !figure.contains(' ');
        let bytes = amount(figure, self.unit).filter(|_| is_awaited)?.unwrap_or(u64::MAX);
        let lowest = *self.lowest.insert(self.lowest.unwrap_or(bytes).min(bytes));
        let soft = Some(lowest).filter(|bytes| *bytes < u64::MAX);
        Some(Fact::Limit { name: self.name, soft, is_requested: false })
    }
}

/// `Some(None)` is unlimited.
fn amount(text: &str, unit: u64) -> Option<Option<u64>> {
    if text.trim_start().starts_with("unlimited") {
        Some(None)
    } else {
        Some(Some(number::<u64>(text)?.0.saturating_mul(unit)))
    }
}

fn library(line: &str) -> Option<Fact> {
    let (name, place) = line.contains(" => ").then(|| line.split_once(" => "))??;
    let path = place.split(' ').next().filter(|path| path.contains('/')).map(str::to_owned);
    let is_library =
        name.contains(".so") && !name.contains(' ') && (path.is_some() || place.starts_with("not found"));
    is_library.then(|| Fact::Library { name: name.to_owned(), path })
}

/// `shm  64M  64M  0 100% /dev/shm`. Without a suffix, `df` counts KiB.
fn shared_memory(line: &str) -> Option<Fact> {
    let columns: Vec<_> = line.strip_suffix("% /dev/shm")?.split_whitespace().rev().collect();
    let [used, _, _, size, ..] = columns[..] else { return None };
    let (digits, suffix) = split_while(size, |c| c.is_ascii_digit() || c == '.');
    let shift = [("M", 20), ("G", 30), ("T", 40)]
        .iter()
        .find(|(name, _)| *name == suffix)
        .map_or(10, |(_, shift)| *shift);
    let size = (digits.parse::<f64>().ok()? * (1u64 << shift) as f64) as u64;
    Some(Fact::SharedMemory { size, is_full: used.parse::<u32>().ok()? >= 99 })
}

/// `NAME=value`, csh's and Tcl's `setenv NAME value`, and Lmod's `setenv("NAME","value")`.
fn variables(line: &str, facts: &mut Vec<Fact>) {
    let lua = || {
        between(line, "setenv(\"", "\")")?.split_once("\",").map(|(name, value)| (name, value.trim_start()))
    };
    let spaced = || line.strip_prefix("setenv")?.trim_start().split_once(char::is_whitespace);
    let words = line.contains('=').then(|| line.split_whitespace().filter_map(|word| word.split_once('=')));
    for (name, value) in lua().or_else(spaced).into_iter().chain(words.into_iter().flatten()) {
        let name = name.trim_start_matches(['`', '"']);
        if starts_with_any(name, &VARIABLES) {
            let value = value.trim().trim_matches(['"', '\'', '`', ',']).to_owned();
            facts.push(Fact::Variable { name: name.to_owned(), value });
        }
    }
}
