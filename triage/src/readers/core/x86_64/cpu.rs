//! The CPU that the process ran on. glibc keeps CPUID's answers in the loader's data, and every core has that.

use fabtrace_record::x86_64::{EXTENSIONS, cpu_from_cpuid};
use fabtrace_record::{Address, Cpu, Memory};

/// The leaves that glibc has kept, in its order. Older versions keep only the first few.
const LEAVES: [(u32, u32); 7] =
    [(1, 0), (7, 0), (0x8000_0001, 0), (0xd, 1), (0x8000_0007, 0), (0x8000_0008, 0), (7, 1)];
/// A static executable's data may go on into gigabytes of arrays.
const SEARCH_LIMIT: usize = 4 << 20;

/// One of the forms that glibc's private `struct cpu_features` has had, counted in 32-bit words. All start
/// with the vendor and the last leaf.
struct Layout {
    family: usize,
    first_leaf: usize,
    stride: usize,
    leaves: usize,
}

const LAYOUTS: [Layout; 3] = [
    // From 2.32, and Red Hat's 2.28: each leaf is followed by the bits that glibc itself will use.
    Layout { family: 2, first_leaf: 5, stride: 8, leaves: 7 },
    // 2.29 to 2.31.
    Layout { family: 2, first_leaf: 5, stride: 4, leaves: 6 },
    // Up to 2.28.
    Layout { family: 14, first_leaf: 2, stride: 4, leaves: 3 },
];
const LONGEST_LAYOUT: usize = 5 + 8 * 7;

impl Layout {
    /// The table's place is private too, but it gives itself away: it repeats leaf 1's family and model.
    fn read(&self, words: &[u32], xcr0: u64) -> Option<Cpu> {
        const BASELINE_EDX: u32 = 0x0780_8101;
        let leaf = |index: usize| {
            [0, 1, 2, 3].map(|register| words[self.first_leaf + self.stride * index + register])
        };
        let [signature, _, _, edx] = leaf(0);
        let (family, model) = family_and_model(signature);
        // For AMD, old versions leave out the signature's extended fields.
        let repeats = |signature| family_and_model(signature) == (words[self.family], words[self.family + 1]);
        let is_table =
            edx & BASELINE_EDX == BASELINE_EDX && (repeats(signature) || repeats(signature & 0xfff));
        // What glibc will use of leaf 1 is a part of it; leaf 7, in the same place, is not.
        let [used_eax, _, _, used_edx] = [0, 1, 2, 3].map(|register| words[self.first_leaf + 4 + register]);
        let has_used_bits = used_eax == 0 && used_edx & !edx == 0 && used_edx & 1 << 26 != 0;
        if !is_table || self.stride == 8 && !has_used_bits {
            return None;
        }
        let cpuid = |number, subleaf| match number {
            0 => [words[1], 0, 0, 0],
            0x8000_0000 => [0x8000_0008, 0, 0, 0],
            _ => {
                LEAVES[..self.leaves].iter().position(|&kept| kept == (number, subleaf)).map_or([0; 4], leaf)
            }
        };
        let vendor = match words[0] {
            1 => "Intel",
            2 => "AMD",
            _ => "x86-64",
        };
        Some(Cpu {
            model: Some(format!("{vendor} family {family} model {model}")),
            ..cpu_from_cpuid(cpuid, || xcr0)
        })
    }
}

fn family_and_model(signature: u32) -> (u32, u32) {
    let (family, model) = (signature >> 8 & 0xf, signature >> 4 & 0xf);
    let extended_family = if family == 0xf { signature >> 20 & 0xff } else { 0 };
    (family + extended_family, model + if family >= 6 { signature >> 12 & 0xf0 } else { 0 })
}

/// Looks for glibc's table in `data`. Without `xcr0`, the OS is taken to have turned on all that the CPU has.
pub fn cpu_in(data: &[u8], xcr0: Option<u64>) -> Option<Cpu> {
    let (words, _) = data[..data.len().min(SEARCH_LIMIT)].as_chunks();
    let mut words: Vec<_> = words.iter().copied().map(u32::from_le_bytes).collect();
    words.extend([0; LONGEST_LAYOUT]);
    let mut starts = words
        .windows(LONGEST_LAYOUT)
        .filter(|words| (1..8).contains(&words[0]) && (1..0x100).contains(&words[1]));
    starts.find_map(|words| LAYOUTS.iter().find_map(|layout| layout.read(words, xcr0.unwrap_or(u64::MAX))))
}

/// The register state that the OS had turned on, which Linux notes in the spare bytes of an XSAVE area.
pub fn saved_xcr0(xsave: &[u8]) -> Option<u64> {
    (Address(0), xsave).u64(Address(464)).filter(|xcr0| xcr0 & 1 == 1)
}

/// Those of `needs` whose registers the process didn't have: all that can be told without glibc's table.
pub fn lacking_state(needs: &[String], xcr0: u64) -> Vec<String> {
    let lacks =
        |name: &&String| EXTENSIONS.iter().any(|known| known.name == *name && known.state & !xcr0 != 0);
    needs.iter().filter(lacks).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SANDY_BRIDGE: [u32; 4] = [0x206a7, 0x0010_0800, 0x1f9a_e3bf, 0xbfeb_fbff];
    const EXTENDED: [u32; 4] = [0, 0, 1, 0x2810_0800];

    fn read(table: &[&[u32]], xcr0: Option<u64>) -> Option<Cpu> {
        let words = [&[7, 1, 0xffff_ffff][..], &table.concat()].concat();
        cpu_in(&words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(), xcr0)
    }

    #[test]
    fn every_layout_gives_the_same_cpu() {
        let used = [0, 0, 0x1898_2203, 0x0788_8110];
        let layouts: [&[&[u32]]; 3] = [
            &[&[1, 13, 6, 42, 7], &SANDY_BRIDGE, &used, &[0; 8], &EXTENDED],
            &[&[1, 13, 6, 42, 7], &SANDY_BRIDGE, &[0; 4], &EXTENDED],
            &[&[1, 13], &SANDY_BRIDGE, &[0; 4], &EXTENDED, &[6, 42]],
        ];
        for table in layouts {
            let cpu = read(table, Some(7)).unwrap();
            let has = |name: &str| cpu.flags.iter().any(|flag| flag == name);
            assert_eq!(cpu.model.as_deref(), Some("Intel family 6 model 42"));
            assert!(has("avx") && has("rdtscp") && !has("avx2"), "{cpu:?}");
            assert_eq!(read(table, Some(3)).unwrap().disabled, ["avx"]);
        }
    }

    #[test]
    fn a_table_that_contradicts_itself_is_none() {
        assert_eq!(read(&[&[1, 13, 6, 43, 7], &SANDY_BRIDGE, &[0; 4], &EXTENDED], None), None);
    }

    #[test]
    fn saved_state_rules_out_only_what_needs_its_registers() {
        let needs = ["avx2", "avx512f", "bmi2"].map(str::to_owned);
        assert_eq!(lacking_state(&needs, 7), ["avx512f"]);
    }
}
