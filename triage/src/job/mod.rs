//! The job as a whole: which ranks ended how, which failed first, and what sets those apart.

pub mod ranges;
