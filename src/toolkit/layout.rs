//! Which files belong to a toolkit, in NVIDIA's layout, conda's, PyPI's and a distribution's under `/usr`.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::Nvcc;
use crate::os::Environment;
use crate::store::Area;

// Where the toolkit shares a prefix with other software, only these names are its own.
const TOP_LEVEL: &[&str] = &["nvvm", "targets", "compute-sanitizer"];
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
/// Of PyTorch's headers, these win over the toolkit's. The runtime's must stay those of the compiler.
const LIBRARY_HEADERS: &[&str] =
    &["{cublas*,cudnn*,cufft*,cufile*,cupti*,curand*,cusolver*,cusparse*,nccl*,nvblas*,nvJitLink*,nvrtc*,nvshmem*}"];

/// Returns the links that make a directory look like this toolkit in NVIDIA's layout. Each key is a place in that directory,
/// and its value is the real file.
pub fn links_for_mirror(nvcc: &Nvcc, environment: &Environment) -> BTreeMap<PathBuf, PathBuf> {
    let mut links = Links::default();
    for root in &nvcc.supplements.pytorch_roots {
        links.add("include", &root.join("include"), Some(LIBRARY_HEADERS));
        links.add("lib", &root.join("lib"), Some(&["*.so*"]));
    }
    links.add_link_names();
    links.add_toolkit(&real_bin(nvcc, environment));
    if let Some(home) = own_cuda_home(nvcc, environment) {
        links.add("", &home, Some(&["nvvm", "extras"]));
        links.add("include", &home.join("include"), None);
        links.add("lib", &home.join("lib64"), None);
        links.add("lib", &home.join("lib"), None);
    }
    for root in nvcc.supplements.roots() {
        links.add("bin", &root.join("bin"), Some(&["cuobjdump", "nvdisasm"]));
        links.add("include", &root.join("include"), None);
        links.add("lib", &root.join("lib"), None);
    }
    links.finish()
}

/// Returns the toolkit's `bin`. A wrapper may lie somewhere else.
fn real_bin(nvcc: &Nvcc, environment: &Environment) -> PathBuf {
    let bin = nvcc.path.parent().unwrap_or(Path::new("/")).to_owned();
    if nvcc.is_wrapper && !bin.with_file_name("include/cuda_runtime.h").exists() {
        return nvcc.home(environment).and_then(|home| home.canonicalize().ok()).unwrap_or(bin);
    }
    bin
}

/// Returns true if the toolkit shares its prefix with other software, as in a conda environment or under `/usr`.
fn is_shared_prefix(root: &Path, bin: &Path) -> bool {
    let has_only_cuda =
        entries(bin).iter().all(|name| is_listed(name, PROGRAMS)) && !root.join("include/stdio.h").exists();
    root.join("conda-meta").exists() || !(has_only_cuda || root.join("version.json").exists())
}

#[derive(Default)]
struct Links(BTreeMap<PathBuf, PathBuf>);

impl Links {
    /// Links the entries of `directory` into `place`: all of them, or `only` those that match. An earlier link wins.
    fn add(&mut self, place: &str, directory: &Path, only: Option<&[&str]>) {
        for name in entries(directory) {
            if place == "lib" && name == "stubs" {
                // Each package may bring its own.
                self.add("lib/stubs", &directory.join(name), None);
            } else if only.is_none_or(|patterns| is_listed(&name, patterns)) {
                self.0.entry(Path::new(place).join(&name)).or_insert_with(|| directory.join(name));
            }
        }
    }

    /// Adds links to the files of the toolkit whose programs are in `bin`. From a prefix that it shares, such as
    /// `/usr`, only CUDA's own are taken.
    fn add_toolkit(&mut self, bin: &Path) {
        let root = bin.parent().unwrap_or(bin);
        let [top_level, programs, headers, libraries] =
            if is_shared_prefix(root, bin) { [TOP_LEVEL, PROGRAMS, HEADERS, LIBRARIES].map(Some) } else { [None; 4] };
        self.add("", root, top_level);
        self.add("bin", bin, programs);
        for target in [ARCH, "sbsa"].map(|name| root.join(format!("targets/{name}-linux"))) {
            self.add("include", &target.join("include"), None);
            self.add("lib", &target.join("lib"), None);
        }
        self.add("include", &root.join("include"), headers);
        for directory in ["lib64".into(), "lib".into(), format!("lib/{ARCH}-linux-gnu")] {
            self.add("lib", &root.join(directory), libraries);
        }
        // Debian keeps the rest of its toolkit here.
        for directory in ["lib/cuda", "lib/nvidia-cuda-toolkit"] {
            self.add("", &root.join(directory), Some(&["nvvm"]));
        }
    }

