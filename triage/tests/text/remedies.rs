//! Remedies fit what the text shows of the job.

use crate::diagnose;
use crate::reports::MEMLOCK;

const UNAWARE: &str = "[0]PETSC ERROR: PETSc is configured with GPU support, but your MPI is not GPU-aware.";

fn assert_advice(lines: &[&str], wanted: &str, unwanted: &str) {
    let advice = serde_json::to_string(&diagnose(lines.join("\n")).verdict.remedies).unwrap();
    assert!(advice.contains(wanted) && !advice.contains(unwanted), "{lines:?}: {advice}");
}

#[test]
fn the_gpu_and_its_switch() {
    assert_advice(&["$ module load rocm/6.0.0 openmpi/5.0.3", UNAWARE], "--with-rocm", "cuda");
    assert_advice(
        &["export MPICH_GPU_SUPPORT_ENABLED=0", UNAWARE],
        "MPICH_GPU_SUPPORT_ENABLED",
        "Use an MPI",
    );
    assert_advice(&["$ module load rocm/6.0.0 cuda/12.2 openmpi/5.0.3", UNAWARE], "--with-cuda", "rocm");
    let hint = "[0]PETSC ERROR: For Cray-MPICH, you need to set MPICH_GPU_SUPPORT_ENABLED=1";
    assert_advice(&[UNAWARE, hint], "Use an MPI", "craype");
}

#[test]
fn the_way_to_tcp() {
    let refusal = "The OpenIB BTL failed to initialize while trying to allocate some locked memory.";
    assert_advice(&[refusal], "OMPI_MCA_btl", "FI_PROVIDER");
    assert_advice(&["  1) mvapich2/2.3.7", MEMLOCK], "ch3:nemesis:tcp", "OMPI_MCA");
}

#[test]
fn a_preempted_job_needs_no_more_time() {
    let stop = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2024-03-01T10:00:00 DUE TO PREEMPTION ***";
    assert_advice(&[stop], "--requeue", "more time");
}

#[test]
fn a_check_that_has_fired_is_not_asked_for() {
    let report = [
        "forrtl: severe (408): fort: (2): Subscript #1 of the array T has value 9 which is greater than the upper bound of 8",
        "Image    PC                Routine   Line     Source",
        "tide     000000000041A2BF  Unknown   Unknown  Unknown",
        "tide     0000000000405D12  step_     212      step.f90",
    ];
    assert_advice(&report, "the check reports", "-check bounds");
    assert_eq!(diagnose(report.join("\n")).verdict.facts.line, Some(212));
}

#[test]
fn the_operating_system() {
    assert_advice(&["dyld[7]: Library not loaded: @rpath/libmpi.40.dylib"], "otool -L", "ldd");
    assert_advice(
        &[
            "forrtl: severe (170): Program Exception - stack overflow",
            "ntdll.dll 00007FFB1D2A7034 Unknown Unknown Unknown",
        ],
        "/STACK",
        "ulimit",
    );
}

#[test]
fn a_daemon_does_not_get_the_jobs_modules() {
    let error = "hydra_pmi_proxy: error while loading shared libraries: libhwloc.so.15: cannot open shared object file";
    assert_advice(&[error], "ssh", "job script");
}

#[test]
fn the_part_of_mpi_that_failed_is_turned_off() {
    let crash = |frame| format!("[n1:7] Signal: Segmentation fault (11)\n[n1:7] [ 1] {frame}[0x7f9d]");
    assert_advice(&[&crash("/lib/mca_coll_han.so(mca_coll_han_bcast+0x12)")], "^han", "OMPI_MCA_pml");
    assert_advice(&[&crash("/lib/libmpi.so.40(mca_coll_base_comm_select+0x12)")], "OMPI_MCA_pml", "^base");
    assert_advice(&[&crash("/lib/libucm.so.0(ucm_bistro_patch+0x12)")], "UCX_MEM_MMAP_HOOK_MODE", "UCX_TLS");
    let assertion = "Assertion failed in file src/mpid/ch3/src/ch3u_rndv.c at line 12: size > 0";
    assert_advice(&[assertion], "MPIR_CVAR_NEMESIS_NETMOD", "FI_PROVIDER");
}

#[test]
fn an_unknown_end_comes_with_a_command() {
    assert_advice(
        &["Exit Status: 271 (Linux Signal 15 SIGTERM Termination)", "Exit Status: 9 (Linux Signal 9)"],
        "qstat",
        "sacct",
    );
    assert_advice(
        &["mpirun detected that one or more processes exited with non-zero status"],
        "grep",
        "sacct",
    );
}

