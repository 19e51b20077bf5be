//! What a reporter says makes the difference between a run that works and one that fails.

use super::phrases::{FAILS, is_denied, spaced, works};
use crate::evidence::{Fact, Remark};
use crate::readers::text::words::{after, fits, has_any};

#[rustfmt::skip]
const CURES: &[&str] = &[
    " goes away", " went away", " disappear", " fixes ", " fixed it", " cures ", " solves ", " solved it",
    " helps ", " avoids ",
];
#[rustfmt::skip]
const SIZES: &[&str] = &[
    " larger ", " large ", " bigger ", " smaller ", " small ", " finer ", " coarse", " fewer ", " size ",
    " more atoms", " big ", " huge ", " double the", " resolution ", " million ",
];
#[rustfmt::skip]
const COMPILERS: &[&str] = &[
    " gcc", " gfortran", " gnu ", " ifort", " ifx ", " icc ", " icx ", " clang", " pgi", " pgcc", " nvhpc",
    " nvfortran", " o0 ", " o1 ", " without optimi", " other compiler", " another compiler", " older compiler",
    " cce ", " intel 1", " intel 20", " intel compiler", " no vec", " novector", " fno tree",
];
#[rustfmt::skip]
const NODES: &[&str] = &[
    " one node", " single node", " two nodes", " 2 nodes", " multiple nodes", " several nodes", " across nodes",
    " two machines", " two hosts", " same host", " same node", " one machine", " one host", " remote ",
    " second node",
];
#[rustfmt::skip]
const FIND_NOTHING: &[&str] = &[
    " clean", " finds nothing", " find nothing", " shows nothing", " no errors", " reports nothing", " report nothing",
];
/// They deny the failure, and so tell what works.
const ABSENT: &[&str] = &[
    " never fails",
    " never crashes",
    " not seen with",
    " not happen with",
    "n't happen with",
    " not occur with",
    "n't occur with",
];
/// Settings that choose a part of MPI.
const COMPONENTS: &[&str] = &[" mca ", " mpir cvar ", " ucx tls ", " i mpi adjust "];
const SECOND_NETWORKS: &[&str] = &[" vpn ", " tun0 ", " docker0 ", " virbr0 "];
const CHECKERS: &[&str] =
    &[" valgrind ", " fcheck", " check all ", " check bounds ", " addresssanitizer ", " asan "];
const ONE_THREAD: &[&str] =
    &[" one thread", " single thread", " 1 thread", " threads 1 ", " pure mpi ", " without openmp"];
const SEVERAL_NODES: &[&str] =
    &[" multiple nodes", " several nodes", " across nodes", " second node", " two machines", " two hosts"];
#[rustfmt::skip]
const MEMORY: &[&str] = &[
    " memory use", " memory usage", " memory consumption", " memory grows", " memory keeps", " memory leak",
    " all the memory", " of ram ", " gb ram ", " gb memory ", " more memory", " of memory ", " swap",
    " gb a minute", " gb per minute", " gb an hour", " gb per hour",
];
#[rustfmt::skip]
const CPUS: &[&str] = &[
    " haswell", " broadwell", " skylake", " sandy", " ivy", " nehalem", " westmere", " cascade", " ice lake",
    " knl ", " epyc", " opteron", " xeon", " avx", " login node", " older node", " older cpu", " older machine",
    " old node", " old cpu", " some nodes", " other nodes", " virtual machine", " different cpu",
];
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    " open mpi ", " openmpi ", " ompi ", " mpich", " intel mpi ", " mvapich", " ucx ", " libfabric ",
    " provider ", " ob1 ", " tcp ", " another mpi", " other mpi", " ch3 ", " ch4 ", " hcoll ", " btl ", " pml ", " mca ",
];
#[rustfmt::skip]
const EVERY_RANK: &[&str] = &[
    " every process", " each process", " all process", " all the process", " both process", " every rank",
    " each rank", " all ranks", " both ranks", " all tasks", " every task", " all of them",
];
#[rustfmt::skip]
const IS_ALONE: &[&str] = &[
    " is rank 0 ", " are rank 0 ", " as rank 0 ", " has rank 0 ", " have rank 0 ", " gets rank 0 ",
    " get rank 0 ", " reports rank 0 ", " report rank 0 ", " prints rank 0 ", " print rank 0 ", " says rank 0 ",
    " rank 0 of 1 ", " world size of 1 ", " world size 1 ", " size is 1 ",
];

