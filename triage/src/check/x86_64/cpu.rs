//! The CPU that files are checked against.

use std::arch::is_x86_feature_detected;
use std::arch::x86_64::__cpuid_count;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytes;
use fabtrace_record::x86_64::cpu_from_cpuid;

use super::{Extensions, cpus};

/// A cpuinfo's first processor, and a record's CPU, come well before this.
const READ_LIMIT: u64 = 4 << 20;

pub struct Cpu {
    /// As the subject of a sentence.
    pub name: String,
    pub extensions: Extensions,
    /// Whether it is the one that runs this process.
    pub is_here: bool,
}

impl Cpu {
    pub fn here() -> Self {
        let cpuid = |leaf, subleaf| {
            let answer = __cpuid_count(leaf, subleaf);
            [answer.eax, answer.ebx, answer.ecx, answer.edx]
        };
        // Of the state that the CPU supports, an OS leaves off that of AVX or AVX-512, if any.
        let enabled_state = || {
            let unless = |is_on: bool, state: u32| if is_on { 0 } else { state };
            let off = unless(is_x86_feature_detected!("avx"), 0x4)
                | unless(is_x86_feature_detected!("avx512f"), 0xe0);
            u64::from(cpuid(0xd, 0)[0] & !off)
        };
        let cpu = cpu_from_cpuid(cpuid, enabled_state);
        let name = cpu.model.map_or("this CPU".to_owned(), |model| format!("this CPU ({model})"));
        Self { name, extensions: Extensions::named(cpu.flags.iter().map(String::as_str)), is_here: true }
    }

    /// Takes a compiler's name for a CPU, or the path of a saved cpuinfo or of a record.
    pub fn given(argument: &Path) -> Result<Self> {
        let name = argument.to_string_lossy();
        let plain = name.strip_prefix("-march=").unwrap_or(&name);
        if plain == "native" {
            return Ok(Self::here());
        }
        if let Some(extensions) = cpus::extensions(plain) {
            return Ok(Self { name: plain.to_owned(), extensions, is_here: false });
        }
        if !argument.exists() {
            let known = cpus::names().collect::<Vec<_>>().join(", ");
            bail!("--cpu {name}: no such file, and no CPU of that name. The names are: {known}");
        }
        let mut bytes = Vec::new();
        File::open(argument)
            .and_then(|file| DecodeReaderBytes::new(file.take(READ_LIMIT)).read_to_end(&mut bytes))
            .with_context(|| format!("--cpu {name}"))?;
        let extensions = described_in(&String::from_utf8_lossy(&bytes)).with_context(|| {
            format!(
                "--cpu {name}: it is neither an x86-64 cpuinfo with a `flags` line nor a record with a CPU"
            )
        })?;
        Ok(Self { name: format!("the CPU in {name}"), extensions, is_here: false })
    }
}

/// What all the CPUs in a cpuinfo, the output of `lscpu` or a file of records have in common.
fn described_in(text: &str) -> Option<Extensions> {
    let in_records = text.lines().filter_map(|line| fabtrace_record::read(line).ok()?.record.cpu);
    let in_records = in_records.map(|cpu| Extensions::named(cpu.flags.iter().map(String::as_str)));
    // A list goes on over the lines up to the next field: mail and `lscpu` wrap it.
    let mut lines = text.lines().map(|line| line.trim_start_matches(['>', ' ', '\t']));
    let mut lists: Vec<Vec<&str>> = Vec::new();
    let mut is_in_list = false;
    for line in &mut lines {
        match line.split_once(':') {
            Some((field, flags)) => {
                is_in_list = field.trim().eq_ignore_ascii_case("flags");
                lists.extend(is_in_list.then(|| flags.split_whitespace().collect()));
            }
            None => lists
                .iter_mut()
                .last()
                .filter(|_| is_in_list)
                .into_iter()
                .for_each(|list| list.extend(line.split_whitespace())),
        }
    }
    // The read limit may have cut the last of many.
    if text.len() as u64 >= READ_LIMIT {
        lists.pop();
    }
    let listed = lists.into_iter().filter(|flags| flags.contains(&"sse2")).map(Extensions::named);
    in_records.chain(listed).reduce(|common, cpu| common & cpu)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_flags_may_be_quoted_wrapped_or_from_lscpu() {
        for text in [
            "processor\t: 0\nflags\t\t: fpu sse2 pni avx\nvmx flags\t: avx2\nbugs\t: avx2\n",
            "> flags : fpu sse2\r\n> pni avx\r\n> bogomips : 1\r\n",
            "  Model name: X\n    Flags:   fpu sse2 pni\n             avx\nVirtualization: VT-x\n",
            "flags : sse2 pni avx avx2\n\nflags : sse2 pni avx\n",
        ] {
            assert_eq!(described_in(text).unwrap().to_string(), "pni, avx", "{text}");
        }
        assert_eq!(described_in("Features\t: fp asimd\nflags: O_RDONLY\n"), None);
    }
}
