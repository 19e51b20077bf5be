//! The fabric failed under way: retries exceeded, completion errors, a bad link.

use super::time_limit::stalled_by;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Device, Mpi, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct FabricLinkError;

/// UCX aborts in these when a transfer fails or a peer stops answering. Its reason is often cut from a report.
const FAILURE_HANDLERS: [&str; 3] =
    ["uct_ib_mlx5_completion_with_err", "uct_rc_verbs_handle_failure", "uct_ud_ep_deferred_timeout_handler"];

impl Reasoning for FabricLinkError {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        (crash.is_deliberate() && crash.passes_through(&FAILURE_HANDLERS)).then(|| Finding {
            suspects: vec![Cause::MemoryFault, Cause::NetworkUnreachable],
            ..crash.finding(
                Cause::FabricLinkError,
                Confidence::Low,
                "UCX gave up over a failed transfer".to_owned(),
            )
        })
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        stalled_by(Cause::FabricLinkError, finding, case)
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let ports = match setup.mpi {
            Some(Mpi::CrayMpich) if setup.device == Some(Device::Ofi) => "cxi_stat",
            _ => {
                "grep . /sys/class/infiniband/*/ports/*/counters/*error* /sys/class/infiniband/*/ports/*/state"
            }
        };
        vec![
            Remedy::new(
                "Run again without the nodes that the messages name, and give the administrators their names and the time.",
            ),
            Remedy::new(
                "See whether the peer died first, as from lack of memory: a dead peer looks like a dead link.",
            ),
            Remedy::new("On each of those nodes, read the state of the ports.").run(ports),
        ]
    }
}
