use std::env;
use std::path::{Path, PathBuf};

/// The MPIs that the tests run on. The first two are the distribution's, named for Debian 12's
/// releases; `scripts/install-stacks` brings the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    OpenMpi4,
    Mpich4,
    OpenMpi5,
    Mpich5,
    Intel,
}

/// Where `scripts/install-stacks` has put something.
pub fn lab_prefix(name: &str) -> PathBuf {
    crate::needs_lab("the lab's MPIs");
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let prefix = variable("FABTRACE_STACKS").unwrap_or_else(|| cache.join("fabtrace-stacks")).join(name);
    assert!(prefix.exists(), "{} is missing: run scripts/install-stacks", prefix.display());
    prefix
}

impl Stack {
    pub fn prefix(self) -> PathBuf {
        lab_prefix(match self {
            Self::OpenMpi4 | Self::Mpich4 => return PathBuf::from("/usr"),
            Self::OpenMpi5 => "openmpi5",
            Self::Mpich5 => "mpich5",
            Self::Intel => "intel",
        })
    }

    pub fn launcher(self) -> PathBuf {
        self.prefix().join(match self {
            Self::OpenMpi4 => "bin/mpirun.openmpi",
            Self::Mpich4 => "bin/mpirun.mpich",
            Self::OpenMpi5 => "bin/mpirun",
            Self::Mpich5 | Self::Intel => "bin/mpiexec",
        })
    }

    /// The variables that any job under this MPI needs.
    pub fn variables(self) -> Vec<(&'static str, String)> {
        let under = |path: &str| self.prefix().join(path).display().to_string();
        match self {
            Self::OpenMpi4 | Self::OpenMpi5 => [
                ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
                ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
                ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
                ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
            ]
            .map(|(name, value)| (name, value.to_owned()))
            .into(),
            Self::Mpich4 | Self::Mpich5 => Vec::new(),
            Self::Intel => vec![
                ("I_MPI_ROOT", under("")),
                ("PATH", format!("{}:{}", under("bin"), env::var("PATH").unwrap())),
                ("LD_LIBRARY_PATH", format!("{}:{}", under("lib"), under("lib/libfabric"))),
                ("FI_PROVIDER_PATH", under("lib/libfabric/prov")),
            ],
        }
    }

    /// The compiler for `source`, and the flags that go after it.
    pub(crate) fn compiler(self, source: &Path) -> (String, Vec<String>) {
        let plain = crate::lab::compiler_for(source);
        let wrapper = match plain {
            "gfortran" => "mpifort",
            "g++" => "mpicxx",
            _ => "mpicc",
        };
        let prefix = self.prefix().display().to_string();
        match self {
            Self::OpenMpi4 => (format!("{wrapper}.openmpi"), Vec::new()),
            Self::Mpich4 => (format!("{wrapper}.mpich"), Vec::new()),
            // Their wrappers call compilers that are not installed.
            _ => {
                let fortran =
                    if self == Self::OpenMpi5 { "-lmpi_usempif08 -lmpi_mpifh" } else { "-lmpifort" };
                let libraries =
                    fortran.split(' ').filter(|_| plain == "gfortran").chain(["-lmpi"]).map(str::to_owned);
                let paths = [
                    format!("-I{prefix}/include"),
                    format!("-L{prefix}/lib"),
                    format!("-Wl,-rpath,{prefix}/lib"),
                ];
                (plain.to_owned(), paths.into_iter().chain(libraries).collect())
            }
        }
    }
}
