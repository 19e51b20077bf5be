//! The CUDA toolkit against the compiler, and a GPU program against its MPI.

use std::ffi::OsString;
use std::path::Path;

use super::checklist::{Checklist, Particulars};
use super::environment::{on_path, says_yes, switch, variable};
use super::loader::Process;
use super::mpi::Implementation;
use super::releases;
use super::selection::OpenMpiSettings;
use super::x86_64::constants_of;
use crate::cause::Cause;
use crate::evidence::{Gpu, Mpi};
use crate::finding::{Confidence, Finding, Remedy, Topic};
use crate::versions::Release;

const COMPILERS: &[&str] = &["nvc", "nvc++", "nvfortran", "pgcc", "pgfortran"];

/// `compiler` is the one that the user named. Without one, NVIDIA's is looked for on PATH.
pub fn toolkit(compiler: Option<&[OsString]>) -> Checklist {
    let mut list = Checklist::new(Topic::Gpu);
    let set: Vec<_> = ["NVHPC_CUDA_HOME", "CUDA_HOME"]
        .into_iter()
        .filter_map(|name| Some((name, variable(name)?)))
        .collect();
    if set.is_empty() {
        return list;
    }
    let takes_toolkit = |words: &[OsString]| {
        releases::of_compiler(words).filter(|release| release.toolkit_variable().is_some())
    };
    let on_the_path = || takes_toolkit(&[COMPILERS.iter().find_map(on_path)?.into()]);
    let compiler = compiler.and_then(takes_toolkit).or_else(on_the_path);
    for (name, home) in set {
        match &compiler {
            Some(compiler) if compiler.toolkit_variable() == Some(name) => {
                compare(compiler, name, &home, &mut list)
            }
            Some(compiler) => list.pass(format!("{compiler} pays no heed to {name}")),
            None if !Path::new(&home).is_dir() => {
                list.doubt(Cause::GpuToolkitMismatch, format!("{name} is {home}, which is no folder"))
            }
            None => list.skip(format!("{name} is set, but no NVHPC compiler is on PATH to compare it with")),
        }
    }
    list
}

fn compare(compiler: &Release, name: &str, home: &str, list: &mut Checklist) {
    let Some(cuda) = releases::of_cuda(Path::new(home)) else {
        return list.doubt(
            Cause::GpuToolkitMismatch,
            format!("{compiler} will use {name}={home}, where no CUDA toolkit was found"),
        );
    };
    let Some(conflict) = compiler.conflict_with(&cuda) else {
        return list.pass(format!("{name} holds {cuda}, which has no known conflict with {compiler}"));
    };
    let summary = format!("{name} selects {cuda}, but {}", conflict.summary);
    let finding = Finding::new(Cause::GpuToolkitMismatch, Confidence::High, summary).blaming(name);
    let unset = Remedy::new("Let the compiler use the toolkit that came with it.").unset(name);
    list.fail(
        finding
            .noting("environment", format!("{name}={home}"))
            .advising(unset)
            .advising(Remedy::new(conflict.remedy)),
    );
}

/// The GPU runtime that the program itself, and not its MPI, brings in.
pub fn runtime(process: &Process, mpi: Option<&Implementation>) -> Option<Gpu> {
    let is_own =
        |index: &usize| mpi.is_none_or(|mpi| mpi.index == 0 || !process.is_loaded_by(*index, mpi.index));
    (0..process.files.len()).filter(is_own).map(|index| &process.files[index]).find_map(|file| {
        // nvcc links its runtime statically, so the kernels' section may be the only sign.
        let by_kernels = [(".nv_fatbin", Gpu::Cuda), (".hip_fatbin", Gpu::Rocm)];
        let by_kernels =
            by_kernels.into_iter().find(|(name, _)| file.elf.file.has_section(name)).map(|(_, gpu)| gpu);
        let is_mpis = |name: &&String| name.starts_with("libmpi_gtl");
        let by_library = || {
            file.elf
                .links
                .needed
                .iter()
                .filter(|name| !is_mpis(name))
                .find_map(|name| Gpu::from_library(name))
        };
        // hwloc, PAPI and their like only look at GPUs.
        by_kernels.or_else(by_library).filter(|_| {
            !["libhwloc", "libpapi", "libmpi_gtl"].iter().any(|start| file.name.starts_with(start))
        })
    })
}

