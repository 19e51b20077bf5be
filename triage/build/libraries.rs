//! `cargo install` keeps nothing but the command, so the command then carries the libraries inside it.

use std::env;
use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;

const SWITCH: &str = "FABTRACE_EMBED_LIBRARIES";
const LIBRARIES: [(&str, &str); 2] =
    [("fabtrace-preload", "libfabtrace.so"), ("fabtrace-plugin", "libfabtrace_fi.so")];

/// Writes `libraries.rs`: a slice of file names and contents.
pub fn embed(out: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={SWITCH}");
    let mut entries = String::new();
    if env::var(SWITCH).as_deref() != Ok("0") {
        for sources in ["../preload", "../record", "../shim-transport", "../Cargo.lock"] {
            println!("cargo::rerun-if-changed={sources}");
        }
        let (target, folder) = (env::var("TARGET")?, out.join("libraries"));
        let mut cargo = Command::new(env::var("CARGO")?);
        cargo.args(["build", "--release", "--locked", "--target", &target, "--target-dir"]).arg(&folder);
        cargo.args(LIBRARIES.iter().flat_map(|(package, _)| ["--package", package]));
        // The library must run on the CPUs that others fail on, whatever the user's flags ask for.
        if !cargo.env("CARGO_ENCODED_RUSTFLAGS", "").status()?.success() {
            return Err("the libraries did not build".into());
        }
        for (_, file) in LIBRARIES {
            let path = folder.join(&target).join("release").join(file);
            entries += &format!("({file:?}, include_bytes!({path:?})),");
        }
    }
    Ok(fs::write(out.join("libraries.rs"), format!("&[{entries}]"))?)
}
