use std::os::unix::process::ExitStatusExt;

use fabtrace_tests::{Lab, Stack};
use serde_json::json;

use crate::{Report, SYSTEM, build, check, check_on, hello, write};

const UNTESTED: [&str; 4] = ["-march=haswell -O3", "-DALWAYS", "-DCONSTRUCTOR", "-DAFTER_ANOTHER_TEST"];
const TESTED: [&str; 6] = ["-DBUILTIN", "-DASKED", "-DINLINE", "-DFLAG", "-DPOINTER", "-DCLONES"];
const UNCLEAR: [&str; 2] = ["-DFIELD", "-DSETTING"];

fn dies_on_nehalem(lab: &Lab, program: &std::path::Path) -> bool {
    let status = lab.command("qemu-x86_64").args(["-cpu", "Nehalem"]).arg(program).run().status;
    assert!(status.success() || status.signal() == Some(libc::SIGILL), "{status}");
    !status.success()
}

/// The emulator has the last word on each program.
fn agrees_with_the_emulator(style: &str) {
    let lab = Lab::new();
    for case in [&UNTESTED[..], &TESTED, &UNCLEAR].concat() {
        let program = build(&lab, "choice.c", "choice", &format!("{style} {case}"));
        let report = check_on(&lab, "nehalem", &program);
        let dies = dies_on_nehalem(&lab, &program);
        assert_eq!(dies, UNTESTED.contains(&case), "{case}");
        assert_eq!(
            report.cause(),
            if dies { "isa-mismatch" } else { "no-failure" },
            "{case}: {:#}",
            report.0
        );
        let doubts = report.checks("may-fail");
        assert_eq!(doubts.contains("choice may need avx"), UNCLEAR.contains(&case), "{case}: {doubts}");
    }
}

#[test]
fn optimised_and_stripped_programs() {
    agrees_with_the_emulator("-O2 -s");
}

#[test]
fn unoptimised_programs_at_fixed_addresses() {
    agrees_with_the_emulator("-O0 -fno-pie -no-pie");
}

#[test]
fn static_programs() {
    agrees_with_the_emulator("-O2 -static -s");
}

#[test]
fn libraries_on_their_own() {
    let lab = Lab::new();
    for case in [&UNTESTED[..], &TESTED, &UNCLEAR].concat() {
        let library = build(
            &lab,
            "choice.c",
            "libchoice.so",
            &format!("-O2 -s -shared -fPIC -fno-plt -DLIBRARY {case}"),
        );
        let report = check_on(&lab, "nehalem", &library);
        assert_eq!(report.cause() == "isa-mismatch", UNTESTED.contains(&case), "{case}: {:#}", report.0);
    }
}

#[test]
fn a_library_counts_only_where_its_caller_has_not_tested_the_cpu() {
    let lab = Lab::new();
    build(&lab, "choice.c", "libchoice.so", "-O3 -march=haswell -shared -fPIC -DLIBRARY");
    let link = "-O2 -L. -lchoice -Wl,-rpath,$ORIGIN";
    let (careless, careful) = (
        build(&lab, "caller.c", "careless", link),
        build(&lab, "caller.c", "careful", &format!("-DGUARDED {link}")),
    );
    assert!(dies_on_nehalem(&lab, &careless) && !dies_on_nehalem(&lab, &careful));
    assert_eq!(
        check_on(&lab, "nehalem", careless).fails("isa-mismatch", "libchoice.so")["facts"]["function"],
        "work"
    );
    check_on(&lab, "nehalem", careful).passes();
}

#[test]
fn an_isa_note_is_enough() {
    let lab = Lab::new();
    let program = build(&lab, "choice.c", "noted", "-O0 -Wl,-z,x86-64-v3");
    assert!(!lab.command("qemu-x86_64").args(["-cpu", "Nehalem"]).arg(&program).run().status.success());
    let report = check_on(&lab, "nehalem", &program);
    assert!(report.fails("isa-mismatch", "application")["evidence"].to_string().contains("x86-64-v3"));
    check_on(&lab, "haswell", &program).passes();
}

