//! Functions whose name or arguments say that they are one of several versions, for their caller to choose from.

use std::collections::HashSet;
use std::sync::LazyLock;

use iced_x86::{FlowControl, InstructionInfoFactory, OpAccess, Register};
use regex::Regex;

use super::code::Code;

/// An extension's name at the end of a word, as in `sin_u10avx512f`.
static EXTENSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(avx[a-z0-9]*|s?sse[0-9][a-z0-9]*|^sse|bmi[12]?|fma[34]?)$").expect("the pattern is valid")
});
const CPU_WORDS: &[&str] = &[
    "xop",
    "amx",
    "aesni",
    "shani",
    "pclmul",
    "clmul",
    "vaes",
    "popcnt",
    "adx",
    "mulx",
    "rdrand",
    "f16c",
    "evex",
    "vnni",
    "prescott",
    "core2",
    "penryn",
    "dunnington",
    "nehalem",
    "sandybridge",
    "haswell",
    "skylake",
    "skylakex",
    "skx",
    "knl",
    "cooperlake",
    "sapphirerapids",
    "atom",
    "nano",
    "opteron",
    "barcelona",
    "bobcat",
    "bulldozer",
    "piledriver",
    "steamroller",
    "excavator",
    "zen",
    "zen2",
    "zen3",
    "zen4",
    // The codes of Intel's libraries.
    "y8",
    "h8",
    "e9",
    "l9",
    "k0",
    "z0",
    "b3",
];
const BASELINE_WORDS: &[&str] =
    &["c", "generic", "scalar", "default", "base", "baseline", "ref", "portable", "plain", "fallback", "ex"];

pub struct Variants {
    /// The stems of the functions that run on any CPU.
    portable: HashSet<String>,
}

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(['_', '.']).map(str::to_ascii_lowercase)
}

/// A name without its words for a CPU, and without digits, which often give a vector's width.
fn stem(name: &str) -> String {
    let kept =
        words(name).filter(|word| ![CPU_WORDS, BASELINE_WORDS].iter().any(|list| list.contains(&&**word)));
    kept.map(|word| EXTENSION.replace(&word, "").into_owned())
        .collect::<String>()
        .replace(|c: char| c.is_ascii_digit(), "")
}

/// The vector ABI's names: a compiler calls these only from code for the same extension.
fn is_vector_variant(name: &str) -> bool {
    matches!(
        name.as_bytes(),
        [b'_', b'Z', b'G', b'V', b'b'..=b'e' | b'x'..=b'z' | b'Y' | b'Z', b'N' | b'M', ..]
    )
}

pub fn names_a_cpu(name: &str) -> bool {
    words(name).any(|word| CPU_WORDS.contains(&&*word) || EXTENSION.is_match(&word))
}

/// Whether a function is handed a 256-bit or 512-bit vector, which only a caller that uses AVX can do.
pub fn takes_wide_vectors(code: &Code, function: u64) -> bool {
    let Some(region) = code.region_at(function) else { return false };
    let mut factory = InstructionInfoFactory::new();
    for instruction in region.decoder(&code.layout, function) {
        let used = factory.info(&instruction).used_registers().iter();
        let mut first_argument =
            used.filter(|used| used.register().full_register() == Register::ZMM0).peekable();
        if first_argument.peek().is_some() || instruction.flow_control() != FlowControl::Next {
            return first_argument.any(|used| !used.register().is_xmm() && used.access() != OpAccess::Write);
        }
    }
    false
}

impl Variants {
    pub fn new(code: &Code) -> Self {
        let is_portable = |address| code.region_at(address).is_some_and(|region| region.uses.is_empty());
        let portable = code.layout.symbols.iter().filter(|(address, _)| is_portable(**address));
        Self { portable: portable.map(|(_, symbol)| stem(symbol.name)).collect() }
    }

    /// Whether the function is named for a CPU or a vector's width, and the file has a version for any CPU.
    pub fn has_sibling(&self, name: &str) -> bool {
        let is_marked = names_a_cpu(name) || name.ends_with("256") || name.ends_with("512");
        is_vector_variant(name) || is_marked && self.portable.contains(&stem(name))
    }
}
