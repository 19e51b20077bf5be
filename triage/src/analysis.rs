//! From inputs to a report: the steps that `triage` and `run` share.

use crate::evidence::Evidence;
use crate::readers::{self, Input, Options};
use crate::report::Report;
use crate::report::details::Details;
use crate::{symbols, verdict};

pub struct Analysis<'a> {
    options: &'a Options,
    pub evidence: Evidence,
    /// The inputs that could not be read, each with the reason.
    pub problems: Vec<String>,
    inputs_read: usize,
}

impl<'a> Analysis<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, evidence: Evidence::default(), problems: Vec::new(), inputs_read: 0 }
    }

    pub fn read(&mut self, input: &Input) {
        let result = readers::read(input, self.options, &mut self.evidence);
        self.count(&input.name(), result);
    }

    pub fn read_text(&mut self, source: &str, text: &[u8]) {
        let result = readers::read_text(source, text, self.options, &mut self.evidence);
        self.count(source, result);
    }

    fn count(&mut self, source: &str, result: anyhow::Result<()>) {
        match result {
            Ok(()) => self.inputs_read += 1,
            Err(error) => self.problems.push(format!("{source}: {error:#}")),
        }
    }

    /// `None` if nothing could be read. Given the inputs `for_page`, it has the details that only the page shows.
    pub fn report(mut self, warnings: Vec<String>, for_page: Option<&[Input]>) -> Option<Report> {
        if self.inputs_read == 0 && self.evidence.witnesses.is_empty() && self.evidence.messages.is_empty() {
            return None;
        }
        self.evidence.warnings.splice(0..0, warnings.into_iter().chain(self.problems));
        symbols::name_frames(&mut self.evidence, &self.options.search);
        symbols::name_callers(&mut self.evidence, &self.options.search, |call| {
            call.failed && call.call != "dlopen"
        });
        symbols::name_producers(&mut self.evidence, &self.options.search);
        readers::core::complete(&mut self.evidence);
        let diagnosis = verdict::diagnose(&self.evidence);
        let details =
            |inputs| Details::gather(&diagnosis.verdict, &self.evidence, inputs, &self.options.search);
        let details = for_page.map(details).unwrap_or_default();
        Some(Report::new(diagnosis, &self.evidence, details))
    }
}
