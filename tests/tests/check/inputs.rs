use std::fs;

use fabtrace_tests::Lab;

use crate::{Report, SYSTEM, build, check, write};

#[test]
fn what_cannot_be_checked_gets_a_message_and_status_2() {
    let lab = Lab::new();
    let whole = fs::read(build(&lab, "choice.c", "whole", "")).unwrap();
    build(&lab, "choice.c", "object", "-c");
    let for_machine = |machine: u8| [&whole[..18], &[machine], &whole[19..]].concat();
    write(&lab, "text", "hello\n");
    write(&lab, "script", "#!/bin/sh\n");
    write(&lab, "empty", "");
    write(&lab, "stump", &whole[..40]);
    write(&lab, "half", &whole[..whole.len() / 2]);
    write(&lab, "arm", for_machine(183));
    lab.command("mkfifo").arg("pipe").succeeds();
    for (arguments, message) in [
        ("text", "text is not an ELF file"),
        ("script", "is a script"),
        ("empty", "is empty"),
        ("stump", "is cut short"),
        ("half", "is cut short"),
        ("arm", "is for AArch64"),
        ("object", "is an object file"),
        ("pipe", "not a regular file"),
        ("tmp", "not a regular file"),
        ("absent", "No such file"),
        ("--cpu pentium9 whole", "The names are: x86-64, x86-64-v2"),
        ("--cpu text whole", "neither an x86-64 cpuinfo"),
        ("--cc absent-cc", "no such command"),
        ("--cpu haswell --cc false", "an empty C program fails"),
    ] {
        let outcome = lab.fabtrace().arg("check").args(arguments.split(' ')).run();
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""), "{arguments}");
        assert!(outcome.stderr.contains(message), "{arguments}: {}", outcome.stderr);
    }
}

#[test]
fn damaged_files_never_panic() {
    let lab = Lab::new();
    let flags = "-O2 -shared -fPIC -nostdlib -DLIBRARY -DPOINTER -Wl,-z,noseparate-code,-z,norelro";
    let whole = fs::read(build(&lab, "choice.c", "whole", flags)).unwrap();
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize
    };
    for round in 0..200 {
        let mut bytes = whole.clone();
        for _ in 0..1 + round % 12 {
            let start = random() % (whole.len() - 8);
            bytes[start..start + [1, 8][random() % 2]].fill([0, 0xff, 0x7f, random() as u8][random() % 4]);
        }
        let outcome =
            lab.fabtrace().args(["check", "--cpu", "nehalem"]).arg(write(&lab, "damaged", bytes)).run();
        assert!(matches!(outcome.status.code(), Some(0..=2)), "round {round}: {}", outcome.stderr);
    }
}

#[test]
fn the_file_is_never_run_even_if_it_is_a_provider() {
    let lab = Lab::new();
    let program = build(&lab, "marks.c", "marks", "");
    let provider = build(&lab, "marks.c", "libmarks-fi.so", "-shared -fPIC -Wl,--no-as-needed -lfabric");
    for file in [&program, &provider] {
        Report::of(check(&lab).env("FI_PROVIDER_PATH", lab.path("")).arg(file)).passes();
    }
    assert!(!lab.path("it-ran").exists());
    lab.command(program).succeeds();
    assert!(lab.path("it-ran").exists());
}

#[test]
fn every_format_shows_the_failure_and_the_checks() {
    let lab = Lab::new();
    let odd = write(
        &lab,
        "lib<b>\x1b[2J.so",
        fs::read(build(&lab, "choice.c", "plain.so", "-shared -fPIC -DLIBRARY -DALWAYS")).unwrap(),
    );
    for format in ["text", "markdown", "junit", "html"] {
        let with = |file: &std::path::Path| {
            lab.fabtrace().args(["check", "--cpu", "sandybridge", "--format", format]).arg(file).fails()
        };
        let outcome = with(format!("{SYSTEM}/libpsm2.so.2").as_ref());
        for words in ["isa-mismatch", "libpsm2.so.2 needs AVX2", "names another machine"] {
            assert!(outcome.stdout.contains(words), "{format}: {}", outcome.stdout);
        }
        assert_eq!(outcome.stderr, "", "progress is for a terminal");
        let shown = with(&odd).stdout;
        assert!(
            !shown.contains('\x1b')
                && (format == "text" || format == "markdown" || !shown.contains("lib<b>")),
            "{format}"
        );
    }
}

#[test]
fn progress_shows_on_a_terminal() {
    let lab = Lab::new();
    let command = format!(
        "{} check --cpu haswell {SYSTEM}/libmpich.so.12 >report",
        fabtrace_tests::built("fabtrace").display()
    );
    let on_terminal =
        lab.command("script").env("TERM", "xterm").args(["-qec", &command, "/dev/null"]).succeeds();
    assert!(on_terminal.stdout.contains("checking"), "{}", on_terminal.stdout);
}
