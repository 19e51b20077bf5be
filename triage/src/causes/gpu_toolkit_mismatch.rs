//! GPU toolkit, driver, compiler or architecture versions disagree.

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
        if !is_named && !matches!(finding.cause, Cause::CompilerBug | Cause::Unknown) {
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
        let blamed = setting.filter(|_| {
            by_compiler.is_some() || is_read && is_named && by_driver.is_none() && is_from_build(finding)
        });
        let (host, conflict) =
            if by_compiler.is_some() { (compiler, by_compiler) } else { (driver, by_driver) };
        if conflict.is_none() && blamed.is_none() {
            return None;
        }
        let mut finding = if is_named {
            finding.clone()
        } else {
            finding.clone().recast(Cause::GpuToolkitMismatch, Confidence::Low, "")
        };
        if let Some(conflict) = conflict {
            finding.confidence = if blamed.is_some() && is_from_build(&finding) {
                Confidence::High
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

/// Whether the evidence is a compiler's own complaint.
fn is_from_build(finding: &Finding) -> bool {
    finding
        .evidence
        .iter()
        .any(|quote| ["LLVM", "nvvm", "ompil"].iter().any(|word| quote.text.contains(word)))
}
