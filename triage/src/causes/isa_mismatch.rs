//! Code uses an instruction that this CPU lacks.

use fabtrace_record::owner::Owner;
use fabtrace_record::{FaultKind, Frame, Signal};

use super::advice::{blames, on_program, plain_transport, rerun_under_fabtrace};
use super::crash::{APPLICATION, library};
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct IsaMismatch;

impl Reasoning for IsaMismatch {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        if !crash.is(FaultKind::MissingIsa) && !crash.is_only(Signal::ILL) {
            return None;
        }
        if !crash.is(FaultKind::MissingIsa) && crash.is_in_patched_code() {
            return None;
        }
        // The instruction belongs to the file that holds it, even if that is the C library or a BLAS.
        let top = crash.record.stack.first();
        let culprit = top.and_then(library).or_else(|| crash.culprit());
        let who = culprit.as_deref().filter(|name| *name != APPLICATION).unwrap_or("the program");
        let host = crash.record.process.host.as_deref();
        let cpu = host.map_or("this CPU".to_owned(), |host| format!("the CPU of {host}"));
        let isa = crash.fault.isa.clone().unwrap_or_default();
        let names = |list: &[String]| list.join(" and ").to_uppercase();
        let (confidence, summary) = if !isa.disabled.is_empty() {
            let disabled = names(&isa.disabled);
            (
                Confidence::High,
                format!("{who} uses {disabled}, which {cpu} has but its operating system has left off"),
            )
        } else if !isa.missing.is_empty() {
            (Confidence::High, format!("{who} uses {}, which {cpu} lacks", names(&isa.missing)))
        } else if case.setup.is_under_valgrind && isa.needs.iter().any(|name| name.starts_with("avx512")) {
            (
                Confidence::High,
                format!("{who} uses {}, which Valgrind cannot run on any CPU", names(&isa.needs)),
            )
        } else if !isa.needs.is_empty() {
            (Confidence::High, format!("{who} uses {}, which {cpu} refused to run", names(&isa.needs)))
        } else {
            // A Fortran program stops with a message where a C++ one would reach a trap.
            let is_sure =
                crash.is(FaultKind::MissingIsa) || top.is_some_and(is_tuned_library) || crash.is_in_fortran();
            let confidence = if is_sure { Confidence::High } else { Confidence::Medium };
            (confidence, format!("{who} holds an instruction that {cpu} cannot run"))
        };
        Some(Finding { culprit, ..crash.finding(Cause::IsaMismatch, confidence, summary) })
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        // An image is built on one machine and run on others.
        let moved = || case.remark(Remark::DependsOnCpu).or_else(|| case.remark(Remark::InContainer));
        case.flag(&["-march=", "-x", "-mavx"]).or_else(moved).cloned()
    }

    /// Apple's Arm processors report a floating-point trap as an illegal instruction.
    fn is_in_doubt(&self, finding: &Finding, case: &Case) -> bool {
        finding.facts.instruction.is_none()
            && finding.culprit.as_deref() == Some(APPLICATION)
            && case.traps().is_some()
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        if setup.is_under_valgrind && finding.facts.missing_isa.is_empty() {
            return vec![Remedy::new(
                "For Valgrind, build the program and its libraries without AVX-512 and -march=native. Or look \
                 for memory errors with `-fsanitize=address`, which runs on the real CPU.",
            )];
        }
        let mut remedies = Vec::new();
        let is_in_provider = blames(finding, &["psm", "libfabric", "-fi."]);
        if is_in_provider && matches!(setup.mpi, Some(Mpi::OpenMpi) | None) {
            let text = "With Open MPI, keep the job out of libfabric and PSM. FI_PROVIDER is not enough: \
                        a hidden provider's start-up code still runs.";
            remedies.push(
                Remedy::new(text).set("OMPI_MCA_mtl", "^ofi,psm,psm2").set("OMPI_MCA_btl", "^ofi,usnic"),
            );
        } else if blames(finding, &["libuc"]) {
            remedies.push(plain_transport("Keep the job on transports that run on any CPU.", setup));
        } else if blames(finding, &["mca_op_avx"]) {
            remedies.push(Remedy::new("Turn off Open MPI's vector reductions.").set("OMPI_MCA_op", "^avx"));
        }
        let who = finding.culprit.as_deref().filter(|name| *name != APPLICATION);
        remedies.push(Remedy::new(format!(
            "Build {} for the oldest CPU that will run it, with an explicit -march (such as x86-64-v2 or armv8-a) and \
             without -march=native or -xHost, or install such a build.",
            who.unwrap_or("the program and its libraries")
        )));
        remedies.push(Remedy::new(match finding.facts.missing_isa.as_slice() {
            [] => "Or run on nodes with the CPU that it was built on.".to_owned(),
            missing => format!("Or run on nodes whose /proc/cpuinfo lists {}.", missing.join(" and ")),
        }));
        let check = Remedy::new(
            "On a compute node, `fabtrace check PROGRAM` lists the code that its CPU cannot run.",
        );
        remedies.push(on_program(check, "fabtrace check", setup));
        // The instruction may lie in a provider that the job can do without.
        remedies.extend((finding.culprit.is_none() && !setup.is_under_run).then(rerun_under_fabtrace));
        remedies
    }
}

/// Compilers put traps into applications and their libraries, and the C library picks its code by the CPU.
/// These are often built for one CPU, and hardly ever reach a trap.
fn is_tuned_library(frame: &Frame) -> bool {
    const NUMERICAL: [&str; 11] =
        ["blas", "lapack", "blis", "mkl", "fftw", "libsci", "libgmp", "xsmm", "svml", "libimf", "elpa"];
    let function = frame.function.as_deref().unwrap_or_default();
    ["avx", "svml"].iter().any(|part| function.contains(part))
        || library(frame).is_some_and(|name| {
            Owner::of(frame) == Some(Owner::Communication) || NUMERICAL.iter().any(|part| name.contains(part))
        })
}
