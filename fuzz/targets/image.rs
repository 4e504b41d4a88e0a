#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| nvcc_shim_fuzz::image(data));
