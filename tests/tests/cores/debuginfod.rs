//! Debian's debuginfod server, on the loopback of a namespace of its own.

use fabtrace_tests::{Lab, built};
use serde_json::Value;

use crate::{DIES, answer, kernel_core, report_on, warnings};

/// The server is ready once it has indexed the last of its files.
const SERVE_AND_TRIAGE: &str = r#"
    env -u DEBUGINFOD_URLS debuginfod -p 8002 -d :memory: -F served >server.log 2>&1 &
    id=$(readelf -n served/dies | sed -n 's/.*Build ID: //p')
    for file in executable debuginfo; do
        until curl -sf -o /dev/null "http://127.0.0.1:8002/buildid/$id/$file"; do kill -0 $!; sleep 0.05; done
    done
    "$0" triage --format json dump
"#;

fn triage_in_namespace(lab: &Lab, script: &str, urls: &str) -> Value {
    let job = lab.isolated("bash").args(["-ec", script]).arg(built("fabtrace"));
    let job = job.env("DEBUGINFOD_CACHE_PATH", lab.path("cache")).env("no_proxy", "127.0.0.1");
    job.env("DEBUGINFOD_URLS", urls).succeeds().json()
}

#[test]
#[ignore = "needs the kernel's cores"]
fn the_program_and_its_debug_file_come_from_the_users_server_and_stay_in_the_cache() {
    let lab = Lab::new();
    let core = kernel_core(&lab, &lab.compile(DIES, &[]), &["divide"]);
    let expected = report_on(&lab, &core);
    lab.shell(
        "mkdir served; objcopy --only-keep-debug dies served/dies.debug; strip -o served/dies dies; rm dies",
    );

    let unasked = triage_in_namespace(&lab, SERVE_AND_TRIAGE, "");
    assert!(unasked["verdict"]["facts"]["function"].is_null() && !lab.path("cache").exists());

    let report = triage_in_namespace(
        &lab,
        SERVE_AND_TRIAGE,
        "http://me:hunter2@127.0.0.1:8001 http://127.0.0.1:8002/",
    );
    assert_eq!(answer(&report), answer(&expected));
    let warned = warnings(&report);
    assert!(warned.matches("gave up on the debuginfod server 127.0.0.1:8001").count() == 1, "{warned}");
    assert!(!warned.contains("hunter2") && !warned.contains("not found"), "{warned}");

    let offline = triage_in_namespace(&lab, r#""$0" triage --format json dump"#, "http://127.0.0.1:8002");
    assert_eq!(answer(&offline), answer(&expected));
}
