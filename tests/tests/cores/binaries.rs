//! Finding the binaries that a core leaves out.

use fabtrace_tests::Lab;

use crate::{DIES, answer, functions, kernel_core, report_on, triage, warnings};

#[test]
#[ignore = "needs the kernel's cores"]
fn a_program_that_is_gone_is_named_and_exe_brings_it_back() {
    for flags in [&[][..], &["-Wl,--build-id=none"]] {
        let lab = Lab::new();
        let core = kernel_core(&lab, &lab.compile(DIES, flags), &["sse", "reraise"]);
        let whole = report_on(&lab, &core);
        assert_eq!(whole["verdict"]["facts"]["function"], "fail");

        lab.shell("mv dies elsewhere");
        let without = report_on(&lab, &core);
        let (verdict, warned) = (&without["verdict"], warnings(&without));
        assert_eq!([&verdict["cause"], &verdict["facts"]["fp_exception"]], ["fp-exception", "invalid"]);
        assert!(verdict["facts"]["instruction"].is_null());
        assert!(warned.contains("not found on this machine") && warned.contains("/dies;"), "{warned}");

        for arguments in [&["--exe", "elsewhere", "dump"][..], &["elsewhere", "dump"]] {
            let with = triage(&lab).args(arguments).succeeds().json();
            assert_eq!((answer(&with), warnings(&with)), (answer(&whole), String::new()));
        }
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_rebuilt_program_is_not_believed_even_as_exe() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let lab = Lab::new();
        kernel_core(&lab, &lab.compile(DIES, &[build_id]), &["write"]);
        lab.compile(DIES, &[build_id, "-O2"]);
        for options in [&[][..], &["--exe", "dies"]] {
            let report = triage(&lab).args(options).arg("dump").succeeds().json();
            let facts = &report["verdict"]["facts"];
            assert!(
                facts["function"].is_null() && facts["instruction"].is_null(),
                "{build_id} {options:?}: {facts}"
            );
            assert!(warnings(&report).contains("rebuilt"), "{build_id} {options:?}");
        }
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_sysroot_stands_in_for_the_machine_with_its_links_kept_inside() {
    let lab = Lab::new();
    lab.shell("mkdir lib; cp \"$(gcc -print-file-name=libc.so.6)\" lib/; objcopy -R .note.gnu.build-id lib/libc.so.6",
    );
    let program = lab.compile(DIES, &[&format!("-Wl,-rpath,{}", lab.path("lib").display())]);
    let core = kernel_core(&lab, &program, &["assert"]);
    let whole = report_on(&lab, &core);
    assert_eq!(whole["verdict"]["facts"]["function"], "fail");

    lab.shell("mkdir -p root/opt \"root$PWD\"; mv lib root/opt/; ln -s /opt/lib \"root$PWD/lib\"; mv dies \"root$PWD\"",
    );
    assert!(warnings(&report_on(&lab, &core)).contains("lib/libc.so.6"));
    let report = triage(&lab).args(["--sysroot", "root", "dump"]).succeeds().json();
    assert_eq!((&report["stack"], warnings(&report)), (&whole["stack"], String::new()));
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_pipe_in_the_programs_place_is_not_opened() {
    let lab = Lab::new();
    let core = kernel_core(&lab, &lab.compile(DIES, &[]), &["write"]);
    lab.shell("rm dies; mkfifo dies");
    assert!(warnings(&report_on(&lab, &core)).contains("not found on this machine"));
}

#[test]
#[ignore = "needs the kernel's cores"]
fn stacks_unwind_however_the_program_was_linked() {
    let only_debug_frame = ["-O1", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"];
    for flags in [
        &["-static"][..],
        &["-static-pie"],
        &["-no-pie"],
        &["-Wl,-z,noseparate-code"],
        &["-fuse-ld=gold"],
        &only_debug_frame,
    ] {
        let lab = Lab::new();
        let report = report_on(&lab, &kernel_core(&lab, &lab.compile(DIES, flags), &["assert", "abort"]));
        let names = functions(&report["stack"]);
        assert!(
            names.ends_with(&["fail", "main", "__libc_start_call_main", "__libc_start_main", "_start"])
                || names.ends_with(&["fail", "main", "?", "__libc_start_main", "_start"]),
            "{flags:?}: {names:?}"
        );
        assert!(
            report["stack"].as_array().unwrap()[1..].iter().all(|frame| frame["found_by"] == "cfi"),
            "{flags:?}"
        );
        assert_eq!(report["verdict"]["facts"]["function"], "fail", "{flags:?}");
        assert!(report["verdict"]["summary"].as_str().unwrap().contains("`zero == 1' failed"), "{flags:?}");
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_core_without_elf_headers_is_read_by_its_files() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &[]);
    let expected = report_on(&lab, &kernel_core(&lab, &program, &["assert"]));
    let only_anonymous_memory = ["-c", "echo 3 >/proc/self/coredump_filter; exec ./dies assert"];
    let report = report_on(&lab, &kernel_core(&lab, "bash".as_ref(), &only_anonymous_memory));
    assert_eq!(
        (answer(&report), functions(&report["stack"])),
        (answer(&expected), functions(&expected["stack"]))
    );
}
