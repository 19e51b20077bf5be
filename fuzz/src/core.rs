//! Core dumps. They name the binaries of the machine that made the seeds, so stacks are unwound too.

use std::ops::Range;
use std::process::Command;

use crate::{Target, project, report};

pub const TARGET: Target = Target { name: "fuzz-core", seeds, check };

/// Arguments of `dies.c`.
const DEATHS: [&str; 3] = ["sse abort-info", "sse reraise-altstack", "assert"];

fn seeds() -> Vec<Vec<u8>> {
    let program = std::env::current_exe().unwrap().with_extension("dies");
    let source = project("tests/programs/dies.c");
    assert!(Command::new("gcc").arg("-o").args([&program, &source]).arg("-lm").status().unwrap().success());
    let core_of = |death: &str| {
        let (script, folder) =
            (r#"prlimit --core=unlimited "$0" $1; cat core*"#, tempfile::tempdir().unwrap());
        let mut shell = Command::new("sh");
        let core = shell.args(["-c", script]).arg(&program).arg(death).current_dir(&folder).output().unwrap();
        assert!(!core.stdout.is_empty(), "no core: this needs `sysctl kernel.core_pattern=core`");
        core.stdout
    };
    DEATHS.map(core_of).into()
}

fn check(bytes: &[u8]) {
    const FRAME_LIMIT: usize = 256;
    let Some(report) = report::triage(bytes) else { return };
    // The program has no debug information, so there are no inlined frames.
    assert!(report["stack"].as_array().is_none_or(|stack| stack.len() <= 2 * FRAME_LIMIT));
}

/// Two words that are not both zero, chosen by `seed`: half of the time, among the headers and notes.
pub fn busy_spot(core: &[u8], seed: u32) -> Range<usize> {
    const SPOT: usize = 16;
    const HEADERS: usize = 8 << 10;
    let region = if seed.is_multiple_of(2) { &core[..core.len().min(HEADERS)] } else { core };
    let spots = region.as_chunks::<SPOT>().0.iter().enumerate();
    let busy: Vec<_> = spots.filter(|(_, spot)| u128::from_ne_bytes(**spot) != 0).collect();
    let start = (seed as usize / 2).checked_rem(busy.len()).map_or(0, |choice| busy[choice].0 * SPOT);
    start..core.len().min(start + SPOT)
}
