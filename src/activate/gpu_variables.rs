//! The variables by which projects are told that there is a GPU. One has a row only if a real project needs it, since
//! it pre-empts that project's own list.

use crate::arch::Target;
use crate::text::joined;

/// Whether a PyTorch extension can be built with CUDA here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extensions {
    CanUseCuda,
    /// PyTorch is for the CPU alone, or for another major version than the toolkit.
    Cannot,
}

/// Returns the variables by which some projects are told the GPUs, where they would otherwise ask the driver. `gpus` is
/// in ascending order.
pub fn for_gpus(gpus: &[Target], extensions: Extensions) -> Vec<(&'static str, String)> {
    let Some(lowest) = gpus.first() else { return Vec::new() };
    let mut variables = vec![
        // Given a list, tiny-cuda-nn builds an extension for each, and the higher ones refuse the lower targets.
        ("TCNN_CUDA_ARCHITECTURES", lowest.to_string()),
        ("QUDA_GPU_ARCH", format!("sm_{lowest}")),
    ];
    // Otherwise these would turn a build for the CPU, or a download, into a failure.
    if extensions == Extensions::CanUseCuda {
        variables.extend([
            ("FORCE_CUDA", "1".into()),
            ("NATTEN_CUDA_ARCH", joined(gpus.iter().map(|gpu| gpu.dotted()), ";")),
            ("DS_ACCELERATOR", "cuda".into()),
            ("FLASH_ATTENTION_FORCE_BUILD", "TRUE".into()),
            ("MAMBA_FORCE_BUILD", "TRUE".into()),
            ("CAUSAL_CONV1D_FORCE_BUILD", "TRUE".into()),
            ("FAST_HADAMARD_TRANSFORM_FORCE_BUILD", "TRUE".into()),
        ]);
    }
    variables
}