#[test]
fn open_mpi_over_ucx_gets_ucxs_settings() {
    let setting = |report: String| {
        let remedies = diagnose(report).verdict.remedies;
        remedies.into_iter().find_map(|mut remedy| remedy.env.remove("UCX_TLS"))
    };
    let end = "mpirun noticed that process rank 1 with PID 0 on node n1 exited on signal 6 (Aborted).";
    let denied = "[n1:22:0:22] cma_ep.c:81 process_vm_readv(pid=23 {0x7fd8,524288}-->{0x7ff8,524288}) returned -1: Operation not permitted";
    let full = "[n1:22:0] mm_posix.c:187 UCX ERROR Not enough memory to write total of 4292720 bytes. Please check that /dev/shm";
    assert_eq!(setting(format!("{denied}\n{end}")).as_deref(), Some("^cma"));
    assert_eq!(setting(format!("{full}\n{end}")).as_deref(), Some("^posix"));
    assert_eq!(setting(format!("{}\n{end}", crate::reports::CMA)), None);
}

#[test]
fn remedies_get_along_with_the_jobs_own_settings() {
    let remedies = |lines: &[&str]| diagnose(lines.join("\n")).verdict.remedies;
    let full = "mm_posix.c:187 UCX ERROR Not enough memory to write total of 4292720 bytes. Please check that /dev/shm";
    assert_eq!(remedies(&["$ export UCX_TLS=^cma", full])[1].env["UCX_TLS"], "^posix,cma");

    let locked = ["$ export OMPI_MCA_btl=^tcp,smcuda", MEMLOCK, "*** An error occurred in MPI_Init"];
    let tcp = remedies(&locked).into_iter().find_map(|mut remedy| remedy.env.remove("OMPI_MCA_btl"));
    assert_eq!(tcp.as_deref(), Some("^ofi,openib,uct,usnic,smcuda"));

    let none = "ucp_context.c:1276 UCX ERROR no usable transports/devices (asked tcp on network:mlx5_0:1 )";
    let unset = &remedies(&["$ export UCX_NET_DEVICES=mlx5_0:1 UCX_TLS=tcp", none])[0].unset;
    assert_eq!(unset, &["UCX_TLS", "UCX_NET_DEVICES"]);

    let closed = "No components were able to be opened in the pml framework.";
    assert!(remedies(&[closed])[0].text.contains("`--mca pml`"));
    assert!(!remedies(&["$ mpirun -n 2 ./tide", closed])[0].text.contains("--mca"));

    for limit in ["$ ulimit -v 60000", "$ ulimit -S -v 60000", "$ ulimit -Sv 60000"] {
        let command = remedies(&[limit, "what():  std::bad_alloc"]).remove(0).command;
        assert!(command.is_some_and(|command| command.starts_with("ulimit -v")), "{limit}");
    }
}

#[test]
fn settings_that_may_cure_another_fault_are_left_alone() {
    let first = |lines: &[&str]| diagnose(lines.join("\n")).verdict.remedies.remove(0);
    let none = "ucp_context.c:1276 UCX ERROR no usable transports/devices (asked tcp on network:mlx5_0:1 )";
    let settings = "$ export FI_PROVIDER=tcp OMPI_MCA_btl=^openib UCX_TLS=^cma UCX_NET_DEVICES=mlx5_0:1";
    assert_eq!(first(&[settings, none]).unset, ["UCX_NET_DEVICES"]);
    assert_eq!(first(&["$ export UCX_TLS=^tcp,sm", none]).unset, ["UCX_TLS"]);

    let no_provider = "MPIDI_OFI_mpi_init_hook(1207): OFI addrinfo() failed (ofi_init.c:1207:MPIDI_OFI_mpi_init_hook:No data available)";
    assert_eq!(first(&["$ export FI_PROVIDER=verbs FI_TCP_IFACE=eth1", no_provider]).unset, ["FI_PROVIDER"]);

    let locked = ["$ export OMPI_MCA_osc=^pt2pt,$MORE,rdma", MEMLOCK, "*** An error occurred in MPI_Init"];
    assert_advice(&locked, "\"^ucx,rdma\"", "pt2pt");
}

#[test]
fn more_address_space_does_not_help_a_process_that_was_killed() {
    for kill in [
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.",
        "Out of memory: Killed process 4711 (tide) total-vm:3000000kB, anon-rss:2000000kB",
    ] {
        assert_advice(&["$ ulimit -v 4000000", kill], "more memory", "ulimit");
    }
}

#[test]
fn an_interface_is_named_in_the_launchers_own_terms() {
    let first = |log: &str| diagnose(log).verdict.remedies.remove(0).text;
    assert!(
        first("[mpiexec@n1] HYDU_sock_get_iface_ip (utils/sock/sock.c:451): unable to find interface ib0")
            .contains("`-iface`")
    );
    let intel = "[mpiexec@n1] HYD_sock_get_iface_ip (../../src/pm/i_hydra/libhydra/sock/hydra_sock_intel.c:451): unable to find interface ib0";
    assert!(first(intel).contains("I_MPI_HYDRA_IFACE"));
    assert!(
        first("No network interfaces were found for out-of-band communications.")
            .contains("oob_tcp_if_include")
    );
}
