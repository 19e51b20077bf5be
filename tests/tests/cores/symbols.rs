//! Names, inlined frames and lines, for the stacks of records and logs.

use fabtrace_tests::{Lab, project};
use serde_json::{Value, json};

use crate::{functions, triage, warnings};

const CPP: &str = "tests/programs/names.cpp";

fn crash(lab: &Lab) {
    lab.forget_records();
    lab.command(lab.path("names")).preloaded().fails();
}

/// Each of the innermost frames as `function:line`.
fn places(report: &Value, count: usize) -> Vec<String> {
    let frames = report["stack"].as_array().unwrap().iter().zip(functions(&report["stack"]));
    frames.take(count).map(|(frame, function)| format!("{function}:{}", frame["line"])).collect()
}

const CPP_PLACES: [&str; 3] = ["mesh::store:5", "mesh::Grid<int>::refine:12", "main:20"];

#[test]
fn cpp_has_its_inlined_frames_in_every_form_of_dwarf() {
    for flag in ["-gdwarf-5", "-gdwarf-4", "-gz=zlib", "-gdwarf64", "-no-pie", "-Wl,--build-id=none"] {
        let lab = Lab::new();
        lab.compile(CPP, &["-O1", flag]);
        crash(&lab);
        let report = lab.triage();
        assert_eq!(places(&report, 3), CPP_PLACES, "{flag}");
        assert_eq!(
            [&report["stack"][0]["found_by"], &report["stack"][0]["file"]],
            [&json!("inlined"), &json!(project(CPP))]
        );
    }
}

#[test]
fn fortran_and_rust_are_demangled() {
    let lab = Lab::new();
    lab.compile("tests/programs/names.f90", &[]);
    crash(&lab);
    assert_eq!(places(&lab.triage(), 3), ["ocean::advect:6", "step:13", "model:19"]);

    lab.command("rustc").args(["-g", "-o", "names"]).arg(project("tests/programs/names.rs")).succeeds();
    crash(&lab);
    let places = places(&lab.triage(), 12);
    assert!(
        places.windows(2).any(|pair| pair == ["names::solver::Step::diverge:8", "names::main:14"]),
        "{places:?}"
    );
}

#[test]
fn debug_files_are_found_wherever_packagers_put_them() {
    const SPLIT: &str = "objcopy --only-keep-debug --compress-debug-sections names names.debug; strip names";
    const BY_ID: &str = r#"id=$(readelf -n names | sed -n 's/.*Build ID: //p'); d=root/usr/lib/debug/.build-id/${id::2}
        mkdir -p $d; mv names.debug $d/${id:2}.debug"#;
    const LINK: &str = "objcopy --add-gnu-debuglink=names.debug names";
    const DWZ: &str = "cp names twin; mkdir root/dwz; dwz -m root/dwz/common -M /dwz/common names twin";
    for (flag, steps) in [
        ("-g", &[SPLIT, BY_ID][..]),
        ("-g", &[SPLIT, LINK]),
        (
            "-Wl,--build-id=none",
            &[SPLIT, LINK, "mkdir .debug; mv names.debug .debug; echo x | cat .debug/* - >names.debug"],
        ),
        (
            "-g",
            &[SPLIT, LINK, r#"mkdir -p "root/usr/lib/debug$PWD"; mv names.debug "root/usr/lib/debug$PWD""#],
        ),
        ("-g", &[DWZ, SPLIT, BY_ID]),
        ("-g", &["objcopy --compress-debug-sections=zstd names"]),
    ] {
        let lab = Lab::new();
        lab.compile(CPP, &["-O1", flag]);
        lab.shell(&format!("mkdir root; {}", steps.join("; ")));
        crash(&lab);
        let report = triage(&lab).args(["--sysroot", "root"]).succeeds().json();
        assert_eq!(places(&report, 3), CPP_PLACES, "{steps:?}");
    }
}

#[test]
fn without_dwarf_the_symbol_tables_give_names() {
    let mini_debug_info =
        "objcopy -g names mini; xz mini; strip names; objcopy --add-section .gnu_debugdata=mini.xz names";
    for (steps, expected) in [
        ("strip -g names", "mesh::Grid<int>::refine:null"),
        (mini_debug_info, "mesh::Grid<int>::refine:null"),
        ("strip names", "?:null"),
    ] {
        let lab = Lab::new();
        lab.compile(CPP, &["-O1"]);
        lab.shell(steps);
        crash(&lab);
        let report = lab.triage();
        assert_eq!((places(&report, 1), warnings(&report)), (vec![expected.to_owned()], String::new()));
    }
}

#[test]
fn a_rebuilt_program_lends_no_names_but_its_old_self_does() {
    for flag in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let lab = Lab::new();
        lab.compile(CPP, &["-O1", flag]);
        crash(&lab);
        lab.shell("mv names old");
        lab.compile(CPP, &["-O0", flag]);
        let report = lab.triage();
        assert_eq!(places(&report, 2), ["?:null", "?:null"]);
        assert!(warnings(&report).contains("rebuilt"), "{flag}");
        assert_eq!(places(&triage(&lab).args(["--exe", "old"]).succeeds().json(), 3), CPP_PLACES);
    }
}

#[test]
fn a_logs_frames_are_named_only_from_a_file_that_the_user_vouches_for() {
    let lab = Lab::new();
    let program = lab.compile(CPP, &["-O1"]);
    let log = lab.command(&program).preloaded().fails().stderr;
    assert_eq!(places(&lab.triage_text(&log), 1), ["?:null"]);
    let report = triage(&lab).args(["--exe", "names", "-"]).stdin(&log).succeeds().json();
    assert_eq!(places(&report, 2), CPP_PLACES[..2]);
}
