//! The names of the causes, and their manual pages.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! causes {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Cause {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Its page of the manual, in Markdown: a title, then a paragraph that defines it.
            pub fn page(self) -> &'static str {
                match self {
                    $(Self::$variant => include_str!(concat!("../../docs/causes/", $name, ".md")),)*
                }
            }
        }
    };
}

causes! {
    IsaMismatch = "isa-mismatch",
    FpTrapInLibrary = "fp-trap-in-library",
    FpException = "fp-exception",
    IntegerDivide = "integer-divide",
    GpuBufferUnsupported = "gpu-buffer-unsupported",
    GpuToolkitMismatch = "gpu-toolkit-mismatch",
    AbiMismatch = "abi-mismatch",
    CompilerBug = "compiler-bug",
    MissingLibrary = "missing-library",
    LauncherMismatch = "launcher-mismatch",
    LaunchConfig = "launch-config",
    ProviderUnavailable = "provider-unavailable",
    MemlockLimit = "memlock-limit",
    ShmExhausted = "shm-exhausted",
    CmaDenied = "cma-denied",
    ResourceLimit = "resource-limit",
    OutOfMemory = "out-of-memory",
    StackOverflow = "stack-overflow",
    NetworkUnreachable = "network-unreachable",
    FabricLinkError = "fabric-link-error",
    MpiUsageError = "mpi-usage-error",
    MemoryFault = "memory-fault",
    LibraryBug = "library-bug",
    ApplicationAbort = "application-abort",
    Deadlock = "deadlock",
    TimeLimit = "time-limit",
    NoFailure = "no-failure",
    Unknown = "unknown",
}

impl Cause {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|cause| cause.name() == name)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
