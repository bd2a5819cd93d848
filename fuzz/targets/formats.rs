#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sideband_fuzz::formats::all(input));
