//! What a reporter says about a job: that it hangs, that it works, and what makes the difference.

use std::borrow::Cow;

use super::phrases::{
    COMPILERS, CONCESSIONS, CONDITIONS, DOUBTS, FAILS, GPU_MODELS, HANGS, MEMORY, MINIMAL, NODES, NOT_HANGS,
    SIZES, STANDARD_PROGRAMS, WORKS,
};
use super::remark;
use crate::evidence::{Fact, Remark};
use crate::readers::text::line::Line;
use crate::readers::text::words::has_any;

/// Returns whether the first of `lines` is the reporter's own.
pub fn read(lines: &[Line], is_amid_output: bool, facts: &mut Vec<Fact>) -> bool {
    let line = &lines[0];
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
    let line = &*with_rest_of_sentence(lines);
    let body = line.body();
    let before = facts.len();
    let text = spaced(&line.lower);
    let is_doubt = has_any(&text, DOUBTS);
    let (fails, works) = (has_any(&text, FAILS), has_any(&text, WORKS));
    let hangs = has_any(&text, HANGS) && !is_doubt && !has_any(&text, NOT_HANGS);
    // A program's `Failed to open x` is a complaint, not a report.
    let is_told = body.ends_with(['.', ':', '?', '`'])
        || has_any(&text, &[" i ", " my ", " we ", " it ", " the ", " work "]);
    let starts_as_error = ["error", "fatal", "failed", "cannot", "unable", "warning"]
        .iter()
        .any(|start| line.lower.starts_with(start));
    let is_personal =
        || has_any(&text, &[" i ", " i'", " my ", " our ", " it ", " job ", " same ", " works "]);
    if starts_as_error || is_amid_output && !is_personal() {
        return false;
    }
    remark(facts, Remark::Fails, fails && is_told && !is_doubt);
    remark(facts, Remark::Crashes, !is_doubt && has_any(&text, &[" crash", " dumps core", " aborts "]));
    remark(facts, Remark::Hangs, hangs);
    remark(facts, Remark::NamesMemory, is_told && has_any(&text, MEMORY));
    remark(facts, Remark::IsMinimal, fails && has_any(&text, MINIMAL));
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

/// Mail wraps a sentence, and its next line may turn its sense: "works" ... "with two ranks".
fn with_rest_of_sentence(lines: &[Line]) -> Cow<'_, Line> {
    const WRAPPED: std::ops::RangeInclusive<usize> = 56..=82;
    const MOST_LINES: usize = 3;
    let goes_on = |pair: &&[Line]| {
        WRAPPED.contains(&pair[0].width)
            && !pair[0].body().ends_with(['.', ':', '?', '!'])
            && pair[1].body().starts_with(char::is_lowercase)
    };
    let rest = lines.windows(2).take(MOST_LINES).take_while(goes_on);
    rest.fold(Cow::Borrowed(&lines[0]), |so_far, pair| Cow::Owned(so_far.joined(" ", &pair[1])))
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
    clause.split(" but ").map(spaced).any(|clause| {
        let runs_unoptimised =
            has_any(&clause, &[" runs with o0 ", " runs at o0 ", " not with o0 ", " not at o0 "]);
        runs_unoptimised || works(&clause) && has_any(&clause, COMPILERS)
    })
}

/// What any line implies, whoever wrote it.
pub fn read_hints(lower: &str, facts: &mut Vec<Fact>) {
    remark(facts, Remark::UsesGpu, has_any(lower, GPU_MODELS));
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
    remark(facts, Remark::IsStandardProgram, has_any(lower, STANDARD_PROGRAMS));
    remark(
        facts,
        Remark::InContainer,
        has_any(lower, &["docker", "singularity", "apptainer", "kubernetes", "podman", " container"]),
    );
}
