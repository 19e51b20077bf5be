//! Walks a stack, through signal frames, by the call frame information in memory.

mod cfi;

use std::collections::BTreeMap;

pub use self::cfi::has_unwind_info;
use crate::image::Image;
use crate::x86_64::{FRAME_POINTER, Registers, STACK_POINTER};
use crate::{Address, FoundBy, Frame, Memory};

/// A longer stack is cut here, keeping its innermost frames.
pub const FRAME_LIMIT: usize = 256;

/// One frame, with what is needed to find its caller.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub pc: Address,
    pub found_by: FoundBy,
    /// By DWARF number. A register that the callee did not save is unknown.
    registers: [Option<u64>; 16],
}

impl Step {
    /// In the frame before a [`FoundBy::SignalFrame`], this points at the kernel's `ucontext_t`.
    pub fn stack_pointer(&self) -> Option<Address> {
        self.registers[STACK_POINTER].map(Address)
    }

    /// An address inside the current instruction. A return address may already be in the next function.
    pub fn site(&self) -> Address {
        self.pc.plus_signed(if self.found_by.is_exact() { 0 } else { -1 })
    }

    fn caller(&self, memory: &impl Memory, images: &[Image]) -> Option<Self> {
        let described = image_at(images, self.site()).and_then(|image| cfi::caller(memory, image, self));
        let caller = described.unwrap_or_else(|| self.guess_caller(memory, images))?;
        // Only a signal frame may lead to another stack.
        let rises = caller.stack_pointer()? > self.stack_pointer()?;
        (caller.found_by == FoundBy::SignalFrame || rises && caller.pc.0 != 0).then_some(caller)
    }

    fn guess_caller(&self, memory: &impl Memory, images: &[Image]) -> Option<Self> {
        let returning_from = |slot: Address, frame_pointer, found_by| {
            let pc = Address(memory.u64(slot)?);
            let mut registers = [None; 16];
            registers[STACK_POINTER] = Some(slot.plus(8).0);
            registers[FRAME_POINTER] = frame_pointer;
            has_unwind_info(memory, images, pc.plus_signed(-1)).then_some(Self { pc, found_by, registers })
        };
        let frame_pointer = self.registers[FRAME_POINTER];
        let top = self.stack_pointer().filter(|_| self.found_by.is_exact());
        top.and_then(|top| returning_from(top, frame_pointer, FoundBy::TopOfStack)).or_else(|| {
            let frame = Address(frame_pointer?);
            returning_from(frame.plus(8), memory.u64(frame), FoundBy::FramePointer)
        })
    }
}

/// The frames of the thread that has these registers, innermost first.
pub fn walk(memory: &impl Memory, images: &[Image], registers: &Registers) -> Vec<Step> {
    let first =
        Step { pc: registers.pc, found_by: FoundBy::Registers, registers: registers.general.map(Some) };
    std::iter::successors(Some(first), |step| step.caller(memory, images)).take(FRAME_LIMIT).collect()
}

/// Gives each step its module, and its function's name if that is exported.
pub fn frames(memory: &impl Memory, images: &[Image], steps: &[Step]) -> Vec<Frame> {
    let mut exports = BTreeMap::new();
    let frame = |step: &Step| {
        let function = image_at(images, step.site()).and_then(|image| {
            let exports = exports.entry(image.module.start).or_insert_with(|| image.exports(memory));
            exports.function_at(memory, step.site())
        });
        Frame { function, ..nameless_frame(images, step) }
    };
    steps.iter().map(frame).collect()
}

pub fn nameless_frame(images: &[Image], step: &Step) -> Frame {
    let module = image_at(images, step.site()).map(|image| &image.module);
    Frame {
        address: Some(step.pc),
        module: module.map(|module| module.name.clone()),
        offset: module.map(|module| module.offset_of(step.pc)),
        found_by: Some(step.found_by),
        ..Frame::default()
    }
}

pub fn image_at(images: &[Image], address: Address) -> Option<&Image> {
    images.iter().find(|image| image.module.contains(address))
}
