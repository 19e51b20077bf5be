//! What a bad access was after, and whether the stack ran out.

use super::Scene;
use crate::{Access, Address, Fault, FaultKind, Mapping, Memory, Signal};

const SI_KERNEL: i32 = 0x80;

impl<M: Memory> Scene<'_, M> {
    pub(super) fn explain_access(&self, fault: &mut Fault) {
        const WRITE: u64 = 1 << 1;
        fault.kind = Some(FaultKind::BadAccess);
        // A general protection fault, as for a pointer that is not canonical, comes without an address.
        let Some(address) = self.address.filter(|_| self.code != SI_KERNEL) else { return };
        fault.address = Some(address);
        fault.mapping = self.mapping_at(address).cloned();
        if address == self.registers.pc {
            fault.access = Some(Access::Execute);
            fault.instruction = None;
            fault.kind =
                Some(if self.signal == Signal::SEGV { FaultKind::NotCode } else { FaultKind::BadAccess });
            return;
        }
        fault.access =
            self.page_fault_error.map(|error| if error & WRITE == 0 { Access::Read } else { Access::Write });
        if self.signal == Signal::SEGV && self.ran_off_the_stack(address) {
            fault.kind = Some(FaultKind::StackOverflow);
        }
    }

    fn ran_off_the_stack(&self, address: Address) -> bool {
        /// How far below the stack pointer a probe may reach, and how deep a guard may be.
        const NEAR: u64 = 64 << 10;
        /// A stack pointer further than this from its stack is corrupt, not the work of a large array.
        const LARGEST_FRAME: u64 = 1 << 40;
        let sp = self.registers.stack_pointer();
        let writable =
            |address| self.mapping_at(address).is_some_and(|mapping| mapping.allows(Access::Write));
        let lies_below = |address: Address, stack: &Mapping, reach| {
            stack.start.0.checked_sub(address.0).is_some_and(|distance| (1..=reach).contains(&distance))
        };
        if writable(address) || address.plus(NEAR) < sp {
            return false;
        }
        let mut stacks = self.mappings.iter().filter(|mapping| mapping.allows(Access::Write));
        // Any stack, a coroutine's too, that filled up frame by frame.
        let crept = address <= sp.plus(4096) && stacks.clone().any(|stack| lies_below(address, stack, NEAR));
        // The thread's own stack, left in one leap. glibc keeps a thread's control block on top of it.
        let is_own = |stack: &Mapping| {
            stack.path.as_deref() == Some("[stack]") || stack.contains(self.registers.thread_pointer)
        };
        let reach = if writable(sp) { NEAR } else { LARGEST_FRAME };
        crept
            || stacks.any(|stack| {
                is_own(stack) && lies_below(sp, stack, LARGEST_FRAME) && lies_below(address, stack, reach)
            })
    }

    fn mapping_at(&self, address: Address) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.contains(address))
    }
}
