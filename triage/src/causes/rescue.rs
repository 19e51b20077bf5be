//! Says so where fabtrace's rescue or transport would cure a finding.

use crate::cause::Cause;
use crate::evidence::{Mpi, Setup};
use crate::finding::{Finding, Remedy};

pub const RESCUE_VARIABLE: &str = "FABTRACE_RESCUE";

/// The calls that rescue tries in a copy of the rank.
const REHEARSED: [&str; 8] = [
    "fi_getinfo",
    "fi_fabric",
    "fi_domain",
    "fi_av_open",
    "fi_cq_open",
    "fi_endpoint",
    "fi_ep_bind",
    "fi_enable",
];

/// A rescue that was on has either worked, and is no lasting fix, or has failed.
pub fn remedies(finding: &Finding, setup: &Setup) -> Vec<Remedy> {
    let in_call = |test: fn(&str) -> bool| finding.facts.call.as_deref().is_some_and(test);
    let culprit = finding.culprit.as_deref().unwrap_or_default();
    let is_providers = in_call(|call| call.starts_with("fi_")) || culprit.ends_with("fi.so");
    let is_provider_crash = matches!(finding.cause, Cause::IsaMismatch | Cause::LibraryBug) && is_providers;
    let lacks_provider = finding.cause == Cause::ProviderUnavailable
        && (is_providers || setup.mpi == Some(Mpi::Intel) || setup.is_held_to_libfabric);
    let cure = match finding.cause {
        Cause::FpTrapInLibrary => {
            Some("keep the traps for your own code, and let the library's arithmetic pass")
        }
        Cause::CmaDenied => Some("make the MPI copy instead"),
        Cause::ProviderUnavailable if lacks_provider => Some("offer a provider of its own"),
        _ if is_provider_crash && !in_call(|call| call.starts_with("fi_") && !REHEARSED.contains(&call)) => {
            Some("keep that provider from running")
        }
        _ => None,
    };
    let rescue = cure.filter(|_| !finding.rescued && !setup.has_rescue_on).map(|cure| {
        Remedy::new(format!("`fabtrace run --rescue`, or this with libfabtrace.so preloaded, would {cure}."))
            .set(RESCUE_VARIABLE, "1")
    });
    let text =
        "With libfabtrace.so preloaded, send the traffic through its transport: shared memory and TCP.";
    let shim = (is_provider_crash || lacks_provider) && !finding.rescued;
    rescue.into_iter().chain(shim.then(|| Remedy::new(text).set("FABTRACE_TRANSPORT", "shim"))).collect()
}
