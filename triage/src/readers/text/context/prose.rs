//! What a reporter says about a job: that it hangs, that it works, and what makes the difference.

use super::remark;
use crate::evidence::{Fact, Remark};
use crate::readers::text::line::Line;
use crate::readers::text::words::has_any;

// Each phrase is matched at the start of a word. One that ends in a space is a whole word.
const FAILS: &[&str] = &[
    " fail",
    " crash",
    " dies ",
    " died ",
    " die ",
    " abort",
    " stops ",
    " stopped ",
    " killed ",
    " segfault",
    " not work",
    "n't work",
    " not run ",
    "n't run ",
    " not start",
    "n't start",
    " breaks ",
    " cannot ",
    " can't ",
    " no longer ",
    " unable to ",
    " terminates ",
    " exits ",
    " ends at once",
    " ends with ",
];
const HANGS: &[&str] = &[
    " hang ",
    " hangs ",
    " hanging ",
    " hung ",
    " deadlock",
    " stuck ",
    " freez",
    " stalls ",
    " stalled ",
    " never return",
    " never finish",
    " never complete",
    " never start",
    " never proceed",
    " nothing happens",
    " no further output",
    " no more output",
    " never end",
    " never exit",
    " no progress",
    " no more progress",
    " no further progress",
    " prints nothing",
    " blocks forever",
    " waits forever",
    " waits for ever",
    " not return ",
    "n't return ",
    " stops making progress",
    " stops advancing",
];
const WORKS: &[&str] = &[
    " works ",
    " worked ",
    " work fine",
    " runs fine",
    " run fine",
    " ran fine",
    " runs normally",
    " runs correctly",
    " runs ok",
    " runs well",
    " still runs",
    " it runs ",
    " job runs ",
    " program runs ",
    " completes ",
    " finishes ",
    " passes ",
    " pass ",
    " succeeds ",
    " carries on",
    " goes on ",
    " continues ",
    " are correct",
    " is correct",
    " look correct",
    " looks correct",
    " harmless",
    " to completion",
    " to the end ",
    " to its end ",
    " compiles ",
    " is fine",
    " are fine",
];
const CONDITIONS: &[&str] = &[
    " with ",
    " when ",
    " if ",
    " on ",
    " under ",
    " without ",
    " for ",
    " until ",
    " only ",
    " before ",
    " in ",
    " using ",
    " after ",
    " once ",
    " alone ",
    " serial",
    " locally",
    " elsewhere",
];
const CONCESSIONS: &[&str] = &[
    " but it ",
    " but the job",
    " but the run",
    " but the program",
    " but the code",
    " but the result",
    " but the test",
    " but the sim",
    " but everything",
    " but runs",
    " but works",
    " but completes",
    " but finishes",
    " but then ",
    " though ",
    " although ",
    " yet ",
    " still ",
    " anyway",
    " nevertheless",
    " despite ",
    " in spite ",
    " apart from",
    " otherwise",
    " regardless",
    " harmless",
    " are correct",
    " is correct",
    " to completion",
    " to the end",
    " to its end",
    " carries on",
    " goes on",
    " continues",
];
const DOUBTS: &[&str] =
    &[" may ", " might ", " could ", " should ", " would ", " will ", " if ", " avoid ", " prevent "];
const SIZES: &[&str] = &[
    " larger ",
    " large ",
    " bigger ",
    " smaller ",
    " small ",
    " finer ",
    " coarse",
    " fewer ",
    " size ",
    " more atoms",
];
const COMPILERS: &[&str] = &[
    " gcc",
    " gfortran",
    " gnu ",
    " ifort",
    " ifx ",
    " icc ",
    " icx ",
    " clang",
    " pgi",
    " pgcc",
    " nvhpc",
    " nvfortran",
    " o0 ",
    " o1 ",
    " without optimi",
    " other compiler",
    " another compiler",
    " older compiler",
    " cce ",
];
const NODES: &[&str] = &[
    " one node",
    " single node",
    " two nodes",
    " 2 nodes",
    " multiple nodes",
    " several nodes",
    " across nodes",
    " two machines",
    " two hosts",
    " same host",
    " same node",
    " one machine",
    " one host",
    " remote ",
    " second node",
];
const MEMORY: &[&str] = &[
    " memory use",
    " memory usage",
    " memory consumption",
    " memory grows",
    " memory keeps",
    " memory leak",
    " all the memory",
    " of ram ",
    " more memory",
    " of memory ",
    " swap",
];

