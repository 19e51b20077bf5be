//! GPU toolkit, driver, compiler or architecture versions disagree.

use fabtrace_record::Signal;

use super::advice::as_rank;
use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Gpu, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::versions::{Product, Release};

pub struct GpuToolkitMismatch;

impl Reasoning for GpuToolkitMismatch {
    /// Names the versions that disagree, and the variable that brought them together.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        let is_named = finding.cause == Cause::GpuToolkitMismatch;
        let is_open = finding.cause == Cause::Unknown && finding.facts.signal != Some(Signal::KILL);
        if !is_named && !is_open && finding.cause != Cause::CompilerBug {
            return None;
        }
        let latest = |product| case.releases().find(|(release, _)| release.product == product);
        let compiler = latest(Product::Nvhpc);
        let variable = compiler.as_ref().map_or(Some("CUDA_HOME"), |(release, _)| release.toolkit_variable());
        // Build scripts hand CUDA_HOME on to a compiler that reads another variable.
        let mut names = variable.into_iter().chain(["CUDA_HOME"]).filter(|_| compiler.is_some());
        let setting = names.find_map(|name| Some((name, case.variable(name)?)));
        let is_read = setting.is_some_and(|(name, _)| Some(name) == variable);
        let chosen = setting.and_then(|(_, (_, quote))| {
            case.releases().find(|(release, line)| release.product == Product::Cuda && *line == quote)
        });
        let toolkit = chosen.or_else(|| latest(Product::Cuda));
        let conflict = |host: Option<&(Release, _)>| host?.0.conflict_with(&toolkit.as_ref()?.0);
        let driver = latest(Product::NvidiaDriver);
        let (by_compiler, by_driver) = (conflict(compiler.as_ref()), conflict(driver.as_ref()));
        let is_unlisted = compiler.as_ref().is_some_and(|(release, _)| release.is_past_limits());
        let may_conflict = is_read && is_named
            || is_unlisted && (is_named || finding.suspects.contains(&Cause::GpuToolkitMismatch));
        let blamed = setting.filter(|_| {
            by_compiler.is_some() || may_conflict && by_driver.is_none() && is_from_build(finding)
        });
        let (host, conflict) =
            if by_compiler.is_some() { (compiler, by_compiler) } else { (driver, by_driver) };
        if conflict.is_none() && blamed.is_none() {
            return None;
        }
        let mut finding = if is_named {
            finding.clone()
        } else {
            finding.clone().recast(Cause::GpuToolkitMismatch, Confidence::Low, &finding.summary)
        };
        if let Some(conflict) = conflict {
            finding.confidence = if blamed.is_some() && is_from_build(&finding) {
                Confidence::High
            } else if is_open {
                // Modules that disagree are loaded beside many a failure that has nothing to do with them.
                Confidence::Low
            } else {
                finding.confidence.raised()
            };
            finding.summary = conflict.summary;
            finding.remedies.insert(0, Remedy::new(conflict.remedy));
            finding.evidence.extend(host.into_iter().chain(toolkit).map(|(_, quote)| quote.clone()));
        }
        if let Some((name, (_, quote))) = blamed {
            let effect = if is_read {
                "makes the compiler use another CUDA than its own"
            } else {
                "points to another CUDA than the compiler's own"
            };
            finding.summary = format!("{name} {effect}: {}", finding.summary);
            finding.culprit = Some(name.to_owned());
            finding.remedies.retain(|remedy| remedy.unset.is_empty());
            let remedy = Remedy::new("Let the compiler use the CUDA that it came with.").unset(name);
            finding.remedies.insert(0, variable.filter(|_| !is_read).into_iter().fold(remedy, Remedy::unset));
            finding.evidence.push(quote.clone());
        }
        Some(finding)
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        if finding.remedies.len() > 1 {
            return Vec::new();
        }
        let query = match setup.toolkit() {
            Gpu::Rocm => "sh -c 'rocminfo | grep gfx'",
            Gpu::Cuda => "nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv",
        };
        let text = "Build for the GPU's architecture, with a toolkit that both the driver and the compiler support, \
                    and load the same one to run. This shows the GPU:";
        vec![Remedy::new(text).run(as_rank(query, setup))]
    }
}

/// Whether the finding rests on a compiler's own complaint.
fn is_from_build(finding: &Finding) -> bool {
    let mut texts = finding.evidence.iter().map(|quote| &quote.text).chain([&finding.summary]);
    texts.any(|text| ["LLVM", "nvvm", "ompil"].iter().any(|word| text.contains(word)))
}
