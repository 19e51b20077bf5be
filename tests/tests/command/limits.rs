//! Past each limit of `docs/limits.md` comes a refusal or a marked cut, within 1 GiB of memory.

use fabtrace_tests::{Lab, Outcome, built};

use crate::LOADER_LOG;

/// The start of a record, up to a further field.
const CRASH: &str =
    r#"{"fabtrace_record":1,"process":{"rank":0},"ending":{"kind":"crashed"},"fault":{"signal":"SIGSEGV"},"#;

fn capped(lab: &Lab, arguments: &[&str]) -> Outcome {
    let job = lab.command("prlimit").arg(format!("--data={}", 1 << 30)).arg(built("fabtrace"));
    job.arg("triage").args(arguments).run()
}

#[track_caller]
fn assert_refused(outcome: &Outcome, reason: &str) {
    assert!(outcome.status.code() == Some(2) && outcome.stderr.contains(reason), "{outcome:?}");
}

#[track_caller]
fn assert_diagnosed(outcome: &Outcome, cause: &str, mark: &str) {
    assert!(outcome.stdout.starts_with(cause) && outcome.stdout.contains(mark), "{outcome:?}");
}

fn given(input: String) -> Outcome {
    let lab = Lab::new();
    lab.write("input", input);
    capped(&lab, &["input"])
}

#[test]
fn a_line_larger_than_the_memory() {
    let lab = Lab::new();
    lab.write("error", LOADER_LOG);
    lab.shell("(head -c 64M /dev/zero | tr '\\0' . | zstd >part; for _ in {1..17}; do cat part; done; zstd <error) >log",
    );
    assert_diagnosed(&capped(&lab, &["log"]), "missing-library", "libhdf5");
    assert_refused(&given(format!(r#"{CRASH}"x":"{}"}}"#, "a".repeat(16 << 20))), "at most 16 MiB");
}

#[test]
fn a_long_quote_or_name() {
    assert_diagnosed(&given(LOADER_LOG.replace('\n', &" and so on".repeat(500))), "missing-library", "…");
    let frame = format!(r#"{{"function":"main","module":"app","file":"{}"}}"#, "a".repeat(100_000));
    assert_diagnosed(&given(format!(r#"{CRASH}"stack":[{frame}]}}"#)), "memory-fault", "main");
}

#[test]
fn compression_with_a_vast_window() {
    let lab = Lab::new();
    lab.write("error", LOADER_LOG);
    lab.shell("head -c 200M /dev/zero | zstd -1 --long=31 >zstd; xz --lzma2=dict=192MiB,mf=hc3 <error >xz");
    assert_refused(&capped(&lab, &["zstd"]), "its zstd compression needs over 128 MiB");
    assert_refused(&capped(&lab, &["xz"]), "its xz compression needs over 128 MiB");
    // What counts is the part of the window that is used.
    lab.shell("for _ in 1 2; do cat error | zstd --long=31; done >short");
    assert_diagnosed(&capped(&lab, &["short"]), "missing-library", "libhdf5");
}

#[test]
fn a_cut_archive_gives_the_messages_before_the_cut() {
    let lab = Lab::new();
    lab.write("error", LOADER_LOG);
    lab.shell("(cat error; seq 50000) | gzip | head -c 50000 >log");
    assert_diagnosed(&capped(&lab, &["log"]), "missing-library", "cut or damaged");
}

#[test]
fn records_that_unpack_to_more_than_the_memory() {
    let lab = Lab::new();
    lab.write("one", format!("{CRASH}\"environment\":{{\"A\":\"{}\"}}}}\n", "a".repeat(15 << 20)));
    lab.shell("zstd one; for _ in {1..100}; do cat one.zst; done >all");
    assert_diagnosed(&capped(&lab, &["all"]), "memory-fault", "fill 512 MiB");
}

#[test]
fn frames_in_a_record() {
    let with_frames = |count| given(format!(r#"{CRASH}"stack":[{}{{}}]}}"#, "{},".repeat(count)));
    assert_diagnosed(&with_frames(256), "memory-fault", "cut after 256 frames");
    assert_refused(&with_frames(5_000_000), "at most 200000 values");
}

#[test]
fn frames_in_a_log() {
    let frames: String = (0..200).map(|n| format!("[n01:7] [{n:2}] ./app(f{n}+0x1f)[0x401100]\n")).collect();
    let outcome = given(format!("[n01:7] Signal: Segmentation fault (11)\n{frames}"));
    assert_diagnosed(&outcome, "memory-fault", "of 128 frames");
}

#[test]
#[ignore = "needs the kernel's cores"]
fn threads_and_frames_in_a_core() {
    let lab = Lab::new();
    lab.compile("tests/programs/crowded.c", &["-pthread"]);
    let report_on = |threads, frames| {
        lab.shell(&format!("prlimit --core=unlimited ./crowded {threads} {frames} 0 || true"));
        lab.take_core("core", "dump");
        capped(&lab, &["--format", "json", "dump"]).json()
    };
    assert_eq!(report_on(1, 300)["other_threads"][0]["frames"].as_array().unwrap().len(), 256);
    let report = report_on(1100, 0);
    assert_eq!(report["other_threads"].as_array().unwrap().len(), 1023);
    assert!(report["warnings"][0].as_str().unwrap().contains("threads"), "{}", report["warnings"]);
}

#[test]
fn nesting() {
    const DEPTH: usize = 100_000;
    assert_diagnosed(&given(format!(r#"{CRASH}"stack":{}"#, "[".repeat(DEPTH))), "memory-fault", "damaged");
    for opening in ["> ".repeat(DEPTH), format!("<html><body>{}", "<div>".repeat(DEPTH))] {
        assert_diagnosed(&given(opening + "\n" + LOADER_LOG), "missing-library", "libhdf5");
    }
    let lab = Lab::new();
    lab.write("log", LOADER_LOG);
    let pattern = format!("{}out of order{}", "(".repeat(DEPTH), ")".repeat(DEPTH));
    let rule = format!(
        "component = 'a'\n[rule.a]\nrole = 'symptom'\nsays = 'a'\nexamples = ['a']\nmatch = ['{pattern}']"
    );
    for (file, reason) in [(format!("a = {}", "[".repeat(DEPTH)), "recursion"), (rule, "nested")] {
        lab.write("rules/site.toml", file);
        assert_refused(&capped(&lab, &["--rules", "rules", "log"]), reason);
    }
}
