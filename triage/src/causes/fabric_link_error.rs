//! The fabric failed under way: retries exceeded, completion errors, a bad link.

use super::advice::as_rank;
use super::time_limit::stalled_by;
use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Finding, Remedy};

pub struct FabricLinkError;

impl Reasoning for FabricLinkError {
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        stalled_by(Cause::FabricLinkError, finding, case)
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let counters = "sh -c 'grep . /sys/class/infiniband/*/ports/*/counters/*error* /sys/class/infiniband/*/ports/*/state'";
        vec![
            Remedy::new(
                "Run again without the nodes that the messages name, and give the administrators their names and the time.",
            ),
            Remedy::new(
                "See whether the peer died first, as from lack of memory: a dead peer looks like a dead link.",
            ),
            Remedy::new("On those nodes, read the ports' state and error counters.")
                .run(as_rank(counters, setup)),
        ]
    }
}
