//! The versions of libraries and compilers, where the files or the tools tell them.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use super::child;
use super::loader::Loaded;
use super::x86_64::constants_of;
use crate::versions::{Product, Release};

/// Reads the constants in the function that a library reports its version with.
pub fn of(library: &Loaded) -> Option<Release> {
    if let Some(constants) = constants_of(&library.elf, "ucp_get_version") {
        let [major, minor, ..] = constants[..] else { return None };
        return Release::new(Product::Ucx, &format!("{major}.{minor}"));
    }
    let version = *constants_of(&library.elf, "fi_version")?.first()?;
    Release::new(Product::Libfabric, &format!("{}.{}", version >> 16, version & 0xffff))
}

/// Asks a compiler. PGI's older ones know only `-V`.
pub fn of_compiler(words: &[OsString]) -> Option<Release> {
    ["--version", "-V"].into_iter().find_map(|flag| {
        let ended = child::run(Command::new(&words[0]).args(&words[1..]).arg(flag)).ok()?;
        in_banner(&(ended.stdout + &ended.stderr))
    })
}

fn in_banner(banner: &str) -> Option<Release> {
    let pattern = r"(?m)\b(nvc\+\+|nvc|nvfortran|pgcc|pgc\+\+|pgf90|pgfortran|clang|gcc|g\+\+)\b(?: \([^)]*\))?(?: version)? (\d+\.[\d.]+)";
    let found = Regex::new(pattern).ok()?.captures(banner)?;
    // NVHPC still answers to PGI's names: "pgcc (aka nvc) 22.2".
    let product = if banner.contains("(aka nv") { Product::Nvhpc } else { Product::from_name(&found[1])? };
    Release::new(product, &found[2])
}

/// The CUDA toolkit in `home`, by whichever of its files is there.
pub fn of_cuda(home: &Path) -> Option<Release> {
    let read = |name: &str| fs::read_to_string(home.join(name)).ok();
    let find = |text: &str, pattern| Some(Regex::new(pattern).ok()?.captures(text)?[1].to_owned());
    let in_json = || {
        let versions: serde_json::Value = serde_json::from_str(&read("version.json")?).ok()?;
        Some(versions["cuda"]["version"].as_str()?.to_owned())
    };
    let in_text = || find(&read("version.txt")?, r"CUDA Version (\d[\d.]*)");
    let in_header = || {
        let number: u32 = find(&read("include/cuda.h")?, r"#define\s+CUDA_VERSION\s+(\d+)")?.parse().ok()?;
        Some(format!("{}.{}", number / 1000, number % 1000 / 10))
    };
    let by_nvcc = || {
        find(
            &child::run(Command::new(home.join("bin/nvcc")).arg("--version")).ok()?.stdout,
            r"release (\d[\d.]*)",
        )
    };
    let in_path = || find(&home.to_string_lossy(), r"(?i)cuda[-/_](\d+\.\d+)");
    Release::new(
        Product::Cuda,
        &in_json().or_else(in_text).or_else(in_header).or_else(by_nvcc).or_else(in_path)?,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compilers_are_known_by_their_banners() {
        for (banner, release) in [
            ("\nnvfortran 22.2-0 64-bit target on x86-64 Linux -tp zen3\n", "NVHPC 22.2"),
            ("pgcc (aka nvc) 23.1-0 64-bit target", "NVHPC 23.1"),
            ("pgcc 16.5-0 64-bit target on x86-64 Linux", "PGI 16.5"),
            ("gcc (Debian 12.2.0-14) 12.2.0", "GCC 12.2.0"),
            ("Debian clang version 14.0.6", "Clang 14.0.6"),
        ] {
            assert_eq!(in_banner(banner).unwrap().to_string(), release);
        }
        assert_eq!(in_banner("gcc: error: unrecognized option"), None);
    }
}
