//! The faulting instruction and the CPU's flags, where a text has them.

use fabtrace_record::x86_64::{describe, extension_of, isa_gap, isa_needs};
use fabtrace_record::{Address, Cpu, Ending, Fault, FaultKind, Instruction, Record, Signal};
use iced_x86::{Code, EncodingKind};

use crate::evidence::{Origin, Quote, Witness};
use crate::readers::text::line::Line;
use crate::readers::text::words::{after, has_any};

/// The first of each in the text.
#[derive(Default)]
pub struct Machine {
    cpu: Option<(Cpu, Quote)>,
    /// The line on which a wrapped list of flags would go on.
    flags_continue_at: u64,
    instruction: Option<(Instruction, Vec<String>, Quote)>,
}

impl Machine {
    /// Returns whether the line is one of these.
    pub fn read(&mut self, source: &str, line: &Line) -> bool {
        let lower = line.lower.as_str();
        let is_flags = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_ ".contains(&byte))
        };
        let listed = lower
            .strip_prefix("flags")
            .and_then(|rest| rest.trim_start().strip_prefix(':'))
            .filter(|flags| flags.contains("fpu "));
        let continued =
            Some(line.body()).filter(|text| line.number == self.flags_continue_at && is_flags(text));
        if listed.is_some() && self.cpu.is_some() {
            return true;
        }
        if let Some(flags) = listed.or(continued) {
            let quote = || Quote { text: "the CPU's flags".to_owned(), ..line.quote(source) };
            let (cpu, _) = self.cpu.get_or_insert_with(|| (Cpu::default(), quote()));
            cpu.flags.extend(flags.split_whitespace().map(str::to_owned));
            self.flags_continue_at = line.number + 1;
            return true;
        }
        let Some((instruction, needs)) = from_bytes(lower).or_else(|| from_disassembly(line.body())) else {
            return false;
        };
        self.instruction.get_or_insert((instruction, needs, line.quote(source)));
        true
    }

    /// Gives the instruction to the faults that it can explain. `is_illegal` says that the text names SIGILL.
    pub fn explain(self, witnesses: &mut Vec<Witness>, is_illegal: bool) {
        let Some((instruction, needs, quote)) = self.instruction else { return };
        let is_sigill = |witness: &Witness| {
            witness.record.fault.as_ref().is_some_and(|fault| fault.signal == Signal::ILL)
        };
        if is_illegal && !witnesses.iter().any(is_sigill) {
            let record = Record {
                ending: Some(Ending::Crashed),
                fault: Some(Fault::of(Signal::ILL)),
                ..Record::default()
            };
            witnesses.push(Witness::new(record, Origin::Log, Vec::new()));
        }
        // A list that was cut short lacks flags that the CPU has. Every x86-64 has this one, which comes late.
        let cpu = self.cpu.filter(|(cpu, _)| cpu.flags.iter().any(|flag| flag == "lahf_lm"));
        for witness in witnesses {
            let Some(fault) = witness.record.fault.as_mut().filter(|fault| fault.kind.is_none()) else {
                continue;
            };
            fault.kind = match (fault.signal, instruction.mnemonic()) {
                (Signal::ILL, "ud2" | "ud2a" | "ud1" | "ud0") => Some(FaultKind::DeliberateTrap),
                (Signal::ILL, _) if !needs.is_empty() => {
                    fault.isa = Some(isa_gap(needs.clone(), cpu.as_ref().map(|(cpu, _)| cpu)));
                    witness.quotes.extend(cpu.iter().map(|(_, quote)| quote.clone()));
                    Some(FaultKind::MissingIsa)
                }
                (Signal::FPE, "div" | "idiv" | "divl" | "idivl" | "divq" | "idivq") => {
                    Some(FaultKind::IntegerDivide)
                }
                (Signal::SEGV, _) if only_writes_stack(&instruction) => Some(FaultKind::StackOverflow),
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
    let words = listed.split([' ', ',', '>']).filter(|word| !word.is_empty());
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

/// Finds the plainest encoding with this mnemonic and vector width.
fn needs_by_name(instruction: &Instruction) -> Vec<String> {
    let text = instruction.text.as_str();
    let width = |text: &str| ["zmm", "ymm", "xmm"].into_iter().find(|register| text.contains(register));
    let has_high_register = (16..32).any(|number| text.contains(&format!("mm{number}")));
    let needs_evex = has_high_register || has_any(text, &["zmm", "{"]);
    let fits = |code: &Code| {
        let name = format!("{code:?}").to_ascii_lowercase();
        let name = name.trim_start_matches("evex_").trim_start_matches("vex_").trim_start_matches("xop_");
        let (mnemonic, operands) = name.split_once('_').unwrap_or((name, ""));
        mnemonic == instruction.mnemonic()
            && width(operands) == width(text)
            && (!needs_evex || code.encoding() == EncodingKind::EVEX)
    };
    let code = Code::values().filter(fits).min_by_key(|code| code.encoding() == EncodingKind::EVEX);
    let features = code.iter().flat_map(|code| code.cpuid_features());
    features.filter_map(|feature| Some(extension_of(*feature)?.name.to_owned())).collect()
}
