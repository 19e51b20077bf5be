//! The manual's recipes, as they stand there, on a program that crashes.

use std::fs;

use fabtrace_tests::{Job, Lab, Stack, built, project};

use crate::{READ_NULL, build};

/// The block of code under a heading.
fn recipe(heading: &str) -> String {
    let manual = fs::read_to_string(project("docs/install.md")).unwrap();
    let block = manual.split_once(&format!("### {heading}\n")).unwrap().1.split("```").nth(1).unwrap();
    block.split_once('\n').unwrap().1.to_owned()
}

/// Installs fabtrace in the lab, and has `job` find its module.
fn with_module(lab: &Lab, job: Job) -> Job {
    let build = built("fabtrace").with_file_name("");
    lab.command(project("packaging/install")).arg(build).arg("prefix").succeeds();
    job.env("BASH_ENV", "/usr/share/modules/init/bash")
        .env("MODULEPATH", lab.path("prefix/share/modulefiles"))
}

#[test]
#[ignore = "needs Slurm, and root"]
fn slurm() {
    let lab = Lab::new();
    build(&lab, "app", READ_NULL);
    lab.write("job", recipe("Slurm"));
    let slurm = lab.isolated(project("tests/programs/tracing/slurm"));
    // `sbatch --wait` asks only every few seconds.
    let script = "sbatch --nodes=1 --output=out job && while [ -n \"$(squeue -h)\" ]; do sleep 0.2; done";
    with_module(&lab, slurm).args(["sh", "-c", script]).succeeds();
    let output = fs::read_to_string(lab.path("out")).unwrap();
    assert!(output.contains("\nfabtrace: memory-fault") && output.contains("Log: records-1/"), "{output}");
}

#[test]
fn ctest() {
    let lab = Lab::new();
    let source = project("samples/memory-fault.c");
    let start = format!(
        "cmake_minimum_required(VERSION 3.18)\nproject(ring C)\nenable_testing()\nfind_package(MPI REQUIRED)\n\
         add_executable(ring {source:?})\ntarget_link_libraries(ring MPI::MPI_C)\n"
    );
    lab.write("CMakeLists.txt", start + &recipe("CTest"));
    let script = "module load fabtrace && cmake -B build -DMPI_EXECUTABLE_SUFFIX=.openmpi && make -C build &&
                  cd build && ctest --output-on-failure";
    let shell = lab.isolated("bash").envs(Stack::OpenMpi4.variables());
    let outcome = with_module(&lab, shell).args(["-c", script]).fails();
    assert!(outcome.stdout.contains("\nfabtrace: memory-fault"), "{outcome:?}");
}