/// Takes a sentence in lower case, and the same `spaced`. `has_outcome` says that it tells how a run went.
pub fn read(lower: &str, text: &str, has_outcome: bool, facts: &mut Vec<Fact>) {
    let parts = lower
        .split([';', ','])
        .flat_map(|part| part.split(". "))
        .flat_map(|part| part.split("? "))
        .flat_map(|part| part.split(" but "));
    let is_good = |clause: &String| {
        works(clause)
            || clause.ends_with("s work ")
            || has_any(clause, CURES) && !is_denied(clause)
            || has_any(clause, ABSENT)
    };
    let good: Vec<_> = parts.map(spaced).filter(is_good).collect();
    let listed = working_list(lower);
    let has_outcome = has_outcome || !good.is_empty();
    let works_with = |phrases: &[&str]| good.iter().any(|clause| has_any(clause, phrases));
    let names = |phrases: &[&str]| has_any(text, phrases);
    let runs_unoptimised = names(&[" runs with o0 ", " runs at o0 ", " not with o0 ", " not at o0 "]);
    let grows = names(&[
        " grow",
        " rise",
        " rising",
        " increas",
        " leak",
        " all the memory",
        " all of the",
        " fill",
        " climb",
    ]);
    let is_stale =
        names(&[" not recompiled", "n't recompiled", " not rebuilt", "n't rebuilt", " without recompiling"]);
    let is_contrast = !good.is_empty() || names(&[" only ", " but ", " more than ", " as soon as "]);
    let is_mixed = mixes_mpis(text);
    let names_launcher = names(&[" mpirun", " mpiexec", " launch"]);
    facts.extend(Fact::remarks([
        (
            Remark::DependsOnSize,
            has_outcome && names(SIZES) && !names(&[" large cluster", " small cluster", " large machine"])
                || !good.is_empty() && gives_size(lower, text),
        ),
        (Remark::DependsOnThreads, works_with(ONE_THREAD)),
        (
            Remark::PassesChecks,
            names(CHECKERS) && names(FIND_NOTHING) || listed.iter().any(|list| has_any(list, CHECKERS)),
        ),
        (Remark::DependsOnNodes, has_outcome && names(NODES) && (is_contrast || names(SEVERAL_NODES))),
        (
            Remark::DependsOnCpu,
            has_outcome
                && names(CPUS)
                && (is_contrast
                    || names(&[" old", " some ", " other ", " different ", " built ", " compiled "])),
        ),
        (
            Remark::DependsOnCompiler,
            runs_unoptimised || good.iter().chain(&listed).any(|clause| names_compiler(clause)),
        ),
        (Remark::DependsOnLibrary, names(LIBRARIES) && good.iter().any(|clause| names_library(clause))),
        (
            Remark::DependsOnStack,
            works_with(&[" ulimit s ", " stack size", " stack limit", "stacksize", " heap arrays"]),
        ),
        (
            Remark::DependsOnFirewall,
            works_with(&[" firewall", " iptables", " ufw "]) || has_outcome && names(SECOND_NETWORKS),
        ),
        (Remark::DependsOnComponent, works_with(COMPONENTS)),
        (Remark::HasForeignLauncher, is_mixed && names_launcher),
        (Remark::IsStaleBuild, is_mixed && !names_launcher || is_stale),
        (Remark::MemoryIsTight, names(MEMORY) && grows || climbs_to_gigabytes(text)),
    ]));
    let locks_any =
        names(&[" locked memory is unlimited", " memlock is unlimited", " memlock limit is unlimited"]);
    facts.extend(locks_any.then_some(Fact::Limit { name: "memlock", soft: None, is_requested: false }));
    facts.extend((names(EVERY_RANK) && names(IS_ALONE)).then_some(Fact::WorldOfOne));
}

/// What follows "it passes with" to the sentence's end, if that is a list and tells of no failure.
fn working_list(lower: &str) -> Option<String> {
    let openings = [" works with ", " passes with ", " is right with ", " is fine with ", " runs fine with "];
    let list = openings.iter().find_map(|opening| after(lower, opening))?.split(". ").next()?;
    let is_short = list.split(", ").all(|item| item.split(' ').count() <= 6);
    Some(spaced(list))
        .filter(|list| is_short && !has_any(list, FAILS) && !is_denied(list) && !list.contains(" but "))
}

/// `512^3`, `200x200`, `N=500`, or a number beside the word for a size.
fn gives_size(lower: &str, text: &str) -> bool {
    let is_size = |word: &str| {
        let is_product = word.split_once(['x', '^']).is_some_and(|(first, rest)| {
            first.parse::<u32>().is_ok_and(|first| first > 8) && fits(rest, "9")
        });
        is_product || fits(word, "n=99")
    };
    lower.split([' ', '`', '(']).any(is_size)
        || has_any(text, &[" refinement ", " atoms ", " cells ", " with n "])
            && text.contains(|c: char| c.is_ascii_digit())
}

fn climbs_to_gigabytes(text: &str) -> bool {
    let mut rests =
        [" climbs to ", " climbing to ", " climbed to "].iter().filter_map(|words| after(text, words));
    rests.any(|rest| rest.split(' ').take(3).any(|word| word.trim_start_matches(char::is_numeric) == "gb"))
}

pub fn names_memory(text: &str) -> bool {
    has_any(text, MEMORY)
        || has_any(
            text,
            &[" gb per ", " gb each ", " gb of ", " gb node", " gb laptop", " gb desktop", " gb machine"],
        )
}

/// On another machine, much more than the compiler differs.
fn names_compiler(clause: &str) -> bool {
    has_any(clause, COMPILERS)
        && !has_any(clause, &[" laptop", " desktop", " workstation", " other cluster", " another cluster"])
}

/// Whether what works in a clause is a library or a release, and not a smaller case on the same one.
fn names_library(clause: &str) -> bool {
    let words: Vec<_> = clause.split_whitespace().collect();
    let has_release = words.windows(2).any(|pair| pair.iter().all(|word| word.parse::<u8>().is_ok()));
    let is_smaller =
        [NODES, SIZES, &[" ranks ", " process", " rank "]].iter().any(|list| has_any(clause, list));
    (has_release || has_any(clause, LIBRARIES)) && !is_smaller && !has_any(clause, COMPILERS)
}

/// "Built with MPICH, run with Open MPI".
fn mixes_mpis(text: &str) -> bool {
    let position = |phrases: &[&str]| phrases.iter().filter_map(|phrase| text.find(phrase)).min();
    let built = position(&[" built ", " compiled ", " linked "]);
    let run =
        position(&[" run with", " run it with", " run under", " launched ", " started with", " ran with"]);
    let Some((built, run)) = built.zip(run).filter(|(built, run)| built < run) else { return false };
    let is_open = |part: &str| {
        let is_open = has_any(part, &[" open mpi", " openmpi"]);
        (is_open != has_any(part, &[" mpich", " intel mpi", " mvapich"])).then_some(is_open)
    };
    is_open(&text[built..run]).zip(is_open(&text[run..])).is_some_and(|(built, run)| built != run)
}
