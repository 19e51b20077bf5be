//! From a linker's symbol to the name in the source.

use cpp_demangle::DemangleOptions;

/// What optimisers append to the copies and pieces of a function.
const CLONE_MARKS: [&str; 8] = ["cold", "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "A"];

/// Only debug information has the name of a Fortran program.
pub(super) const MAIN_PROGRAM: &str = "MAIN";

/// C++ names lose their parameters. A name that isn't mangled comes back as it is.
pub fn demangle(symbol: &str) -> String {
    let unversioned = symbol.split('@').next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    if let Ok(name) = rustc_demangle::try_demangle(unversioned) {
        return format!("{name:#}");
    }
    let name = without_clone_marks(unversioned);
    if let Some((function, region)) = name.split_once("._omp_fn") {
        return format!("{}._omp_fn{region}", demangle(function));
    }
    cpp(name).or_else(|| fortran(name)).unwrap_or_else(|| name.to_owned())
}

fn without_clone_marks(mut name: &str) -> &str {
    while let Some((rest, mark)) = name.rsplit_once('.')
        && !rest.is_empty()
        && !mark.is_empty()
        && (CLONE_MARKS.contains(&mark) || mark.bytes().all(|byte| byte.is_ascii_digit()))
    {
        name = rest;
    }
    name
}

fn cpp(name: &str) -> Option<String> {
    // The demangler would also take `f` for `float`.
    let symbol = cpp_demangle::Symbol::new(name.starts_with("_Z").then_some(name)?).ok()?;
    symbol.demangle(&DemangleOptions::new().no_params().no_return_type()).ok()
}

fn fortran(name: &str) -> Option<String> {
    if matches!(name, "MAIN__" | "MAIN_" | "_QQmain") {
        return Some(MAIN_PROGRAM.to_owned());
    }
    let gnu = || name.strip_prefix("__")?.split_once("_MOD_");
    let external = name.strip_suffix('_').filter(|bare| !bare.ends_with('_'));
    let intel = || external?.split_once("_mp_");
    let cray = || external?.split_once('$').map(|(procedure, module)| (module, procedure));
    let path: Vec<_> = if let Some((module, procedure)) = gnu().or_else(intel).or_else(cray) {
        module.split('.').chain(procedure.split("_IP_")).collect()
    } else if let Some(scopes) = name.strip_prefix("_Q") {
        // Flang puts a capital before each scope: module, submodule, host and procedure.
        scopes.split(['M', 'S', 'F', 'P']).filter(|scope| !scope.is_empty()).collect()
    } else {
        external?.split("_IP_").collect()
    };
    (!path.is_empty() && path.iter().all(|part| is_fortran_name(part))).then(|| path.join("::"))
}

/// Compilers put Fortran's names in lower case.
fn is_fortran_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_become_source_names() {
        for (symbol, name) in [
            ("_ZN4mesh4Grid6refineEi", "mesh::Grid::refine"),
            ("_ZN4mesh4Grid6refineEi.cold", "mesh::Grid::refine"),
            ("_Z3sumIdET_S0_", "sum<double>"),
            ("_ZSt9terminatev@@GLIBCXX_3.4", "std::terminate"),
            ("_ZN4core9panicking5panic17h0123456789abcdefE", "core::panicking::panic"),
            ("_RNvCs1234_5crate4step", "crate::step"),
            ("__ocean_MOD_advect", "ocean::advect"),
            ("__ocean.tides_MOD_advect.constprop.0", "ocean::tides::advect"),
            ("__ocean_MOD_advect._omp_fn.2", "ocean::advect._omp_fn"),
            ("ocean_mp_advect_", "ocean::advect"),
            ("ocean_mp_advect_IP_flux_", "ocean::advect::flux"),
            ("advect$ocean_", "ocean::advect"),
            ("_QMoceanFadvectPflux", "ocean::advect::flux"),
            ("_QPadvect", "advect"),
            ("MAIN__", "MAIN"),
            ("dgemm_", "dgemm"),
            ("flux.3", "flux"),
            ("send_eager.isra.0.cold", "send_eager"),
        ] {
            assert_eq!(demangle(symbol), name);
            assert_eq!(demangle(name), name);
        }
    }

    #[test]
    fn other_names_stay() {
        for name in
            ["f", "main", "MPI_Init", "MPI_Init_", "__restore_rt", "__clone__", "_Z9", "_Q", "_", "@", ""]
        {
            assert_eq!(demangle(name), name);
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn no_symbol_panics(symbol in "(_Z|_ZN|_R|_Q|__)?[A-Za-z0-9_.$@é]{0,40}") {
            demangle(&symbol);
        }
    }
}
