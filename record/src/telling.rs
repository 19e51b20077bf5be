//! Which of a process's calls and libraries can say why it failed.
//!
//! Healthy jobs fail calls all the time: an MPI probes for what is there, and a cache retries what it was
//! refused. The library prints what is left after those, and `triage` reasons from it.

use crate::owner::Owner;
use crate::{Call, Module, Phase, Record};

/// A process prints no more calls than this.
const LIMIT: usize = 6;
const NS_PER_MS: u64 = 1_000_000;
/// The detail that stands for a call's time in the `fabtrace:` lines.
pub const AGE: &str = "ms_before_end";

/// The detail that marks a question whose asker can do without an answer.
pub const OPTIONAL: &str = "optional";

/// The detail that marks a failed search for a provider by a program that had found one before.
pub const HAS_ANOTHER: &str = "found_another";

/// The failures that nothing made good, oldest first, and one of each kind.
pub fn failures(record: &Record) -> Vec<&Call> {
    let calls = &record.calls;
    let start_up = start_up(record).filter(|call| call.succeeded()).map_or(0, Call::ended_ns);
    let mut kept: Vec<&Call> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let is_open = if call.failed {
            !calls[index + 1..].iter().any(|later| makes_good(later, call))
        } else {
            is_dead_port(call) && calls.iter().filter(|other| other.call == call.call).all(is_dead_port)
        };
        if !is_open || call.started_ns < start_up || is_routine(call) {
            continue;
        }
        match kept.iter().position(|known| kind(known) == kind(call)) {
            // A caller relaxes its hints as it goes, so the last say what it could not do without.
            Some(known) if call.call == "fi_getinfo" => {
                kept.remove(known);
                kept.push(call);
            }
            Some(_) => {}
            None => kept.push(call),
        }
    }
    // Plug-ins fail to load in most jobs, so they make room first.
    while kept.len() > LIMIT {
        kept.remove(kept.iter().position(|call| call.call == "dlopen").unwrap_or(LIMIT - 1));
    }
    kept
}

/// Whether healthy jobs fail in this way too, on their way to something that works.
fn is_routine(call: &Call) -> bool {
    match call.call.as_str() {
        "ibv_get_device_list" => {
            module(call).is_some_and(|module| Owner::of_module(module) == Owner::Communication)
        }
        // An MPI that is built for GPUs runs on nodes without them.
        "dlopen" => {
            call.text("error").is_some_and(|error| is_gpu_runtime(error) || error.starts_with("libnvidia"))
        }
        // The peer has gone, and its own record says why.
        "process_vm_readv" | "process_vm_writev" => call.gave(&["ESRCH"]),
        name => {
            name.starts_with("MPI_")
                || call.note(OPTIONAL).is_some()
                || name != "fi_getinfo" && call.gave(&["ENOSYS", "EOPNOTSUPP", "ENODATA"])
        }
    }
}

fn kind(call: &Call) -> [Option<&str>; 5] {
    [Some(&call.call), call.errno.as_deref(), call.text("status"), call.text("event"), call.text("file")]
}

fn makes_good(later: &Call, failed: &Call) -> bool {
    let is_news = failed.note("status").is_some()
        || failed.text("event").is_some_and(|event| event != "IBV_EVENT_PORT_ERR");
    let is_as_large = ["length", "entries"].iter().all(|size| later.number(size) >= failed.number(size));
    let is_same_question = match failed.call.as_str() {
        "ibv_get_async_event" => later.text("event") == Some("IBV_EVENT_PORT_ACTIVE"),
        // Open MPI's components each ask for themselves.
        _ => module(later) == module(failed),
    };
    // An answer that its asker turns down says more than the refusals before it.
    let is_answered = later.succeeded() || later.call == "fi_getinfo" && later.result == Some(0);
    later.call == failed.call && is_answered && !is_news && is_as_large && is_same_question
}

fn module(call: &Call) -> Option<&str> {
    call.caller.as_ref()?.module.as_deref()
}

pub fn is_dead_port(call: &Call) -> bool {
    call.call == "ibv_query_port"
        && call.text("state").is_some_and(|state| !state.starts_with("IBV_PORT_ACTIVE"))
}

pub fn starts_mpi(call: &str) -> bool {
    matches!(call, "MPI_Init" | "MPI_Init_thread" | "MPI_Session_init")
}

/// The first call that started the process's MPI.
pub fn start_up(record: &Record) -> Option<&Call> {
    record.calls.iter().find(|call| starts_mpi(&call.call))
}

