use fabtrace_tests::{Job, Lab, Stack, built};
use serde_json::Value;

use crate::{JSON, Report, build, check, hello, path_with};

/// The check, after a shell has run `setup`.
fn check_after(lab: &Lab, setup: &str) -> Job {
    lab.isolated("sh")
        .args(["-c", &format!("{setup} && exec \"$@\""), "sh"])
        .arg(built("fabtrace"))
        .args(JSON)
}

#[test]
fn a_healthy_node_passes_and_lists_its_providers() {
    let lab = Lab::new();
    let report = Report::of(check(&lab));
    report.passes().says("ok", "tcp").says("ok", "cross-memory attach works").says("ok", "outside any job");
}

#[test]
fn a_small_dev_shm() {
    let lab = Lab::new();
    let of_size =
        |size| Report::of(check_after(&lab, &format!("mount -t tmpfs -o size={size} tmpfs /dev/shm")));
    of_size("1m").fails("shm-exhausted", "");
    of_size("64m").passes().says("may-fail", "/dev/shm has only 64");
}

#[test]
fn a_frame_that_the_stack_cannot_hold() {
    let lab = Lab::new();
    for flags in ["-O2", "-O2 -fstack-clash-protection"] {
        let program = build(&lab, "deep.c", "deep", flags);
        let under = |limit| Report::of(check_after(&lab, &format!("ulimit -S -s {limit}")).arg(&program));
        assert_eq!(under(8192).fails("stack-overflow", "application")["facts"]["function"], "main");
        under(32768).passes();
        build(&lab, "deep.c", "deep", &format!("{flags} -DMIB=3072"));
        under(32768).says("fails", "main needs 3.00 GiB");
    }
}

#[test]
fn denied_cross_memory_attach_fails_only_the_mpi_that_dies_of_it() {
    let lab = Lab::new();
    let filter = build(&lab, "without_cma.c", "without_cma", "");
    let filtered = |stack| {
        let job = lab.isolated(&filter).env("PATH", path_with(&lab, stack));
        job.arg(built("fabtrace")).args(JSON).arg(hello(&lab, stack, &[]))
    };
    assert_eq!(Report::of(filtered(Stack::Mpich4)).fails("cma-denied", "")["facts"]["errno"], "EPERM");
    Report::of(filtered(Stack::Mpich4).env("UCX_TLS", "^cma")).passes();
    Report::of(filtered(Stack::OpenMpi4)).passes().says("may-fail", "cross-memory attach is denied");
}

#[test]
fn a_provider_that_crashes_is_named() {
    let lab = Lab::new();
    build(&lab, "marks.c", "early/libsound-fi.so", "-shared -fPIC");
    build(&lab, "provider.c", "early/libbrittle-fi.so", "-shared -fPIC");
    build(&lab, "provider.c", "late/libbrittle-fi.so", "-shared -fPIC -DLATE");
    let with = |folder| check(&lab).env("FI_PROVIDER_PATH", folder);

    let report = Report::of(with("early").env("FI_PROVIDER", "tcp"));
    assert_eq!(report.fails("library-bug", "libbrittle-fi.so")["facts"]["signal"], "SIGSEGV");
    assert_eq!(report.0["other_findings"], Value::Array(Vec::new()));

    let report = Report::of(with("late"));
    report
        .says("fails", "the provider brittle dies of SIGSEGV")
        .says("ok", "tcp")
        .fails("library-bug", "libbrittle-fi.so");
    Report::of(with("late").env("FI_PROVIDER", "tcp")).passes().says("may-fail", "brittle");
}

#[test]
fn a_selected_provider_that_is_not_there() {
    let lab = Lab::new();
    Report::of(check(&lab).env("FI_PROVIDER", "psm2")).fails("provider-unavailable", "FI_PROVIDER");
    Report::of(check(&lab).env("FI_PROVIDER", "tcp;ofi_rxm")).passes();
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_missing_provider_fails_only_an_mpi_that_is_sure_to_use_libfabric() {
    let lab = Lab::new();
    for (stack, variable, other, libfabric) in
        [(Stack::OpenMpi5, "OMPI_MCA_pml", "", "cm"), (Stack::Mpich5, "MPIR_CVAR_CH4_NETMOD", "ucx", "ofi")]
    {
        let program = hello(&lab, stack, &[]);
        let with = |value| {
            let job = check(&lab).env("PATH", path_with(&lab, stack)).env("FI_PROVIDER", "verbs");
            Report::of(job.env(variable, value).arg(&program))
        };
        with(other).passes().says("may-fail", "FI_PROVIDER=verbs");
        with(libfabric).fails("provider-unavailable", "FI_PROVIDER");
    }
}

#[test]
#[ignore = "needs the virtual machine"]
fn a_verbs_device_with_too_little_locked_memory_and_with_its_link_down() {
    let lab = Lab::new();
    // In the place of libfabric, it spares the emulated machine the start of every provider.
    build(&lab, "table.c", "libfabric.so.1", "-shared -nostdlib");
    let check = "env LD_LIBRARY_PATH=. ./fabtrace check --format json";
    std::fs::copy(built("fabtrace"), lab.path("fabtrace")).unwrap();
    let script = format!(
        "chmod 755 .; ulimit -l 64; {check}; setpriv --reuid 65534 --regid 65534 --clear-groups {check}
         ip link set dummy0 down; {check}; true"
    );
    let output = lab.vm("max", &script).succeeds().stdout;
    let reports: Vec<_> = serde_json::Deserializer::from_str(&output)
        .into_iter()
        .map(|report| Report(report.unwrap()))
        .collect();
    reports[0].passes().says("ok", "rxe0:1 (Ethernet, ACTIVE)").says("ok", "exempt");
    reports[1].fails("memlock-limit", "");
    reports[2].says("fails", "rxe0:1 (Ethernet, DOWN)").fails("provider-unavailable", "");
}
