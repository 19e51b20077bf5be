use fabtrace_tests::Lab;
use serde_json::{Value, json};

use crate::{LOADER_LOG, READ_NULL, build, run_script, triage, whole_job};

/// Replaces the page by what the browser made of it.
const PROBE: &str = r##"<script>
const all = selector => [...document.querySelectorAll(selector)];
const brightness = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 3, 0);
const style = getComputedStyle(document.body), page = document.documentElement;
document.body.textContent = "FOUND" + JSON.stringify({
    sections: all("section[id]").filter(section => section.offsetHeight > 40).map(section => section.id),
    marked: all(".marked .text").map(cell => cell.textContent.trim()),
    context: all("#evidence .quiet .text").map(cell => cell.textContent),
    hosts: all(".host").length,
    failing: all(".host:has(.failed)").length,
    elements: all("*").length,
    outside: all("[src], [href], link").length + performance.getEntriesByType("resource").length,
    overflows: page.scrollWidth > page.clientWidth,
    height: page.scrollHeight,
    paper: brightness(style.backgroundColor),
    ink: brightness(style.color),
}) + "FOUND";
</script>"##;

fn in_chromium(lab: &Lab, page: &str, options: &[&str]) -> Value {
    assert!(!page.contains("<script") && !page.contains("url("));
    // The page forbids every script, this one too.
    lab.write("page.html", page.replacen("default-src 'none';", "", 1) + PROBE);
    let chromium =
        lab.isolated("chromium").args(["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]);
    let dom =
        chromium.arg("--user-data-dir=profile").args(options).arg(lab.path("page.html")).succeeds().stdout;
    serde_json::from_str(dom.split("FOUND").nth(1).unwrap()).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn ten_thousand_ranks_fit_a_few_screens_in_light_and_dark() {
    let lab = Lab::new();
    let records = whole_job::multiplied(10_000, |rank, changes| {
        changes["/calls"] = json!([{"call": "MPI_Init", "started_ns": 1, "duration_ns": 5, "result": 0}]);
        (112..144).contains(&rank)
    });
    let page = triage(&lab, &["--format", "html", "-"]).stdin(records).succeeds().stdout;
    assert!(page.len() < 500_000, "{} bytes", page.len());

    let light = in_chromium(&lab, &page, &["--window-size=1280,900"]);
    assert_eq!(
        light["sections"],
        json!(["remedies", "ranks", "evidence", "stack", "instructions", "tree", "calls"])
    );
    assert_eq!((&light["hosts"], &light["failing"]), (&json!(625), &json!(2)));
    assert_eq!(light["marked"], json!(["add_lanes inlined mixed_cluster.c:5", "vpaddd ymm0, ymm0, ymm1"]));
    let dark =
        in_chromium(&lab, &page, &["--window-size=600,900", "--blink-settings=preferredColorScheme=0"]);
    let number = |found: &Value, name: &str| found[name].as_f64().unwrap();
    assert!(number(&light, "paper") - number(&light, "ink") > 150.0, "{light}");
    assert!(number(&dark, "ink") - number(&dark, "paper") > 150.0, "{dark}");
    for found in [&light, &dark] {
        assert_eq!((&found["overflows"], &found["outside"]), (&json!(false), &json!(0)));
        assert!(number(found, "height") < 6000.0 && number(found, "elements") < 5000.0, "{found}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn evidence_stands_in_its_log_even_from_stdin() {
    let lab = Lab::new();
    let steps =
        |steps: std::ops::Range<u32>| steps.map(|step| format!("step {step}\r\n")).collect::<String>();
    let log = format!("{}{LOADER_LOG}{}", steps(0..50), steps(50..52));
    let page = triage(&lab, &["--format", "html", "-"]).stdin(log).succeeds().stdout;
    let found = in_chromium(&lab, &page, &[]);
    assert_eq!(found["marked"], json!([LOADER_LOG.trim_end()]));
    assert_eq!(found["context"], json!(["step 46", "step 47", "step 48", "step 49", "step 50", "step 51"]));
}

#[test]
fn a_recorded_crash_is_shown_in_its_log_too() {
    let lab = Lab::new();
    build(&lab, "null", READ_NULL);
    run_script(&lab, &[], "echo last words >&2; ./null").fails();
    let page = triage(&lab, &["--format", "html"]).succeeds().stdout;
    let after = page.split_once(r#"<td class="text">last words</td></tr>"#).unwrap().1;
    assert!(after.trim_start().starts_with(r#"<tr class="marked">"#), "{after}");
}
