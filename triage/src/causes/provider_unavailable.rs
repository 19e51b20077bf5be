//! No usable fabric provider, transport or device, or the wrong one selected.

use super::advice::{as_rank, blames, plain_transport};
use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Finding, Remedy};

pub(super) const CHOOSERS: [&str; 9] = [
    "FI_PROVIDER",
    "FI_TCP_IFACE",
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
    /// Points out the variables that narrow the choice.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        if finding.cause != Cause::ProviderUnavailable {
            return None;
        }
        let failure = case.place(finding.evidence.first()?);
        let set_before = |name: &&'static str| {
            case.variable(name).filter(|(_, quote)| case.place(quote) < failure).map(|set| (*name, set))
        };
        let mut set: Vec<_> = CHOOSERS.iter().filter_map(set_before).collect();
        if case.variable("FI_PROVIDER").is_some_and(|(provider, _)| !provider.contains("tcp")) {
            set.retain(|(name, _)| *name != "FI_TCP_IFACE");
        }
        // The others may be the cure for another fault, as what is only ruled out often is.
        let rank = |(name, (value, _)): &(&str, (&str, _))| {
            (case.setup.uses_ucx && library_of(name) != "UCX", value.starts_with('^'))
        };
        let likeliest = *set.iter().min_by_key(|setting| rank(setting))?;
        set.retain(|setting| {
            library_of(setting.0) == library_of(likeliest.0) && rank(setting) == rank(&likeliest)
        });
        let settings: Vec<_> = set.iter().map(|(name, (value, _))| format!("{name}={value}")).collect();
        let verb = if set.len() == 1 { "narrows" } else { "narrow" };
        let remedy =
            Remedy::new(format!("{} {verb} the choice. Let the library choose.", settings.join(" and ")));
        let mut finding = finding.clone();
        finding.evidence.extend(set.iter().map(|(_, (_, quote))| (*quote).clone()));
        finding.remedies.insert(0, set.iter().fold(remedy, |remedy, (name, _)| remedy.unset(name)));
        Some(finding)
    }

    /// That no transport is left only sums up why each gave way, which a lost message may have told.
    fn is_in_doubt(&self, finding: &Finding, case: &Case) -> bool {
        finding.evidence.first().is_some_and(|failure| case.is_told_before("lost", case.place(failure)))
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let list = match () {
            () if blames(finding, &["libuc"]) => "ucx_info -d",
            () if blames(finding, &["verbs"]) => "ibv_devinfo",
            () if setup.uses_ucx => "ucx_info -d",
            // It would list only what that variable allows.
            () => "env -u FI_PROVIDER fi_info",
        };
        let mut tcp = plain_transport("To get going, use TCP, which every node has.", setup);
        if tcp.env.contains_key("OMPI_MCA_pml") && setup.mca_options.is_none() {
            tcp.text += " If the launch line has `--mca pml`, `mtl` or `btl`, take those off.";
        }
        vec![
            tcp,
            Remedy::new("See what a compute node offers, and choose from that.").run(as_rank(list, setup)),
        ]
    }
}

/// Intel MPI passes its own choice on to libfabric.
fn library_of(variable: &str) -> &str {
    if variable.starts_with("I_MPI_") { "FI" } else { variable.split('_').next().unwrap_or_default() }
}
