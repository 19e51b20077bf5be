//! The CPUs that compilers know by name.

use std::sync::LazyLock;

use super::Extensions;

/// Its names, the CPU that it builds on, and what it adds to that or (`-`) drops.
const CPUS: &[(&str, &str, &str)] = &[
    ("x86-64 k8 opteron athlon64", "", ""),
    ("x86-64-v2", "x86-64", "pni ssse3 sse4_1 sse4_2 popcnt cx16"),
    ("x86-64-v3", "x86-64-v2", "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"),
    ("x86-64-v4", "x86-64-v3", "avx512f avx512bw avx512cd avx512dq avx512vl"),
    ("nocona", "x86-64", "pni cx16"),
    ("core2", "nocona", "ssse3"),
    ("penryn", "core2", "sse4_1"),
    ("nehalem corei7", "x86-64-v2", "rdtscp"),
    ("westmere", "nehalem", "pclmulqdq aes"),
    ("sandybridge corei7-avx", "westmere", "avx xsave xsaveopt"),
    ("ivybridge core-avx-i", "sandybridge", "f16c fsgsbase rdrand"),
    ("haswell core-avx2", "ivybridge", "avx2 bmi1 bmi2 fma abm movbe"),
    ("broadwell", "haswell", "adx rdseed"),
    ("skylake", "broadwell", "clflushopt xsavec"),
    ("skylake-avx512 skx", "skylake", "avx512f avx512bw avx512cd avx512dq avx512vl clwb pku"),
    ("cascadelake", "skylake-avx512", "avx512_vnni"),
    ("cooperlake", "cascadelake", "avx512_bf16"),
    ("cannonlake", "skylake-avx512", "avx512ifma avx512vbmi sha_ni -clwb"),
    (
        "icelake-client",
        "cannonlake",
        "avx512_vnni avx512_vbmi2 avx512_bitalg avx512_vpopcntdq gfni vaes vpclmulqdq rdpid",
    ),
    ("rocketlake", "icelake-client", ""),
    ("icelake-server icelake", "icelake-client", "clwb"),
    ("tigerlake", "icelake-server", "movdiri movdir64b avx512_vp2intersect"),
    (
        "sapphirerapids emeraldrapids",
        "icelake-server",
        "movdiri movdir64b enqcmd waitpkg serialize tsxldtrk amx_tile amx_int8 amx_bf16 avx_vnni \
         avx512_bf16 avx512_fp16",
    ),
    ("graniterapids", "sapphirerapids", "amx_fp16 avx10"),
    (
        "alderlake raptorlake meteorlake gracemont",
        "skylake",
        "clwb pku sha_ni gfni vaes vpclmulqdq rdpid movdiri movdir64b waitpkg serialize avx_vnni",
    ),
    ("sierraforest grandridge", "alderlake", "avx_ifma avx_vnni_int8 avx_ne_convert cmpccxadd enqcmd"),
    ("knl mic-knl", "broadwell", "avx512f avx512cd avx512er avx512pf"),
    ("knm", "knl", "avx512_4vnniw avx512_4fmaps avx512_vpopcntdq"),
    ("bonnell atom", "core2", "movbe"),
    ("silvermont slm", "westmere", "movbe rdrand"),
    ("goldmont", "silvermont", "sha_ni xsave xsavec xsaveopt rdseed clflushopt fsgsbase"),
    ("goldmont-plus", "goldmont", "rdpid"),
    ("tremont", "goldmont-plus", "clwb gfni movdiri movdir64b waitpkg"),
    ("amdfam10 barcelona", "nocona", "sse4a popcnt abm rdtscp 3dnow 3dnowext"),
    ("btver1", "core2", "sse4a popcnt abm rdtscp"),
    ("btver2", "sandybridge", "sse4a abm bmi1 f16c movbe"),
    ("bdver1 bulldozer", "westmere", "avx xsave sse4a abm fma4 xop"),
    ("bdver2 piledriver", "bdver1", "bmi1 tbm f16c fma"),
    ("bdver3 steamroller", "bdver2", "fsgsbase xsaveopt"),
    ("bdver4 excavator", "bdver3", "avx2 bmi2 movbe rdrand mwaitx"),
    ("znver1 zen", "skylake", "sse4a sha_ni mwaitx clzero"),
    ("znver2 zen2", "znver1", "clwb rdpid rdpru"),
    ("znver3 zen3", "znver2", "pku vaes vpclmulqdq"),
    (
        "znver4 zen4",
        "znver3",
        "avx512f avx512bw avx512cd avx512dq avx512vl avx512ifma avx512vbmi avx512_vbmi2 avx512_vnni \
         avx512_bitalg avx512_vpopcntdq avx512_bf16 gfni",
    ),
    ("znver5 zen5", "znver4", "avx_vnni movdiri movdir64b avx512_vp2intersect"),
];

