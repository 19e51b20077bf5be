//! Files of records, and the `fabtrace:` lines that are made from a record.

use fabtrace_record::{Salvage, read, summary};

use crate::{Target, report, texts_under};

pub const TARGET: Target = Target { name: "fuzz-record", seeds, check };

fn seeds() -> Vec<Vec<u8>> {
    let with_its_lines = |file: String| Vec::from_iter(file.lines().chain([file.as_str()]).map(Vec::from));
    texts_under("record/fixtures").flat_map(with_its_lines).collect()
}

fn check(bytes: &[u8]) {
    for Salvage { record, .. } in String::from_utf8_lossy(bytes).lines().filter_map(|line| read(line).ok()) {
        for line in summary::lines(&record) {
            assert!(summary::parse(&line).is_some(), "{line:?}");
        }
        // Whatever was salvaged can be stored, and is then whole.
        assert_eq!(read(&serde_json::to_string(&record).unwrap()), Ok(Salvage { record, damage: None }));
    }
    report::triage(bytes);
}
