//! Healthy programs behave the same with the library, print nothing more, and leave no file.

use fabtrace_tests::{Job, Lab, Stack, library, project, test_under};

use crate::{only_record, verdict_of};

/// Returns the output, which is the same both ways.
#[track_caller]
fn assert_unchanged(lab: &Lab, job: impl Fn() -> Job) -> String {
    let (plain, watched) = (job().succeeds(), job().preloaded().succeeds());
    assert_eq!((&watched.stdout, &watched.stderr), (&plain.stdout, &plain.stderr));
    assert!(!lab.path("fabtrace-records").exists());
    watched.stdout
}

test_under!(a_healthy_job);
fn a_healthy_job(stack: Stack) {
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
    assert_eq!(
        assert_unchanged(&lab, || lab.mpirun(stack, 2).arg(&program)),
        "2 ranks, sum 1\n",
        "{stack:?}"
    );
}

/// A line of shell that starts a program of Debian's Open MPI and prints its results, without its timings.
fn results_of(lab: &Lab, script: &str, input: &str) -> String {
    let job = || lab.isolated("bash").args(["-o", "pipefail", "-ec", script]).arg(project(input));
    let one_thread = [("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")];
    assert_unchanged(lab, || job().envs(Stack::OpenMpi4.variables()).envs(one_thread))
}

#[test]
fn lammps() {
    let script = r#"sed 's/^run .*/run 50/' "$0" | mpirun.openmpi -n 2 lmp -log none | grep ^energies"#;
    let energies = results_of(&Lab::new(), script, "bench/transport.d/argon.lammps");
    assert!(energies.contains("\nenergies:50 "), "{energies}");
}

#[test]
fn hpc_challenge() {
    let script = r#"sed 's/^2\( *rows\)/1\1/' "$0" >hpccinf.txt; rm -f hpccoutf.txt; mpirun.openmpi -n 2 hpcc
                    grep -E '^(Success|HPL_[AXBR]norm.|MPIFFT_maxErr|PTRANS_residual|MPIRandomAccess_Errors)=' hpccoutf.txt"#;
    let results = results_of(&Lab::new(), script, "tests/programs/transport/hpccinf.txt");
    assert!(results.starts_with("Success=1\n") && results.contains("HPL_RnormI="), "{results}");
}

#[test]
fn an_mpi4py_script() {
    const SCRIPT: &str = r#"
import signal
import subprocess
from mpi4py import MPI
world = MPI.COMM_WORLD
caught = "nothing"
try:
    world.send(None, dest=world.size)
except MPI.Exception as error:
    caught = str(error).split(":")[0]
children = world.gather(subprocess.check_output(["printf", str(world.rank)], text=True))
total = world.allreduce(world.rank)
if world.rank == 0:
    print(f"sum {total}, caught {caught}, children {children}")
    print([signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGSEGV, signal.SIGFPE)])
"#;
    let lab = Lab::new();
    let output =
        assert_unchanged(&lab, || lab.mpirun(Stack::OpenMpi4, 2).args(["/usr/bin/python3", "-c", SCRIPT]));
    assert!(output.starts_with("sum 1, caught MPI_ERR_RANK, children ['0', '1']\n"), "{output}");
}

#[test]
fn a_shell_and_a_compiler() {
    let lab = Lab::new();
    let script = "gcc -O2 -S -o - \"$0\" | cksum; trap 'echo trapped' SEGV; kill -SEGV $$; false || (exit 3) || echo $?";
    let output = assert_unchanged(&lab, || {
        lab.command("bash").args(["-c", script]).arg(project("tests/programs/faults.c"))
    });
    assert!(output.ends_with("trapped\n3\n"), "{output}");
}

#[test]
fn a_jvm() {
    let lab = Lab::new();
    let java = || lab.command("java").arg("-Xbatch").arg(project("tests/programs/Nulls.java"));
    assert_eq!(assert_unchanged(&lab, java), "caught 11\n");
}

#[test]
fn python_and_its_fault_handler() {
    let lab = Lab::new();
    let python = |code: &str| lab.command("/usr/bin/python3").args(["-X", "faulthandler", "-c", code]);
    let healthy =
        "import signal, subprocess; print(signal.getsignal(signal.SIGTERM), subprocess.call('true'))";
    assert_unchanged(&lab, || python(healthy));

    let outcome = python("import ctypes; ctypes.string_at(8)").preloaded().fails();
    assert!(outcome.stderr.contains("Fatal Python error: Segmentation fault"), "{}", outcome.stderr);
    assert_eq!(only_record(&lab)["fault"]["code"], "SEGV_MAPERR");
    assert_eq!(verdict_of(&lab, &outcome)["cause"], "memory-fault");
}

#[test]
fn address_sanitizer() {
    let lab = Lab::new();
    // Without randomisation: older sanitizers can't place their shadow memory under newer kernels.
    let run =
        |program: &std::path::Path, scenario| lab.command("setarch").arg("-R").arg(program).arg(scenario);
    let handlers = lab.compile("tests/programs/handlers.c", &["-fsanitize=address", "-w"]);
    for scenario in ["probe", "threads_leak_nothing"] {
        assert_unchanged(&lab, || run(&handlers, scenario));
    }
    let faults = lab.compile("tests/programs/faults.c", &["-fsanitize=address"]);
    for (scenario, finding) in
        [("null_write", "SEGV on unknown address"), ("double_free", "attempting double-free")]
    {
        let outcome = run(&faults, scenario).preloaded().run();
        assert_eq!(outcome.status.code(), Some(1));
        assert!(outcome.stderr.contains(finding), "{}", outcome.stderr);
    }
}

