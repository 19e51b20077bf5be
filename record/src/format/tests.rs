use proptest::prelude::*;
use serde_json::Value;

use super::{ReadError, read};

/// What real jobs left, with their paths shortened. Add a file for each new version, and never change one.
const STORED: [&str; 1] = [include_str!("../../fixtures/format-1.jsonl")];

#[test]
fn a_record_of_each_version_opens_whole() {
    for line in STORED.iter().flat_map(|file| file.lines()) {
        let salvage = read(line).unwrap();
        assert_eq!(salvage.damage, None);
        assert_eq!(
            serde_json::to_value(salvage.record).unwrap(),
            serde_json::from_str::<Value>(line).unwrap()
        );
    }
}

#[test]
fn a_newer_version_is_refused() {
    assert_eq!(read(r#"{"fabtrace_record": 99, "process": 1}"#), Err(ReadError::NewerFormat(99)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn damage_after_the_fault_leaves_the_fault(place: prop::sample::Index, garbage in "[ -~]{0,8}", is_cut: bool) {
        let line = STORED[0].lines().next().unwrap();
        let stack = line.find(r#""stack":"#).unwrap();
        let (before, after) = line.split_at(stack + place.index(line.len() - stack));
        let damaged = [before, &garbage, if is_cut { "" } else { after }].concat();
        prop_assert_eq!(read(&damaged).unwrap().record.fault, read(line).unwrap().record.fault);
    }
}
