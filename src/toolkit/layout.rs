//! Which files belong to a toolkit, in NVIDIA's layout, conda's, PyPI's and a distribution's under `/usr`.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::Nvcc;
use super::directory::MIRRORS;
use crate::os::Environment;

// Where the toolkit shares a prefix with other software, only these names are its own.
const PROGRAMS: &[&str] = &[
    "{nvcc*,__nvcc_device_query,bin2c,cicc,crt,ctadvisor,fatbinary,ptxas,tileiras,compute-sanitizer,computeprof}",
    "{cu++filt,cuda-*,cudafe++,cuobjdump,ncu,ncu-ui,nsight*,nsys*,nvdisasm,nvlink,nvprof,nvprune,nvvp}",
];
const HEADERS: &[&str] = &[
    "{cuda*,cublas*,cufft*,cufile*,cupti*,curand*,cusolver*,cusparse*,cuComplex.h,cub,cccl,crt,thrust,nv,npp*}",
    "{nvblas*,nvFatbin*,nvJitLink*,nvPTXCompiler*,nvToolsExt*,nvfunctional,nvjpeg*,nvml.h,nvperf*,nvrtc*,nvtx3,nvvm.h}",
    "{cooperative_groups*,fatbinary_section.h,generated_cuda*,mma.h,sm_[0-9]*,host_config.h,host_defines.h}",
    "{builtin,device,driver,library,surface,texture,vector}_types.h",
    "{common,device,device_atomic,device_double,driver,math,surface,surface_indirect,texture_fetch,texture_indirect,vector}_functions.h*",
    "{cudnn*,cutensor*,cudss*,nccl*,nvshmem*}",
    "{channel_descriptor,device_launch_parameters,math_constants}.h",
];
const LIBRARIES: &[&str] = &[
    "lib{cudart,cudadevrt,culibos,cublas,cufft,cufile,cufilt,cuinj,cupti,curand,cusolver,cusparse,npp}*",
    "lib{nvblas,nvfatbin,nvJitLink,nvjpeg,nvperf,nvptxcompiler,nvrtc,nvToolsExt,nvvm}*",
    "lib{cudnn,cutensor,cudss,nccl,nvshmem}*",
    "stubs",
];

/// Each link that makes a directory look like this toolkit, as its place there and the file it points to.
pub fn links_for_mirror(nvcc: &Nvcc, environment: &Environment) -> BTreeMap<PathBuf, PathBuf> {
    let mut bin = nvcc.path.parent().unwrap_or(Path::new("/")).to_owned();
    if nvcc.is_wrapper && !bin.with_file_name("include/cuda_runtime.h").exists() {
        bin = nvcc.home(environment).and_then(|home| home.canonicalize().ok()).unwrap_or(bin);
    }
    let root = bin.parent().unwrap_or(&bin);
    let has_only_cuda =
        entries(&bin).iter().all(|name| is_listed(name, PROGRAMS)) && !root.join("include/stdio.h").exists();
    let dedicated = !root.join("conda-meta").exists() && (has_only_cuda || root.join("version.json").exists());
    let own = |names: &'static [&str]| (!dedicated).then_some(names);

    let mut links = BTreeMap::new();
    let mut link_entries = |place: &str, directory: PathBuf, only: Option<&[&str]>| {
        for name in entries(&directory).into_iter().filter(|name| only.is_none_or(|names| is_listed(name, names))) {
            links.entry(Path::new(place).join(&name)).or_insert_with(|| directory.join(name));
        }
    };
    link_entries("", root.into(), own(&["nvvm", "targets", "compute-sanitizer"]));
    link_entries("bin", bin.clone(), own(PROGRAMS));
    for target in [ARCH, "sbsa"].map(|name| root.join(format!("targets/{name}-linux"))) {
        link_entries("include", target.join("include"), None);
        link_entries("lib", target.join("lib"), None);
    }
    link_entries("include", root.join("include"), own(HEADERS));
    for directory in ["lib64".into(), "lib".into(), format!("lib/{ARCH}-linux-gnu")] {
        link_entries("lib", root.join(directory), own(LIBRARIES));
    }

    // Debian keeps the rest of its toolkit here.
    for directory in ["lib/cuda", "lib/nvidia-cuda-toolkit"] {
        link_entries("", root.join(directory), Some(&["nvvm"]));
    }
    if let Some(home) = own_cuda_home(nvcc, environment) {
        link_entries("", home.clone(), Some(&["nvvm", "extras"]));
        for (place, directory) in [("include", "include"), ("lib", "lib64"), ("lib", "lib")] {
            link_entries(place, home.join(directory), None);
        }
    }

    for root in &nvcc.supplements.library_roots {
        link_entries("include", root.join("include"), None);
        link_entries("lib", root.join("lib"), None);
    }

    // The first three are real directories in the mirror, which Meson needs of `include`.
    for place in ["bin", "include", "lib", "share", "bin/nvcc"] {
        links.remove(Path::new(place));
    }
    links.insert("lib64".into(), "lib".into());
    // PyPI's libraries have versioned names only, which `-lcudart` does not find.
    for (place, file) in links.clone() {
        if let Some((name, _)) = place.to_str().and_then(|place| place.strip_prefix("lib/")?.split_once(".so.")) {
            links.entry(format!("lib/{name}.so").into()).or_insert(file);
        }
    }
    links
}

/// The `CUDA_HOME` that the build would have had, if that is this compiler's. What it would have found there it must
/// find in the mirror, except under a system prefix, which the host compiler searches anyway.
pub fn own_cuda_home(nvcc: &Nvcc, environment: &Environment) -> Option<PathBuf> {
    let home = Path::new(environment.get("CUDA_HOME").or(environment.get("CUDA_PATH"))?).canonicalize().ok()?;
    let is_compilers = home.join("bin/nvcc").canonicalize().is_ok_and(|path| path == nvcc.path);
    let is_system = ["/", "/usr", "/usr/local"].iter().any(|system| home == Path::new(system));
    let is_a_mirror = home.parent().is_some_and(|parent| parent.ends_with(MIRRORS));
    (is_compilers && !is_system && !is_a_mirror).then_some(home)
}

/// Returns the toolkit's own directory, if builds find everything there in the places where they look.
pub fn nvidia_layout_root(nvcc: &Nvcc) -> Option<PathBuf> {
    let root = nvcc.path.parent()?.parent()?;
    let is_complete = ["include/cuda_runtime.h", "lib64/libcudart.so"].iter().all(|file| root.join(file).exists());
    (is_complete && !nvcc.is_wrapper && nvcc.supplements.library_roots.is_empty()).then(|| root.into())
}

/// Returns the directory with the stub of `libcuda`, which lets a program link where there is no driver.
pub fn driver_stubs(cuda_home: &Path) -> Option<PathBuf> {
    cuda_home.join("lib64/stubs").canonicalize().ok().filter(|stubs| stubs.join("libcuda.so").exists())
}

/// Returns true for a library of the toolkit or of NVIDIA's other CUDA packages. The driver's own are none.
pub fn is_cuda_library(name: &str) -> bool {
    is_listed(name.as_ref(), LIBRARIES)
}

fn entries(directory: &Path) -> Vec<OsString> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

fn is_listed(name: &OsStr, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| fast_glob::glob_match(pattern, name.as_encoded_bytes()))
}