enum Awareness {
    On,
    Absent,
    /// With the variable and value that turn it on.
    Off(&'static str, &'static str),
    Unknown,
}

pub fn awareness(process: &Process, mpi: &Implementation, gpu: Gpu) -> Checklist {
    let mut list = Checklist::new(Topic::Gpu);
    let runtime = if gpu == Gpu::Cuda { "CUDA" } else { "ROCm" };
    let both = format!("{} uses {runtime}, and {}", process.main().name, mpi.title());
    // The program may copy its buffers to the host first, so this is never sure.
    let finding = |state: &str| {
        let summary = format!("{both} {state}: it will fail on a buffer in GPU memory");
        let finding =
            Finding::new(Cause::GpuBufferUnsupported, Confidence::Medium, summary).blaming(&mpi.file.name);
        finding.noting(mpi.file.elf.path().display(), process.chain_to(mpi.index))
    };
    match awareness_of(process, mpi, gpu) {
        Awareness::On => list.pass(format!("{both} is GPU-aware")),
        Awareness::Unknown if mpi.kind == Some(Mpi::Spectrum) => {
            list.doubt(
                Cause::GpuBufferUnsupported,
                format!("{both} is GPU-aware only with `jsrun --smpiargs=-gpu`"),
            );
        }
        Awareness::Unknown => list.doubt(Cause::GpuBufferUnsupported, format!("{both} may not be GPU-aware")),
        Awareness::Absent => list.fail(finding(&format!("is built without {runtime} support"))),
        Awareness::Off(name, value) => {
            let remedy = Remedy::new("Turn the MPI's GPU support on.").set(name, value);
            list.fail(finding(&format!("has its GPU support turned off ({name})")).advising(remedy));
        }
    }
    list
}

fn awareness_of(process: &Process, mpi: &Implementation, gpu: Gpu) -> Awareness {
    let elf = &mpi.file.elf;
    let by_switch = |name, default| {
        if switch(name).unwrap_or(default) { Awareness::On } else { Awareness::Off(name, "1") }
    };
    let links_runtime = elf.links.needed.iter().any(|name| Gpu::from_library(name) == Some(gpu));
    let word = if gpu == Gpu::Cuda { "cuda" } else { "rocm" };
    match mpi.kind {
        Some(Mpi::OpenMpi) => {
            let setting = OpenMpiSettings::read(elf).get("opal_cuda_support").filter(|_| gpu == Gpu::Cuda);
            // Before version 5 the query is a constant. Since then, support is a component.
            let is_built_in =
                constants_of(elf, &format!("MPIX_Query_{word}_support")).is_some_and(|answer| answer == [1]);
            let component = format!("mca_accelerator_{word}");
            let has_component = process.files.iter().any(|file| {
                file.name.starts_with(&component) || file.elf.links.exports(&format!("{component}_component"))
            });
            if !is_built_in && !has_component {
                // UCX can move GPU memory by itself, though not in every collective.
                let by_ucx = process.library(&format!("libuct_{word}")).is_some();
                if by_ucx { Awareness::Unknown } else { Awareness::Absent }
            } else if setting.is_some_and(|value| !says_yes(&value)) {
                Awareness::Off("OMPI_MCA_opal_cuda_support", "true")
            } else {
                Awareness::On
            }
        }
        Some(Mpi::Mpich) if links_runtime => by_switch("MPIR_CVAR_ENABLE_GPU", true),
        Some(Mpi::Mvapich) if links_runtime && elf.holds("MV2_USE_CUDA") => {
            by_switch(if gpu == Gpu::Cuda { "MV2_USE_CUDA" } else { "MV2_USE_ROCM" }, false)
        }
        Some(Mpi::Mvapich) if links_runtime => by_switch("MVP_ENABLE_GPU", true),
        Some(Mpi::CrayMpich) if process.library("libmpi_gtl").is_some() => {
            by_switch("MPICH_GPU_SUPPORT_ENABLED", false)
        }
        Some(Mpi::Intel) if gpu == Gpu::Cuda && elf.holds("libcuda.so") => by_switch("I_MPI_OFFLOAD", false),
        Some(Mpi::Mpich | Mpi::Mvapich | Mpi::CrayMpich | Mpi::Intel) if mpi.index > 0 => Awareness::Absent,
        _ => Awareness::Unknown,
    }
}
