#![no_main]

use fabtrace_fuzz::log::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |bytes: &[u8]| (TARGET.check)(bytes));
