//! From a signal and a thread's state to a [`Fault`].

mod access;
mod x86_64;

use crate::image::{Image, abort_message};
use crate::x86_64::{FpState, Registers};
use crate::{Address, Cpu, Fault, FaultKind, Mapping, Memory, Signal};

const SI_TIMER: i32 = -2;

/// Everything known about a thread at the moment of a signal.
pub struct Scene<'a, M> {
    pub signal: Signal,
    /// The `si_code`. Above 0, the instruction itself faulted.
    pub code: i32,
    /// The `si_addr` of a fault.
    pub address: Option<Address>,
    /// The `si_pid` of a signal that another process sent.
    pub sender: Option<u32>,
    /// The CPU's error code for a page fault.
    pub page_fault_error: Option<u64>,
    pub registers: &'a Registers,
    pub fp_state: Option<&'a FpState>,
    pub cpu: Option<&'a Cpu>,
    pub memory: &'a M,
    pub images: &'a [Image],
    /// The main thread's stack must have the path `[stack]`.
    pub mappings: &'a [Mapping],
}

impl<M: Memory> Scene<'_, M> {
    pub fn fault(&self) -> Fault {
        let mut fault = Fault::of(self.signal);
        fault.code = self.signal.code_name(self.code).map(str::to_owned);
        if self.code <= 0 {
            // A timer's signal has the timer's number where another has its sender.
            fault.sender = self.sender.filter(|_| self.code != SI_TIMER);
            fault.kind = Some(if self.sender.is_some() { FaultKind::Sent } else { FaultKind::Raised });
            if self.signal == Signal::ABRT && self.sender.is_none() {
                fault.message = abort_message(self.memory, self.images);
            }
            return fault;
        }
        self.explain_instruction(&mut fault);
        if matches!(self.signal, Signal::SEGV | Signal::BUS) {
            self.explain_access(&mut fault);
        }
        fault
    }
}
