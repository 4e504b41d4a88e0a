//! The CUDA libraries that a bare compiler lacks.

pub struct Library {
    /// As in `-lcublas` and `CUDA::cublas`.
    pub name: &'static str,
    /// A toolkit has the library if it has the first of these.
    pub headers: &'static [&'static str],
    pub conda_package: &'static str,
    /// The extra of PyPI's `cuda-toolkit`.
    pub pip_extra: &'static str,
}

const fn library(
    name: &'static str,
    headers: &'static [&'static str],
    conda: &'static str,
    pip: &'static str,
) -> Library {
    Library { name, headers, conda_package: conda, pip_extra: pip }
}

pub static LIBRARIES: &[Library] = &[
    library("cublas", &["cublas_v2.h", "cublas.h", "cublasLt.h", "cublasXt.h"], "libcublas-dev", "cublas"),
    library("cufft", &["cufft.h", "cufftXt.h", "cufftw.h"], "libcufft-dev", "cufft"),
    library("curand", &["curand.h", "curand_kernel.h"], "libcurand-dev", "curand"),
    library("cusolver", &["cusolverDn.h", "cusolverSp.h"], "libcusolver-dev", "cusolver"),
    library("cusparse", &["cusparse.h", "cusparse_v2.h"], "libcusparse-dev", "cusparse"),
    library("npp", &["npp.h", "nppi.h", "npps.h"], "libnpp-dev", "npp"),
    library("nvjpeg", &["nvjpeg.h"], "libnvjpeg-dev", "nvjpeg"),
    library("nvrtc", &["nvrtc.h"], "cuda-nvrtc-dev", "nvrtc"),
    library("nvidia-ml", &["nvml.h"], "cuda-nvml-dev", "nvml"),
    library("nvtx3", &["nvtx3/nvToolsExt.h"], "cuda-nvtx-dev", "nvtx"),
    library("cuda_profiler_api", &["cuda_profiler_api.h"], "cuda-profiler-api", "profiler"),
];
