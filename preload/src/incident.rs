//! One delivery of a signal.

use std::ffi::c_int;

use fabtrace_record::Address;
use libc::siginfo_t;

use crate::arch::Context;

/// It is a copy, and stays valid after its handler has gone.
#[derive(Clone, Copy)]
pub struct Incident {
    pub signal: c_int,
    /// The `si_code`.
    pub code: c_int,
    /// The `si_addr` of a fault, or the `si_pid` of a signal that was sent.
    detail: u64,
    pub context: Address,
    pub pc: Address,
    pub stack_pointer: Address,
    /// Zero if none. A context can't be asked later: the kernel fills it in from the thread's last fault.
    pub page_fault_error: u64,
    /// The kernel also sends `SI_KERNEL` for no instruction, as when it finds no room for another signal's frame.
    is_protection_fault: bool,
}

impl Incident {
    pub const NONE: Self = Self {
        signal: 0,
        code: 0,
        detail: 0,
        context: Address(0),
        pc: Address(0),
        stack_pointer: Address(0),
        page_fault_error: 0,
        is_protection_fault: false,
    };

    pub fn new(signal: c_int, info: &siginfo_t, context: Context) -> Self {
        // SAFETY: the code tells which member of the union is set, and both are plain numbers.
        let detail = unsafe { if info.si_code > 0 { info.si_addr() as u64 } else { info.si_pid() as u64 } };
        Self {
            signal,
            code: info.si_code,
            detail,
            context: context.address(),
            pc: context.pc(),
            stack_pointer: context.stack_pointer(),
            page_fault_error: context.page_fault_error(),
            is_protection_fault: context.is_protection_fault(),
        }
    }

    pub fn exists(self) -> Option<Self> {
        (self.signal != 0).then_some(self)
    }

    /// Whether the instruction will raise the signal again when the handler returns.
    pub fn recurs(self) -> bool {
        self.code > 0
            && ![libc::SIGTRAP, libc::SIGTERM].contains(&self.signal)
            && (self.code != libc::SI_KERNEL || self.is_protection_fault)
            && (self.signal, self.code) != (libc::SIGBUS, libc::BUS_MCEERR_AO)
    }

    pub fn address(self) -> Option<Address> {
        (self.code > 0).then_some(Address(self.detail))
    }

    /// The process that sent the signal, if it was another.
    pub fn sender(self) -> Option<u32> {
        Some(self.detail as u32).filter(|&pid| self.code <= 0 && pid != std::process::id())
    }

    /// A handler that raises its signal again and returns brings it back at the very same place. The
    /// first delivery is the one that says why.
    pub fn traced_to(self, earlier: Self) -> Self {
        let repeats = earlier.exists().is_some()
            && (earlier.pc, earlier.stack_pointer) == (self.pc, self.stack_pointer);
        if repeats && self.code <= 0 && self.sender().is_none() {
            Self { context: self.context, ..earlier }
        } else {
            self
        }
    }
}