#[test]
fn recorded_flags_settle_code_that_only_a_pointer_reaches() {
    let lab = Lab::new();
    let flags = "-O2 -march=x86-64-v2 -shared -fPIC";
    check_on(&lab, "x86-64", build(&lab, "table.c", "libbare.so", flags))
        .passes()
        .says("may-fail", "may need popcnt");
    for recorded in ["-g", "-frecord-gcc-switches"] {
        let report =
            check_on(&lab, "x86-64", build(&lab, "table.c", "libtold.so", &format!("{flags} {recorded}")));
        assert!(
            report.fails("isa-mismatch", "libtold.so")["evidence"].to_string().contains("-march=x86-64-v2")
        );
    }
}

#[test]
fn debians_libpsm2_needs_a_haswell() {
    let (lab, psm2) = (Lab::new(), format!("{SYSTEM}/libpsm2.so.2"));
    let report = check_on(&lab, "sandybridge", &psm2);
    let verdict = report.fails("isa-mismatch", "libpsm2.so.2");
    assert_eq!(
        (&verdict["facts"]["missing_isa"], &verdict["confidence"]),
        (&json!(["avx2"]), &json!("high"))
    );
    check_on(&lab, "haswell", &psm2).passes();
}

#[track_caller]
fn chooses_at_run_time(library: &str) {
    let report = check_on(&Lab::new(), "nehalem", format!("{SYSTEM}/{library}"));
    let file = &report.passes().0["files"][0];
    let seen = [&file["optional"], &file["may_need"]].map(ToString::to_string).concat();
    assert!(seen.contains("avx") || seen.contains("bmi2"), "the newer code of {library} was not seen");
}

#[test]
fn libraries_that_choose_at_run_time_pass_on_a_nehalem() {
    for library in
        ["libc.so.6", "libm.so.6", "libcrypto.so.3", "libopenblas.so.0", "libzstd.so.1", "libgfortran.so.5"]
    {
        chooses_at_run_time(library);
    }
}

#[test]
#[ignore = "needs Debian 12's Open MPI"]
fn open_mpis_reductions_pass_on_a_nehalem() {
    chooses_at_run_time("openmpi/lib/openmpi3/mca_op_avx.so");
}

#[test]
fn a_driver_that_nothing_starts_leaves_only_a_doubt() {
    let lab = Lab::new();
    let program = hello(&lab, Stack::OpenMpi4, &[]);
    lab.mpirun(Stack::OpenMpi4, 1).args(["qemu-x86_64", "-cpu", "Nehalem"]).arg(&program).succeeds();
    check_on(&lab, "nehalem", &program).passes().says("may-fail", "libpsm2.so.2 may need avx, avx2");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_driver_fails_if_a_plug_in_starts_it() {
    let lab = Lab::new();
    let provider = lab.compile("samples/isa-mismatch-provider.c", &["-shared", "-fPIC", "-lpsm2"]);
    std::fs::rename(provider, lab.path("libopa-fi.so")).unwrap();
    let job = check(&lab).env("FI_PROVIDER_PATH", lab.path("")).args(["--cpu", "sandybridge"]);
    let report = Report::of(job.arg(hello(&lab, Stack::OpenMpi5, &[])));
    assert!(
        report.fails("isa-mismatch", "libpsm2.so.2")["evidence"]
            .to_string()
            .contains("libopa-fi.so → libpsm2.so.2")
    );
}

#[test]
fn the_cpu_may_come_from_a_cpuinfo_a_record_or_the_machine() {
    let lab = Lab::new();
    let program = build(&lab, "choice.c", "always", "-O2 -DALWAYS");
    let cpuinfo = "processor\t: 0\r\nflags\t\t: fpu sse sse2 pni ssse3 sse4_1 sse4_2 popcnt avx\r\n";
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain(cpuinfo.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    write(&lab, "cpuinfo.txt", utf16);
    lab.isolated("env").args(fabtrace_tests::on_cpu("SandyBridge")).arg(&program).fails();
    let record = lab.record_files().pop().unwrap();
    let emulated =
        lab.isolated("qemu-x86_64").args(["-cpu", "SandyBridge"]).arg(fabtrace_tests::built("fabtrace"));
    for report in [
        check_on(&lab, "cpuinfo.txt", &program),
        check_on(&lab, record.to_str().unwrap(), &program),
        Report::of(emulated.args(crate::JSON).arg(&program)),
    ] {
        assert_eq!(report.fails("isa-mismatch", "application")["facts"]["missing_isa"], json!(["avx2"]));
    }
}
