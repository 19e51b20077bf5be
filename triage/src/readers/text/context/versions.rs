//! Versions of compilers, toolkits and libraries, from module lists, paths, banners and prose.

use crate::evidence::{Fact, Mpi};
use crate::readers::text::words::{after, has_any, split_while};
use crate::versions::Product;

pub fn read(lower: &str, facts: &mut Vec<Fact>) {
    if !has_any(
        lower,
        &["cuda", "nv", "pg", "mpi", "libfabric", "ucx", "psm2", "mvapich", "hpc_sdk", "gcc", "driver"],
    ) {
        return;
    }
    let mut rest = lower;
    while let Some(start) = rest.find(|c: char| c.is_ascii_alphabetic()) {
        let (name, following) =
            split_while(&rest[start..], |c| c.is_ascii_alphanumeric() || "+_".contains(c));
        rest = following;
        let Some(version) = version(following) else { continue };
        let product = Product::from_name(name)
            .or((name == "driver" && lower.contains("nvidia")).then_some(Product::NvidiaDriver));
        // The highest version that the driver can run is not a toolkit's.
        if let Some(product) =
            product.filter(|product| *product != Product::Cuda || !lower.contains("nvidia-smi"))
        {
            facts.push(Fact::Version { product, version: version.to_owned() });
        }
        // `cray-mpich` is not `mpich`.
        let up_to_name = &lower[..lower.len() - following.len()];
        let module = up_to_name.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).next();
        let names_mpi = name.contains("mpi") || name.contains("mvapich");
        facts.extend(module.filter(|_| names_mpi).and_then(Mpi::from_path).map(Fact::Mpi));
    }
}

/// Takes what follows a name: `/11.7.0`, `-1.12.1-1.fc33`, ` 16.5-0`, ` version: 4.1` or `/x86-64 linux 22.2-0`.
fn version(rest: &str) -> Option<&str> {
    let rest = if rest.starts_with("/x86") {
        after(rest, " linux")?
    } else {
        rest.trim_start_matches("/linux_x86_64")
    };
    let rest = rest
        .strip_prefix(['/', '-', ' ', '@'])?
        .trim_start_matches("version")
        .trim_start_matches([':', ' ', 'v']);
    let version = split_while(rest, |c| c.is_ascii_digit() || c == '.').0.trim_end_matches('.');
    (version.contains('.') && !version.starts_with('.')).then_some(version)
}