#[test]
fn another_profiling_tool_in_either_order() {
    let lab = Lab::new();
    let tool = lab.compile_mpi(Stack::Mpich4, "tests/programs/profiling_tool.c", &["-shared", "-fPIC"]);
    let program = lab.compile_mpi(Stack::Mpich4, "samples/no-failure.c", &[]);
    for order in [[&tool, &library()], [&library(), &tool]] {
        let preload = std::env::join_paths(order).unwrap();
        let outcome =
            lab.mpirun(Stack::Mpich4, 1).args(["-genv", "LD_PRELOAD"]).arg(preload).arg(&program).succeeds();
        assert_eq!(outcome.stdout, "the tool saw MPI_Init\n1 ranks, sum 0\n");
    }
}

#[test]
fn it_exports_only_hooks_and_needs_only_libc() {
    let lab = Lab::new();
    let list = |tool, flags: &[&str]| lab.command(tool).args(flags).arg(library()).succeeds().stdout;
    let c_library = lab
        .command("sh")
        .args(["-c", "nm -Dj --defined-only $(gcc -print-file-name=libc.so.6)"])
        .succeeds()
        .stdout;
    let exports = list("nm", &["-Dj", "--defined-only"]);
    assert!(exports.contains("MPI_Init_thread"));
    for name in exports.lines() {
        let is_hook = ["MPI_", "PMPI_", "PMI", "fi_", "ibv_", "_ibv_", "__asan_default_options"]
            .iter()
            .any(|family| name.starts_with(family))
            || c_library.lines().any(|known| known.split('@').next() == Some(name));
        assert!(is_hook, "{name} is exported");
    }
    for line in list("readelf", &["-d"]).lines().filter(|line| line.contains("NEEDED")) {
        assert!(["[libc.so", "[ld-linux"].iter().any(|allowed| line.contains(allowed)), "{line}");
    }
}

#[test]
fn a_thread_is_cancelled_through_our_frames_beside_any_unwinder() {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/cancelled.c", &["-pthread", "-lfabric"]);
    // No other unwinder's functions may be given the state of the one that cancels.
    lab.shell(
        "echo 'void _Unwind_GetLanguageSpecificData(void) { __builtin_trap(); }' | gcc -shared -x c - -o other.so",
    );
    for unwinder in [None, Some(lab.path("other.so"))] {
        assert_eq!(assert_unchanged(&lab, || lab.isolated(&program).args(&unwinder)), "1\n1\n");
    }
}

#[test]
fn a_destructor_cancels_a_thread_through_our_frames() {
    let lab = Lab::new();
    let plugin = lab.compile("tests/programs/cancelling_plugin.c", &["-shared", "-fPIC", "-pthread"]);
    let program = lab.compile("tests/programs/closing_plugin.c", &[]);
    assert_eq!(assert_unchanged(&lab, || lab.isolated(&program).arg(&plugin)), "closed\n");
}

#[test]
fn a_library_gets_the_libgcc_that_it_brings() {
    let lab = Lab::new();
    lab.shell(
        "gcc() { command gcc -x c - -x none \"$@\"; }; mkdir newer
         echo 'int news(void) { return 0; }' | gcc -shared -nostdlib -o newer/libgcc_s.so.1
         echo 'int news(void); int solve(void) { return news(); }' |
             gcc -shared -o libsolver.so -Lnewer -l:libgcc_s.so.1 -Wl,-rpath,$PWD/newer
         echo 'int solve(void); int main(void) { return solve(); }' | gcc -o app $PWD/libsolver.so -Wl,--allow-shlib-undefined",
    );
    assert_unchanged(&lab, || lab.command(lab.path("app")));
}

#[test]
fn a_program_that_tests_for_mpi_finds_it_only_if_it_is_there() {
    let (lab, source) = (Lab::new(), "tests/programs/serial.c");
    let plug_in = lab.path("plug-in.so");
    std::fs::rename(lab.compile(source, &["-DLIBRARY", "-shared", "-fPIC"]), &plug_in).unwrap();
    for binding in ["-Wl,-z,lazy", "-Wl,-z,now"] {
        let outcome = lab.command(lab.compile(source, &[binding])).arg(&plug_in).preloaded().succeeds();
        assert_eq!(outcome.stdout + &outcome.stderr, "weak 0 0 0, dlsym 0 0, error 1, up 0\n".repeat(2));
    }
    let with_mpi = lab.compile(source, &["-Wl,--no-as-needed", "-lmpich"]);
    let outcome = lab.isolated(with_mpi).env("FABTRACE_TRACE", "1").preloaded().succeeds();
    assert_eq!(outcome.stdout + &outcome.stderr, "weak 1 1 0, dlsym 1 1, error 0, up 1\n");
    assert_eq!(lab.records()[0]["calls"][0]["call"], "MPI_Init");
}
