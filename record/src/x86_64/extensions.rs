//! The instruction set extensions: their names, their CPUID bits, and what each needs from the OS.

use std::collections::BTreeMap;

use iced_x86::CpuidFeature as Feature;

use crate::{Cpu, IsaNeeds};

/// An extension beyond baseline x86-64 that a program can use.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    /// As in `/proc/cpuinfo`, where the kernel has a name for it.
    pub name: &'static str,
    /// CPUID's leaf and subleaf, and the index of the register among eax, ebx, ecx and edx.
    pub word: (u32, u32, usize),
    pub bit: u32,
    /// The bits of XCR0 that the OS must set.
    pub state: u64,
    /// `None` if the decoder doesn't know its instructions.
    pub feature: Option<Feature>,
}

type Word = (u32, u32, usize);
const LEAF1_ECX: Word = (1, 0, 2);
const LEAF7_EBX: Word = (7, 0, 1);
const LEAF7_ECX: Word = (7, 0, 2);
const LEAF7_EDX: Word = (7, 0, 3);
const LEAF7_1_EAX: Word = (7, 1, 0);
const LEAF7_1_EDX: Word = (7, 1, 3);
const XSAVE_EAX: Word = (0xd, 1, 0);
const AMD1_ECX: Word = (0x8000_0001, 0, 2);
const AMD1_EDX: Word = (0x8000_0001, 0, 3);
const AMD8_EBX: Word = (0x8000_0008, 0, 1);

const OSXSAVE_BIT: u32 = 27;
const NONE: u64 = 0;
const XSAVE: u64 = 1;
const YMM: u64 = 0x6;
const ZMM: u64 = 0xe6;
const PKRU: u64 = 1 << 9;
const TILES: u64 = 3 << 17;
const APX: u64 = 1 << 19;

macro_rules! extensions {
    (@feature _) => { None };
    (@feature $feature:ident) => { Some(Feature::$feature) };
    ($($name:literal $word:ident $bit:literal $state:ident $feature:tt;)*) => {
        &[$(Extension { name: $name, word: $word, bit: $bit, state: $state, feature: extensions!(@feature $feature) }),*]
    };
}

