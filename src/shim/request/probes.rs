//! Configure probes that ask the CUDA runtime which GPUs there are.

use std::fs;

use crate::nvcc::Invocation;
use crate::os::as_path;
use crate::source::{is_identifier, tokens};

/// CMake itself, rapids-cmake and OpenCV compile these probes outside the usual directories.
const WELL_KNOWN: [&str; 5] = [
    "CMakeCUDACompilerABI.cu",
    "detect_cuda_compute_capabilities.cu",
    "detect_cuda_archs.cu",
    "eval_gpu_archs.cu",
    "OpenCVDetectCudaArch.cu",
];

/// How many GPUs a probe asks about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QueriedGpus {
    All,
    TheFirst,
}

/// Returns which GPUs the source asks the CUDA runtime for, if it is a probe that the shim can answer in full.
pub fn asks_for_gpus(call: &Invocation) -> Option<QueriedGpus> {
    let path = as_path(call.sources.first()?);
    if !(call.is_probe() || WELL_KNOWN.iter().any(|name| path.ends_with(name))) || !path.is_file() {
        return None;
    }
    let text = fs::read(path).ok()?;
    if reads_other_properties(&text) {
        return None;
    }
    let text_as_str = String::from_utf8_lossy(&text);
    if text_as_str.contains("cudaGetDeviceCount") || call.identifies_compiler() {
        Some(QueriedGpus::All)
    } else if text_as_str.contains("cudaGetDeviceProperties") || text_as_str.contains("cudaDeviceGetAttribute") {
        Some(QueriedGpus::TheFirst)
    } else {
        None
    }
}

/// Returns true if the probe reads more of a GPU than its name and capability. A made-up value would be a wrong one, so
/// such a probe gets the real runtime, and its project's fallback.
fn reads_other_properties(text: &[u8]) -> bool {
    let words: Vec<_> = tokens(text).filter(|&token| token != b"\n").collect();
    let declarations = words.iter().enumerate().filter(|&(_, &word)| word == b"cudaDeviceProp");
    let variables: Vec<_> =
        declarations.filter_map(|(at, _)| words[at + 1..].iter().find(|word| is_identifier(word))).collect();
    let reads_a_field =
        (0..words.len()).filter(|&at| variables.contains(&&words[at])).any(|at| match words[at + 1..] {
            [b"." | b"->", field, ..] | [b"[", _, b"]", b".", field, ..] => {
                !matches!(field, b"name" | b"major" | b"minor")
            }
            _ => false,
        });
    let mut attributes = words.iter().filter(|word| word.starts_with(b"cudaDevAttr"));
    reads_a_field || attributes.any(|attribute| !attribute.starts_with(b"cudaDevAttrComputeCapability"))
}
