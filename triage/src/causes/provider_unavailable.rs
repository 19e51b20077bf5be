//! No usable fabric provider, transport or device, or the wrong one selected.

use super::advice::{as_rank, blames, plain_transport};
use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Finding, Remedy};

pub(super) const CHOOSERS: [&str; 8] = [
    "FI_PROVIDER",
    "I_MPI_OFI_PROVIDER",
    "I_MPI_FABRICS",
    "UCX_TLS",
    "UCX_NET_DEVICES",
    "OMPI_MCA_btl",
    "OMPI_MCA_pml",
    "OMPI_MCA_mtl",
];

pub struct ProviderUnavailable;

impl Reasoning for ProviderUnavailable {
    /// Points out a variable that narrows the choice.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        if finding.cause != Cause::ProviderUnavailable {
            return None;
        }
        let failure = case.place(finding.evidence.first()?);
        let set_before = |name: &&'static str| {
            case.variable(name).filter(|(_, quote)| case.place(quote) < failure).map(|set| (*name, set))
        };
        let (name, (value, quote)) = CHOOSERS.iter().find_map(set_before)?;
        let mut finding = finding.clone().citing(quote);
        finding.remedies.insert(
            0,
            Remedy::new(format!("{name}={value} narrows the choice. Let the library choose.")).unset(name),
        );
        Some(finding)
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let list = match () {
            () if blames(finding, &["libuc"]) => "ucx_info -d",
            () if blames(finding, &["verbs"]) => "ibv_devinfo",
            () if setup.uses_ucx => "ucx_info -d",
            () => "fi_info",
        };
        vec![
            plain_transport("To get going, use TCP, which every node has.", setup),
            Remedy::new("See what a compute node offers, and choose from that.").run(as_rank(list, setup)),
        ]
    }
}