/// The four levels of the x86-64 ABI, the baseline first.
pub static LEVELS: LazyLock<[Extensions; 4]> =
    LazyLock::new(|| [0, 1, 2, 3].map(|level| extensions(CPUS[level].0).unwrap_or_default()));

/// The first name of each CPU.
pub fn names() -> impl Iterator<Item = &'static str> {
    CPUS.iter().filter_map(|(names, ..)| names.split(' ').next())
}

/// Case, spaces, `-` and `_` don't matter, so `Sandy Bridge` and Spack's `x86_64_v3` are known too.
pub fn extensions(name: &str) -> Option<Extensions> {
    let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '_', ' '], "");
    let wanted = plain(name);
    let is_named = |names: &str| names == name || names.split(' ').any(|name| plain(name) == wanted);
    let (_, base, changes) = CPUS.iter().find(|(names, ..)| is_named(names))?;
    let dropped = Extensions::named(changes.split(' ').filter_map(|name| name.strip_prefix('-')));
    Some((extensions(base).unwrap_or_default() | Extensions::named(changes.split(' '))) - dropped)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_table_names_only_known_cpus_and_extensions() {
        for (names, base, changes) in CPUS {
            assert!(base.is_empty() || extensions(base).is_some(), "{names}: {base}");
            for name in changes.split_whitespace() {
                assert!(!Extensions::named([name.trim_start_matches('-')]).is_empty(), "{names}: {name}");
            }
        }
    }

    #[test]
    fn each_cpu_has_the_parts_of_the_abi_levels_that_gcc_uses_for_it() {
        let mut compared = 0;
        for name in names() {
            let gcc = Command::new("gcc")
                .arg(format!("-march={name}"))
                .args(["-dM", "-E", "-xc", "/dev/null"])
                .output();
            let macros = String::from_utf8(gcc.expect("this test needs gcc").stdout).unwrap();
            if macros.is_empty() {
                continue;
            }
            let by_gcc = Extensions::named(LEVELS[3].names().filter(|&extension| {
                let spelled = match extension {
                    "pni" => "__SSE3__".to_owned(),
                    "abm" => "__LZCNT__".to_owned(),
                    "bmi1" => "__BMI__".to_owned(),
                    "cx16" => "COMPARE_AND_SWAP_16".to_owned(),
                    _ => format!("__{}__", extension.to_uppercase()),
                };
                macros.contains(&spelled)
            }));
            // GCC credits Bobcat with XSAVE, which it lacks.
            let ignored = Extensions::named((name == "btver1").then_some("xsave"));
            assert_eq!(
                (extensions(name).unwrap() & LEVELS[3]).to_string(),
                (by_gcc - ignored).to_string(),
                "{name}"
            );
            compared += 1;
        }
        assert!(compared >= 30);
    }

    #[test]
    fn names_are_taken_as_people_write_them() {
        assert_eq!(extensions("Sandy Bridge"), extensions("sandybridge"));
        assert_eq!(extensions("x86_64_v3"), Some(LEVELS[2]));
        assert_eq!(extensions(""), None);
    }
}
