//! The soft-RoCE device, and the other things that need a kernel of their own. One boot serves them all.

use std::fs;

use fabtrace_tests::{Lab, Stack, library};

use crate::{assert_says, first, ranks, trace, verdict_in};

const SCRIPT: &str = r#"
    job() { FABTRACE_DIR=$PWD/$1 LD_PRELOAD=$library${also:+:$also} "${@:2}" >"$1.out" 2>"$1.err"; }
    # Root is exempt from the limit. The folder's owner stays, so that it can write its records.
    limited() { (ulimit -l "$2" && job "$1" setpriv --bounding-set -ipc_lock "${@:3}"); }
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    mpirun=(mpirun.openmpi -n 1 --mca pml cm --mca mtl ofi --mca btl self --mca mtl_ofi_provider_include 'verbs;ofi_rxm')

    FABTRACE_TRACE=1 job works ./verbs works
    limited memlock 64 ./verbs register 16384 9
    limited no-memlock 0 ./verbs register 4096
    job large-queue ./verbs large-queue
    job no-peer ./verbs no-peer
    also=$PWD/query-enomem job query ./verbs query
    job mpi-queue "${mpirun[@]}" ./ranks-openmpi4 works
    FI_UNIVERSE_SIZE=16 limited mpi-memlock 64 "${mpirun[@]/1/2}" --oversubscribe ./ranks-openmpi4 works

    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/job
    echo 200M >/sys/fs/cgroup/job/memory.max
    (echo 0 >/sys/fs/cgroup/job/cgroup.procs && UCX_TLS=self,sm job oom mpirun.mpich -n 1 ./ranks-mpich4 grows)

    ip link set dummy0 down
    job port-down ./verbs works
    FI_PROVIDER=verbs job no-port ./fabric unmet
    true"#;

#[test]
#[ignore = "needs the virtual machine"]
fn faults_of_a_real_device_and_kernel() {
    let lab = Lab::new();
    lab.compile(
        "tests/programs/tracing/verbs.c",
        &["-libverbs", "-DPRODUCER=\"PGI Compilers: pgcc 16.5-0\""],
    );
    lab.compile("tests/programs/tracing/fabric.c", &["-lfabric"]);
    lab.compile("tests/programs/tracing/query-enomem.c", &["-shared", "-fPIC"]);
    ranks(&lab, Stack::OpenMpi4);
    ranks(&lab, Stack::Mpich4);
    lab.vm("max", &format!("library='{}'\n{SCRIPT}", library().display())).succeeds();
    let read = |name: &str| fs::read_to_string(lab.path(name)).unwrap();
    let verdict = |job: &str, cause| verdict_in(&lab, job, &read(&format!("{job}.err")), cause);

    assert_eq!(read("works.err"), "");
    let calls = trace(&lab, "works");
    let limits = &first(&calls, "ibv_query_device_ex")["details"];
    assert_eq!(format!("{} {}\n", limits["max_cqe"], limits["max_qp_wr"]), read("works.out"));
    assert_eq!(first(&calls, "ibv_get_device_list")["details"]["devices"], "rxe0");
    assert_eq!(first(&calls, "ibv_query_port")["details"]["link_layer"], "IBV_LINK_LAYER_ETHERNET");
    assert!(first(&calls, "ibv_query_gid_table")["result"].as_i64() > Some(0));
    assert_eq!(first(&calls, "ibv_create_srq_ex")["arguments"]["entries"], 9);
    assert_eq!(first(&calls, "ibv_create_qp_ex")["arguments"]["type"], "IBV_QPT_RC");
    assert_eq!(
        first(&calls, "ibv_create_qp")["details"]["qp_num"],
        first(&calls, "ibv_modify_qp")["arguments"]["qp_num"]
    );
    assert!(
        calls.iter().any(
            |call| call["arguments"]["from"] == "IBV_QPS_RTR" && call["arguments"]["to"] == "IBV_QPS_RTS"
        )
    );
    assert_eq!(first(&calls, "ibv_get_async_event")["details"]["event"], "IBV_EVENT_SQ_DRAINED");

    // Each region straddles five pages.
    assert_says(
        &verdict("memlock", "memlock-limit")["summary"],
        "for 16 KiB, with 60 KiB locked already and a limit of 64 KiB",
    );
    assert_eq!(verdict("no-memlock", "memlock-limit")["facts"]["errno"], "EPERM");
    assert_eq!(verdict("mpi-memlock", "memlock-limit")["facts"]["call"], "ibv_reg_mr");
    assert_says(
        &verdict("large-queue", "resource-limit")["summary"],
        &format!("allows {}", limits["max_cqe"]),
    );
    assert_eq!(verdict("mpi-queue", "resource-limit")["facts"]["call"], "ibv_create_cq");
    assert_says(&verdict("no-peer", "fabric-link-error")["summary"], "IBV_WC_RETRY_EXC_ERR");
    assert_eq!(first(&trace(&lab, "no-peer"), "ibv_start_poll")["details"]["wr_id"], 7);
    assert_eq!(first(&trace(&lab, "no-peer"), "ibv_poll_cq")["details"]["wr_id"], 7);
    assert_eq!(verdict("query", "compiler-bug")["culprit"], "pgcc");
    assert_says(&verdict("port-down", "provider-unavailable")["summary"], "port 1 of rxe0 is DOWN");
    assert_says(&verdict("no-port", "provider-unavailable")["summary"], "rxe0:1 DOWN");
    verdict("oom", "out-of-memory");
}
