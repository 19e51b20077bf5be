#![no_main]

use fabtrace_fuzz::wire::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |bytes: &[u8]| (TARGET.check)(bytes));