pub const EXTENSIONS: &[Extension] = extensions! {
    "pni" LEAF1_ECX 0 NONE SSE3;
    "pclmulqdq" LEAF1_ECX 1 NONE PCLMULQDQ;
    "ssse3" LEAF1_ECX 9 NONE SSSE3;
    "fma" LEAF1_ECX 12 YMM FMA;
    "cx16" LEAF1_ECX 13 NONE CMPXCHG16B;
    "sse4_1" LEAF1_ECX 19 NONE SSE4_1;
    "sse4_2" LEAF1_ECX 20 NONE SSE4_2;
    "movbe" LEAF1_ECX 22 NONE MOVBE;
    "popcnt" LEAF1_ECX 23 NONE POPCNT;
    "aes" LEAF1_ECX 25 NONE AES;
    "xsave" LEAF1_ECX 26 XSAVE XSAVE;
    "avx" LEAF1_ECX 28 YMM AVX;
    "f16c" LEAF1_ECX 29 YMM F16C;
    "rdrand" LEAF1_ECX 30 NONE RDRAND;
    "fsgsbase" LEAF7_EBX 0 NONE FSGSBASE;
    "bmi1" LEAF7_EBX 3 NONE BMI1;
    "avx2" LEAF7_EBX 5 YMM AVX2;
    "bmi2" LEAF7_EBX 8 NONE BMI2;
    "rtm" LEAF7_EBX 11 NONE RTM;
    "avx512f" LEAF7_EBX 16 ZMM AVX512F;
    "avx512dq" LEAF7_EBX 17 ZMM AVX512DQ;
    "rdseed" LEAF7_EBX 18 NONE RDSEED;
    "adx" LEAF7_EBX 19 NONE ADX;
    "avx512ifma" LEAF7_EBX 21 ZMM AVX512_IFMA;
    "clflushopt" LEAF7_EBX 23 NONE CLFLUSHOPT;
    "clwb" LEAF7_EBX 24 NONE CLWB;
    "avx512pf" LEAF7_EBX 26 ZMM AVX512PF;
    "avx512er" LEAF7_EBX 27 ZMM AVX512ER;
    "avx512cd" LEAF7_EBX 28 ZMM AVX512CD;
    "sha_ni" LEAF7_EBX 29 NONE SHA;
    "avx512bw" LEAF7_EBX 30 ZMM AVX512BW;
    "avx512vl" LEAF7_EBX 31 ZMM AVX512VL;
    "avx512vbmi" LEAF7_ECX 1 ZMM AVX512_VBMI;
    "pku" LEAF7_ECX 3 PKRU PKU;
    "waitpkg" LEAF7_ECX 5 NONE WAITPKG;
    "avx512_vbmi2" LEAF7_ECX 6 ZMM AVX512_VBMI2;
    "gfni" LEAF7_ECX 8 NONE GFNI;
    "vaes" LEAF7_ECX 9 YMM VAES;
    "vpclmulqdq" LEAF7_ECX 10 YMM VPCLMULQDQ;
    "avx512_vnni" LEAF7_ECX 11 ZMM AVX512_VNNI;
    "avx512_bitalg" LEAF7_ECX 12 ZMM AVX512_BITALG;
    "avx512_vpopcntdq" LEAF7_ECX 14 ZMM AVX512_VPOPCNTDQ;
    "rdpid" LEAF7_ECX 22 NONE RDPID;
    "movdiri" LEAF7_ECX 27 NONE MOVDIRI;
    "movdir64b" LEAF7_ECX 28 NONE MOVDIR64B;
    "enqcmd" LEAF7_ECX 29 NONE ENQCMD;
    "avx512_4vnniw" LEAF7_EDX 2 ZMM AVX512_4VNNIW;
    "avx512_4fmaps" LEAF7_EDX 3 ZMM AVX512_4FMAPS;
    "avx512_vp2intersect" LEAF7_EDX 8 ZMM AVX512_VP2INTERSECT;
    "serialize" LEAF7_EDX 14 NONE SERIALIZE;
    "tsxldtrk" LEAF7_EDX 16 NONE TSXLDTRK;
    "amx_bf16" LEAF7_EDX 22 TILES AMX_BF16;
    "avx512_fp16" LEAF7_EDX 23 ZMM AVX512_FP16;
    "amx_tile" LEAF7_EDX 24 TILES AMX_TILE;
    "amx_int8" LEAF7_EDX 25 TILES AMX_INT8;
    "sha512" LEAF7_1_EAX 0 YMM SHA512;
    "sm3" LEAF7_1_EAX 1 YMM SM3;
    "sm4" LEAF7_1_EAX 2 YMM SM4;
    "avx_vnni" LEAF7_1_EAX 4 YMM AVX_VNNI;
    "avx512_bf16" LEAF7_1_EAX 5 ZMM AVX512_BF16;
    "cmpccxadd" LEAF7_1_EAX 7 NONE CMPCCXADD;
    "amx_fp16" LEAF7_1_EAX 21 TILES AMX_FP16;
    "avx_ifma" LEAF7_1_EAX 23 YMM AVX_IFMA;
    "avx_vnni_int8" LEAF7_1_EDX 4 YMM AVX_VNNI_INT8;
    "avx_ne_convert" LEAF7_1_EDX 5 YMM AVX_NE_CONVERT;
    "amx_complex" LEAF7_1_EDX 8 TILES AMX_COMPLEX;
    "avx_vnni_int16" LEAF7_1_EDX 10 YMM AVX_VNNI_INT16;
    "avx10" LEAF7_1_EDX 19 ZMM _;
    "apx" LEAF7_1_EDX 21 APX _;
    "xsaveopt" XSAVE_EAX 0 XSAVE XSAVEOPT;
    "xsavec" XSAVE_EAX 1 XSAVE XSAVEC;
    "abm" AMD1_ECX 5 NONE LZCNT;
    "sse4a" AMD1_ECX 6 NONE SSE4A;
    "xop" AMD1_ECX 11 YMM XOP;
    "fma4" AMD1_ECX 16 YMM FMA4;
    "tbm" AMD1_ECX 21 NONE TBM;
    "mwaitx" AMD1_ECX 29 NONE MONITORX;
    "rdtscp" AMD1_EDX 27 NONE RDTSCP;
    "3dnowext" AMD1_EDX 30 NONE D3NOWEXT;
    "3dnow" AMD1_EDX 31 NONE D3NOW;
    "clzero" AMD8_EBX 0 NONE CLZERO;
    "rdpru" AMD8_EBX 4 NONE RDPRU;
};

