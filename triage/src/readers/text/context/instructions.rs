//! The faulting instruction, where a text has it or its bytes.

use fabtrace_record::x86_64::{describe, extension_of, isa_gap, isa_needs};
use fabtrace_record::{Address, Ending, Fault, FaultKind, Instruction, Record, Signal};
use iced_x86::{Code, EncodingKind};

use crate::evidence::{Origin, Quote, Witness};
use crate::readers::text::line::Line;
use crate::readers::text::words::{after, fits, has_any};

/// Looking one up by its name takes a millisecond.
const LIMIT: usize = 16;

#[derive(Default)]
pub struct Instructions {
    /// Each with the extensions that it needs.
    shown: Vec<(Instruction, Vec<String>, Quote)>,
    /// The line on which gdb would answer `x/8xb $pc`.
    dump_at: u64,
}

impl Instructions {
    /// Returns whether the line shows one.
    pub fn read(&mut self, source: &str, line: &Line) -> bool {
        let lower = line.lower.as_str();
        if lower.contains(" x/") && (lower.ends_with(" $pc") || lower.ends_with(" $rip")) {
            self.dump_at = line.number + 1;
        }
        if self.shown.len() == LIMIT {
            return false;
        }
        let dumped = || decoded(lower.rsplit_once(':').filter(|_| line.number == self.dump_at)?.1);
        let found = from_bytes(lower).or_else(|| from_disassembly(line.body())).or_else(dumped);
        found.map(|(instruction, needs)| self.shown.push((instruction, needs, line.quote(source)))).is_some()
    }

    /// Gives each fault the instruction that can explain it. `is_illegal` says that the text names SIGILL.
    pub fn explain(self, witnesses: &mut Vec<Witness>, is_illegal: bool) {
        let Some(last) = self.shown.last() else { return };
        if is_illegal && !witnesses.iter().any(|witness| witness.signal() == Some(Signal::ILL)) {
            let record = Record {
                ending: Some(Ending::Crashed),
                fault: Some(Fault::of(Signal::ILL)),
                ..Record::default()
            };
            witnesses.push(Witness::new(record, Origin::Log, Vec::new()));
        }
        for witness in witnesses {
            let Some(fault) = witness.record.fault.as_mut().filter(|fault| fault.kind.is_none()) else {
                continue;
            };
            // A debugger shows it after the signal, and may have shown others before. Valgrind shows it first.
            let start = witness.quotes.first().and_then(|quote| quote.line);
            let (instruction, needs, quote) =
                self.shown.iter().find(|(_, _, quote)| quote.line >= start).unwrap_or(last);
            fault.kind = match (fault.signal, instruction.mnemonic()) {
                (Signal::ILL, "ud2" | "ud2a" | "ud1" | "ud0") => Some(FaultKind::DeliberateTrap),
                (Signal::ILL, _) if !needs.is_empty() => {
                    fault.isa = Some(isa_gap(needs.clone(), None));
                    Some(FaultKind::MissingIsa)
                }
                (Signal::FPE, "div" | "idiv" | "divl" | "idivl" | "divq" | "idivq") => {
                    Some(FaultKind::IntegerDivide)
                }
                (Signal::SEGV, _) if only_writes_stack(instruction) => Some(FaultKind::StackOverflow),
                _ => continue,
            };
            fault.instruction = Some(instruction.clone());
            witness.quotes.push(quote.clone());
        }
    }
}

/// A push of a register, a direct call, or a store at a fixed place in the frame, in gdb's syntax.
fn only_writes_stack(instruction: &Instruction) -> bool {
    let operands = instruction.text.split_once(' ').map_or("", |(_, operands)| operands);
    match instruction.mnemonic() {
        "push" | "pushq" => operands.starts_with("%r"),
        "call" | "callq" => operands.starts_with("0x"),
        name => name.starts_with("mov") && operands.ends_with("(%rsp)"),
    }
}

/// valgrind's and Julia's lists, and the kernel's `Code:` line, which marks the instruction as `<c4>`.
fn from_bytes(lower: &str) -> Option<(Instruction, Vec<String>)> {
    let listed = after(lower, "unhandled instruction bytes:")
        .or_else(|| Some(after(lower, "invalid instruction at ")?.split_once(':')?.1))
        .or_else(|| Some(after(lower, "code: ")?.split_once('<')?.1))?;
    decoded(listed)
}

fn decoded(listed: &str) -> Option<(Instruction, Vec<String>)> {
    let words = listed.split([' ', '\t', ',', '>']).filter(|word| !word.is_empty());
    let bytes: Vec<_> =
        words.map_while(|word| u8::from_str_radix(word.trim_start_matches("0x"), 16).ok()).collect();
    (bytes.len() >= 2).then(|| (describe(&bytes, Address(0)), isa_needs(&bytes)))
}

/// gdb's `=> 0x7f00 <f+4>:  vinserti128 $0x1,%xmm1,%ymm0,%ymm0`, and lldb's with `->`.
fn from_disassembly(line: &str) -> Option<(Instruction, Vec<String>)> {
    let rest =
        line.strip_prefix("=>").or_else(|| line.strip_prefix("->"))?.trim_start().strip_prefix("0x")?;
    let text = rest.split_once(">:").or_else(|| rest.split_once(':'))?.1;
    let is_byte = |word: &&str| word.len() == 2 && u8::from_str_radix(word, 16).is_ok();
    let text = text.split_whitespace().skip_while(is_byte).collect::<Vec<_>>().join(" ");
    let instruction = Instruction { text, bytes: String::new() };
    let needs = needs_by_name(&instruction);
    Some((instruction, needs))
}

/// Finds the plainest encoding with this mnemonic, vector width and kinds of operand.
fn needs_by_name(instruction: &Instruction) -> Vec<String> {
    let text = instruction.text.as_str();
    let width = |text: &str| ["zmm", "ymm", "xmm"].into_iter().find(|register| text.contains(register));
    let has_high_register = (16..32).any(|number| text.contains(&format!("mm{number}")));
    let needs_evex = has_high_register || has_any(text, &["zmm", "{"]);
    let has_memory = text.contains(['(', '[']);
    let mut operands = text.split([' ', ',']).skip(1);
    let has_general_register =
        !has_memory && operands.any(|name| name.trim_start_matches('%').starts_with(['e', 'r']));
    // A broadcast from memory came with AVX, from a vector with AVX2, and from a general register with AVX-512.
    let distance = |code: Code| {
        let name = format!("{code:?}").to_ascii_lowercase();
        let name = name.trim_start_matches("evex_").trim_start_matches("vex_").trim_start_matches("xop_");
        let (mnemonic, operands) = name.split_once('_').unwrap_or((name, ""));
        let is_evex = code.encoding() == EncodingKind::EVEX;
        let takes = |start| operands.split('_').any(|operand| fits(operand, start));
        let differs = !has_memory && (takes("m9") || takes("r") != has_general_register);
        (mnemonic == instruction.mnemonic() && width(operands) == width(text) && (!needs_evex || is_evex))
            .then_some(((differs, is_evex), code))
    };
    let code = Code::values().filter_map(distance).min_by_key(|(distance, _)| *distance);
    let features = code.iter().flat_map(|(_, code)| code.cpuid_features());
    features.filter_map(|feature| Some(extension_of(*feature)?.name.to_owned())).collect()
}
