//! A fixture lies in the folder of its cause. One named `not-OTHER` looks like that other cause.

use fabtrace_triage::cause::Cause;
use fabtrace_triage::finding::Confidence;

use crate::{diagnose, fixture, fixtures, verdict_of};

#[test]
fn every_fixture_gets_the_cause_of_its_folder() {
    let is_wrong = |name: &String| !name.starts_with(&format!("{}/", verdict_of(name).cause));
    assert_eq!(fixtures().into_iter().filter(is_wrong).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_cause_has_a_hit_and_a_near_miss() {
    let names = fixtures();
    for cause in Cause::ALL {
        assert!(names.iter().any(|name| name.starts_with(&format!("{cause}/"))), "no hit for {cause}");
        assert!(
            names.iter().any(|name| name.ends_with(&format!("/not-{cause}"))),
            "no near miss for {cause}"
        );
    }
}

#[test]
fn every_failure_has_proof_from_its_log_and_a_remedy() {
    for name in fixtures() {
        let (text, diagnosis) = (fixture(&name), diagnose(fixture(&name)));
        let verdict = diagnosis.verdict;
        assert!(!verdict.evidence.is_empty(), "{name}");
        for quote in verdict.evidence.iter().filter(|quote| quote.text != "the CPU's flags") {
            let line = text.lines().nth(quote.line.unwrap() as usize - 1).unwrap();
            let word = quote.text.split_whitespace().next().unwrap();
            assert!(line.contains(word), "{name}: {quote:?} is not on {line:?}");
        }
        assert!(verdict.cause == Cause::NoFailure || !verdict.remedies.is_empty(), "{name}");
        assert_eq!(diagnosis.other_findings, [], "{name} has one failure");
    }
}

#[test]
fn unknown_has_suspects_and_a_command_that_settles_it() {
    let verdict = verdict_of("unknown/not-out-of-memory");
    assert_eq!((verdict.confidence, verdict.ranks), (Confidence::Low, vec![5]));
    assert_eq!(verdict.suspects[..2], [Cause::OutOfMemory, Cause::TimeLimit]);
    assert!(verdict.remedies[0].command.as_ref().unwrap().starts_with("dmesg"));
}

#[test]
fn a_launchers_word_on_a_signal_is_never_high() {
    for signal in [
        "4 (Illegal instruction)",
        "6 (Aborted)",
        "7 (Bus error)",
        "8 (Floating point exception)",
        "11 (Segmentation fault)",
    ] {
        let log =
            format!("mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal {signal}.");
        assert!(diagnose(log).verdict.confidence < Confidence::High, "{signal}");
    }
}

#[test]
fn remedies_fit_the_mpi_and_the_launcher() {
    let sets = |log: &str, name: &str| {
        diagnose(log).verdict.remedies.iter().any(|remedy| remedy.env.contains_key(name))
    };
    let open_mpi = fixture("cma-denied/hang");
    assert!(sets(&open_mpi, "OMPI_MCA_btl_vader_single_copy_mechanism") && !sets(&open_mpi, "I_MPI_SHM_LMT"));
    let alone = "Hello from rank 0 of 1\nHello from rank 0 of 1\n";
    assert!(sets(&format!("$ module load openmpi/4.1.6\n$ srun -n 2 ./hello\n{alone}"), "SLURM_MPI_TYPE"));
    assert!(!sets(
        &format!("$ module load openmpi/4.1.6\n$ mpiexec -n 2 ./hello\n{alone}"),
        "SLURM_MPI_TYPE"
    ));
    assert_eq!(verdict_of("provider-unavailable/variable").remedies[0].unset, ["FI_PROVIDER"]);
}

#[test]
fn a_reporters_comparison_is_no_success() {
    let error = "./ocean: symbol lookup error: ./ocean: undefined symbol: ompi_mpi_comm_world";
    assert_eq!(
        diagnose(format!("The serial build works. The parallel one gives:\n\n{error}")).verdict.cause,
        Cause::AbiMismatch
    );
}

#[test]
fn thin_evidence_is_never_high() {
    for name in [
        "isa-mismatch/c-library",
        "fp-exception/callback",
        "time-limit/after-an-error",
        "library-bug/not-isa-mismatch",
    ] {
        assert_eq!(verdict_of(name).confidence, Confidence::Medium, "{name}");
    }
    for name in ["library-bug/reproducer", "provider-unavailable/wording", "application-abort/last-words"] {
        assert_eq!(verdict_of(name).confidence, Confidence::Low, "{name}");
    }
    let ipc = "My code uses CUDA-aware MPI.\n\nUCX  ERROR failed to open ipc mem handle";
    assert_eq!(diagnose(ipc).verdict.confidence, Confidence::Medium);
}

#[test]
fn a_library_that_mpi_uses_is_the_culprit() {
    assert_eq!(verdict_of("fp-trap-in-library/helper-library").culprit.as_deref(), Some("libOpenCL.so.1"));
}

#[test]
fn a_remedy_names_the_option_that_would_override_it() {
    let remedies = |launch: &str| {
        let verdict = diagnose(format!("$ {launch} ./tide\nPML cm cannot be selected")).verdict;
        verdict.remedies.into_iter().map(|remedy| remedy.text).collect::<String>()
    };
    assert!(remedies("mpirun -n 2 --mca pml cm").contains("Take `--mca pml` off the launch line"));
    assert!(!remedies("mpirun -n 2 --mca coll basic").contains("off the launch line"));
}

#[test]
fn an_adapters_own_pages_are_not_locked_memory() {
    let cause = |call| diagnose(format!("UCX  ERROR {call}() failed: Cannot allocate memory")).verdict.cause;
    assert_eq!(cause("mlx5dv_devx_alloc_uar"), Cause::ResourceLimit);
    assert_eq!(cause("ibv_create_cq"), Cause::MemlockLimit);
}
