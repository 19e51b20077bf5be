//! A site's rule files.

use fabtrace_triage::rules::RuleSet;

use crate::{Target, texts_under};

pub const TARGET: Target = Target { name: "fuzz-rules", seeds, check };

/// Each built-in rule, as a file of its own.
fn seeds() -> Vec<Vec<u8>> {
    let alone = |rule: &str| format!("component = \"site\"\n[rule.{rule}\n").into_bytes();
    texts_under("triage/rules")
        .flat_map(|file| Vec::from_iter(file.split("\n[rule.").skip(1).map(alone)))
        .collect()
}

fn check(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("site.toml");
    std::fs::write(&path, bytes).unwrap();
    let text = String::from_utf8_lossy(bytes);
    match RuleSet::built_in().with_folder(folder.path()) {
        // The file holds its rules' examples, so it is a log that they are likely to match.
        Ok(rules) => {
            for hit in rules.scan(text.lines()) {
                assert!(!hit.lines.is_empty() && hit.lines.end <= text.lines().count(), "{hit:?}");
                drop((hit.summary(), hit.culprit(), hit.remedies(), hit.facts()));
            }
        }
        Err(error) => {
            assert!(error.path == path && !error.message.is_empty(), "{error}");
            assert!(error.line.is_none_or(|line| (1..=text.split('\n').count()).contains(&line)), "{error}");
        }
    }
}
