//! Jobs on two hosts in network namespaces, and under a real Slurm.

use std::ffi::OsStr;

use fabtrace_tests::{Job, Lab, Outcome, Stack, built, library, project, test_under};

use crate::{ranks, verdict};

pub fn on_hosts(lab: &Lab, stack: Stack, before: &[&OsStr]) -> Job {
    let job = lab
        .isolated(project("tests/programs/tracing/hosts"))
        .envs(stack.variables())
        .args(before)
        .arg(stack.launcher());
    match stack {
        Stack::OpenMpi4 | Stack::OpenMpi5 => {
            job.args(["-n", "2", "--host", "node1,node2", "--bind-to", "none"])
        }
        _ => job.args(["-n", "2", "-ppn", "1", "-hosts", "node1,node2"]),
    }
}

#[track_caller]
fn assert_keeps_the_users_settings(job: &Outcome) {
    let line = job.stdout.lines().find(|line| line.starts_with("1 ")).unwrap_or_else(|| panic!("{job:?}"));
    assert!(
        line.starts_with("1 kept ") && line.contains("libm.so.6") && line.contains("libfabtrace.so"),
        "{line}"
    );
}

test_under!(a_bare_preload_reaches_other_hosts, OpenMpi4, Mpich4, OpenMpi5, Mpich5);
fn a_bare_preload_reaches_other_hosts(stack: Stack) {
    let preload = format!("LD_PRELOAD=libm.so.6:{}", library().display());
    let ways: &[&[&str]] = match stack {
        Stack::OpenMpi4 => &[&["-x", "MINE"], &["--mca", "mca_base_env_list", "MINE"]],
        Stack::OpenMpi5 => &[&["-x", "MINE"]],
        Stack::Mpich5 => &[&["-genvlist", "MINE"]],
        _ => &[&[]],
    };
    for &options in ways {
        let lab = Lab::new();
        let job =
            on_hosts(&lab, stack, &["env", "MINE=kept", "FABTRACE_DIR=elsewhere", &preload].map(OsStr::new))
                .args(options);
        let job = job.arg(ranks(&lab, stack)).arg("variables,crashes").fails();
        assert_keeps_the_users_settings(&job);
        assert!(job.stderr.contains("[rank 1 of 2, node2:"), "{stack:?}: {}", job.stderr);
        crate::verdict_in(&lab, "elsewhere", &job.stderr, "memory-fault");
    }
}

test_under!(run_adds_itself_to_a_preload_that_the_user_sets_for_the_ranks, OpenMpi4, Mpich4, OpenMpi5);
fn run_adds_itself_to_a_preload_that_the_user_sets_for_the_ranks(stack: Stack) {
    let options: &[&str] = match stack {
        Stack::Mpich4 => &["-genv", "LD_PRELOAD", "libm.so.6", "-genv", "MINE", "kept"],
        _ => &["-x", "LD_PRELOAD=libm.so.6", "-x", "MINE=kept"],
    };
    let lab = Lab::new();
    let job =
        on_hosts(&lab, stack, &[built("fabtrace").as_ref(), "run".as_ref(), "--".as_ref()]).args(options);
    let job = job.arg(ranks(&lab, stack)).arg("variables").succeeds();
    assert_keeps_the_users_settings(&job);
    assert!(!lab.path("fabtrace-records").exists() && !job.stderr.contains("fabtrace"), "{}", job.stderr);
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn stderr_is_enough_without_a_shared_file_system() {
    let lab = Lab::new();
    let (folder, fabtrace) = (lab.path("local"), built("fabtrace"));
    std::fs::create_dir(&folder).unwrap();
    let before = [
        "--unshared".as_ref(),
        folder.as_ref(),
        fabtrace.as_ref(),
        "run".as_ref(),
        "--dir".as_ref(),
        folder.as_ref(),
        "--".as_ref(),
    ];
    let job = on_hosts(&lab, Stack::Mpich5, &before).arg(ranks(&lab, Stack::Mpich5)).arg("works");
    let job = job.env("MPIR_CVAR_CH4_NETMOD", "ofi").env("FI_PROVIDER", "verbs").fails();
    assert!(
        std::fs::read_dir(&folder).unwrap().all(|file| file.unwrap().path().extension().unwrap() == "log")
    );
    assert!(
        job.stderr.contains("FI_PROVIDER: verbs; available: none")
            && job.stderr.contains("provider-unavailable"),
        "{}",
        job.stderr
    );
}

test_under!(a_rank_that_is_killed_on_another_host_leaves_its_calls, OpenMpi4, Mpich4, OpenMpi5, Intel);
fn a_rank_that_is_killed_on_another_host_leaves_its_calls(stack: Stack) {
    let lab = Lab::new();
    // Open MPI's mpirun doesn't wait for its daemons to end.
    let script = r#""$@"; timeout 60 sh -c 'until grep -qs node2 fabtrace-records/*; do sleep 0.1; done'"#;
    let job = on_hosts(&lab, stack, &["sh", "-c", script, "sh"].map(OsStr::new));
    job.arg(ranks(&lab, stack)).arg("killed").preloaded().succeeds();
    let calls = crate::trace(&lab, "fabtrace-records");
    assert!(calls.iter().any(|call| call["host"] == "node2" && call["call"] == "MPI_Init"), "{stack:?}");
}

#[test]
#[ignore = "needs the lab's MPIs, Slurm, and root"]
fn srun_reaches_its_ranks_whatever_it_exports() {
    let lab = Lab::new();
    let (mpich, open_mpi) = (ranks(&lab, Stack::Mpich5), ranks(&lab, Stack::OpenMpi4));
    let script = r#"
        SRUN_EXPORT_ENV=PATH,TMPDIR FABTRACE_DIR=denied LD_PRELOAD=$1 srun --mpi=pmi2 -n 2 -K "$2" denied 2>denied.err
        "$0" run -- srun --mpi=pmix --export=MINE=kept,LD_PRELOAD=libm.so.6,PATH,TMPDIR -n 2 -K "$3" variables,crashes"#;
    let job = lab.isolated(project("tests/programs/tracing/slurm")).args(["sh", "-c", script]);
    let job = job.args([built("fabtrace"), library(), mpich, open_mpi]).fails();
    assert_keeps_the_users_settings(&job);
    verdict(&lab, &job, "memory-fault");
    let stderr = std::fs::read_to_string(lab.path("denied.err")).unwrap();
    crate::verdict_in(&lab, "denied", &stderr, "cma-denied");
}
