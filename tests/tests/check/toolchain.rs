//! Traps, GPUs and compilers. NVIDIA's compiler, toolkit and runtime are stand-ins here.

use std::path::PathBuf;

use fabtrace_tests::{Lab, Stack, library, project};

use crate::{Report, build, check, check_on, hello, write};

#[test]
#[ignore = "needs Debian 12's UCX"]
fn traps_fail_exactly_where_the_job_does() {
    let lab = Lab::new();
    let trapping = lab.compile_mpi(
        Stack::Mpich4,
        "samples/fp-trap-in-library.f90",
        &["-ffpe-trap=invalid,zero,overflow"],
    );
    for (program, protocols, dies) in
        [(&trapping, "y", true), (&trapping, "n", false), (&hello(&lab, Stack::Mpich4, &[]), "y", false)]
    {
        let job = lab.mpirun(Stack::Mpich4, 2).env("UCX_PROTO_ENABLE", protocols).arg(program).run();
        assert_eq!(!job.status.success(), dies);
        let report = Report::of(
            check(&lab).env("UCX_PROTO_ENABLE", protocols).args(["--cpu", "haswell"]).arg(program),
        );
        if dies {
            report.says("fails", "UCX 1.13").fails("fp-trap-in-library", "libucp.so.0");
        } else {
            report.passes();
        }
    }
}

#[test]
#[ignore = "needs Debian 12's UCX"]
fn traps_fail_only_if_those_that_ucx_trips_are_on_as_mpi_starts() {
    let lab = Lab::new();
    let (c, fortran) = ("tests/programs/check/traps.c", "samples/fp-trap-in-library.f90");
    for (source, flag, dies) in [
        (c, "-O0", true),
        (c, "-O2", true),
        (c, "-DCONSTRUCTOR", true),
        (c, "-DAFTER", false),
        (c, "-DBRIEFLY", false),
        (c, "-DTRAPS=FE_OVERFLOW", false),
        (fortran, "-ffpe-trap=zero", true),
        (fortran, "-ffpe-trap=overflow", false),
    ] {
        let program = lab.compile_mpi(Stack::Mpich4, source, &[flag]);
        let job = lab.mpirun(Stack::Mpich4, 2).env("UCX_PROTO_ENABLE", "y").arg(&program).run();
        assert_eq!(!job.status.success(), dies, "{flag}");
        let report =
            Report::of(check(&lab).env("UCX_PROTO_ENABLE", "y").args(["--cpu", "haswell"]).arg(&program));
        report.says(if dies { "fails" } else { "may-fail" }, "known to trip them");
    }
}

#[test]
#[ignore = "needs Debian 12's UCX"]
fn rescue_counts_only_with_the_library_loaded() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "tests/programs/check/traps.c", &[]);
    let job = || {
        let job = check(&lab).envs([("UCX_PROTO_ENABLE", "y"), ("FABTRACE_RESCUE", "1")]);
        job.args(["--cpu", "haswell"]).arg(&program)
    };
    Report::of(job()).says("may-fail", "unless it is started with `fabtrace run`");
    Report::of(job().env("LD_PRELOAD", library())).passes().says("ok", "rescue is on");
    // The library takes no other word for yes.
    let misspelt = job().env("LD_PRELOAD", library()).env("FABTRACE_RESCUE", "enable");
    Report::of(misspelt).says("fails", "known to trip them");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn traps_leave_only_a_doubt_where_the_mpi_may_pass_over_ucx() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::OpenMpi5, "samples/fp-trap-in-library.c", &[]);
    lab.mpirun(Stack::OpenMpi5, 2).arg(&program).succeeds();
    check_on(&lab, "haswell", &program).passes();
}

#[test]
fn the_toolkit_is_set_against_the_compiler_that_heeds_its_variable() {
    let lab = Lab::new();
    write(&lab, "new/version.json", r#"{"cuda": {"name": "CUDA SDK", "version": "11.7.0"}}"#);
    write(&lab, "old/include/cuda.h", "#define CUDA_VERSION 11060\n");
    write(&lab, "newest/version.txt", "CUDA Version 12.4.1\n");
    let with = |compiler: &str, variable, toolkit| {
        write(
            &lab,
            "bin/nvfortran",
            format!("#!/bin/sh\necho; echo nvfortran {compiler}-0 64-bit target on x86-64 Linux\n"),
        );
        let job = lab.fabtrace().args(crate::JSON).args(["--cpu", "haswell"]);
        Report::of(
            job.env("PATH", lab.path("bin"))
                .envs([("CUDA_HOME", ""), ("NVHPC_CUDA_HOME", "")])
                .env(variable, lab.path(toolkit)),
        )
    };
    let report = with("22.2", "CUDA_HOME", "new");
    assert_eq!(report.fails("gpu-toolkit-mismatch", "CUDA_HOME")["remedies"][0]["unset"][0], "CUDA_HOME");
    with("22.2", "CUDA_HOME", "old").passes();
    with("22.5", "CUDA_HOME", "new").passes();
    with("23.1", "CUDA_HOME", "newest").passes();
    with("23.1", "NVHPC_CUDA_HOME", "newest").fails("gpu-toolkit-mismatch", "NVHPC_CUDA_HOME");
}

fn on_gpu(lab: &Lab, stack: Stack) -> PathBuf {
    build(lab, "table.c", "libcudart.so.12", "-shared -fPIC -Wl,-soname,libcudart.so.12");
    hello(lab, stack, &["-Wl,--no-as-needed", "libcudart.so.12", "-Wl,-rpath,$ORIGIN"])
}

#[test]
fn a_gpu_program_needs_an_mpi_that_is_gpu_aware() {
    let lab = Lab::new();
    for (stack, library) in [(Stack::Mpich4, "libmpich.so.12"), (Stack::OpenMpi4, "libmpi.so.40")] {
        check_on(&lab, "haswell", on_gpu(&lab, stack)).fails("gpu-buffer-unsupported", library);
    }
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_gpu_aware_mpi_needs_to_have_that_on() {
    let lab = Lab::new();
    // This build has CUDA support, and its own settings turn it off.
    let program = on_gpu(&lab, Stack::OpenMpi5);
    let report = check_on(&lab, "haswell", &program);
    let cure = &report.fails("gpu-buffer-unsupported", "libmpi.so.40")["remedies"][0]["env"];
    let cure = cure.as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    Report::of(check(&lab).envs(cure).args(["--cpu", "haswell"]).arg(&program))
        .passes()
        .says("ok", "is GPU-aware");
}

#[test]
fn a_compiler_that_cuts_enum_constants() {
    let lab = Lab::new();
    let with = |compiler: &str| Report::of(check(&lab).args(["--cpu", "haswell", "--cc", compiler]));
    let report = with(project("tests/programs/check/narrow-enums").to_str().unwrap());
    assert!(
        report.fails("compiler-bug", "narrow-enums")["evidence"].to_string().contains("has the value 0x0")
    );
    assert_eq!(report.checks("fails").lines().count(), 1);
    with("gcc").passes().says("ok", "64-bit enum constants");
    for flags in ["-Wall -Wextra -Wpedantic -Werror", "-std=c99 -pedantic-errors", "-std=c89"] {
        assert_eq!(
            with(&format!("gcc {flags}")).passes().checks("ok").matches(" right\n").count(),
            3,
            "{flags}"
        );
    }
    with("gcc -Dshift=+").passes().says("may-fail", "did not compile the probe of 64-bit enum constants");
    with("gcc -fshort-enums").says("fails", "the layout of structs");
}
