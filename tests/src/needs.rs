//! Keeps what only `make test-lab` may count on out of `make test`.
//!
//! A test that needs any of it is marked `#[ignore = "needs ..."]`, and `make test-lab` runs those.

use std::env;

use crate::Job;

/// From `scripts/packages/test-lab`, or the scripts that start such programs.
const LAB_PROGRAMS: [&str; 5] = ["chromium", "debuginfod", "eu-stack", "slurm", "vm"];

/// Fails a test that is not marked, even on a machine that has `what`.
#[track_caller]
pub fn needs_lab(what: &str) {
    assert!(
        env::args().any(|argument| ["--ignored", "--include-ignored"].contains(&&*argument)),
        "`make test` can't count on {what}: mark this test #[ignore = \"needs {what}\"], for `make test-lab`"
    );
}

#[track_caller]
pub(crate) fn check_programs(job: &Job) {
    if let Some(program) = LAB_PROGRAMS.iter().find(|program| job.names(program)) {
        needs_lab(program);
    }
}

/// Makes a test of a `fn(Stack)` under each of the named stacks, or else under all five. Those under the
/// lab's MPIs are marked for it. A mark before the name goes on all of them instead.
#[macro_export]
macro_rules! test_under {
    (#[$mark:meta] $test:ident, $($stack:ident),+ $(,)?) => {
        #[allow(non_snake_case)]
        mod $test {
            $($crate::test_under!(@make $test $stack #[$mark]);)+
        }
    };
    ($test:ident) => {
        $crate::test_under!($test, OpenMpi4, Mpich4, OpenMpi5, Mpich5, Intel);
    };
    ($test:ident, $($stack:ident),+ $(,)?) => {
        #[allow(non_snake_case)]
        mod $test {
            $($crate::test_under!(@choose $test $stack);)+
        }
    };
    (@choose $test:ident OpenMpi4) => { $crate::test_under!(@make $test OpenMpi4); };
    (@choose $test:ident Mpich4) => { $crate::test_under!(@make $test Mpich4); };
    (@choose $test:ident $stack:ident) => {
        $crate::test_under!(@make $test $stack #[ignore = "needs the lab's MPIs"]);
    };
    (@make $test:ident $stack:ident $(#[$mark:meta])?) => {
        #[test]
        $(#[$mark])?
        fn $stack() {
            super::$test($crate::Stack::$stack);
        }
    };
}

#[cfg(test)]
mod tests {
    use crate::{Lab, Stack};

    #[test]
    #[should_panic = "can't count on the lab's MPIs"]
    fn a_plain_test_may_not_use_the_labs_mpis() {
        Stack::Intel.launcher();
    }

    #[test]
    #[should_panic = "can't count on chromium"]
    fn nor_its_programs() {
        Lab::new().shell("true && chromium --version");
    }

    #[test]
    #[should_panic = "can't count on the kernel's cores"]
    fn nor_the_kernels_cores() {
        Lab::new().take_core("core", "dump");
    }
}
