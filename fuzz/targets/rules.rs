#![no_main]

use fabtrace_fuzz::rules::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |bytes: &[u8]| (TARGET.check)(bytes));