pub fn uses_mpi(record: &Record) -> bool {
    record.process.phase > Some(Phase::BeforeInit)
        || record.active_calls.iter().any(|call| call.starts_with("MPI_"))
}

/// How many ranks the launcher started, if the MPI took this one for the only one.
pub fn ranks_unseen(record: &Record) -> Option<u32> {
    record
        .process
        .size
        .filter(|&size| size > 1 && record.calls.iter().find_map(|call| call.number("world_size")) == Some(1))
}

/// How long before the process ended the same thing last failed.
pub fn age_ms(record: &Record, call: &Call) -> Option<u64> {
    let last = record.calls.iter().filter(|other| kind(other) == kind(call)).map(Call::ended_ns).max()?;
    call.number(AGE).or_else(|| Some(record.ended_ns?.saturating_sub(last) / NS_PER_MS))
}

/// An Open MPI and an MPICH, if the process holds both. Their handles have nothing in common.
pub fn two_mpis(record: &Record) -> Option<[&Module; 2]> {
    let named = |names: &[&str]| {
        record.modules.iter().find(|module| names.iter().any(|name| module.name.starts_with(name)))
    };
    let open_mpi = named(&["libmpi.so.40", "libmpi.so.20", "libmpi_ibm.so"])?;
    Some([open_mpi, named(&["libmpi.so.12", "libmpich.so", "libmpi_cray.so", "libmpi_gnu_"])?])
}

/// Whether a library of this name can hand out memory on a GPU.
pub fn is_gpu_runtime(name: &str) -> bool {
    const RUNTIMES: [&str; 5] =
        ["libcuda.so", "libcudart", "libamdhip64", "libhsa-runtime64", "libze_loader"];
    RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

/// Of a process's libraries, by their file names, the one that shows it to use a GPU. Where UCX is built for ROCm, it
/// loads that runtime on every machine.
pub fn gpu_runtime_in<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let is_rocm_ucxs =
        names.clone().any(|name| name.starts_with("libuct_rocm") || name.starts_with("libucm_rocm"));
    let is_rocm = |name: &str| name.starts_with("libamdhip64") || name.starts_with("libhsa-runtime64");
    names.find(|name| is_gpu_runtime(name) && !(is_rocm_ucxs && is_rocm(name)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn telling(calls: Value) -> Vec<u64> {
        let record: Record = serde_json::from_value(json!({"calls": calls})).unwrap();
        failures(&record).iter().map(|call| call.started_ns).collect()
    }

    fn registration(at: u64, length: u64, failed: bool) -> Value {
        json!({"call": "ibv_reg_mr", "started_ns": at, "result": 0, "failed": failed, "arguments": {"length": length}})
    }

    #[test]
    fn a_start_up_that_works_makes_its_failures_probes() {
        let probe = json!({"call": "fi_getinfo", "started_ns": 2, "result": -61, "failed": true});
        let finished = json!({"call": "MPI_Init", "started_ns": 1, "duration_ns": 5, "result": 0});
        assert_eq!(telling(json!([finished, probe, registration(9, 1, true)])), [9]);
        assert_eq!(telling(json!([{"call": "MPI_Init", "started_ns": 1}, probe])), [2]);
    }

    #[test]
    fn only_a_retry_as_large_makes_a_refusal_good() {
        assert_eq!(telling(json!([registration(1, 9, true), registration(2, 9, false)])), [0; 0]);
        assert_eq!(
            telling(json!([registration(1, 9, true), registration(2, 8, false), registration(3, 9, true)])),
            [1]
        );
    }

    #[test]
    fn a_port_that_is_down_tells_only_if_all_are() {
        let port = |at, state| json!({"call": "ibv_query_port", "started_ns": at, "result": 0, "details": {"state": state}});
        assert_eq!(telling(json!([port(1, "IBV_PORT_DOWN")])), [1]);
        assert_eq!(telling(json!([port(1, "IBV_PORT_ACTIVE"), port(2, "IBV_PORT_DOWN")])), [0; 0]);
    }

    #[test]
    fn a_runtime_that_ucx_loads_anywhere_shows_no_gpu() {
        let found = |names: &'static str| gpu_runtime_in(names.split(' '));
        assert_eq!(found("libc.so.6 libamdhip64.so.5"), Some("libamdhip64.so.5"));
        assert_eq!(found("libamdhip64.so.5 libhsa-runtime64.so.1 libuct_rocm.so.0"), None);
        assert_eq!(found("libamdhip64.so.5 libuct_rocm.so.0 libcudart.so.12"), Some("libcudart.so.12"));
    }
}
