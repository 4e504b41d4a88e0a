//! Configure probes that ask the CUDA runtime which GPUs there are.

use std::fs;

use memchr::memmem;

use crate::nvcc::Invocation;
use crate::os::as_path;

/// Those that are compiled outside the places where probes are: by CMake itself, rapids-cmake and OpenCV.
const WELL_KNOWN: [&str; 5] = [
    "CMakeCUDACompilerABI.cu",
    "detect_cuda_compute_capabilities.cu",
    "detect_cuda_archs.cu",
    "eval_gpu_archs.cu",
    "OpenCVDetectCudaArch.cu",
];

/// How many GPUs a probe asks about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asks {
    All,
    TheFirst,
}

pub fn asks_for_gpus(call: &Invocation) -> Option<Asks> {
    let path = as_path(call.sources.first()?);
    if !(call.is_probe() || WELL_KNOWN.iter().any(|name| path.ends_with(name))) || !path.is_file() {
        return None;
    }
    let text = fs::read(path).ok()?;
    let mentions = |function: &str| memmem::find(&text, function.as_bytes()).is_some();
    if mentions("cudaGetDeviceCount") || call.identifies_compiler() {
        Some(Asks::All)
    } else {
        (mentions("cudaGetDeviceProperties") || mentions("cudaDeviceGetAttribute")).then_some(Asks::TheFirst)
    }
}
