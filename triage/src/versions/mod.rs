//! Which versions go together, and which have a known defect. The facts and their sources are in `versions.toml`.

mod version;

use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;
pub use version::Version;

use crate::cause::Cause;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "kebab-case")]
pub enum Product {
    Clang,
    Cuda,
    Gcc,
    Libfabric,
    Nvhpc,
    NvidiaDriver,
    Pgi,
    Psm2,
    Ucx,
}

impl Product {
    /// Takes the name of a product's command, module or package, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "clang" | "clang++" | "llvm" => Self::Clang,
            "cuda" | "cudatoolkit" | "cuda-toolkit" | "nvcc" => Self::Cuda,
            "gcc" | "g++" | "gfortran" => Self::Gcc,
            "libfabric" => Self::Libfabric,
            "nvhpc" | "nvc" | "nvc++" | "nvfortran" | "hpc_sdk" => Self::Nvhpc,
            "pgi" | "pgcc" | "pgc++" | "pgf90" | "pgfortran" => Self::Pgi,
            "psm2" | "libpsm2" | "opa-psm2" => Self::Psm2,
            "ucx" => Self::Ucx,
            _ => return None,
        })
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Clang => "Clang",
            Self::Cuda => "CUDA",
            Self::Gcc => "GCC",
            Self::Libfabric => "libfabric",
            Self::Nvhpc => "NVHPC",
            Self::NvidiaDriver => "NVIDIA driver",
            Self::Pgi => "PGI",
            Self::Psm2 => "PSM2",
            Self::Ucx => "UCX",
        })
    }
}

/// One version of one product.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Release {
    pub product: Product,
    pub version: Version,
}

/// One release is newer than another supports.
#[derive(Debug, Eq, PartialEq)]
pub struct Conflict {
    pub summary: String,
    pub remedy: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defect {
    product: Product,
    from: Option<Version>,
    to: Option<Version>,
    pub cause: Cause,
    /// The defect shows only on a CPU without this extension, named as in `/proc/cpuinfo`.
    pub needs_isa: Option<String>,
    /// The defect shows only with this `NAME=value` in the environment.
    pub needs_setting: Option<String>,
    /// The parts of a message by which it shows.
    #[serde(default)]
    pub shows_as: Vec<String>,
    pub says: String,
    pub remedy: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limit {
    product: Product,
    other: Product,
    known_to: Version,
    newest: Vec<(Version, Version)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolkitVariable {
    product: Product,
    from: Option<Version>,
    to: Option<Version>,
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Knowledge {
    limit: Vec<Limit>,
    toolkit_variable: Vec<ToolkitVariable>,
    defect: Vec<Defect>,
}

static KNOWLEDGE: LazyLock<Knowledge> =
    LazyLock::new(|| toml::from_str(include_str!("versions.toml")).expect("the tests load this file"));

impl Release {
    /// None if `version` does not start with a number.
    pub fn new(product: Product, version: &str) -> Option<Self> {
        Some(Self { product, version: Version::parse(version)? })
    }

    /// Whether `other` is newer than this release supports. None also where that is not known.
    pub fn conflict_with(&self, other: &Self) -> Option<Conflict> {
        let limit = KNOWLEDGE.limit.iter().find(|l| (l.product, l.other) == (self.product, other.product))?;
        let (_, newest) = limit.newest.iter().rfind(|(from, _)| self.version.has_reached(from))?;
        if !self.version.is_within(&limit.known_to) || other.version.is_within(newest) {
            return None;
        }
        let enough = limit.newest.iter().find(|(_, newest)| other.version.is_within(newest));
        let upgrade = match enough {
            Some((from, _)) => format!("{} {from} or later", self.product),
            None => format!("a later {}", self.product),
        };
        Some(Conflict {
            summary: format!("{self} supports {} up to {newest}, not {}", other.product, other.version),
            remedy: format!("Use {} {newest} or earlier, or {upgrade}.", other.product),
        })
    }

    /// Whether it is too new for the table of what it supports.
    pub fn is_past_limits(&self) -> bool {
        KNOWLEDGE
            .limit
            .iter()
            .any(|limit| limit.product == self.product && !self.version.is_within(&limit.known_to))
    }

    pub fn defects(&self) -> impl Iterator<Item = &'static Defect> {
        KNOWLEDGE.defect.iter().filter(|d| self.is_among(d.product, d.from.as_ref(), d.to.as_ref()))
    }

    /// The variable that makes this compiler use another GPU toolkit than its own.
    pub fn toolkit_variable(&self) -> Option<&'static str> {
        let mut variables = KNOWLEDGE.toolkit_variable.iter();
        Some(&variables.find(|v| self.is_among(v.product, v.from.as_ref(), v.to.as_ref()))?.name)
    }

    fn is_among(&self, product: Product, from: Option<&Version>, to: Option<&Version>) -> bool {
        self.product == product
            && from.is_none_or(|from| self.version.has_reached(from))
            && to.is_none_or(|to| self.version.is_within(to))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.product, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::Product::*;
    use super::*;

    fn release(product: Product, version: &str) -> Release {
        Release::new(product, version).unwrap()
    }

    #[test]
    fn a_toolkit_newer_than_the_compiler_conflicts() {
        let conflict = release(Nvhpc, "22.2-0").conflict_with(&release(Cuda, "11.7.0")).unwrap();
        assert_eq!(conflict.summary, "NVHPC 22.2 supports CUDA up to 11.6, not 11.7.0");
        assert_eq!(conflict.remedy, "Use CUDA 11.6 or earlier, or NVHPC 22.5 or later.");
    }

    #[test]
    fn limits_hold_for_whole_series_and_claim_nothing_beyond_the_table() {
        for (product, version, other, other_version, conflicts) in [
            (Nvhpc, "22.2", Cuda, "11.6.2", false),
            (Nvhpc, "22.11", Cuda, "11.8", false),
            (Nvhpc, "22.9", Cuda, "11.8", true),
            (Nvhpc, "40.1", Cuda, "30.0", false),
            (Nvhpc, "19.1", Cuda, "12.0", false),
            (NvidiaDriver, "470.57.02", Cuda, "11.8", false),
            (NvidiaDriver, "470.57.02", Cuda, "12.0", true),
            (Cuda, "12", Gcc, "12.3.0", false),
            (Cuda, "11.8", Gcc, "12.3.0", true),
        ] {
            let conflict = release(product, version).conflict_with(&release(other, other_version));
            assert_eq!(conflict.is_some(), conflicts, "{product} {version} with {other} {other_version}");
        }
    }

    #[test]
    fn every_limit_ascends() {
        for limit in &KNOWLEDGE.limit {
            assert!(limit.newest.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1), "{}", limit.product);
        }
    }

    #[test]
    fn a_defect_spans_its_versions() {
        let has = |product, version| release(product, version).defects().next().map(|defect| defect.cause);
        assert_eq!(has(Pgi, "16.5-0"), Some(Cause::CompilerBug));
        assert_eq!(has(Pgi, "17.10"), None);
        assert_eq!(has(Libfabric, "1.11.2"), None);
        assert_eq!(has(Libfabric, "1.19.1"), Some(Cause::IsaMismatch));
        assert_eq!(has(Libfabric, "1.20"), None);
    }

    #[test]
    fn the_toolkit_variable_changed_its_name() {
        assert_eq!(release(Nvhpc, "22.2").toolkit_variable(), Some("CUDA_HOME"));
        assert_eq!(release(Nvhpc, "22.11").toolkit_variable(), Some("NVHPC_CUDA_HOME"));
        assert_eq!(release(Gcc, "12").toolkit_variable(), None);
    }
}
