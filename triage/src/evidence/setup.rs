//! Which MPI, launcher and scheduler a job used, so that remedies can fit them.

use std::collections::BTreeMap;

use fabtrace_record::telling::gpu_runtime_in;
use fabtrace_record::{Record, file_name};

use super::{Clue, Fact, Message, Remark};
use crate::rules::Role;

macro_rules! named {
    ($name:ident { $($variant:ident = $($word:literal)|+),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
named!(Device { Ch3 = "ch3", Ofi = "ofi" });
named!(System { MacOs = "macos", Windows = "windows" });

/// Each field is `None` where the evidence doesn't tell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    pub mpi: Option<Mpi>,
    pub launcher: Option<Launcher>,
    pub scheduler: Option<Scheduler>,
    pub gpu: Option<Gpu>,
    /// A text speaks of AMD's GPUs and not of NVIDIA's, whether or not the job uses them.
    pub names_rocm: bool,
    pub is_preempted: bool,
    /// Every limit on locked memory that a text shows is none. A command that lifts it may have been refused.
    pub shows_unlimited_memlock: bool,
    pub uses_nccl: bool,
    pub uses_ucx: bool,
    /// The program's path.
    pub executable: Option<String>,
    /// Whether `fabtrace run` started the job.
    pub is_under_run: bool,
    /// None on Linux.
    pub system: Option<System>,
    /// What MPICH and its derivatives run on. The older ch3 uses neither libfabric nor UCX by default.
    pub device: Option<Device>,
    /// A run-time check or a memory checker has stopped at a bad access.
    pub has_checked_access: bool,
    /// Valgrind refused an instruction, and no run without it shows one refused.
    pub is_under_valgrind: bool,
    /// Whether any text came with the records.
    pub has_output: bool,
    pub has_rescue_on: bool,
    /// Open MPI has been told to send its messages through libfabric.
    pub is_held_to_libfabric: bool,
    /// The parameters that the launch command sets with `--mca`. None if no text shows that command.
    pub mca_options: Option<Vec<String>>,
    /// The variables that rule out a list of components, each with that list.
    pub exclusions: BTreeMap<String, String>,
}

impl Setup {
    /// Fills in what is still unknown from the record of a process.
    pub fn learn(&mut self, record: &Record) {
        let paths = record.modules.iter().map(|module| module.path.as_str());
        let frames = record.stack.iter().filter_map(|frame| frame.module.as_deref());
        let names: Vec<_> = paths.chain(frames).collect();
        self.mpi = self.mpi.or_else(|| Mpi::from_libraries(&names));
        let is_in_use = |gpu: &Gpu| {
            *gpu != Gpu::Rocm
                || gpu_runtime_in(names.iter().map(|path| file_name(path))).is_some()
                || names.iter().any(|path| path.contains("libmpi_gtl"))
        };
        self.gpu =
            self.gpu.or_else(|| names.iter().filter_map(|name| Gpu::from_library(name)).find(is_in_use));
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
        self.has_rescue_on |= record
            .environment
            .get("FABTRACE_RESCUE")
            .is_some_and(|value| fabtrace_record::launch::is_on(value));
        let is = |name: &str, value| record.environment.get(name).is_some_and(|set| set == value);
        self.is_held_to_libfabric |= is("OMPI_MCA_pml", "cm") && is("OMPI_MCA_mtl", "ofi");
        if self.executable.is_none() {
            self.executable.clone_from(&record.process.executable);
        }
    }

    /// What a remedy's own settings must get along with.
    fn learn_setting(&mut self, fact: &Fact) {
        match fact {
            Fact::McaOption(name) => self.mca_options.get_or_insert_default().push(name.clone()),
            Fact::Launch { .. } => _ = self.mca_options.get_or_insert_default(),
            Fact::Variable { name, value } => match value.strip_prefix('^') {
                Some(list) => _ = self.exclusions.insert(name.clone(), list.to_owned()),
                None => _ = self.exclusions.remove(name),
            },
            _ => {}
        }
    }

    /// The GPU toolkit that remedies should speak of.
    pub fn toolkit(&self) -> Gpu {
        self.gpu.unwrap_or(if self.names_rocm { Gpu::Rocm } else { Gpu::Cuda })
    }

    /// Fills in what is still unknown. What a job prints outweighs what is only named around it.
    pub fn learn_from_text(&mut self, messages: &[Message], clues: &[Clue]) {
        self.has_output = !messages.is_empty() || !clues.is_empty();
        let mut quotes = messages.iter().flat_map(|message| &message.quotes);
        self.is_under_run = quotes.any(|quote| quote.text.starts_with("fabtrace run: "));
        let facts = |name: &'static str| messages.iter().filter_map(move |message| message.fact(name));
        self.is_under_valgrind = facts("emulator").any(|name| name == "valgrind");
        self.system = facts("system").find_map(System::from_name);
        self.is_preempted = facts("preempted").next().is_some();
        let has_spoken = |name, roles: &[Role]| {
            messages.iter().any(|message| message.component == name && roles.contains(&message.role))
        };
        self.uses_nccl = has_spoken("NCCL", &[Role::Cause, Role::Symptom, Role::Warning, Role::Aftermath]);
        // UCX warns also where MPI loads it and then takes another transport.
        self.uses_ucx = has_spoken("UCX", &[Role::Cause, Role::Symptom]);
        self.device = facts("device").find_map(Device::from_name);
        self.has_checked_access = facts("checked").any(|what| what == "access");
        let printed = || facts("mpi").filter_map(Mpi::from_name);
        // A derivative prints its ancestor's messages too.
        let derivative = printed().find(|mpi| !matches!(mpi, Mpi::Mpich | Mpi::OpenMpi));
        let is_ancestor = matches!(
            (self.mpi, derivative),
            (Some(Mpi::OpenMpi), Some(Mpi::Spectrum)) | (Some(Mpi::Mpich), Some(_))
        );
        self.mpi = self.mpi.filter(|_| !is_ancestor).or(derivative).or(printed().next());
        self.launcher = self.launcher.or_else(|| facts("launcher").find_map(Launcher::from_name));
        self.scheduler = self.scheduler.or_else(|| facts("scheduler").find_map(Scheduler::from_name));
        self.gpu = self.gpu.or_else(|| facts("gpu").find_map(Gpu::from_name));
        for clue in clues {
            self.learn_setting(&clue.fact);
            match &clue.fact {
                Fact::Mpi(Mpi::CrayMpich) if self.mpi == Some(Mpi::Mpich) => self.mpi = Some(Mpi::CrayMpich),
                Fact::Mpi(mpi) => self.mpi = self.mpi.or(Some(*mpi)),
                Fact::Library { name, path } => {
                    self.mpi = self.mpi.or_else(|| Mpi::from_libraries(&[path.as_ref().unwrap_or(name)]));
                    self.gpu = self.gpu.or_else(|| Gpu::from_library(name));
                }
                Fact::Variable { name, .. }
                    if name.starts_with("I_MPI_") && self.mpi != Some(Mpi::OpenMpi) =>
                {
                    self.mpi = Some(Mpi::Intel)
                }
                // Every MPI has a command named mpirun.
                Fact::Launch { launcher, .. } if file_name(launcher) != "mpirun" => {
                    self.launcher = self.launcher.or_else(|| Launcher::from_name(file_name(launcher)));
                }
                _ => {}
            }
        }
        let mut memlocks = clues
            .iter()
            .filter_map(|clue| match clue.fact {
                Fact::Limit { soft: None, is_requested: true, .. } => None,
                Fact::Limit { name: "memlock", soft, .. } => Some(soft),
                _ => None,
            })
            .peekable();
        self.shows_unlimited_memlock = memlocks.peek().is_some() && memlocks.all(|soft| soft.is_none());
        let has = |remark| clues.iter().any(|clue| clue.fact == Fact::Remark(remark));
        self.names_rocm = has(Remark::NamesRocm) && !has(Remark::NamesCuda);
        let is_crays = |clue: &Clue| matches!(&clue.fact, Fact::Variable { name, .. } if name == "MPICH_GPU_SUPPORT_ENABLED");
        self.mpi = self.mpi.or(clues.iter().any(is_crays).then_some(Mpi::CrayMpich));
    }
}

impl Mpi {
    /// Takes a path or a module's name that tells whose it is.
    pub fn from_path(path: &str) -> Option<Self> {
        const WORDS: [(Mpi, &[&str]); 6] = [
            (Mpi::Spectrum, &["spectrum"]),
            (Mpi::CrayMpich, &["cray-mpich", "cray/pe/mpich"]),
            (Mpi::Mvapich, &["mvapich"]),
            (Mpi::OpenMpi, &["openmpi", "open-mpi"]),
            (Mpi::Intel, &["/impi", "intelmpi", "oneapi/mpi", "oneapi-mpi", "/lib/release/"]),
            (Mpi::Mpich, &["mpich"]),
        ];
        let path = format!("/{}", path.to_ascii_lowercase());
        Some(WORDS.iter().find(|(_, words)| words.iter().any(|word| path.contains(word)))?.0)
    }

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
        let derivative = Self::from_path(library).filter(|mpi| matches!(mpi, Self::Mvapich | Self::Intel));
        Some(derivative.filter(|_| family == Self::Mpich).unwrap_or(family))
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
