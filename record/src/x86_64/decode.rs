//! From bytes to an instruction, its text, and the extensions that it needs.

use iced_x86::{Code, Decoder, DecoderOptions, EncodingKind, Formatter, IntelFormatter};

use super::extensions::extension_of;
use crate::{Address, Instruction, Memory};

pub(super) const LONGEST_INSTRUCTION: usize = 15;

/// The first instruction in `bytes`, which lie at `address`.
pub fn decode(bytes: &[u8], address: Address) -> Option<iced_x86::Instruction> {
    Some(Decoder::with_ip(64, bytes, address.0, DecoderOptions::NONE).decode())
        .filter(|found| !found.is_invalid())
}

pub(super) fn decode_at(memory: &impl Memory, address: Address) -> Option<iced_x86::Instruction> {
    decode(&memory.readable_prefix(address, LONGEST_INSTRUCTION), address)
}

pub fn describe(bytes: &[u8], address: Address) -> Instruction {
    let text = decode(bytes, address).map_or_else(|| "(undecoded)".to_owned(), |found| text_of(&found));
    Instruction { text, bytes: hex::encode(&bytes[..bytes.len().min(LONGEST_INSTRUCTION)]) }
}

pub(super) fn text_of(instruction: &iced_x86::Instruction) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_rip_relative_addresses(true);
    options.set_space_after_operand_separator(true);
    let mut text = String::new();
    formatter.format(instruction, &mut text);
    text
}

/// The extensions that the first instruction in `bytes` needs.
pub fn isa_needs(bytes: &[u8]) -> Vec<String> {
    let Some(instruction) = decode(bytes, Address(0)) else {
        return needs_by_prefix(bytes).map(str::to_owned).into_iter().collect();
    };
    extensions_of(instruction.code()).into_iter().map(str::to_owned).collect()
}

/// The extensions that one form of an instruction needs.
pub fn extensions_of(code: Code) -> Vec<&'static str> {
    let features = code.cpuid_features().iter();
    let mut needs: Vec<_> = features.filter_map(|&feature| Some(extension_of(feature)?.name)).collect();
    // The decoder lists the extension alone for a few, such as GFNI, whose encoding needs more.
    if code.encoding() == EncodingKind::EVEX && !needs.iter().any(|name| name.starts_with("avx512")) {
        needs.push("avx512f");
    }
    needs
}

/// The decoder knows neither APX nor AVX10.2, but their prefixes give them away.
fn needs_by_prefix(bytes: &[u8]) -> Option<&'static str> {
    const LEGACY_PREFIXES: [u8; 11] = [0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3];
    const REX2: u8 = 0xd5;
    const EVEX: u8 = 0x62;
    const APX_MAP: u8 = 4;
    const EXTENDED_BASE: u8 = 0x08;
    match bytes[bytes.iter().position(|byte| !LEGACY_PREFIXES.contains(byte))?..] {
        [REX2, _, _, ..] => Some("apx"),
        [EVEX, first, _, _, _, _, ..] => match first & 7 {
            0 | 7 => None,
            map if map == APX_MAP || first & EXTENDED_BASE != 0 => Some("apx"),
            _ => Some("avx10"),
        },
        _ => None,
    }
}

/// Whether `bytes` go on like a compiler's output. It tells generated code from a jump into data.
pub(crate) fn reads_like_code(bytes: &[u8]) -> bool {
    use iced_x86::FlowControl::{IndirectBranch, Return, UnconditionalBranch};
    const ENOUGH: usize = 8;
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
    for _ in 0..ENOUGH {
        let zeros = bytes[decoder.position()..].starts_with(&[0, 0]);
        let instruction = decoder.decode();
        if zeros || instruction.is_invalid() || instruction.is_privileged() {
            return false;
        }
        if matches!(instruction.flow_control(), Return | UnconditionalBranch | IndirectBranch) {
            break;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_name_their_extensions() {
        for (bytes, mnemonic, needs) in [
            ("c4e37d38c101", "vinserti128", &["avx2"][..]),
            ("c5f9efc0", "vpxor", &["avx"]),
            ("c5fdefc0", "vpxor", &["avx2"]),
            ("0f01f9", "rdtscp", &["rdtscp"]),
            ("62f17f286f00", "vmovdqu8", &["avx512vl", "avx512bw"]),
            ("f0480fc708", "cmpxchg16b", &["cx16"]),
            ("f20f5ec1", "divsd", &[]),
            ("f30f1efa", "endbr64", &[]),
            ("d55801c8", "(undecoded)", &["apx"]),
            ("62f4fc1801d8", "(undecoded)", &["apx"]),
            ("62f57d4858c1", "(undecoded)", &["avx10"]),
            ("ffff", "(undecoded)", &[]),
        ] {
            let bytes = hex::decode(bytes).unwrap();
            assert_eq!(describe(&bytes, Address(0)).mnemonic(), mnemonic);
            assert_eq!(isa_needs(&bytes), needs, "{mnemonic}");
        }
    }
}
