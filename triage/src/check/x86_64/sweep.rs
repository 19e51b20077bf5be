//! One pass over all of a file's code, from start to end.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rayon::prelude::*;

use super::Extensions;
use crate::check::elf::Layout;

/// A function, or a stretch between functions.
#[derive(Debug, Default)]
pub struct Region {
    pub addresses: Range<u64>,
    /// If not, it may hold data, and what the sweep decoded there proves nothing.
    pub is_function: bool,
    pub uses: Extensions,
    /// A compiler that may use AVX never emits the older encodings of SSE.
    pub has_legacy_sse: bool,
    pub has_vex_vectors: bool,
    pub has_cpuid: bool,
    /// Whether it returns or jumps away anywhere.
    pub leaves: bool,
    /// The addresses that it calls, jumps to, reads or takes, sorted.
    pub references: Vec<u64>,
    /// Those that it calls.
    pub calls: Vec<u64>,
}

/// Sorted, and without overlap.
pub fn sweep(layout: &Layout) -> Vec<Region> {
    let mut regions = divide(layout);
    regions.par_iter_mut().for_each(|region| region.scan(layout));
    regions
}

/// Whether the file uses no extension at all, as most don't. This is a good deal faster than a sweep.
pub fn is_baseline(layout: &Layout) -> bool {
    let by_code = Extensions::by_code();
    divide(layout).par_iter().all(|region| {
        let mut decoder = region.decoder(layout, region.addresses.start);
        let mut instruction = Instruction::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            if !by_code[instruction.code() as usize].is_empty() {
                return false;
            }
        }
        true
    })
}

fn divide(layout: &Layout) -> Vec<Region> {
    let mut regions = Vec::new();
    let mut add = |addresses: Range<u64>, is_function| {
        if !addresses.is_empty() {
            regions.push(Region { addresses, is_function, ..Region::default() });
        }
    };
    for section in layout.code().filter(|section| !section.bytes.is_empty()) {
        let Range { start: mut done, end } = section.addresses;
        let first = layout.functions.partition_point(|function| function.start < done);
        for function in layout.functions[first..].iter().take_while(|function| function.start < end) {
            if function.start >= done {
                add(done..function.start, false);
                done = function.end.clamp(function.start, end);
                add(function.start..done, true);
            }
        }
        add(done..end, false);
    }
    regions
}

impl Region {
    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// A decoder for its bytes from `start` on.
    pub fn decoder<'a>(&self, layout: &Layout<'a>, start: u64) -> Decoder<'a> {
        let bytes = layout.bytes_at(start);
        let length = bytes.len().min(self.addresses.end.saturating_sub(start) as usize);
        decoder_at(&bytes[..length], start)
    }

    fn scan(&mut self, layout: &Layout) {
        let mut decoder = self.decoder(layout, self.addresses.start);
        let mut instruction = Instruction::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            self.uses |= Extensions::of(&instruction);
            if instruction.op0_register().is_vector_register() {
                let is_legacy = instruction.encoding() == EncodingKind::Legacy;
                *if is_legacy { &mut self.has_legacy_sse } else { &mut self.has_vex_vectors } = true;
            }
            self.has_cpuid |= is_cpuid(&instruction);
            let flow = instruction.flow_control();
            self.leaves |= matches!(flow, FlowControl::Return | FlowControl::IndirectBranch);
            if instruction.op0_kind() != OpKind::NearBranch64 {
                self.references.extend(address_in(&instruction, layout));
            } else if !self.is_function || !self.addresses.contains(&instruction.near_branch64()) {
                match flow {
                    FlowControl::Call => self.calls.push(instruction.near_branch64()),
                    _ => self.leaves = true,
                }
                self.references.push(instruction.near_branch64());
            }
        }
        self.references.sort_unstable();
        self.references.dedup();
    }
}

pub fn decoder_at(bytes: &[u8], address: u64) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

pub fn is_cpuid(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Cpuid | Mnemonic::Xgetbv)
}

/// The address in the file that an instruction's memory operand or constant names.
pub fn address_in(instruction: &Instruction, layout: &Layout) -> Option<u64> {
    if instruction.memory_base() == Register::RIP {
        return Some(instruction.memory_displacement64());
    }
    if !layout.is_fixed {
        return None;
    }
    let is_constant =
        matches!(instruction.op1_kind(), OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64);
    let moved = (is_constant && instruction.mnemonic() == Mnemonic::Mov).then(|| instruction.immediate(1));
    let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let mut candidates = moved.into_iter().chain(has_memory.then(|| instruction.memory_displacement64()));
    candidates.find(|&address| layout.section_at(address).is_some())
}
