//! A log gives the same verdict however it was kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;

use crate::{diagnose, fixture, fixtures, read};

fn each_line(text: &str, change: impl Fn(&str) -> String) -> Vec<u8> {
    text.lines().flat_map(|line| (change(line) + "\n").into_bytes()).collect()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Breaks lines between words, as a mail program does, and quotes them.
fn mailed(line: &str) -> String {
    let options = textwrap::Options::new(76).initial_indent("> ").subsequent_indent("> ").break_words(false);
    textwrap::fill(line, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

type Keeping = (&'static str, fn(&str) -> Vec<u8>);

const KEEPINGS: &[Keeping] = &[
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("byte-order mark", |text| format!("\u{feff}{text}").into()),
    ("UTF-16LE", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("UTF-16BE", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ("stray bytes", |text| {
        text.lines().flat_map(|line| [b"\0", line.as_bytes(), b"\xff\n"].concat()).collect()
    }),
    ("colour", |text| each_line(text, |line| format!("\x1b[1;31m{line}\x1b[0m"))),
    ("pasted colour", |text| each_line(text, |line| format!("^[[31m{line}^[[0m"))),
    ("GitHub", |text| {
        each_line(text, |line| format!("test\tRun tests\t2024-03-01T10:00:12.1234567Z {line}"))
    }),
    ("GitLab", |text| each_line(text, |line| format!("2024-03-01T10:00:12.123456Z 01E {line}"))),
    ("Jenkins", |text| each_line(text, |line| format!("[2024-03-01T10:00:12.123Z] {line}"))),
    ("ts", |text| each_line(text, |line| format!("Mar 01 10:00:12 {line}"))),
    ("dmesg -T", |text| each_line(text, |line| format!("[Fri Mar  1 10:00:12 2024] {line}"))),
    ("TeamCity", |text| each_line(text, |line| format!("[10:00:12]W:\t [Step 2/3] {line}"))),
    ("Docker", |text| each_line(text, |line| format!("#12 31.40 {line}"))),
    ("CTest", |text| {
        [b"7: Test command: /bin/true\n".to_vec(), each_line(text, |line| format!("7: {line}"))].concat()
    }),
    ("TAP", |text| [b"not ok ring\n".to_vec(), each_line(text, |line| format!("#\t{line}"))].concat()),
    ("signed", |text| {
        format!("{text}\nThanks,\nA. User\n--\nChemistry\nRoom 12\nPhone 555 0100\nusers mailing list\n")
            .into()
    }),
    ("above a form", |text| {
        format!(
            "{text}\n### Environment\n- OS: Linux\n- CMake 3.25\n- Python 3.11\n- 2 nodes\n- Commit 3fa2\n"
        )
        .into()
    }),
    ("above its script", |text| {
        format!("{text}\n#!/bin/sh\n#SBATCH -N 2\n#SBATCH -n 8\n#SBATCH -J tide\n#SBATCH -p short\ncd run\n")
            .into()
    }),
    ("Ray", |text| each_line(text, |line| format!("(Worker pid=12, ip=192.0.2.7) {line}"))),
    ("kubectl", |text| each_line(text, |line| format!("[pod/tide-0/main] {line}"))),
    ("rattler-build", |text| each_line(text, |line| format!(" │ │ {line}"))),
    ("Docker's JSON", |text| {
        each_line(text, |line| {
            serde_json::json!({ "log": format!("{line}\n"), "stream": "stderr" }).to_string()
        })
    }),
    ("notebook", |text| each_line(text, |line| format!("      {},", serde_json::json!(format!("{line}\n"))))),
    ("quoted twice", |text| each_line(text, |line| format!(">> {line}"))),
    ("mailed", |text| each_line(text, mailed)),
    ("quoted-printable", |text| {
        let body = quoted_printable::encode(text.replace('\n', "\r\n"));
        [b"MIME-Version: 1.0\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n", &body[..]].concat()
    }),
    ("fenced", |text| format!("```console\n{text}```\n").into()),
    ("Markdown", |text| {
        each_line(text, |line| line.replace('*', r"\*").replace('_', r"\_").replace('[', r"\[") + "  ")
    }),
    ("no-break spaces", |text| text.replace(' ', "\u{a0}").into()),
    ("page", |text| {
        format!("<!DOCTYPE html><script>a<b; 'Segmentation fault'</script><pre>{}</pre>", escaped(text))
            .into()
    }),
    ("table", |text| {
        let row = |line: &str| format!("<tr>\n <td class=n></td>\n <td>{}</td>\n</tr>", escaped(line));
        [b"<html><table>\n".to_vec(), each_line(text, row)].concat()
    }),
    ("forum", |text| {
        format!("<html><p>{}</p>", escaped(text).replace("  ", "&nbsp; ").replace('\n', "<br>")).into()
    }),
];

/// Prefixes that triage learns from the text.
const MARGINS: &[Keeping] = &[
    ("syslog", |text| each_line(text, |line| format!("Mar  1 10:00:12 n01 tide[{}]: {line}", line.len()))),
    ("pdsh", |text| each_line(text, |line| format!("gpu-a{}: {line}", line.len() % 2))),
    ("Spack", |text| each_line(text, |line| format!("     {:<6} {line}", 90 + line.len()))),
    ("grep -Hn", |text| {
        (1..)
            .zip(text.lines())
            .flat_map(|(number, line)| format!("slurm-12.out:{number}:{line}\n").into_bytes())
            .collect()
    }),
    ("Nix", |text| each_line(text, |line| format!("tide-check> {line}"))),
    ("Compose", |text| each_line(text, |line| format!("head  | {line}"))),
    ("Python's logging", |text| {
        each_line(text, |line| format!("{}:runner:{line}", ["INFO", "ERROR"][line.len() % 2]))
    }),
    ("a logger's columns", |text| {
        each_line(text, |line| format!("2024-03-01 10:00:12,123 - tide.run - INFO - {line}"))
    }),
];

#[test]
fn every_fixture_survives_every_way_of_keeping_it() {
    assert_survive(fixtures(), KEEPINGS, fixture);
}

#[test]
fn every_backtrace_is_read_behind_an_unknown_prefix() {
    let stack = |name: &str| {
        let text = fixture(name);
        let first = read(&text).witnesses.first().and_then(|witness| witness.quotes.first()?.line);
        let is_above =
            |(number, line): &(u64, &str)| first.is_none_or(|first| *number < first && !line.contains("#0 "));
        (1..).zip(text.lines()).skip_while(is_above).map(|(_, line)| line).collect::<Vec<_>>().join("\n")
    };
    let names: Vec<_> = fixtures().into_iter().filter(|name| stack(name).lines().count() >= 3).collect();
    assert!(names.len() >= 40);
    assert_survive(names, MARGINS, stack);
}

#[track_caller]
fn assert_survive(names: Vec<String>, ways: &[Keeping], text_of: impl Fn(&str) -> String) {
    let gist = |text: &[u8]| {
        let verdict = diagnose(text).verdict;
        (verdict.cause, verdict.culprit, verdict.facts.function)
    };
    let mut changed = Vec::new();
    for name in names {
        let text = text_of(&name);
        let clean = gist(text.as_bytes());
        let differing =
            ways.iter().map(|(way, keep)| (way, gist(&keep(&text)))).filter(|(_, kept)| *kept != clean);
        changed.extend(differing.map(|(way, kept)| format!("{name}, {way}: {kept:?}")));
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}

#[test]
fn a_rank_prefix_gives_the_rank() {
    for prefix in [
        "[1,12]<stderr>:",
        "[prterun-n01-4120@1,12]<stderr>: ",
        " 12: ",
        "[12] ",
        "[default12]:",
        "x3006c0s1b0n0.hsn 12: ",
    ] {
        let log = each_line(&fixture("fp-trap-in-library/intel-fortran"), |line| format!("{prefix}{line}"));
        assert_eq!(diagnose(log).verdict.ranks, [12], "{prefix}");
    }
}

#[test]
fn a_message_cut_at_a_terminals_edge_is_found() {
    let line = "/home/someone/projects/ocean/build/release/bin/ocean_model: error while loading shared libraries: libz.so.9: \
                cannot open shared object file: No such file or directory";
    let cut: Vec<_> = line.as_bytes().chunks(80).collect();
    assert_eq!(diagnose(cut.join(&b'\n')).verdict.culprit.as_deref(), Some("libz.so.9"));
}

#[test]
fn a_pages_line_numbers_are_the_files() {
    let page = format!("<html>\n<style>\np {{}}\n</style>\n<pre>{}</pre>", fixture("missing-library/loader"));
    assert_eq!(diagnose(page).verdict.evidence[0].line, Some(5));
}

#[test]
fn a_mails_base64_parts_are_read() {
    let part = |kind: &str, bytes: &[u8]| {
        let encoded = BASE64_STANDARD.encode(bytes);
        let lines: Vec<_> = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
        format!(
            "--x\r\nContent-Transfer-Encoding: base64\r\nContent-Type: {kind}\r\n\r\n{}\r\n",
            lines.join("\r\n")
        )
    };
    let log = fixture("fp-trap-in-library/mpich-ucx");
    let picture = part("image/png", b"\x89PNG\0\0 Segmentation fault");
    let mail = format!("From: a@example.org\r\n\r\n{picture}{}--x--\r\n", part("text/plain", log.as_bytes()));
    let diagnosis = diagnose(&mail);
    assert_eq!(diagnosis.verdict.facts, diagnose(&log).verdict.facts);
    assert!(diagnosis.verdict.evidence.iter().all(|quote| quote.line == Some(12)));
    assert_eq!(diagnose(&mail[..mail.len() - 30]).verdict.cause, diagnosis.verdict.cause);
}

/// Lines of the fixtures, cut anywhere and spliced with any text.
fn scrambled() -> impl Strategy<Value = String> {
    let lines: Vec<_> = fixtures()
        .iter()
        .flat_map(|name| fixture(name).lines().map(str::to_owned).collect::<Vec<_>>())
        .collect();
    let splice = |(line, at, skipped, inserted): (String, usize, usize, String)| {
        let (start, end) = (line.floor_char_boundary(at), line.floor_char_boundary(at + skipped));
        [&line[..start], &inserted, &line[end..]].concat()
    };
    let line =
        (proptest::sample::select(lines), 0..120usize, 0..12usize, "[\\PC\r\n\t]{0,2}|9{20}|[]\\[()#:<> ]")
            .prop_map(splice);
    proptest::collection::vec(line, 0..60).prop_map(|lines| lines.join("\n"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn scrambled_logs_quote_only_lines_that_exist(text in scrambled()) {
        let diagnosis = diagnose(&text);
        let lines = 1..=text.lines().count() as u64;
        let quotes = diagnosis.other_findings.iter().chain([&diagnosis.verdict]).flat_map(|finding| &finding.evidence);
        for quote in quotes {
            prop_assert!(lines.contains(&quote.line.unwrap()));
            prop_assert!(!quote.text.contains(|c: char| c.is_control() && c != '\t'));
        }
        prop_assert_eq!(diagnose(&text), diagnosis);
    }

    #[test]
    fn random_bytes_show_no_crash(bytes in proptest::collection::vec(any::<u8>(), 0..2000), is_page: bool) {
        let start: &[u8] = if is_page { b"<html>" } else { b"" };
        let mut evidence = Default::default();
        let refusal = crate::READER.read("log", &[start, &bytes].concat()[..], &mut evidence).err();
        prop_assert!(refusal.is_none_or(|error| error.kind() == std::io::ErrorKind::InvalidData));
        prop_assert!(evidence.witnesses.is_empty() && evidence.messages.is_empty());
    }
}

#[test]
fn a_wrapped_message_does_not_fall_to_a_vaguer_rule() {
    let log = "[1700000000.123456] [n04:5120:0]          mpool.c:269  UCX  ERROR   \n\
               Failed to allocate memory pool (name=rc_bufs_a) chunk: Input/output \nerror\n";
    assert_eq!(diagnose(log).verdict.cause.to_string(), "memlock-limit");
}

#[test]
fn a_programs_own_label_and_fields_stay() {
    let rule = format!("WARNING: {}", "-".repeat(74));
    let warned = [&rule, "WARNING: GPU-aware MPI is not available", &rule, "JOB DONE."].join("\n");
    assert_eq!(diagnose(warned).verdict.cause.to_string(), "no-failure");
    let labelled =
        ["Traceback (most recent call last):", "  File \"run.py\", line 8", "fatal: Can not execute tide"];
    let labelled = each_line(&labelled.join("\n"), |line| format!("srun: {line}"));
    assert_eq!(diagnose(labelled).verdict.cause.to_string(), "launch-config");
    let entry = r#"{"log":"run.log","stderr":"*** MPI_ERR_TRUNCATE: message truncated"}"#;
    assert_eq!(diagnose(entry).verdict.cause.to_string(), "mpi-usage-error");
}

#[test]
fn binary_data_is_no_healthy_log() {
    let data: Vec<u8> = (0..4096u32).map(|at| (at * 167 % 256) as u8).collect();
    let refusal = crate::READER.read("log", &data[..], &mut Default::default()).unwrap_err();
    assert_eq!(refusal.to_string(), "it holds binary data, not text");
    for name in ["isa-mismatch/kernel-trap", "missing-library/loader"] {
        let damaged = [&data[..], b"\n", fixture(name).as_bytes()].concat();
        assert_eq!(diagnose(damaged).verdict.cause, diagnose(fixture(name)).verdict.cause);
    }
}
