//! A GPU buffer reached an MPI or transport that isn't GPU-aware, or has that turned off.

use fabtrace_record::Signal;
use fabtrace_record::owner::Owner;

use super::{Case, Crash, Reasoning, calls};
use crate::cause::Cause;
use crate::evidence::{Gpu, Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct GpuBufferUnsupported;

pub(super) fn is_gpu_device(path: &str) -> bool {
    ["/dev/nvidia", "/dev/dri/", "/dev/kfd"].iter().any(|device| path.starts_with(device))
}

impl Reasoning for GpuBufferUnsupported {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        let is_at_work = crash.mpi_call().is_none_or(|call| !calls::starts_or_ends_mpi(&call));
        let is_near_null = crash.fault.address.is_some_and(|address| address.0 < 1 << 32);
        let is_in_mpi = matches!(crash.owner(), Some(Owner::Communication) | None) || crash.is_in_script();
        if crash.fault.signal != Signal::SEGV
            || !crash.is_bad_access()
            || !is_at_work
            || is_near_null
            || !is_in_mpi
        {
            return None;
        }
        // The driver reserves a GPU's addresses in the host's address space, and allows no access to them.
        let mapping = crash.fault.mapping.as_ref();
        let is_device = mapping.and_then(|mapping| mapping.path.as_deref()).is_some_and(is_gpu_device);
        let is_reserved = mapping.map_or(crash.fault.code.as_deref() == Some("SEGV_ACCERR"), |mapping| {
            mapping.permissions.starts_with("---")
        });
        let is_said = case.remark(Remark::SendsGpuBuffers).is_some();
        let has_gpu = case.uses_gpu() || is_said;
        let confidence = match (crash.is_on_user_buffer(), is_reserved) {
            _ if is_device && crash.owner().is_some() => Confidence::High,
            _ if crash.is_decoded && !is_reserved && crash.fault.mapping.is_none() => return None,
            (true, true) if has_gpu => Confidence::High,
            (true, false) if is_said || case.setup.gpu.is_some() => Confidence::Medium,
            (true, false) if has_gpu && !crash.fault.address.is_some_and(|at| is_overrun(at.0)) => {
                Confidence::Low
            }
            (false, true) if has_gpu => Confidence::Medium,
            (true, true) if !crash.is_decoded && crash.fault.address.is_some_and(|at| !is_overrun(at.0)) => {
                Confidence::Low
            }
            (false, false) if is_said || has_gpu && turned_off(case).is_some() => Confidence::Low,
            _ => return None,
        };
        let summary = format!("MPI treated a GPU's buffer as host memory, and faulted{}", crash.place());
        let mut finding = crash.finding(Cause::GpuBufferUnsupported, confidence, summary);
        finding
            .evidence
            .extend(case.remark(Remark::SendsGpuBuffers).filter(|_| confidence == Confidence::Low).cloned());
        Some(finding)
    }

    /// The kernel cannot reach a wild pointer either. In a job that uses a GPU, it is hardly ever that.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        let is_refused = finding.facts.errno.as_deref() == Some("EFAULT");
        if is_refused
            && finding.cause == Cause::MemoryFault
            && finding.suspects.contains(&Cause::GpuBufferUnsupported)
        {
            let quote = case.remark(Remark::SendsGpuBuffers)?;
            let summary =
                "the kernel could not reach a message buffer, in a job that hands MPI a GPU's buffers";
            return Some(
                finding
                    .clone()
                    .recast(Cause::GpuBufferUnsupported, Confidence::Medium, summary)
                    .citing(quote),
            );
        }
        // Memory that the adapter cannot register is a GPU's if the job hands it one, and may lock enough.
        if finding.cause == Cause::MemlockLimit
            && finding.confidence < Confidence::High
            && finding.suspects.contains(&Cause::GpuBufferUnsupported)
        {
            let quote = case.remark(Remark::SendsGpuBuffers)?;
            let summary = "memory could not be registered, in a job that hands the fabric a GPU's buffers";
            return Some(
                finding.clone().recast(Cause::GpuBufferUnsupported, Confidence::Low, summary).citing(quote),
            );
        }
        let is_unreachable = finding.cause == Cause::GpuBufferUnsupported && is_refused;
        let quote = case
            .remark(Remark::UsesGpu)
            .filter(|_| is_unreachable && finding.confidence == Confidence::Medium)?;
        Some(Finding { confidence: Confidence::High, ..finding.clone() }.citing(quote))
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        turned_off(case).or_else(|| case.remark(Remark::SendsGpuBuffers)).cloned()
    }

    /// GPU support that is on can fail too. Only an address out of the host's reach shows that it was not.
    fn is_settled(&self, finding: &Finding, case: &Case) -> bool {
        finding.facts.signal == Some(Signal::SEGV)
            || quotes_bad_address(finding)
            || finding.facts.errno.as_deref() == Some("EFAULT")
            || turned_off(case).is_some()
    }

    /// A stray pointer cannot be registered or read either.
    fn is_in_doubt(&self, finding: &Finding, case: &Case) -> bool {
        (finding.facts.call.as_deref() == Some("ibv_reg_mr") || quotes_bad_address(finding))
            && !case.uses_gpu()
            && case.remark(Remark::SendsGpuBuffers).is_none()
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let turn_on = Remedy::new("Turn on MPI's support for GPU buffers.");
        let toolkit = if setup.toolkit() == Gpu::Rocm { "rocm" } else { "cuda" };
        let aware = match setup.mpi {
            Some(Mpi::Spectrum) => Remedy::new(
                "Turn on Spectrum MPI's support for GPU buffers: `jsrun --smpiargs=-gpu`, or `mpirun -gpu`. \
                 If it is on, check that the program was built with the Spectrum MPI that is loaded.",
            ),
            Some(Mpi::CrayMpich) => Remedy::new("Link with the craype-accel module for your GPU loaded, and turn the support on.")
                .set("MPICH_GPU_SUPPORT_ENABLED", "1"),
            Some(Mpi::Mvapich) => turn_on.set(&format!("MV2_USE_{}", toolkit.to_uppercase()), "1"),
            Some(Mpi::Intel) => turn_on.set("I_MPI_OFFLOAD", "1"),
            Some(Mpi::OpenMpi) => Remedy::new(format!(
                "Use an Open MPI, and a UCX if it has one, configured --with-{toolkit}. This shows what yours has:"
            ))
            .run(format!("ompi_info --parsable --all | grep -i {toolkit}")),
            Some(Mpi::Mpich) | None => Remedy::new("Use an MPI that was built with support for this GPU, and turn that support on."),
        };
        let stage = "Or copy the data to host memory around each MPI call. PETSc does so with `-use_gpu_aware_mpi 0`.";
        vec![aware, Remedy::new(stage)]
    }
}

fn quotes_bad_address(finding: &Finding) -> bool {
    finding.evidence.iter().any(|quote| quote.text.contains("Bad address"))
}

fn turned_off<'a>(case: &Case<'a>) -> Option<&'a Quote> {
    let switches = ["MPICH_GPU_SUPPORT_ENABLED", "MV2_USE_CUDA", "I_MPI_OFFLOAD", "MPIR_CVAR_ENABLE_GPU"];
    let (_, quote) =
        switches.iter().filter_map(|name| case.variable(name)).find(|(value, _)| *value == "0")?;
    Some(quote)
}

/// A copy that runs off a host buffer faults at the start of some page. A GPU's buffer faults at its own start,
/// which is that of one of the driver's 2 MiB blocks, or anywhere within a page.
fn is_overrun(address: u64) -> bool {
    address % 4096 < 256 && !address.is_multiple_of(2 << 20)
}