    /// Returns each place in the mirror with the file that it links to, including the usual names that the toolkit
    /// lacks.
    fn finish(mut self) -> BTreeMap<PathBuf, PathBuf> {
        self.add_link_names();
        let mut links = self.0;
        // The mirror has real directories in these places, and its own nvcc. Meson refuses an `include` that is a link.
        for place in ["bin", "include", "lib", "share", "bin/nvcc"] {
            links.remove(Path::new(place));
        }
        links.insert("lib64".into(), "lib".into());
        links
    }

    /// PyPI's libraries have versioned names only, which `-lcudart` does not find.
    fn add_link_names(&mut self) {
        for (place, file) in self.0.clone() {
            if let Some((name, _)) = place.to_str().and_then(|place| place.strip_prefix("lib/")?.split_once(".so.")) {
                self.0.entry(format!("lib/{name}.so").into()).or_insert(file);
            }
        }
    }
}

/// Returns the real file that would lie at `place` in a mirror with these links, if there is one.
pub fn file_in_mirror(links: &BTreeMap<PathBuf, PathBuf>, place: impl AsRef<Path>) -> Option<PathBuf> {
    let place = place.as_ref();
    let (linked, target) = place.ancestors().find_map(|linked| links.get_key_value(linked))?;
    let file: PathBuf = target.iter().chain(place.strip_prefix(linked).ok()?).collect();
    if file.exists() { Some(file) } else { None }
}

/// Returns the user's `CUDA_HOME`, if it belongs to this compiler. The mirror must offer whatever the build would have
/// found there. A system prefix does not count, because the host compiler searches that anyway.
pub fn own_cuda_home(nvcc: &Nvcc, environment: &Environment) -> Option<PathBuf> {
    let home = Path::new(environment.get("CUDA_HOME").or(environment.get("CUDA_PATH"))?).canonicalize().ok()?;
    let has_this_compiler = home.join("bin/nvcc").canonicalize().is_ok_and(|path| path == nvcc.path);
    let is_system = ["/", "/usr", "/usr/local"].iter().any(|system| home == Path::new(system));
    let is_a_mirror = home.parent().is_some_and(|parent| parent.ends_with(Area::Mirrors.place()));
    if has_this_compiler && !is_system && !is_a_mirror { Some(home) } else { None }
}

/// Returns the toolkit's own directory, if builds find everything there in the places where they look.
pub fn nvidia_layout_root(nvcc: &Nvcc) -> Option<PathBuf> {
    let root = nvcc.root()?;
    let is_complete = ["include/cuda_runtime.h", "lib64/libcudart.so"].iter().all(|file| root.join(file).exists());
    if is_complete && !nvcc.is_wrapper && nvcc.supplements.roots().next().is_none() { Some(root.into()) } else { None }
}

/// Returns the directory with the stub of `libcuda`, which lets a program link where there is no driver.
pub fn driver_stubs(cuda_home: &Path) -> Option<PathBuf> {
    Some(cuda_home.join("lib64/stubs/libcuda.so").canonicalize().ok()?.parent()?.into())
}

/// A library that comes with the driver, and of which a toolkit has only a stub.
pub struct DriverLibrary {
    /// As in `-lcuda`.
    pub name: &'static str,
    /// Its functions are those in these headers that start with the prefix.
    pub headers: &'static [&'static str],
    pub prefix: &'static str,
}

pub const DRIVER_LIBRARIES: [DriverLibrary; 2] = [
    DriverLibrary { name: "cuda", headers: &["cuda.h", "cudaGL.h", "cudaEGL.h", "cudaProfiler.h"], prefix: "cu" },
    DriverLibrary { name: "nvidia-ml", headers: &["nvml.h"], prefix: "nvml" },
];

impl DriverLibrary {
    /// Returns the stub's place in a toolkit.
    pub fn stub(&self) -> PathBuf {
        format!("lib/stubs/lib{}.so", self.name).into()
    }

    pub fn soname(&self) -> String {
        format!("lib{}.so.1", self.name)
    }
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
