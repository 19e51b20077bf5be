//! Functions whose name says that they are one of several versions, for their caller to choose from.

use std::collections::HashMap;

use crate::check::elf::Layout;

const EXTENSION_STARTS: &[&str] = &["avx", "sse", "ssse", "bmi", "fma", "amx"];
const OTHER_WORDS: &[&str] = &[
    "xop",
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
    &["c", "generic", "scalar", "default", "base", "baseline", "ref", "portable", "plain", "fallback"];

pub struct Variants {
    /// How many functions have each name, once the words for a CPU are taken out.
    stems: HashMap<String, usize>,
}

fn is_cpu_word(word: &str) -> bool {
    let is_extension = |start: &&str| {
        word.strip_prefix(start)
            .is_some_and(|rest| rest.chars().next().is_none_or(|next| next.is_ascii_digit()))
    };
    EXTENSION_STARTS.iter().any(is_extension) || OTHER_WORDS.contains(&word)
}

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(['_', '.']).map(str::to_ascii_lowercase)
}

fn stem(name: &str) -> String {
    words(name).filter(|word| !is_cpu_word(word) && !BASELINE_WORDS.contains(&word.as_str())).collect()
}

/// The vector ABI's names: a compiler calls these only from code for the same extension.
pub fn is_vector_variant(name: &str) -> bool {
    matches!(
        name.as_bytes(),
        [b'_', b'Z', b'G', b'V', b'b'..=b'e' | b'x'..=b'z' | b'Y' | b'Z', b'N' | b'M', ..]
    )
}

pub fn names_a_cpu(name: &str) -> bool {
    words(name).any(|word| is_cpu_word(&word)) || name.to_ascii_lowercase().contains("avx")
}

impl Variants {
    pub fn new(layout: &Layout) -> Self {
        let mut stems = HashMap::new();
        for symbol in layout.symbols.values() {
            *stems.entry(stem(symbol.name)).or_default() += 1;
        }
        Self { stems }
    }

    /// Whether the function is named for a CPU, and the file has another version of it.
    pub fn has_sibling(&self, name: &str) -> bool {
        is_vector_variant(name)
            || names_a_cpu(name) && self.stems.get(&stem(name)).is_some_and(|&count| count > 1)
    }
}
