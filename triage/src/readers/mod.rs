//! Readers turn inputs into evidence. They know formats, and no causes.

pub mod record;
pub mod text;
