use serde::{Deserialize, Serialize};

use crate::{Address, Offset};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// The next instruction to run: a return address, unless [`FoundBy::is_exact`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
    /// The [`Module::name`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<Offset>,
    /// The library knows exported names only, and leaves them mangled. `triage` fills in the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_by: Option<FoundBy>,
}

impl Frame {
    /// Whether it is in the preloaded library.
    pub fn is_hook(&self) -> bool {
        self.module.as_deref().is_some_and(|module| super::file_name(module).starts_with("libfabtrace."))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// The kernel's id.
    pub id: u32,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

/// How a frame was found, which says how far to trust it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FoundBy {
    /// The thread's registers.
    Registers,
    /// The registers that the kernel saved when a signal interrupted this frame.
    SignalFrame,
    /// The callee's call frame information.
    Cfi,
    /// Debug information: the function was inlined into the next frame.
    Inlined,
    FramePointer,
    /// The word on top of the stack, as after a call through a bad pointer.
    TopOfStack,
}

impl FoundBy {
    /// Whether the frame's address is its current instruction, not the one after a call.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Registers | Self::SignalFrame)
    }
}

/// An ELF file in the address space.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    /// Its soname, or else its file name.
    pub name: String,
    pub path: String,
    pub start: Address,
    pub end: Address,
    /// What the loader added to the file's own addresses.
    pub bias: Address,
    /// In hexadecimal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
}

impl Module {
    pub fn contains(&self, address: Address) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub fn offset_of(&self, address: Address) -> Offset {
        Offset(address.0.wrapping_sub(self.bias.0))
    }
}
