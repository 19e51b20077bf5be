//! Cores from gdb, qemu and systemd, cut ones, and those of other architectures.

use std::fs;
use std::path::{Path, PathBuf};

use fabtrace_tests::Lab;
use serde_json::json;

use crate::{DIES, ENDINGS, answer, core_of, dumping, functions, kernel_core, report_on, triage, warnings};

fn gdbs_core(lab: &Lab, program: &Path, commands: &[&str]) -> PathBuf {
    let commands = commands.iter().chain(&["gcore dump"]).flat_map(|command| ["-ex", command]);
    lab.command("gdb").args(["-nx", "-batch", "--readnever"]).args(commands).arg(program).succeeds();
    lab.path("dump")
}

fn qemus_core(lab: &Lab, cpu: &str, program: &Path, arguments: &[&str]) -> PathBuf {
    core_of(lab, dumping(lab).args(["qemu-x86_64", "-cpu", cpu]).arg(program).args(arguments), "qemu_")
}

#[test]
#[ignore = "needs the kernel's cores"]
fn gdbs_core_gives_the_kernels_answer() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &[]);
    for fault in ["sse", "xop", "write"] {
        let expected = report_on(&lab, &kernel_core(&lab, &program, &[fault]));
        let report = report_on(&lab, &gdbs_core(&lab, &program, &[&format!("run {fault}")]));
        assert_eq!(answer(&report), answer(&expected), "{fault}");
    }
}

#[test]
fn a_snapshot_shows_the_fault_of_a_stuck_handler_and_none_in_a_healthy_process() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &[]);
    let stuck = ["handle SIGFPE nostop pass", "break give_up", "run divide hang"];
    assert_eq!(report_on(&lab, &gdbs_core(&lab, &program, &stuck))["verdict"]["cause"], "integer-divide");

    let verdict = &report_on(&lab, &gdbs_core(&lab, &program, &["break fail", "run write"]))["verdict"];
    assert!(verdict["cause"] == "unknown" && verdict["facts"]["signal"].is_null(), "{verdict}");
}

#[test]
fn an_older_gdbs_snapshot_is_known_without_its_note() {
    const NOTE: &[u8] = b"\0\0\0\xffGDB\0";
    let lab = Lab::new();
    let core = gdbs_core(&lab, &lab.compile(DIES, &[]), &["break fail", "run write"]);
    let mut bytes = fs::read(&core).unwrap();
    let at = bytes.windows(NOTE.len()).position(|window| window == NOTE).unwrap();
    bytes[at..][..NOTE.len()].fill(0);
    fs::write(&core, bytes).unwrap();
    let verdict = &report_on(&lab, &core)["verdict"];
    assert!(verdict["cause"] == "unknown" && verdict["facts"]["signal"].is_null(), "{verdict}");
}

