//! Cross-memory attach that was refused, or that met memory which the kernel can't reach.

use fabtrace_record::{Call, Record};

use super::outcome;
use crate::cause::Cause;
use crate::causes::gpu_buffer_unsupported::is_gpu_device;
use crate::finding::{Confidence, Finding};

/// A guard page is smaller than anything that a GPU's driver reserves.
const GUARD_BYTES: u64 = 64 << 10;

pub fn denied(call: &Call, record: &Record) -> Option<Finding> {
    (call.call.starts_with("process_vm_") && call.gave(&["EPERM", "EACCES", "ENOSYS"])).then_some(())?;
    let scope = call.number("ptrace_scope").filter(|&scope| scope > 0);
    let reasons = [
        call.note("seccomp").map(|_| "the process runs under a seccomp filter".to_owned()),
        scope.map(|scope| format!("kernel.yama.ptrace_scope is {scope}")),
    ];
    let reasons: String = reasons.into_iter().flatten().map(|reason| format!("; {reason}")).collect();
    let summary = format!("a rank may not reach another's memory: {} {}{reasons}", call.call, outcome(call));
    // The shared-memory transports of Open MPI and Intel MPI copy instead, and go on.
    let caller = call.caller.as_ref().and_then(|caller| caller.module.as_deref()).unwrap_or_default();
    let is_intel =
        record.calls.iter().filter_map(|call| call.text("library")).any(|name| name.starts_with("Intel"));
    let copes = ["mca_btl_", "mca_smsc_", "libopen-pal"].iter().any(|start| caller.starts_with(start))
        || is_intel && caller.starts_with("libmpi");
    (!copes).then(|| Finding::new(Cause::CmaDenied, Confidence::High, summary))
}

pub fn gpu_buffer(call: &Call, _: &Record) -> Option<Finding> {
    (call.call.starts_with("process_vm_") && call.gave(&["EFAULT"])).then_some(())?;
    let runtime = call.text("gpu_runtime");
    let of_side = |side: &str| {
        let (permissions, path) = call.text(&format!("{side}_mapping"))?.split_once(' ')?;
        if is_gpu_device(path) {
            return Some((Confidence::High, format!("a mapping of {path}")));
        }
        let is_large = call.number(&format!("{side}_mapping_bytes")) > Some(GUARD_BYTES);
        let place = format!("address space that allows no access, as {} reserves for a GPU", runtime?);
        permissions
            .starts_with("---")
            .then_some((if is_large { Confidence::High } else { Confidence::Medium }, place))
    };
    if let Some((confidence, place)) = of_side("local").or_else(|| of_side("remote")) {
        let summary =
            format!("MPI treated a GPU's buffer as host memory: {} gave EFAULT on {place}", call.call);
        return Some(Finding::new(Cause::GpuBufferUnsupported, confidence, summary));
    }
    // Without the mappings there is no telling. A rank that is going away has none.
    call.note("local_mapping").and(call.note("remote_mapping"))?;
    let summary = format!("MPI was handed a buffer that is not all there: {} gave EFAULT", call.call);
    let suspects = runtime.map(|_| Cause::GpuBufferUnsupported).into_iter().collect();
    let confidence = if runtime.is_some() { Confidence::Low } else { Confidence::Medium };
    let culprit = Some(crate::causes::APPLICATION.to_owned());
    Some(Finding { suspects, culprit, ..Finding::new(Cause::MemoryFault, confidence, summary) })
}
