//! The floating-point registers, as FXSAVE and XSAVE lay them out in signal frames and core dumps.

use crate::{Address, FpException, Memory};

const LEGACY_SIZE: usize = 512;
/// The kernel describes the rest of a signal frame's area here: a magic number, then sizes.
const SOFTWARE_BYTES: u64 = 464;
const XSTATE_MAGIC: u32 = 0x4650_5853;
const YMM_HIGH: usize = 576;
/// Where AVX-512's state ends on Intel. AMD leaves no gap for MPX, so its area is shorter.
const INTEL_SIZE: usize = 2688;

/// In the order of their bits in MXCSR and in the x87 words.
const EXCEPTIONS: [FpException; 6] = [
    FpException::Invalid,
    FpException::Denormal,
    FpException::DivideByZero,
    FpException::Overflow,
    FpException::Underflow,
    FpException::Inexact,
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FpState(Vec<u8>);

/// One unit's sticky flags and its enabled traps.
pub(super) struct Status {
    raised: u32,
    unmasked: u32,
}

impl Status {
    pub fn traps(&self) -> Vec<FpException> {
        exceptions(self.unmasked)
    }

    /// Those that may have trapped. A flag may also be left from before its trap was turned on.
    pub fn suspects(&self) -> Vec<FpException> {
        exceptions(self.raised & self.unmasked)
    }
}

fn exceptions(bits: u32) -> Vec<FpException> {
    (0..).zip(EXCEPTIONS).filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, exception)| exception).collect()
}

impl FpState {
    /// Takes an FXSAVE area, or an XSAVE area in the standard format.
    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        (bytes.len() >= LEGACY_SIZE).then_some(Self(bytes))
    }

    /// Reads the area that a `ucontext_t`'s `fpregs` points to.
    pub fn from_signal_frame(memory: &impl Memory, fpregs: Address) -> Option<Self> {
        let size = match memory.u32(fpregs.plus(SOFTWARE_BYTES))? {
            XSTATE_MAGIC => memory.u32(fpregs.plus(SOFTWARE_BYTES + 16))? as usize,
            _ => LEGACY_SIZE,
        };
        Self::from_bytes(memory.bytes(fpregs, size.min(INTEL_SIZE))?)
    }

    /// Whether an exception has occurred that is set to trap.
    pub fn has_trapped(&self) -> bool {
        !self.sse_status().suspects().is_empty() || !self.x87_status().suspects().is_empty()
    }

    pub(super) fn sse_status(&self) -> Status {
        let mxcsr = u32::from_le_bytes(self.field(24));
        Status { raised: mxcsr, unmasked: !mxcsr >> 7 }
    }

    pub(super) fn x87_status(&self) -> Status {
        Status { raised: self.x87_status_word(), unmasked: !self.x87_control() }
    }

    pub(super) fn x87_control(&self) -> u32 {
        u16::from_le_bytes(self.field(0)).into()
    }

    fn x87_status_word(&self) -> u32 {
        u16::from_le_bytes(self.field(2)).into()
    }

    pub(super) fn has_x87_stack_fault(&self) -> bool {
        self.x87_status_word() & 1 << 6 != 0
    }

    /// Whether the last result was rounded away from zero. `None` if no result has been inexact.
    pub(super) fn x87_rounded_up(&self) -> Option<bool> {
        (self.x87_status_word() & 1 << 5 != 0).then_some(self.x87_status_word() & 1 << 9 != 0)
    }

    /// How many registers hold a value.
    pub(crate) fn x87_depth(&self) -> u32 {
        self.field::<1>(4)[0].count_ones()
    }

    /// x87 reports a fault at its next instruction. These are the true one and its memory operand.
    pub(crate) fn x87_last_instruction(&self) -> (Address, Address) {
        (Address(u64::from_le_bytes(self.field(8))), Address(u64::from_le_bytes(self.field(16))))
    }

    pub(super) fn x87_register(&self, from_top: usize) -> [u8; 10] {
        self.field(32 + 16 * from_top)
    }

    /// All 64 bytes of vector register `number`.
    pub(super) fn vector(&self, number: usize) -> Vec<u8> {
        let opmask = self.opmask_offset();
        let (zmm_high, zmm_16_to_31) = (opmask + 64, opmask + 64 + 512);
        match number.checked_sub(16) {
            Some(number) => self.component::<64>(7, zmm_16_to_31 + 64 * number).to_vec(),
            None => [
                &self.field::<16>(160 + 16 * number)[..],
                &self.component::<16>(2, YMM_HIGH + 16 * number),
                &self.component::<32>(6, zmm_high + 32 * number),
            ]
            .concat(),
        }
    }

    pub(super) fn opmask(&self, number: usize) -> u64 {
        u64::from_le_bytes(self.component(5, self.opmask_offset() + 8 * number))
    }

    fn opmask_offset(&self) -> usize {
        if self.0.len() >= INTEL_SIZE { 1088 } else { 832 }
    }

    /// XSAVE doesn't write a component that is all zeros; it clears its bit in the header.
    fn component<const N: usize>(&self, bit: u32, at: usize) -> [u8; N] {
        if u64::from_le_bytes(self.field(LEGACY_SIZE)) >> bit & 1 == 1 { self.field(at) } else { [0; N] }
    }

    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        self.0.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }
}
