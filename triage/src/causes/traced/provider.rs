//! No provider, device or plug-in to be had.

use fabtrace_record::{Call, Record, file_name, telling};

use super::outcome;
use crate::cause::Cause;
use crate::finding::{Confidence, Finding, Remedy};

pub fn missing(call: &Call, record: &Record) -> Option<Finding> {
    let unavailable =
        |confidence, summary| Some(Finding::new(Cause::ProviderUnavailable, confidence, summary));
    let device = call.text("device").or(call.text("provider")).unwrap_or("the device");
    match call.call.as_str() {
        "fi_getinfo" if call.gave(&["ENOSYS"]) => too_old(call),
        "fi_getinfo" => nothing_fits(call, record),
        "ibv_get_device_list" => {
            unavailable(Confidence::High, "the verbs library finds no RDMA device".to_owned())
        }
        "ibv_query_port" if telling::is_dead_port(call) => {
            let state = call.text("state")?.trim_start_matches("IBV_PORT_");
            let summary = format!("no port is active: port {} of {device} is {state}", call.number("port")?);
            // An MPI can do without, and may have failed over something else.
            unavailable(
                if telling::uses_mpi(record) { Confidence::Medium } else { Confidence::High },
                summary,
            )
        }
        "ibv_open_device" | "fi_fabric" | "fi_domain" | "fi_endpoint" | "fi_scalable_ep" | "fi_enable" => {
            unavailable(
                Confidence::Medium,
                format!("{device} was offered but can't be used: {} {}", call.call, outcome(call)),
            )
        }
        _ => None,
    }
}

fn too_old(call: &Call) -> Option<Finding> {
    let (wanted, found) = (call.text("version")?, call.text("library_version")?);
    let summary = format!("the caller was built for libfabric {wanted}, and runs with {found}");
    Some(Finding {
        culprit: Some("libfabric.so.1".to_owned()),
        ..Finding::new(Cause::AbiMismatch, Confidence::High, summary)
    })
}

fn nothing_fits(call: &Call, record: &Record) -> Option<Finding> {
    let selected = call.text("FI_PROVIDER");
    let wanted = selected.or(call.text("provider")).unwrap_or_default();
    let is_its_plug_in = |load: &&Call| {
        let name =
            load.text("file").and_then(|file| file_name(file).strip_prefix("lib")?.strip_suffix("-fi.so"));
        name.is_some_and(|name| wanted.split([',', ';']).any(|wanted| name.split('-').next() == Some(wanted)))
    };
    if let Some(load) = telling::failures(record).into_iter().find(is_its_plug_in) {
        return Some(Finding { confidence: Confidence::High, ..failed_load(load, record)? });
    }
    let available = call.text("available").or(call.text("providers"));
    let mut summary = match (call.text("unmet"), available, selected) {
        (_, Some("none"), Some(name)) => format!("FI_PROVIDER={name} leaves libfabric no usable provider"),
        (_, Some("none"), None) => "libfabric has no usable provider at all".to_owned(),
        (Some(hint), Some(available), _) => {
            format!("no libfabric provider meets {hint}; it has {}", available.replace(' ', ", "))
        }
        _ => format!("no libfabric provider meets the caller's hints: fi_getinfo {}", outcome(call)),
    };
    summary.extend(
        selected.filter(|_| available != Some("none")).map(|name| format!(", with FI_PROVIDER={name}")),
    );
    summary.extend(call.text("ports_down").map(|ports| format!("; ports that are not active: {ports}")));
    let confidence =
        if call.note(telling::HAS_ANOTHER).is_some() { Confidence::Low } else { Confidence::High };
    let mut finding = Finding::new(Cause::ProviderUnavailable, confidence, summary);
    let variable = call
        .text("unmet")
        .and_then(|hint| hint.split_once('='))
        .map(|(name, _)| name)
        .filter(|name| name.starts_with("OMPI_"));
    if let Some(name) = variable.or(selected.map(|_| "FI_PROVIDER")) {
        finding.culprit = Some(name.to_owned());
        finding
            .remedies
            .push(Remedy::new("Let the MPI choose among the providers that the node has.").unset(name));
    }
    Some(finding)
}

pub fn failed_load(call: &Call, record: &Record) -> Option<Finding> {
    let (file, error) = (file_name(call.text("file")?), call.text("error")?);
    let lacking = error.split_once(": cannot open shared object file").map(|(name, _)| file_name(name));
    let cause = if lacking.is_some() { Cause::MissingLibrary } else { Cause::AbiMismatch };
    // Most installations have plug-ins that never load. It matters if the job asked for this one.
    let component = file.strip_prefix("mca_").and_then(|name| name.strip_suffix(".so")?.split_once('_'));
    let is_asked_for = component.is_some_and(|(framework, name)| {
        let chosen = record.environment.get(&format!("OMPI_MCA_{framework}"));
        chosen.is_some_and(|list| list.split(',').any(|chosen| chosen == name) && !list.starts_with('^'))
    });
    let confidence =
        if is_asked_for || file.starts_with("libfabric.so") { Confidence::Medium } else { Confidence::Low };
    let culprit = Some(lacking.unwrap_or(file).to_owned());
    Some(Finding {
        culprit,
        ..Finding::new(cause, confidence, format!("{file} could not be loaded: {error}"))
    })
}
