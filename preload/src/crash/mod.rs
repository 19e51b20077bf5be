//! Writes down how the process ended. Everything here may be called from a signal handler.

pub mod capture;
mod ending;
pub mod identity;
mod inquiry;
mod maps;
pub mod output;
mod report;
mod state;

pub use self::capture::{outline, renew_outline};
pub use self::ending::{may_have_outlived_ranks, note_clean_end, note_stop, report_ending, report_vanished};
pub use self::inquiry::{is_abort, may_be_handling, only_reports};
pub use self::maps::mapping_at;
pub use self::report::{report, report_deadline, wait_for_other_ranks};
pub use self::state::{announce_death, diversion, divert_to, is_unreported, wait_for_dying_thread};