#[test]
#[ignore = "needs the kernel's cores"]
fn qemus_own_core_does_not_hide_its_guests() {
    let lab = Lab::new();
    qemus_core(&lab, "SandyBridge", &lab.compile(DIES, &[]), &["avx2"]);
    lab.take_core("core", "own");
    let report = triage(&lab).args(["own", "dump"]).succeeds().json();
    assert_eq!(report["verdict"]["cause"], "isa-mismatch");
    assert!(warnings(&report).contains("own: left out, since it is qemu's own core"), "{report}");
    assert_eq!(report_on(&lab, &lab.path("own"))["verdict"]["cause"], "unknown");
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_signal_that_a_process_sends_itself_is_its_own_on_any_thread() {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/handlers.c", &["-pthread", "-w"]);
    let report = report_on(&lab, &kernel_core(&lab, &program, &["kills_itself_on_another_thread"]));
    lab.command(&program).arg("kills_itself_on_another_thread").preloaded().fails();
    assert_eq!(report["verdict"]["cause"], lab.triage()["verdict"]["cause"], "{report}");
}

#[test]
#[ignore = "needs the kernel's cores"]
fn the_limit_on_file_size_is_not_the_programs_own_stop() {
    let lab = Lab::new();
    let job = dumping(&lab).args(
        "prlimit --fsize=100000000 dd if=/dev/zero of=large bs=1 count=1 seek=200M conv=notrunc".split(' '),
    );
    assert_eq!(report_on(&lab, &core_of(&lab, job, "core"))["verdict"]["cause"], "resource-limit");
}

#[test]
fn the_cpu_is_the_one_that_crashed_not_the_readers() {
    let lab = Lab::new();
    // Without separate code, qemu leaves even the program's header out of the core.
    for flags in [&[][..], &["-Wl,-z,noseparate-code"], &["-static"]] {
        let program = lab.compile(DIES, flags);
        for handler in ["none", "reraise", "abort-info"] {
            let report = report_on(&lab, &qemus_core(&lab, "SandyBridge", &program, &["avx2", handler]));
            let facts = &report["verdict"]["facts"];
            assert_eq!(
                [&facts["missing_isa"], &facts["function"]],
                [&json!(["avx2"]), &json!("fail")],
                "{flags:?} {handler}"
            );
            assert!(report["verdict"]["evidence"].to_string().contains("Intel family 6 model 42"));
            assert!(functions(&report["stack"]).contains(&"__libc_start_main"), "{flags:?} {handler}");
        }
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn qemus_core_has_no_account_of_the_signal_yet_gives_the_kernels_answer() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &[]);
    for fault in ["write", "divide", "assert"] {
        let expected = report_on(&lab, &kernel_core(&lab, &program, &[fault]));
        let report = report_on(&lab, &qemus_core(&lab, "Nehalem", &program, &[fault]));
        assert_eq!(report["verdict"]["summary"], expected["verdict"]["summary"]);
        assert_eq!(answer(&report), answer(&expected));
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn without_glibcs_table_the_cpu_comes_from_a_record_or_is_unknown() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &[]);
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let core =
        core_of(&lab, dumping(&lab).arg(&program).arg("xop").env("SLURMD_NODENAME", host.trim()), "core");
    // Each copy of the CPU's signature goes, as if the C library were another.
    let signature = std::arch::x86_64::__cpuid(1).eax.to_le_bytes();
    let mut bytes = fs::read(&core).unwrap();
    bytes.as_chunks_mut().0.iter_mut().filter(|word| **word == signature).for_each(|word| *word = [0; 4]);
    fs::write(&core, bytes).unwrap();

    let alone = report_on(&lab, &core);
    assert!(
        alone["verdict"]["facts"]["missing_isa"].is_null() && warnings(&alone).contains("the CPU is unknown"),
        "{alone}"
    );

    lab.command(&program).arg("sent").preloaded().fails();
    let joined = triage(&lab).args(["dump", "fabtrace-records"]).succeeds().json();
    assert_eq!(
        (&joined["verdict"]["facts"]["missing_isa"], warnings(&joined)),
        (&json!(["xop"]), String::new())
    );
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_compressed_or_piped_core_reads_as_the_plain_one() {
    let lab = Lab::new();
    let core = kernel_core(&lab, &lab.compile(DIES, &[]), &["sse", "reraise"]);
    let expected = report_on(&lab, &core);
    let in_two_frames = "(head -c 100000 | zstd; tail -c +100001 dump | zstd)";
    for compressor in ["zstd", "lz4", "lz4 -BD -B4", "xz -0", "gzip -1", in_two_frames] {
        lab.shell(&format!("{compressor} <dump >packed"));
        let report = report_on(&lab, &lab.path("packed"));
        assert_eq!(
            (answer(&report), &report["stack"], warnings(&report)),
            (answer(&expected), &expected["stack"], String::new()),
            "{compressor}"
        );
    }
    let piped = triage(&lab).arg("-").stdin(fs::read(core).unwrap()).succeeds().json();
    assert_eq!(piped["stack"], expected["stack"]);
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_cut_core_gives_what_it_can_and_says_what_is_lost() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &[]);
    let core = core_of(&lab, lab.command("prlimit").arg("--core=65536").arg(&program).arg("sse"), "core");
    let report = report_on(&lab, &core);
    let verdict = &report["verdict"];
    assert_eq!([&verdict["cause"], &verdict["facts"]["function"]], ["fp-exception", "fail"]);
    assert!(
        warnings(&report).contains("the core is cut at") && warnings(&report).contains("without the stack"),
        "{report}"
    );

    kernel_core(&lab, &program, &["sse"]);
    lab.shell("gzip <dump | head -c -1000 >packed");
    let report = report_on(&lab, &lab.path("packed"));
    assert!(
        report["verdict"]["cause"] == "fp-exception" && warnings(&report).contains("the core is cut at"),
        "{report}"
    );

    for (length, words) in [(30, "within its headers"), (1500, "is cut")] {
        lab.shell(&format!("head -c {length} dump >stump"));
        let outcome = triage(&lab).arg("stump").run();
        assert!(outcome.status.code() == Some(2) && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_filtered_core_says_what_it_lacks() {
    let lab = Lab::new();
    let core = kernel_core(&lab, &lab.compile(ENDINGS, &["-pthread", "-w"]), &["dumps_no_memory"]);
    let report = report_on(&lab, &core);
    assert!(
        report["verdict"]["cause"] == "memory-fault" && warnings(&report).contains("coredump_filter"),
        "{report}"
    );
}

#[test]
fn another_architectures_core_is_refused_by_name() {
    const EM_AARCH64: u16 = 183;
    const HEADERS: u64 = 120;
    // A whole program: an ELF header, one segment, and a word of zeros, which is no instruction.
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let identity =
        [&b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0"[..], &EM_AARCH64.to_le_bytes(), &[1, 0, 0, 0]]
            .concat();
    let header =
        [words(&[0x40_0000 + HEADERS, 64, 0]), vec![0, 0, 0, 0, 64, 0, 56, 0, 1, 0, 0, 0, 0, 0, 0, 0]]
            .concat();
    let segment = words(&[5 << 32 | 1, 0, 0x40_0000, 0x40_0000, HEADERS + 4, HEADERS + 4, 0x1_0000]);
    let lab = Lab::new();
    fs::write(lab.path("arm"), [identity, header, segment, vec![0; 4096]].concat()).unwrap();
    lab.shell("chmod +x arm");

    let core = core_of(&lab, dumping(&lab).args(["qemu-aarch64", "arm"]), "qemu_");
    let outcome = triage(&lab).arg(core).run();
    assert!(
        outcome.status.code() == Some(2) && outcome.stderr.contains("the core is from aarch64"),
        "{outcome:?}"
    );
}

#[test]
#[ignore = "needs the virtual machine"]
fn an_old_cpus_kernel_gives_cores_that_name_what_it_lacks() {
    let lab = Lab::new();
    lab.compile(DIES, &[]);
    let provider = lab.compile("samples/isa-mismatch-provider.c", &["-shared", "-fPIC", "-lpsm2"]);
    fs::rename(provider, lab.path("libprobe-fi.so")).unwrap();
    // libinfinipath's handler would exit, not dump core.
    let script = "ulimit -c unlimited
        IPATH_NO_BACKTRACE=1 PSM2_DEVICES=self,shm FI_PROVIDER_PATH=$PWD timeout 300 fi_info; mv core psm2
        ./dies avx2 reraise; mv core reraised
        ./dies avx2 abort; mv core aborted";
    lab.vm("SandyBridge", script).succeeds();
    for (core, culprit) in [("psm2", "libpsm2.so.2"), ("reraised", "application"), ("aborted", "application")]
    {
        let verdict = &report_on(&lab, &lab.path(core))["verdict"];
        assert_eq!([&verdict["cause"], &verdict["culprit"]], ["isa-mismatch", culprit], "{verdict}");
        assert_eq!(verdict["facts"]["missing_isa"], json!(["avx2"]), "{verdict}");
        assert_eq!(verdict["facts"]["call"].as_str(), (core == "psm2").then_some("fi_getinfo"));
    }
}
