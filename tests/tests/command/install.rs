use std::fs;

use fabtrace_tests::{Lab, built, project};

use crate::{READ_NULL, build};

fn packaging(lab: &Lab, script: &str) -> fabtrace_tests::Job {
    lab.command(project("packaging").join(script))
}

#[test]
fn both_packages_work_wherever_they_are_unpacked() {
    let lab = Lab::new();
    build(&lab, "null", READ_NULL);
    let glibc = lab.command("getconf").arg("GNU_LIBC_VERSION").succeeds().stdout;
    let build = built("fabtrace").parent().unwrap().to_owned();
    packaging(&lab, "pack").arg(build).arg(glibc.split_whitespace().nth(1).unwrap()).arg("out").succeeds();
    let unpack = "mkdir tar && tar -xf out/*.tar.gz -C tar --strip-components=1 && dpkg-deb -x out/*.deb deb";
    lab.command("sh").args(["-c", unpack]).succeeds();

    for prefix in ["tar", "deb/usr"].map(|prefix| lab.path(prefix).canonicalize().unwrap()) {
        let fabtrace = || lab.command(prefix.join("bin/fabtrace"));
        assert_eq!(
            fabtrace().arg("lib").succeeds().stdout,
            format!("{}/lib/fabtrace/libfabtrace.so\n", prefix.display())
        );
        assert!(fabtrace().args(["run", "./null"]).fails().stderr.contains("fabtrace: memory-fault"));
    }

    let manual = fs::read_to_string(lab.path("tar/share/man/man1/fabtrace-triage.1")).unwrap();
    assert!(manual.contains(r"\-\-redact"), "{manual}");
    let session = "source /usr/share/modules/init/bash; module use tar/share/modulefiles; module load fabtrace
                   fabtrace lib
                   source tar/share/bash-completion/completions/fabtrace
                   COMP_WORDS=(fabtrace explain dead) COMP_CWORD=2; _fabtrace_or_command fabtrace dead explain; echo ${COMPREPLY[*]}
                   COMP_WORDS=(fabtrace run mkfi) COMP_CWORD=2; _fabtrace_or_command fabtrace mkfi run; echo $COMPREPLY
                   zsh -n tar/share/zsh/site-functions/_fabtrace && ! grep -rw probe tar/share/{bash-completion,zsh,fish} &&
                   fish -c 'source tar/share/fish/*/fabtrace.fish; complete -C \"fabtrace explain dead\"'";
    let output = lab.command("bash").args(["-c", session]).succeeds().stdout;
    assert!(output.ends_with("/tar/lib/fabtrace/libfabtrace.so\ndeadlock\nmkfifo\ndeadlock\n"), "{output}");
}

#[test]
fn a_file_that_needs_a_newer_glibc_is_refused() {
    let lab = Lab::new();
    // Since glibc 2.34, every program needs that version to start.
    build(&lab, "null", READ_NULL);
    packaging(&lab, "check-glibc").args(["2.34", "null"]).succeeds();
    let refusal = packaging(&lab, "check-glibc").args(["2.28", "null"]).fails().stderr;
    assert!(refusal.contains("null needs glibc 2.34,"), "{refusal}");
}
