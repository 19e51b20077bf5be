//! Peers can't connect: interface, firewall, name resolution.

use super::advice::as_rank;
use super::{Case, Reasoning, put_down_to};
use crate::cause::Cause;
use crate::evidence::{Launcher, Message, Mpi, Quote, Remark, Setup, System};
use crate::finding::{Finding, Remedy};
use crate::rules::Role;

pub struct NetworkUnreachable;

impl Reasoning for NetworkUnreachable {
    /// TCP drops out without an interface, and then no transport is left.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        let failure =
            case.place(finding.evidence.first().filter(|_| finding.cause == Cause::ProviderUnavailable)?);
        let is_reason = |warning: &&Message| {
            warning.cause == Some(Cause::NetworkUnreachable)
                && failure.follows(case.place(&warning.quotes[0]), u64::MAX)
                && case.output_after(warning, failure) == 0
        };
        let warning = case.messages(Role::Warning).find(is_reason)?;
        put_down_to(warning, finding)
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        case.remark(Remark::DependsOnFirewall).or_else(|| case.remark(Remark::DependsOnNodes)).cloned()
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let family = setup.mpi.or(match setup.launcher {
            Some(Launcher::Mpirun) => Some(Mpi::OpenMpi),
            Some(Launcher::Hydra) => Some(Mpi::Mpich),
            _ => None,
        });
        let variables = match family {
            Some(Mpi::OpenMpi | Mpi::Spectrum) => {
                "OMPI_MCA_btl_tcp_if_include and OMPI_MCA_oob_tcp_if_include (or in their `--mca`, which wins)"
            }
            Some(Mpi::Intel) => "I_MPI_HYDRA_IFACE (or in `-iface`, which wins) and FI_TCP_IFACE",
            Some(Mpi::Mpich | Mpi::Mvapich) => {
                "HYDRA_IFACE (or in `-iface`, which wins), and FI_TCP_IFACE or UCX_NET_DEVICES"
            }
            _ => "FI_TCP_IFACE, UCX_NET_DEVICES or NCCL_SOCKET_IFNAME",
        };
        let list = if setup.system == Some(System::MacOs) { "ifconfig" } else { "ip -brief address" };
        vec![
            Remedy::new(format!(
                "Name an interface that all nodes share, in {variables}. This lists a node's:"
            ))
            .run(as_rank(list, setup)),
            Remedy::new(
                "Let the firewall pass all TCP ports between the nodes, and check that each node's name resolves \
                 everywhere to an address other than 127.x.",
            ),
        ]
    }
}