/// Returns whether the line is the reporter's own.
pub fn read(line: &Line, facts: &mut Vec<Fact>) -> bool {
    let body = line.body();
    let is_word = |word: &&str| {
        word.trim_matches(|c: char| c.is_ascii_punctuation()).chars().all(|c| c.is_alphabetic() || c == '\'')
    };
    let (all, words) = (body.split_whitespace().count(), body.split_whitespace().filter(is_word).count());
    let has_label =
        body.split(' ').next().is_some_and(|word| word.ends_with(':') || word.starts_with(['[', '#', '=']));
    let is_sentence =
        words >= 3 && words * 2 > all && body.contains(char::is_lowercase) && !body.contains("   ");
    if !is_sentence || has_label || line.writer.host.is_some() || line.writer.rank.is_some() {
        return false;
    }
    let before = facts.len();
    let text = spaced(&line.lower);
    let is_doubt = has_any(&text, DOUBTS);
    let (fails, works) = (has_any(&text, FAILS), has_any(&text, WORKS));
    let hangs =
        has_any(&text, HANGS) && !is_doubt && !has_any(&text, &[" not hang", "n't hang", " no deadlock"]);
    // A program's `Failed to open x` is a complaint, not a report.
    let is_told = body.ends_with(['.', ':', '?', '`'])
        || has_any(&text, &[" i ", " my ", " we ", " it ", " the ", " work "]);
    let starts_as_error = ["error", "fatal", "failed", "cannot", "unable", "warning"]
        .iter()
        .any(|start| line.lower.starts_with(start));
    if starts_as_error {
        return false;
    }
    remark(facts, Remark::Fails, fails && is_told && !is_doubt);
    remark(facts, Remark::Hangs, hangs);
    let works_as_it_is =
        !is_doubt && line.lower.split(['.', ';', ',']).flat_map(|part| part.split(" but ")).any(went_on);
    remark(facts, Remark::Works, works_as_it_is);
    remark(facts, Remark::WentOn, works_as_it_is && has_any(&text, CONCESSIONS));
    remark(facts, Remark::DependsOnSize, (works || fails) && has_any(&text, SIZES));
    remark(facts, Remark::DependsOnNodes, (works || fails || hangs) && has_any(&text, NODES));
    remark(
        facts,
        Remark::DependsOnCompiler,
        line.lower.split([';', ',']).flat_map(|part| part.split(". ")).any(names_working_compiler),
    );
    remark(
        facts,
        Remark::MemoryIsTight,
        has_any(&text, MEMORY)
            && has_any(&text, &[" grow", " ris", " increas", " leak", " all ", " near", " fill", " climb"]),
    );
    let is_reporters = facts.len() > before
        || body.starts_with("I ")
        || body.contains(" I ")
        || has_any(&text, &[" i'm ", " i've ", " my "]);
    facts.extend(is_reporters.then_some(Fact::Break));
    is_reporters
}

/// The words, each between spaces.
fn spaced(lower: &str) -> String {
    let words = lower.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |text, word| text + word + " ")
}

fn works(clause: &str) -> bool {
    has_any(clause, WORKS) && !has_any(clause, &[" not ", "n't ", " never "]) && !has_any(clause, FAILS)
}

fn went_on(clause: &str) -> bool {
    let clause = spaced(clause);
    let unconditional = clause.replace(" carries on", "").replace(" goes on", "").replace(" in spite", "");
    works(&clause) && !clause.contains(" compiles ") && !has_any(&unconditional, CONDITIONS)
}

fn names_working_compiler(clause: &str) -> bool {
    clause.split(" but ").map(spaced).any(|clause| works(&clause) && has_any(&clause, COMPILERS))
}

/// What any line implies, whoever wrote it.
pub fn read_hints(lower: &str, facts: &mut Vec<Fact>) {
    let names_gpu =
        has_any(lower, &["cuda", "gpu", "rocm", "openacc", "hipmalloc", "cupy", "cuarray", "device"]);
    if names_gpu {
        let aware = [
            "cuda-aware",
            "cuda aware",
            "gpu-aware",
            "gpu aware",
            "gpu_aware",
            "rocm-aware",
            "gpudirect",
            "-d cuda",
            "-d rocm",
        ];
        let buffers = [
            "device buffer",
            "device pointer",
            "device array",
            "device memory",
            "gpu buffer",
            "gpu array",
            "gpu memory",
            "cuarray",
            "cudamalloc",
            "use_device",
        ];
        // `device` alone is as often a network card.
        remark(facts, Remark::UsesGpu, has_any(lower, &["cuda", "gpu", "rocm", "openacc", "cupy"]));
        remark(facts, Remark::SendsGpuBuffers, has_any(lower, &aware) || has_any(lower, &buffers));
    }
    remark(
        facts,
        Remark::InContainer,
        has_any(lower, &["docker", "singularity", "apptainer", "kubernetes", "podman", " container"]),
    );
}
