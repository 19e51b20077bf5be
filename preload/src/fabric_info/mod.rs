//! What a caller asks of `fi_getinfo`, and why nothing met it.

pub mod hints;
pub mod unmet;
