use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Address, Signal};

/// A fatal signal, and what its instruction was trying to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub signal: Signal,
    /// Absent where the evidence doesn't tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<FaultKind>,
    /// The name of the `si_code`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<Instruction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isa: Option<IsaNeeds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fp: Option<FpTrap>,
    /// The arithmetic that faulted, with its operands: `0.0 / 0.0`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The memory that could not be reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// What is mapped at `address`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mapping: Option<Mapping>,
    /// The process that sent the signal, if it was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<u32>,
    /// What the C library said as it aborted: a failed assertion, or damage to the heap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Fault {
    /// Whether a machine check found the memory at the address damaged.
    pub fn is_hardware_error(&self) -> bool {
        self.code.as_deref().is_some_and(|code| code.starts_with("BUS_MCEERR_"))
    }

    /// A fault of which only the signal is known.
    pub fn of(signal: Signal) -> Self {
        Self {
            signal,
            kind: None,
            code: None,
            instruction: None,
            isa: None,
            fp: None,
            operation: None,
            address: None,
            access: None,
            mapping: None,
            sender: None,
            message: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// The instruction needs an extension that the CPU lacks or the OS has left off.
    MissingIsa,
    /// `ud2` or its like, which compilers emit for traps and unreachable code.
    DeliberateTrap,
    /// Execution went to bytes that are not code.
    NotCode,
    IntegerDivide,
    FloatingPoint,
    StackOverflow,
    BadAccess,
    /// The process sent the signal to itself, as `abort` and `raise` do.
    Raised,
    /// Another process sent it.
    Sent,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Instruction {
    /// In Intel syntax.
    pub text: String,
    /// In hexadecimal: the instruction, then some of the bytes that follow it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub bytes: String,
}

impl Instruction {
    pub fn mnemonic(&self) -> &str {
        const PREFIXES: [&str; 8] = ["lock", "rep", "repe", "repne", "repz", "repnz", "notrack", "bnd"];
        self.text.split_whitespace().find(|word| !PREFIXES.contains(word)).unwrap_or_default()
    }
}

/// Extensions, named as in `/proc/cpuinfo`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct IsaNeeds {
    pub needs: Vec<String>,
    /// Those of `needs` that can't be used. Empty, too, if the CPU is not known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// Those of `missing` that the CPU has but the OS has left off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disabled: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FpTrap {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<FpException>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<FpUnit>,
    /// The exceptions that were set to trap.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub traps: Vec<FpException>,
}

/// An enum that is known by the same word in JSON and in text.
macro_rules! named {
    ($name:ident { $($variant:ident = $word:literal),* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant),*
        }

        impl $name {
            pub fn from_name(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $word),* })
            }
        }
    };
}

named!(FpException {
    Invalid = "invalid",
    Denormal = "denormal",
    DivideByZero = "divide-by-zero",
    Overflow = "overflow",
    Underflow = "underflow",
    Inexact = "inexact"
});
named!(FpUnit { Sse = "sse", Avx = "avx", X87 = "x87" });
named!(Access { Read = "read", Write = "write", Execute = "execute" });

/// A line of `/proc/PID/maps`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mapping {
    pub start: Address,
    pub end: Address,
    /// As the kernel prints them: `rw-p`.
    pub permissions: String,
    /// A file, or a name such as `[heap]`. Absent for anonymous memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl Mapping {
    pub fn contains(&self, address: Address) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub fn allows(&self, access: Access) -> bool {
        self.permissions.contains(match access {
            Access::Read => 'r',
            Access::Write => 'w',
            Access::Execute => 'x',
        })
    }
}
