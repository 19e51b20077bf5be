//! Which MPI, launcher and scheduler a job used, so that remedies can fit them.

use fabtrace_record::{Record, file_name};

macro_rules! named {
    ($name:ident { $($variant:ident = $($word:literal)|+),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),*
        }

        impl $name {
            /// Takes the word that rule files and records use.
            pub fn from_name(word: &str) -> Option<Self> {
                match word {
                    $($($word)|+ => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

named!(Mpi {
    OpenMpi = "open-mpi",
    Mpich = "mpich",
    Intel = "intel-mpi",
    Mvapich = "mvapich",
    CrayMpich = "cray-mpich",
    Spectrum = "spectrum-mpi",
});
named!(Launcher {
    Mpirun = "mpirun" | "open-mpi",
    Hydra = "hydra",
    Srun = "srun" | "slurm",
    Pals = "pals" | "aprun",
    Jsrun = "jsrun",
    Flux = "flux",
});
named!(Scheduler { Slurm = "slurm", Pbs = "pbs", Lsf = "lsf", GridEngine = "sge", Flux = "flux" });
named!(Gpu { Cuda = "cuda", Rocm = "rocm" });

/// Each field is `None` where the evidence doesn't tell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    pub mpi: Option<Mpi>,
    pub launcher: Option<Launcher>,
    pub scheduler: Option<Scheduler>,
    pub gpu: Option<Gpu>,
    /// The program's path.
    pub executable: Option<String>,
}

impl Setup {
    /// Fills in what is still unknown from the record of a process.
    pub fn learn(&mut self, record: &Record) {
        let paths = record.modules.iter().map(|module| module.path.as_str());
        let frames = record.stack.iter().filter_map(|frame| frame.module.as_deref());
        let names: Vec<_> = paths.chain(frames).collect();
        self.mpi = self.mpi.or_else(|| Mpi::from_libraries(&names));
        self.gpu = self.gpu.or_else(|| names.iter().find_map(|name| Gpu::from_library(name)));
        self.launcher = self.launcher.or_else(|| Launcher::from_name(record.process.launcher.as_deref()?));
        let has = |name| record.environment.contains_key(name);
        if self.mpi == Some(Mpi::Mpich) && has("I_MPI_ROOT") {
            self.mpi = Some(Mpi::Intel);
        }
        let job_variables = [
            ("SLURM_JOB_ID", Scheduler::Slurm),
            ("PBS_JOBID", Scheduler::Pbs),
            ("LSB_JOBID", Scheduler::Lsf),
            ("FLUX_JOB_ID", Scheduler::Flux),
        ];
        self.scheduler = self.scheduler.or_else(|| Some(job_variables.iter().find(|(name, _)| has(name))?.1));
        if self.executable.is_none() {
            self.executable.clone_from(&record.process.executable);
        }
    }
}

impl Mpi {
    /// Takes the names or paths of a program's libraries.
    pub fn from_libraries(paths: &[&str]) -> Option<Self> {
        // A derivative loads its ancestor's libraries too, so derivatives come first.
        const FILES: [(Mpi, &[&str]); 4] = [
            (Mpi::Spectrum, &["libmpi_ibm", "libpami", "mca_pml_pami"]),
            (Mpi::CrayMpich, &["libmpi_cray", "libmpi_gnu_", "libmpi_intel", "libmpi_nvidia", "libmpi_gtl"]),
            (Mpi::OpenMpi, &["libopen-pal", "libmpi.so.40", "libmpi.so.20", "libmpi_mpifh", "mca_"]),
            (Mpi::Mpich, &["libmpich", "libmpi.so.12", "libmpifort"]),
        ];
        let is_named = |start: &&str| paths.iter().any(|path| file_name(path).starts_with(start));
        let family = FILES.iter().find(|(_, starts)| starts.iter().any(is_named))?.0;
        let library = paths.iter().find(|path| file_name(path).starts_with("libmpi.")).unwrap_or(&"");
        let lies_in = |folders: &[&str]| folders.iter().any(|folder| library.contains(folder));
        Some(match family {
            Self::Mpich if lies_in(&["mvapich"]) => Self::Mvapich,
            Self::Mpich if lies_in(&["/impi", "oneapi/mpi", "/lib/release/", "intel-oneapi-mpi"]) => {
                Self::Intel
            }
            _ => family,
        })
    }
}

impl Gpu {
    pub fn from_library(path: &str) -> Option<Self> {
        let starts = |starts: &[&str]| starts.iter().any(|start| file_name(path).starts_with(start));
        if starts(&["libcuda.", "libcudart", "libacccuda", "libaccdevice", "libmpi_gtl_cuda"]) {
            Some(Self::Cuda)
        } else {
            starts(&["libamdhip", "libhsa-runtime", "libmpi_gtl_hsa"]).then_some(Self::Rocm)
        }
    }
}
