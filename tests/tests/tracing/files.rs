//! What a job asks of a shared file system. The recorder's own tests store 10,000 records.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use fabtrace_tests::{Lab, Stack, library, test_under};

use crate::hosts::on_hosts;
use crate::ranks;

#[test]
fn many_hosts_share_few_files_even_if_nothing_names_their_job() {
    const CRASHED: usize = 300;
    let lab = Lab::new();
    let job = lab.isolated(lab.compile("tests/programs/tracing/many-hosts.c", &[]));
    job.args([&CRASHED.to_string(), "10000"]).preloaded().succeeds();
    let records = lab.records();
    let distinct =
        |field| records.iter().map(|record| record["process"][field].to_string()).collect::<BTreeSet<_>>();
    assert_eq!([distinct("rank").len(), distinct("host").len()], [CRASHED; 2]);
    // Ranks that start in different minutes count as different jobs.
    assert!(distinct("job").len() <= 4, "{:?}", distinct("job"));
    let names =
        lab.record_files().into_iter().map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned());
    let groups: BTreeSet<_> = names.map(|name| name.rsplit_once('.').unwrap().1.to_owned()).collect();
    assert!(groups.len() <= 256, "{groups:?}");
    assert_eq!(lab.triage()["verdict"]["cause"], "memory-fault");
}

test_under!(a_healthy_job_makes_no_system_call_on_the_folder, OpenMpi4, Mpich5);
fn a_healthy_job_makes_no_system_call_on_the_folder(stack: Stack) {
    let lab = Lab::new();
    let preload = format!("LD_PRELOAD={}", library().display());
    let strace = "strace -f --seccomp-bpf -qq -e trace=%file -e signal=none -o calls env";
    let before: Vec<_> = strace.split(' ').chain([preload.as_str()]).map(OsStr::new).collect();
    on_hosts(&lab, stack, &before).arg(ranks(&lab, stack)).arg("works").succeeds();
    let calls = std::fs::read_to_string(lab.path("calls")).unwrap();
    assert!(calls.matches("\"/dev/shm/fabtrace-").count() >= 4, "each rank makes and removes a recorder");
    assert!(!calls.contains("fabtrace-records"), "{stack:?}");
}
