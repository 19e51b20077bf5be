//! What any line implies, whoever wrote it.

use super::phrases::{spaced, works};
use super::source;
use crate::evidence::{Fact, Remark};
use crate::readers::text::words::{has_any, starts_with_any};

const GPU_MODELS: &[&str] = &[" v100", " a100", " h100", " gh200", " mi250", " mi300", "geforce"];
const GPUS: &[&str] = &["cuda", "gpu", "rocm", "openacc", "cupy"];
const NO_GPU: &[&str] = &[
    "could not load",
    "cannot open",
    "without-cuda",
    "without cuda",
    "no gpu",
    "disabled by default",
    "opal_cuda_support",
    "cpu-only",
    "cpu only",
    "not use gpu",
    "n't use gpu",
];
#[rustfmt::skip]
const GPU_BUFFERS: &[&str] = &[
    "cuda-aware", "cuda aware", "gpu-aware", "gpu aware", "gpu_aware", "rocm-aware", "gpudirect", "-d cuda",
    "-d rocm", "device buffer", "device pointer", "device array", "gpu buffer", "gpu array",
    "cuda buffer", "cuda tensor", "gpu tensor", "cupy array", "cuarray", "cudamalloc", "hipmalloc",
    "use_device", "device-to-device", "device to device", "malloc_device", "cupy_array", "buffers on gpu",
    "buffers on the gpu", "use_cuda", "use_rocm", "device mpi", "device-mpi", "vec_type cuda", "rocarray",
];
#[rustfmt::skip]
const STANDARD_PROGRAMS: &[&str] = &[
    "osu_lat", "osu_bw", "osu_bibw", "osu_all", "osu_bcast", "osu_reduce", "# osu mpi", "imb-mpi1", "imb-rma",
    "imb-nbc", "/ring_c", "/connectivity_c", "test/mpi/", "mpich test", "mpich's test", "ompi-tests", "fabtests",
    "intel mpi benchmarks", "osu benchmark", "osu micro", "own test suite", "own parallel test",
];
const BUILD_STOPS: &[&str] =
    &[": command not found", "undefined reference to", "flexlm license", "a license for "];
const CONTAINERS: &[&str] = &[
    "docker",
    "singularity",
    "apptainer",
    "kubernetes",
    "podman",
    " container",
    "openshift",
    " pod,",
    " pod ",
];

pub fn read(lower: &str, facts: &mut Vec<Fact>) {
    let names_gpu = has_any(lower, GPUS) && !has_any(lower, NO_GPU);
    // `device` alone is as often a network card.
    let may_name_buffer = (names_gpu || has_any(lower, &["hipmalloc", "cuarray", "device"]))
        && !has_any(lower, &["buffer size", "aware_mpi 0"]);
    let is_kept_on_gpu = has_any(lower, &["gpu memory", "device memory"])
        && has_any(
            lower,
            &["mpi", "send", "recv", "receiv", "buffer", " is in ", " are in ", " from ", " between "],
        );
    let is_device_benchmark = lower.contains("osu_") && lower.contains(" d d");
    // MPICH's handles are integers, which gdb prints in decimal.
    let has_foreign_handle =
        lower.contains("(comm=0x44000000") && lower.contains(" in ") && !lower.contains("failed");
    let hints = [
        (Remark::HasForeignHandle, has_foreign_handle),
        (Remark::UsesGpu, names_gpu || has_any(lower, GPU_MODELS)),
        (
            Remark::NamesRocm,
            has_any(lower, &[" rocm/", "/rocm-", "-d rocm", " mi250", " mi300", "hipmalloc"]),
        ),
        (Remark::NamesCuda, has_any(lower, &["cuda/", "-d cuda", " v100", " a100", " h100", "nvidia"])),
        (
            Remark::SendsGpuBuffers,
            may_name_buffer && has_any(lower, GPU_BUFFERS) || is_kept_on_gpu || is_device_benchmark,
        ),
        (Remark::IsStandardProgram, has_any(lower, STANDARD_PROGRAMS) && !works(&spaced(lower))),
        (Remark::LacksGpuSupport, lower.ends_with("_cuda_support:value:false") || has_plain_mpi_spec(lower)),
        (
            Remark::AsksRanksLimits,
            lower.contains("ulimit -")
                && lower
                    .split_once("ulimit -")
                    .is_some_and(|(before, _)| has_any(before, &["srun -", "mpirun -", "mpiexec -"])),
        ),
        (Remark::BuiltNothing, has_any(lower, BUILD_STOPS)),
        (Remark::InContainer, has_any(lower, CONTAINERS)),
        (Remark::WasInterrupted, lower.starts_with("^c")),
    ];
    facts.extend(Fact::remarks(hints));
    source::read(lower, facts);
}

/// `^openmpi@4.1.5~cuda`, in a spec whose root has a GPU's variant.
fn has_plain_mpi_spec(lower: &str) -> bool {
    let is_plain = |spec: &str| {
        let lacks = |gpu| spec.contains(&format!("~{gpu}")) && lower.contains(&format!("+{gpu}"));
        starts_with_any(spec, &["openmpi", "mpich", "mvapich"]) && ["cuda", "rocm"].into_iter().any(lacks)
    };
    lower.split('^').skip(1).any(is_plain)
}
