//! A thread's saved registers: a `ucontext_t`.

use std::mem::offset_of;

use fabtrace_record::x86_64::{FpState, Registers};
use fabtrace_record::{Address, Memory};
use libc::{mcontext_t, ucontext_t};

use super::thread_pointer;

/// The context of a signal whose handler is running.
#[derive(Clone, Copy)]
pub struct Context(*mut ucontext_t);

impl Context {
    /// # Safety
    /// `context` must be a handler's third argument, and the result must not outlive that handler.
    pub unsafe fn new(context: *mut ucontext_t) -> Self {
        Self(context)
    }

    pub fn as_ptr(self) -> *mut ucontext_t {
        self.0
    }

    pub fn address(self) -> Address {
        Address(self.0 as u64)
    }

    pub fn pc(self) -> Address {
        self.register(libc::REG_RIP)
    }

    pub fn stack_pointer(self) -> Address {
        self.register(libc::REG_RSP)
    }

    /// The CPU's error code for the thread's last fault, or zero if that was no page fault.
    pub fn page_fault_error(self) -> u64 {
        const PAGE_FAULT: Address = Address(14);
        if self.register(libc::REG_TRAPNO) == PAGE_FAULT { self.register(libc::REG_ERR).0 } else { 0 }
    }

    /// Whether the thread's last fault was one of the segment, the stack or general protection.
    pub fn is_protection_fault(self) -> bool {
        (11..=13).contains(&self.register(libc::REG_TRAPNO).0)
    }

    /// The instruction at fault, if the signal is x87's. It comes at a later one.
    pub fn x87_origin(self) -> Option<Address> {
        const MATH_FAULT: Address = Address(16);
        // SAFETY: the context is live, by `new`, and on x86-64 the kernel always saves the floating-point state.
        (self.register(libc::REG_TRAPNO) == MATH_FAULT)
            .then(|| Address(unsafe { (*(*self.0).uc_mcontext.fpregs).rip }))
    }

    pub fn set_pc(self, pc: Address) {
        // SAFETY: the context is live, by `new`.
        unsafe { (*self.0).uc_mcontext.gregs[libc::REG_RIP as usize] = pc.0.cast_signed() }
    }

    /// The alternate stack that the thread had when the signal came.
    pub fn alternate_stack(self) -> libc::stack_t {
        // SAFETY: the context is live, by `new`.
        unsafe { (*self.0).uc_stack }
    }

    fn register(self, index: i32) -> Address {
        // SAFETY: the context is live, by `new`.
        Address(unsafe { (*self.0).uc_mcontext.gregs[index as usize] }.cast_unsigned())
    }
}

/// A context's contents, read without trusting that it is still there.
pub struct ContextView {
    pub registers: Registers,
    fp_area: Address,
}

impl ContextView {
    pub fn read(memory: &impl Memory, context: Address) -> Option<Self> {
        let machine = context.plus(offset_of!(ucontext_t, uc_mcontext) as u64);
        let mut gregs = [0; 23];
        for (index, register) in (0..).zip(&mut gregs) {
            *register = memory.u64(machine.plus(8 * index))?;
        }
        Some(Self {
            registers: Registers::from_signal_context(&gregs, thread_pointer()),
            fp_area: Address(memory.u64(machine.plus(offset_of!(mcontext_t, fpregs) as u64))?),
        })
    }

    pub fn fp_state(&self, memory: &impl Memory) -> Option<FpState> {
        FpState::from_signal_frame(memory, self.fp_area)
    }
}
