//! Reads a seccomp filter before it is installed. To try it would take a fork, which a running MPI may not survive.

use std::ffi::c_long;
use std::mem::offset_of;

use fabtrace_record::{Address, Memory};
use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET,
};
use libc::{seccomp_data, sock_filter, sock_fprog};

use crate::arch;

const REFUSALS: [u32; 4] = [
    libc::SECCOMP_RET_ERRNO,
    libc::SECCOMP_RET_TRAP,
    libc::SECCOMP_RET_KILL_THREAD,
    libc::SECCOMP_RET_KILL_PROCESS,
];

/// Whether the `sock_fprog` at `program` refuses a call. `None` if that depends on more than the call's number.
pub fn refuses(memory: &impl Memory, program: Address, call: c_long) -> Option<bool> {
    let length = u16::from_ne_bytes(memory.array(program)?);
    let code = Address(memory.u64(program.plus(offset_of!(sock_fprog, filter) as u64))?);
    let (mut next, mut value) = (0, 0);
    // A filter can only jump forwards.
    while next < u64::from(length) {
        let [low, high, if_true, if_false, constant @ ..] =
            memory.array::<8>(code.plus(next * size_of::<sock_filter>() as u64))?;
        let (operation, constant) =
            (u32::from(u16::from_ne_bytes([low, high])), u32::from_ne_bytes(constant));
        let branch = |condition| u64::from(if condition { if_true } else { if_false });
        let is = |wanted| operation == wanted;
        next += 1 + match () {
            () if is(BPF_RET) => return Some(REFUSALS.contains(&(constant & libc::SECCOMP_RET_ACTION_FULL))),
            () if is(BPF_JMP | BPF_JA) => constant.into(),
            () if is(BPF_JMP | BPF_JEQ) => branch(value == constant),
            () if is(BPF_JMP | BPF_JGT) => branch(value > constant),
            () if is(BPF_JMP | BPF_JGE) => branch(value >= constant),
            () if is(BPF_JMP | BPF_JSET) => branch(value & constant != 0),
            () => {
                value = match constant as usize {
                    _ if is(BPF_ALU | BPF_AND) => value & constant,
                    field if is(BPF_LD | BPF_ABS) && field == offset_of!(seccomp_data, nr) => call as u32,
                    field if is(BPF_LD | BPF_ABS) && field == offset_of!(seccomp_data, arch) => {
                        arch::AUDIT_ARCH
                    }
                    _ => return None,
                };
                0
            }
        };
    }
    None
}
