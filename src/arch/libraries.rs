//! The table of a toolkit's parts other than the compiler.

use super::Version;

/// The names of two groups in the `libraries` setting.
pub(super) const STANDARD: &str = "standard";
pub(super) const STATIC: &str = "static";

#[derive(Debug)]
pub struct Library {
    /// Its name in the `libraries` setting.
    pub name: &'static str,
    pub group: LibraryGroup,
    /// A toolkit has it if it has one of these files.
    pub marks: &'static [&'static str],
    /// Patterns for its headers, and for what follows `-l`.
    pub headers: &'static str,
    pub link_names: &'static str,
    /// The first is all that a finished program needs.
    pub conda_packages: &'static [&'static str],
    pub wheels: &'static [&'static str],
    /// The download for CUDA 12.9 from conda-forge.
    pub megabytes: u32,
    pub needs: &'static [&'static str],
    /// The first toolkit that has it.
    pub since: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryGroup {
    /// No toolkit is of much use without it, whatever the setting says.
    Essential,
    /// NVIDIA's installer has it.
    Standard,
    Extra,
    Static,
}

/// Starts a row for a part of [`LibraryGroup::Standard`].
const fn library(name: &'static str, megabytes: u32, marks: &'static [&'static str]) -> Library {
    Library {
        name,
        group: LibraryGroup::Standard,
        marks,
        headers: "",
        link_names: "",
        conda_packages: &[],
        wheels: &[],
        megabytes,
        needs: &[],
        since: Version(0, 0),
    }
}

/// Starts a row for a static library. PyPI has none.
const fn static_form(name: &'static str, megabytes: u32, marks: &'static [&'static str]) -> Library {
    library(name, megabytes, marks).group(LibraryGroup::Static)
}

pub static LIBRARIES: &[Library] = &[
    library("cudart", 2, &["include/cuda_runtime.h"]).group(LibraryGroup::Essential).named("", "cudart").packaged(
        &["cuda-cudart", "cuda-cudart_{platform}", "cuda-cudart-dev_{platform}", "cuda-cudart-static_{platform}"],
        &["nvidia-cuda-runtime"],
    ),
    library("cccl", 2, &["include/thrust/version.h", "include/cccl/thrust/version.h"])
        .group(LibraryGroup::Essential)
        .named("{nv/target,cuda/std/*,cub/cub.cuh,thrust/{version,sort,device_ptr,device_vector,host_vector}.h}", "")
        .packaged(&["cuda-cccl_{platform}"], &["nvidia-cuda-cccl"]),
    library("cublas", 467, &["include/cublas_v2.h"])
        .named("{cublas,cublas_v2,cublas_api,cublasLt,cublasXt,nvblas}.h", "{cublas,cublasLt,nvblas}")
        .packaged(&["libcublas", "libcublas-dev"], &["nvidia-cublas"]),
    library("cufft", 162, &["include/cufft.h"])
        .named("cufft{,Xt,w}.h", "cufft{,w}")
        .packaged(&["libcufft", "libcufft-dev"], &["nvidia-cufft"]),
    library("cufile", 1, &["include/cufile.h"])
        .named("cufile.h", "cufile")
        .packaged(&["libcufile", "libcufile-dev"], &["nvidia-cufile"])
        .since(11, 4),
    library("cuobjdump", 6, &["bin/cuobjdump"])
        .packaged(&["cuda-cuobjdump", "cuda-nvdisasm"], &["nvidia-cuda-cuobjdump", "nvidia-cuda-nvdisasm"]),
    library("cupti", 6, &["include/cupti.h", "extras/CUPTI/include/cupti.h"])
        .named("cupti.h", "cupti")
        .packaged(&["cuda-cupti", "cuda-cupti-dev"], &["nvidia-cuda-cupti"]),
    library("curand", 46, &["include/curand.h"])
        .named("curand{,_kernel}.h", "curand")
        .packaged(&["libcurand", "libcurand-dev"], &["nvidia-curand"]),
    library("cusolver", 205, &["include/cusolverDn.h"])
        .named("cusolver{Dn,Sp,Mg,Rf,_common}.h", "cusolver{,Mg}")
        .packaged(&["libcusolver", "libcusolver-dev"], &["nvidia-cusolver"])
        .needs(&["cublas", "cusparse"]),
    library("cusparse", 208, &["include/cusparse.h"])
        .named("cusparse{,_v2}.h", "cusparse")
        .packaged(&["libcusparse", "libcusparse-dev"], &["nvidia-cusparse"])
        .needs(&["nvjitlink"]),
    library("npp", 175, &["include/npp.h"])
        .named("npp{,i,s,core,defs,i_*,s_*}.h", "npp{c,s,ial,icc,idei,if,ig,im,ist,isu,itc}")
        .packaged(&["libnpp", "libnpp-dev"], &["nvidia-npp"]),
    library("nvfatbin", 1, &["include/nvFatbin.h"])
        .named("nvFatbin.h", "nvfatbin")
        .packaged(&["libnvfatbin", "libnvfatbin-dev"], &["nvidia-nvfatbin"])
        .since(12, 4),
    library("nvjitlink", 31, &["include/nvJitLink.h"])
        .named("nvJitLink.h", "nvJitLink")
        .packaged(&["libnvjitlink", "libnvjitlink-dev"], &["nvidia-nvjitlink"])
        .since(12, 0),
    library("nvjpeg", 3, &["include/nvjpeg.h"])
        .named("nvjpeg.h", "nvjpeg")
        .packaged(&["libnvjpeg", "libnvjpeg-dev"], &["nvidia-nvjpeg"]),
    library("nvml", 1, &["include/nvml.h"])
        .named("nvml.h", "nvidia-ml")
        .packaged(&["cuda-nvml-dev"], &["nvidia-nvml-dev"]),
    library("nvrtc", 67, &["include/nvrtc.h"])
        .named("nvrtc.h", "nvrtc")
        .packaged(&["cuda-nvrtc", "cuda-nvrtc-dev"], &["nvidia-cuda-nvrtc"]),
    library("nvtx", 1, &["include/nvtx3/nvToolsExt.h"])
        .named("nvtx3/*", "")
        .packaged(&["cuda-nvtx", "cuda-nvtx-dev"], &["nvidia-nvtx"]),
    library("profiler", 1, &["include/cuda_profiler_api.h"])
        .named("{cuda_profiler_api,cudaProfiler}.h", "")
        .packaged(&["cuda-profiler-api"], &["nvidia-cuda-profiler-api"]),
    library("cudnn", 527, &["include/cudnn.h"])
        .group(LibraryGroup::Extra)
        .named("cudnn{,_version,_backend}.h", "cudnn{,_adv,_cnn,_graph,_ops}")
        .packaged(&["libcudnn", "libcudnn-dev"], &["nvidia-cudnn-cu{major}"])
        .needs(&["cublas", "nvrtc"]),
    library("nccl", 333, &["include/nccl.h"])
        .group(LibraryGroup::Extra)
        .named("nccl.h", "nccl")
        .packaged(&["nccl"], &["nvidia-nccl-cu{major}"]),
    static_form("cublas_static", 494, &["lib/libcublas_static.a"])
        .named("", "cublas{,Lt}_static")
        .packaged(&["libcublas-static"], &[])
        .needs(&["cublas"]),
    static_form("cufft_static", 192, &["lib/libcufft_static.a"])
        .named("", "cufft{,w}_static*")
        .packaged(&["libcufft-static"], &[])
        .needs(&["cufft"]),
    static_form("curand_static", 43, &["lib/libcurand_static.a"])
        .named("", "curand_static")
        .packaged(&["libcurand-static"], &[])
        .needs(&["curand"]),
    static_form("cusolver_static", 102, &["lib/libcusolver_static.a"])
        .named("", "cusolver{,_lapack,_metis}_static")
        .packaged(&["libcusolver-static"], &[])
        .needs(&["cusolver", "cublas_static", "cusparse_static"]),
    static_form("cusparse_static", 148, &["lib/libcusparse_static.a"])
        .named("", "cusparse_static")
        .packaged(&["libcusparse-static"], &[])
        .needs(&["cusparse"]),
    static_form("npp_static", 120, &["lib/libnppc_static.a"])
        .named("", "npp*_static")
        .packaged(&["libnpp-static"], &[])
        .needs(&["npp"]),
    static_form("nvjitlink_static", 28, &["lib/libnvJitLink_static.a"])
        .named("", "nvJitLink_static")
        .packaged(&["libnvjitlink-static"], &[])
        .needs(&["nvjitlink"])
        .since(12, 0),
    static_form("nvjpeg_static", 2, &["lib/libnvjpeg_static.a"])
        .named("", "nvjpeg_static")
        .packaged(&["libnvjpeg-static"], &[])
        .needs(&["nvjpeg"]),
    static_form("nvrtc_static", 56, &["lib/libnvrtc_static.a"])
        .named("", "nvrtc{,-builtins}_static")
        .packaged(&["cuda-nvrtc-static"], &[])
        .needs(&["nvrtc"]),
];

impl Library {
    const fn group(self, group: LibraryGroup) -> Self {
        Self { group, ..self }
    }

    const fn named(self, headers: &'static str, link_names: &'static str) -> Self {
        Self { headers, link_names, ..self }
    }

    const fn packaged(self, conda_packages: &'static [&'static str], wheels: &'static [&'static str]) -> Self {
        Self { conda_packages, wheels, ..self }
    }

    const fn needs(self, needs: &'static [&'static str]) -> Self {
        Self { needs, ..self }
    }

    const fn since(self, major: u16, minor: u16) -> Self {
        Self { since: Version(major, minor), ..self }
    }

    pub fn with_header(header: &str) -> Option<&'static Self> {
        LIBRARIES.iter().find(|library| !header.is_empty() && fast_glob::glob_match(library.headers, header))
    }

    /// Returns the library that `-lNAME` asks for.
    pub fn linked_as(name: &str) -> Option<&'static Self> {
        LIBRARIES.iter().find(|library| !name.is_empty() && fast_glob::glob_match(library.link_names, name))
    }

    /// Returns true if an item of the `libraries` setting stands for this library.
    pub fn answers_to(&self, item: &str) -> bool {
        match item {
            STANDARD => self.group == LibraryGroup::Standard,
            STATIC => self.group == LibraryGroup::Static,
            name => name == self.name,
        }
    }
}
