//! Logs, mails and web pages, plain or compressed.

use std::process::Command;

use crate::{Target, project, report, texts_under};

pub const TARGET: Target = Target { name: "fuzz-log", seeds, check };

const FIXTURES: &str = "triage/tests/fixtures";

fn seeds() -> Vec<Vec<u8>> {
    let sample = project(FIXTURES).join("missing-library/loader.txt");
    let compressed = ["gzip", "lz4", "xz", "zstd"]
        .map(|tool| Command::new(tool).arg("-c").arg(&sample).output().expect(tool).stdout);
    let log = std::fs::read_to_string(sample).unwrap();
    let kept = [
        format!("<!DOCTYPE html><html><body><pre>{}</pre></body></html>", log.replace('\n', "<br>&nbsp;")),
        format!("From: a@b\nContent-Transfer-Encoding: quoted-printable\n\n> {}", log.replace(' ', "=20=\n")),
    ];
    texts_under(FIXTURES).chain(kept).map(String::into_bytes).chain(compressed).collect()
}

fn check(bytes: &[u8]) {
    let Some(report) = report::triage(bytes) else { return };
    // Other encodings, and compression, hide the ends of lines.
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else { return };
    let lines = 1..=text.lines().count() as u64;
    for quote in report["verdict"]["evidence"].as_array().into_iter().flatten() {
        assert!(quote["line"].as_u64().is_none_or(|line| lines.contains(&line)), "no such line: {quote}");
    }
}
