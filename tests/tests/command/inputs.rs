use std::fs;
use std::process::Stdio;

use fabtrace_tests::{Lab, built, library};
use serde_json::Value;

use crate::{DIVIDE_BY_ZERO, LOADER_LOG, READ_NULL, build, run_script, triage};

fn json(lab: &Lab, arguments: &[&str]) -> Value {
    triage(lab, &["--format", "json"]).args(arguments).succeeds().json()
}

#[test]
fn a_folder_gives_its_newest_job_and_names_the_others() {
    let lab = Lab::new();
    build(&lab, "null", READ_NULL);
    build(&lab, "divide", DIVIDE_BY_ZERO);
    let older = run_script(&lab, &[], "printf $FABTRACE_JOB; ./null").fails().stdout;
    run_script(&lab, &[], "./divide").fails();

    let report = lab.triage();
    assert_eq!(report["verdict"]["cause"], "integer-divide");
    assert_eq!(report["other_findings"], Value::Array(Vec::new()));
    assert!(report["warnings"][0].as_str().unwrap().contains(&older), "{report}");
    assert_eq!(json(&lab, &["--job", &older])["verdict"]["cause"], "memory-fault");
    assert_eq!(triage(&lab, &["--job", "another"]).run().status.code(), Some(2));
    assert_eq!(triage(&lab, &["--each", "--format", "json"]).succeeds().stdout.lines().count(), 2);

    // This job leaves a log and no record.
    lab.write("error", LOADER_LOG);
    run_script(&lab, &[], "cat error; exit 127").fails();
    assert_eq!(lab.triage()["verdict"]["cause"], "missing-library");
}

#[test]
fn records_are_known_by_content_however_they_arrive() {
    let lab = Lab::new();
    build(&lab, "null", READ_NULL);
    lab.command(lab.path("null")).preloaded().fails();
    let record = fs::read_to_string(&lab.record_files()[0]).unwrap();
    lab.write("mail.txt", format!("\u{feff}{}", record.replace('\n', "\r\n")));
    lab.write("packed/x", &record);
    lab.command("gzip").arg("packed/x").succeeds();
    fs::copy(lab.path("null"), lab.path("packed/program")).unwrap();
    let from_pipe = lab
        .command("bash")
        .args(["-c", r#""$0" triage --format json <(cat mail.txt)"#])
        .arg(built("fabtrace"));
    let from_variable = triage(&lab, &["--format", "json"]).env("FABTRACE_DIR", "packed");
    let reports = [
        json(&lab, &["mail.txt"]),
        lab.triage_text(&record),
        from_pipe.succeeds().json(),
        from_variable.succeeds().json(),
    ];
    for report in reports {
        assert_eq!(report["verdict"]["cause"], "memory-fault");
        assert_eq!(report["stack"][0]["function"], "main");
        assert_eq!(report["warnings"], Value::Null);
    }
}

#[test]
fn a_bad_input_is_named_and_does_not_stop_the_rest() {
    let lab = Lab::new();
    lab.write("good.log", LOADER_LOG);
    lab.write("empty.log", " \n");
    lab.write("newer.jsonl", "{\"fabtrace_record\":999}\n");
    lab.write("broken.gz", b"\x1f\x8bnot gzip at all");
    let bad = ["absent.log", "empty.log", "newer.jsonl", "broken.gz", "tmp", "https://forum.example/t/1"];
    let outcome = triage(&lab, &["--format", "json"]).args(bad).arg("good.log").succeeds();
    assert_eq!(outcome.json()["verdict"]["cause"], "missing-library");
    for name in bad {
        assert!(outcome.stderr.contains(&format!("fabtrace: {name}: ")), "{}", outcome.stderr);
        for options in [&[][..], &["--each"], &["--redact"]] {
            let alone = triage(&lab, options).arg(name).run();
            assert_eq!((alone.status.code(), alone.stdout.as_str()), (Some(2), ""), "{name}");
        }
    }
    assert_eq!(triage(&lab, &[]).run().status.code(), Some(2));
}

#[test]
fn fail_tells_a_failed_job_from_one_that_ran() {
    let lab = Lab::new();
    let status = |text: &str| triage(&lab, &["--fail", "-"]).stdin(text).run().status.code();
    assert_eq!(status(LOADER_LOG), Some(1));
    assert_eq!(status("fabtrace run: the command exited with status 0\n"), Some(0));
}

#[test]
fn a_sites_rules_are_used_and_their_errors_have_a_place() {
    let lab = Lab::new();
    lab.write("job.log", "quota guard: scratch allocation is used up\n");
    lab.write("site/quota.toml", RULE);
    assert_eq!(json(&lab, &["job.log"])["verdict"]["cause"], "unknown");
    assert_eq!(json(&lab, &["--rules", "site", "job.log"])["verdict"]["cause"], "resource-limit");
    lab.write("site/quota.toml", RULE.replace("resource-limit", "no-such-cause"));
    let outcome = triage(&lab, &["--rules", "site", "job.log"]).run();
    assert_eq!(outcome.status.code(), Some(2));
    assert!(outcome.stderr.contains("site/quota.toml:"), "{}", outcome.stderr);
}

const RULE: &str = r#"
component = "Quota guard"

[rule.used-up]
match = ['quota guard: scratch allocation is used up']
role = "cause"
cause = "resource-limit"
says = "The scratch allocation is used up"
examples = ['quota guard: scratch allocation is used up']
"#;

#[test]
fn a_closed_pipe_ends_quietly() {
    let lab = Lab::new();
    lab.write("job.log", LOADER_LOG);
    for arguments in [&["triage", "job.log"][..], &["explain"], &["lib"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = lab
            .fabtrace()
            .args(arguments)
            .into_command()
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &[][..]), "{arguments:?}");
    }
}

#[test]
fn explain_has_a_page_for_each_cause_that_it_lists() {
    let lab = Lab::new();
    let list = lab.fabtrace().arg("explain").succeeds().stdout;
    assert_eq!(list.lines().count(), 28);
    for (cause, definition) in list.lines().map(|line| line.split_once(' ').unwrap()) {
        let page = lab.fabtrace().args(["explain", cause]).succeeds().stdout;
        assert!(page.starts_with(cause) && page.replace('\n', " ").contains(definition.trim()), "{page}");
    }
    let outcome = lab.fabtrace().args(["explain", "dedlock"]).run();
    assert_eq!(outcome.status.code(), Some(2));
    assert!(outcome.stderr.contains("'deadlock'"), "{}", outcome.stderr);
}

#[test]
fn lib_prints_the_absolute_path() {
    let path = library().canonicalize().unwrap();
    assert_eq!(Lab::new().fabtrace().arg("lib").succeeds().stdout, format!("{}\n", path.display()));
}
