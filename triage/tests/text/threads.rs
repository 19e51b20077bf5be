//! Reports with several runs, and verdicts that rest on context.

use fabtrace_triage::cause::Cause;
use fabtrace_triage::finding::Confidence;

use crate::{diagnose, fixture, verdict_of};

#[test]
fn each_run_of_a_thread_is_a_finding() {
    let thread = [
        fixture("fp-trap-in-library/intel-fortran"),
        "I tried shared memory alone, and now I get this:\n".to_owned(),
        fixture("integer-divide/not-fp-exception"),
        "The other provider did not work either\n".to_owned(),
        fixture("provider-unavailable/variable"),
    ];
    let diagnosis = diagnose(thread.join("\n"));
    assert_eq!(diagnosis.verdict.cause, Cause::FpTrapInLibrary);
    let others: Vec<_> = diagnosis.other_findings.iter().map(|finding| finding.cause).collect();
    assert_eq!(others, [Cause::IntegerDivide, Cause::ProviderUnavailable]);
}

#[test]
fn a_replys_guesses_change_nothing() {
    let reply =
        "\nI wonder if you ran out of memory, or if it could be a stack overflow. It might also hang.\n";
    let (bare, whole) =
        (verdict_of("abi-mismatch/foreign-handle"), diagnose(fixture("abi-mismatch/foreign-handle") + reply));
    assert_eq!((whole.verdict, whole.other_findings), (bare, Vec::new()));
}

#[test]
fn the_variable_that_chose_the_toolkit_is_the_culprit() {
    let report = fixture("gpu-toolkit-mismatch/cuda-home");
    let verdict = diagnose(&report).verdict;
    assert_eq!((verdict.culprit.as_deref(), verdict.confidence), (Some("CUDA_HOME"), Confidence::High));
    assert_eq!(verdict.remedies[0].unset, ["CUDA_HOME"]);

    // Later compilers read another variable.
    let later = report.replace("21.9", "23.1").replace("11.8.0", "12.3.1");
    let indirect = diagnose(&later).verdict;
    assert!(indirect.summary.starts_with("CUDA_HOME points to another CUDA"), "{}", indirect.summary);
    assert_eq!(indirect.remedies[0].unset, ["CUDA_HOME", "NVHPC_CUDA_HOME"]);
    assert_eq!(diagnose(later.replace("12.3.1", "12.0.0")).verdict.culprit, None);
    let unlisted = diagnose(report.replace("21.9", "27.1").replace("11.8.0", "14.0.0")).verdict;
    assert_eq!((unlisted.culprit.as_deref(), unlisted.confidence), (Some("CUDA_HOME"), Confidence::Low));
    let renamed = diagnose(later.replace("CUDA_HOME", "NVHPC_CUDA_HOME")).verdict;
    assert_eq!(renamed.culprit.as_deref(), Some("NVHPC_CUDA_HOME"));
}

#[test]
fn the_compiler_whose_build_fails_is_the_culprit() {
    let report = fixture("compiler-bug/two-compilers");
    let known = diagnose(&report).verdict;
    assert_eq!((known.culprit.as_deref(), known.confidence), (Some("pgcc"), Confidence::High));

    let other = diagnose(report.replace("pgcc", "icx")).verdict;
    assert_eq!(
        (other.cause, other.culprit.as_deref(), other.confidence),
        (Cause::CompilerBug, Some("icx"), Confidence::Medium)
    );
}

#[test]
fn a_wrapped_sentence_is_read_whole() {
    let warning = "\n\n[n01:31] Read -1, expected 4194304, errno = 1\n";
    let start = "We see this line on all our nodes since the upgrade, but the job still runs\n";
    assert_eq!(diagnose(format!("{start}quite happily.{warning}")).verdict.cause, Cause::NoFailure);
    assert_eq!(
        diagnose(format!("{start}only when it has one rank.{warning}")).verdict.cause,
        Cause::CmaDenied
    );
}

#[test]
fn each_missing_library_is_a_finding() {
    let run = |name| {
        format!(
            "$ ./{name}\n./{name}: error while loading shared libraries: lib{name}.so: cannot open shared object file\n"
        )
    };
    let others = diagnose(run("tide") + &run("wind") + &run("tide")).other_findings;
    assert_eq!(others.iter().map(|other| other.culprit.as_deref()).collect::<Vec<_>>(), [Some("libwind.so")]);
}

#[test]
fn a_sentence_that_opens_another_run() {
    let thread = [crate::framing::LOADER, "With 32 ranks it now starts, and then:", crate::reports::TRUNCATE];
    assert_eq!(diagnose(thread.join("\n")).other_findings[0].cause, Cause::MpiUsageError);
}

#[test]
fn a_crash_that_nothing_explains_is_another_failure() {
    let (loader, crash) = (crate::framing::LOADER, crate::reports::SEGV);
    let others = |lines: &[&str]| diagnose(lines.join("\n")).other_findings;
    assert_eq!(others(&[loader, "$ mpirun -n 2 ./other", crash])[0].cause, Cause::Unknown);
    assert_eq!(others(&["My job dies of a segmentation fault.", "$ ./tide", loader]), []);
    assert_eq!(others(&[crash, "$ mpirun -n 2 ./tide", &fixture("memory-fault/open-mpi")]), []);
    let solved = [loader, "I fixed that, and now I get:", crash].join("\n");
    assert_eq!(diagnose(&solved).verdict.cause, Cause::Unknown);
    assert_eq!(diagnose(solved.replace("I fixed", "I thought I fixed")).verdict.cause, Cause::MissingLibrary);
}
