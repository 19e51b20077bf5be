//! The system calls that transports rest on.

use fabtrace_tests::Lab;

use crate::{assert_says, first, trace};

#[test]
fn failed_copies_and_segments_are_recorded_with_their_circumstances() {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/tracing/system.c", &["-lfabric"]);
    lab.isolated(program).env("FABTRACE_TRACE", "1").preloaded().succeeds();
    let calls = trace(&lab, "fabtrace-records");
    let copy = first(&calls, "process_vm_writev");
    assert_eq!(copy["errno"], "EFAULT");
    assert_says(&copy["details"]["remote_mapping"], "---p");
    assert_eq!(first(&calls, "shm_open")["arguments"]["name"], "/no/such/folder");
    let growth = first(&calls, "posix_fallocate");
    assert_eq!(
        (&growth["errno"], &growth["details"]["path"]),
        (&"ENOSPC".into(), &"/dev/shm/segment".into())
    );
}
