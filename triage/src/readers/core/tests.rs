//! No damage to a real core may panic or hang the reader.

use std::process::Command;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use tempfile::TempDir;

use super::dump::Dump;
use super::witness;
use crate::evidence::Evidence;
use crate::symbols::Search;

struct Sample {
    core: Vec<u8>,
    /// The places of the words that the reader may look at: most of a core is zeros.
    words: Vec<usize>,
}

/// Of a fault that one handler caught and another signal followed. The program is kept for as long as tests run.
static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    let program = std::env::current_exe().unwrap().with_extension("dies");
    let script = r#"gcc -o "$0" "$1" -lm && prlimit --core=unlimited "$0" sse abort-info; cat core*"#;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs/dies.c");
    let output =
        Command::new("sh").args(["-c", script]).arg(program).arg(source).current_dir(&folder).output();
    let core = output.unwrap().stdout;
    assert!(!core.is_empty(), "no core: this test needs gcc and `sysctl kernel.core_pattern=core`");
    let words = (0..core.len() - 8).step_by(8).filter(|&at| core[at..at + 8] != [0; 8]).collect();
    Sample { core, words }
});

fn signal_in(core: &[u8]) -> Option<String> {
    let mut evidence = Evidence::default();
    witness::add("core", &Dump::parse(core).ok()?, &Search::default(), None, &mut evidence);
    Some(evidence.witnesses.pop()?.record.fault?.signal.to_string())
}

fn word() -> impl Strategy<Value = u64> {
    prop_oneof![any::<u64>(), 0..64_u64, (0..64_u64).prop_map(|below| u64::MAX - below), Just(1 << 63)]
}

#[test]
#[ignore = "needs the kernel's cores"]
fn the_sample_is_read_through_its_handler() {
    assert_eq!(signal_in(&SAMPLE.core).as_deref(), Some("SIGFPE"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "needs the kernel's cores"]
    fn a_cut_core_gives_one_of_its_signals_or_none(at: Index) {
        let signal = signal_in(&SAMPLE.core[..*at.get(&SAMPLE.words)]);
        prop_assert!(matches!(signal.as_deref(), None | Some("SIGFPE" | "SIGABRT")), "{signal:?}");
    }

    #[test]
    #[ignore = "needs the kernel's cores"]
    fn damage_never_panics(in_headers in vec((0..400_usize, word()), 0..4), anywhere in vec((any::<Index>(), word()), 0..60)) {
        let mut core = SAMPLE.core.clone();
        let in_headers = in_headers.into_iter().map(|(index, word)| (SAMPLE.words[index], word));
        for (at, word) in in_headers.chain(anywhere.into_iter().map(|(index, word)| (*index.get(&SAMPLE.words), word))) {
            core[at..at + 8].copy_from_slice(&word.to_le_bytes());
        }
        signal_in(&core);
    }
}