/// `None` for the baseline, for hints that run as no-ops without their extension, and for privileged ones.
pub fn extension_of(feature: Feature) -> Option<&'static Extension> {
    let feature = if feature == Feature::HLE_or_RTM { Feature::RTM } else { feature };
    EXTENSIONS.iter().find(|extension| extension.feature == Some(feature))
}

/// Asks the CPU itself: under an emulator, `/proc/cpuinfo` describes the host.
///
/// `cpuid` takes a leaf and a subleaf. `xcr0` is called only where XGETBV is allowed.
pub fn cpu_from_cpuid(cpuid: impl Fn(u32, u32) -> [u32; 4], xcr0: impl FnOnce() -> u64) -> Cpu {
    // Past its last leaf, an Intel CPU answers with another leaf's data.
    let last_leaves = [cpuid(0, 0)[0], cpuid(0x8000_0000, 0)[0]];
    let ask = |leaf: u32, subleaf| {
        if leaf <= last_leaves[(leaf >> 31) as usize] { cpuid(leaf, subleaf) } else { [0; 4] }
    };
    // In a virtual machine each question goes to the hypervisor, so each leaf is asked once.
    let mut answers = BTreeMap::new();
    let mut has = |(leaf, subleaf, register): Word, bit: u32| {
        answers.entry((leaf, subleaf)).or_insert_with(|| ask(leaf, subleaf))[register] >> bit & 1 == 1
    };
    let enabled_state = if has(LEAF1_ECX, OSXSAVE_BIT) { xcr0() } else { 0 };

    let brand: Vec<u8> =
        (0x8000_0002..=0x8000_0004).flat_map(|leaf| ask(leaf, 0)).flat_map(u32::to_le_bytes).collect();
    let model = String::from_utf8_lossy(&brand).trim_matches(['\0', ' ']).to_owned();
    let mut cpu = Cpu { model: Some(model).filter(|model| !model.is_empty()), ..Cpu::default() };
    for extension in EXTENSIONS.iter().filter(|extension| has(extension.word, extension.bit)) {
        let usable = enabled_state & extension.state == extension.state;
        if usable { &mut cpu.flags } else { &mut cpu.disabled }.push(extension.name.to_owned());
    }
    cpu
}

/// Sets what an instruction needs against what a CPU offers.
pub fn isa_gap(needs: Vec<String>, cpu: Option<&Cpu>) -> IsaNeeds {
    let those = |test: &dyn Fn(&Cpu, &String) -> bool| {
        needs.iter().filter(|name| cpu.is_some_and(|cpu| test(cpu, name))).cloned().collect()
    };
    IsaNeeds {
        missing: those(&|cpu, name| !cpu.flags.contains(name)),
        disabled: those(&|cpu, name| cpu.disabled.contains(name)),
        needs,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A CPU whose last leaf is `last`, and which claims everything in every leaf.
    fn claiming_all(last: u32) -> impl Fn(u32, u32) -> [u32; 4] {
        move |leaf, _| match leaf {
            0 => [last, 0, 0, 0],
            0x8000_0000 => [0x8000_0001, 0, 0, 0],
            _ => [u32::MAX; 4],
        }
    }

    #[test]
    fn state_that_the_os_left_off_disables_its_extensions() {
        let cpu = cpu_from_cpuid(claiming_all(7), || XSAVE | YMM);
        let gap = isa_gap(vec!["avx2".into(), "avx512f".into()], Some(&cpu));
        assert_eq!((gap.missing, gap.disabled), (vec!["avx512f".to_owned()], vec!["avx512f".to_owned()]));
    }

    #[test]
    fn leaves_past_the_last_are_not_believed() {
        let cpu = cpu_from_cpuid(claiming_all(1), || XSAVE | YMM);
        let gap = isa_gap(vec!["avx".into(), "avx2".into()], Some(&cpu));
        assert_eq!((gap.missing, gap.disabled, cpu.model), (vec!["avx2".to_owned()], vec![], None));
    }

    #[test]
    fn nothing_is_missing_from_an_unknown_cpu() {
        assert!(isa_gap(vec!["xop".into()], None).missing.is_empty());
    }
}
