#![no_main]

use fabtrace_fuzz::core::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |bytes: &[u8]| (TARGET.check)(bytes));

// A core is mostly zeros, and an insertion would move all its segments. So edit a busy spot, in place.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, _most: usize, seed: u32| {
    let spot = fabtrace_fuzz::core::busy_spot(&bytes[..size], seed);
    if seed.is_multiple_of(101) {
        return spot.end;
    }
    if !spot.is_empty() {
        libfuzzer_sys::fuzzer_mutate(&mut bytes[spot.clone()], spot.len(), spot.len());
    }
    size
});
