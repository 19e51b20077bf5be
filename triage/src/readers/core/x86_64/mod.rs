//! What is particular to x86-64 in a core. A port is a folder beside this one.

mod cpu;
mod moment;
mod operands;
mod signal_frame;

use fabtrace_record::x86_64::Registers;
use fabtrace_record::{Address, Memory};

pub(super) use self::cpu::{cpu_in, lacking_state, saved_xcr0};
pub(super) use self::moment::{Clues, Moment};
pub(super) use self::signal_frame::SignalFrame;

/// Reads a `user_regs_struct`.
pub(super) fn thread_registers(memory: &impl Memory, at: Address) -> Option<Registers> {
    const SLOTS: [usize; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
    let words = words::<22>(memory, at)?;
    Some(Registers {
        pc: Address(words[16]),
        general: SLOTS.map(|slot| words[slot]),
        flags: words[18],
        thread_pointer: Address(words[21]),
    })
}

fn words<const N: usize>(memory: &impl Memory, at: Address) -> Option<[u64; N]> {
    let mut words = [[0; 8]; N];
    memory.read(at, words.as_flattened_mut())?;
    Some(words.map(u64::from_le_bytes))
}
