use std::fs;

use fabtrace_tests::{Lab, project};
use serde_json::{Value, json};

use crate::{LOADER_LOG, READ_NULL, build, triage, whole_job};

const FORMATS: [&str; 5] = ["text", "json", "markdown", "junit", "html"];
const MARKUP: &str =
    "<img src=x>]]>&amp;``` [a](b) | \x1b]0;title\x07\x1b[2J\u{9b}1m\u{202e}\u{ffff}\n# heading";

/// A real record, with markup and terminal escapes wherever a job can choose the text.
fn odd_record(lab: &Lab) -> String {
    build(lab, "null", READ_NULL);
    lab.command(lab.path("null")).preloaded().fails();
    let mut record = lab.records().remove(0);
    record["process"] =
        json!({"rank": 0, "size": 2, "host": MARKUP, "job": MARKUP, "executable": format!("/{MARKUP}")});
    record["stack"][0] = json!({"module": MARKUP, "function": MARKUP, "file": MARKUP, "line": 1});
    format!("{record}\n")
}

fn xpath(lab: &Lab, xml: &str, query: &str) -> String {
    lab.command("xmllint").args(["--xpath", query, "-"]).stdin(xml).succeeds().stdout.trim_end().to_owned()
}

#[test]
fn text_from_an_input_stays_text_in_every_format() {
    let lab = Lab::new();
    lab.write(&format!("in/{MARKUP}"), odd_record(&lab));
    lab.write("in/log", format!("{MARKUP}\n{}", LOADER_LOG.replace("./app", &MARKUP.replace('\n', ""))));
    lab.write(&format!("in/empty {MARKUP}"), "");
    for (format, each) in FORMATS.into_iter().flat_map(|format| [(format, None), (format, Some("--each"))]) {
        // With colours forced, as on a terminal, nothing filters the output afterwards.
        let outcome =
            triage(&lab, &["--format", format, "in"]).args(each).env("CLICOLOR_FORCE", "1").succeeds();
        let output = &outcome.stdout;
        assert!(output.contains("img src=x"), "{output}");
        for escape in ["\x1b]", "\x07", "\x1b[2J", "\u{9b}", "\u{202e}", "\n# heading"] {
            assert!(!output.contains(escape) && !outcome.stderr.contains(escape), "{format}: {escape:?}");
        }
        let html = match format {
            "junit" => {
                assert!(xpath(&lab, output, "string(/)").contains("<img src=x>]]>&amp;```"));
                continue;
            }
            "markdown" => {
                &lab.command("cmark-gfm").args(["--unsafe", "-e", "table"]).stdin(output).succeeds().stdout
            }
            "html" => output,
            _ => continue,
        };
        assert!(
            html.contains("&lt;img src=x&gt;") && !html.contains("<img") && !html.contains("<a "),
            "{html}"
        );
    }
}

#[test]
fn the_text_report_starts_with_the_answer_and_fits_a_screen() {
    let lab = Lab::new();
    lab.write("job.jsonl", whole_job::multiplied(64, |rank, _| rank >= 48));
    let text = triage(&lab, &["job.jsonl"]).succeeds().stdout;
    assert!(text.starts_with("isa-mismatch (high confidence)\n"), "{text}");
    let parts = [
        "Culprit",
        "48-63 of 64 on node003; rank 63 failed first",
        "Evidence",
        "add_lanes (inlined)",
        "mixed_cluster.c:8",
        "What to do",
    ];
    let places: Vec<_> =
        parts.iter().map(|part| text.find(part).unwrap_or_else(|| panic!("{part}:\n{text}"))).collect();
    assert!(places.is_sorted() && text.lines().count() <= 40 && !text.contains('\x1b'), "{text}");
}

#[test]
fn each_groups_equal_failures() {
    let lab = Lab::new();
    for number in 0..1000 {
        let log = match number % 4 {
            0 => "fabtrace run: the command exited with status 0\n".to_owned(),
            1 => LOADER_LOG.replace("hdf5", "netcdf"),
            _ => LOADER_LOG.replace("app", &format!("app{number}")),
        };
        lab.write(&format!("logs/{number:03}.log"), log);
    }
    lab.write("logs/empty.log", "");
    let each = |format| triage(&lab, &["--each", "--format", format, "logs"]).succeeds().stdout;

    let lines: Vec<Value> = each("json").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 1000);
    assert_eq!(
        (&lines[997]["input"], &lines[997]["verdict"]["culprit"]),
        (&json!("logs/997.log"), &json!("libnetcdf.so.103"))
    );
    let text = each("text");
    assert!(
        text.starts_with(
            "1000 jobs: 750 failed in 2 ways, 250 ran; 1 input could not be read\n\n500 x missing-library"
        ),
        "{text}"
    );
    assert!(each("markdown").contains("| 250 | missing-library |"));
    let counts = "concat(//testsuite/@tests, //testsuite/@failures, count(//failure), count(//error))";
    assert_eq!(xpath(&lab, &each("junit"), counts), "4221");
}

#[test]
fn redaction_is_consistent_and_keeps_the_verdict() {
    let lab = Lab::new();
    let log =
        format!("hopper@zeus:~$ mpirun ./app\n/data/hopper/on-zeus/{LOADER_LOG}peer 10.9.8.7 on node007\n");
    lab.write("job.jsonl", whole_job::multiplied(160, |rank, _| (112..144).contains(&rank)));
    for format in FORMATS {
        let report = |input, options: &[&str]| {
            triage(&lab, &["--format", format, input])
                .args(options)
                .stdin(&log)
                .succeeds()
                .stdout
                .replace('\\', "")
        };
        assert!(
            report("-", &[]).contains("hopper") && report("job.jsonl", &[]).contains("node[007-008]"),
            "{format}"
        );
        let (of_log, of_records) = (report("-", &["--redact"]), report("job.jsonl", &["--redact"]));
        assert!(of_log.contains("missing-library") && of_log.contains("user1"), "{of_log}");
        assert!(of_records.contains("host-a[007-008]") && of_records.contains("host-a008"), "{of_records}");
        for secret in ["hopper", "zeus", "10.9.8.7", "node0", "node["] {
            assert!(!of_log.contains(secret) && !of_records.contains(secret), "{format}: {secret}");
        }
    }
}

#[test]
fn every_field_of_a_report_is_documented() {
    fn fields<'a>(value: &'a Value, found: &mut Vec<&'a String>) {
        for (name, inner) in value.as_object().into_iter().flatten() {
            found.push(name);
            if name != "env" {
                fields(inner, found);
            }
        }
        value.as_array().into_iter().flatten().for_each(|item| fields(item, found));
    }
    let lab = Lab::new();
    let report = lab.triage_text(&whole_job::multiplied(64, |rank, _| rank >= 48));
    let manual = fs::read_to_string(project("docs/report-format.md")).unwrap();
    let mut found = Vec::new();
    fields(&report, &mut found);
    assert!(found.len() > 40);
    found.retain(|name| !manual.contains(&format!("`{name}`")));
    assert!(found.is_empty(), "{found:?}");
}
