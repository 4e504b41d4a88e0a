//! Who built some code and with which toolkit. That decides what a user should get if it has nothing for a GPU.

use std::fmt;

use crate::arch::{Gpu, Target, Version};
use crate::binary::{Binary, Unit};
use crate::text::file_name;

/// The sonames of NVIDIA's libraries, with or without the hash that auditwheel adds.
const NVIDIAS: &str = "lib{cublas,cublasLt,cudnn,cudnn_{adv,cnn,ops,graph,heuristic,engines}*,cudss,cufft,cufftMp,cufile,\
     cupti,curand,cusolver,cusolverMg,cusolverMp,cusparse,cusparseLt,custatevec,cutensor,cutensorMg,cutensornet,checkpoint,\
     nccl,npp{c,ial,icc,idei,if,ig,im,ist,isu,itc,s},nvcomp,nvinfer,nvinfer_{plugin,lean,vc_plugin},nvjpeg,nvjpeg2k,\
     nvperf_{host,target},nvshmem_host}{,[.-][0-9a-f][0-9a-f][0-9a-f][0-9a-f]*}.so{,.[0-9]*}";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BuiltWith {
    major: u16,
    minor: Option<u16>,
}

impl fmt::Display for BuiltWith {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.major)?;
        self.minor.map_or(Ok(()), |minor| write!(formatter, ".{minor}"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Provenance {
    pub toolkit: Option<BuiltWith>,
    pub is_nvidias: bool,
}

impl Provenance {
    /// Returns true for one of NVIDIA's libraries. A static one has no soname, so its file's name must tell.
    pub fn is_nvidias(binary: &Binary) -> bool {
        let soname = match binary.location.to_string().strip_suffix("_static.a") {
            Some(path) => Some(format!("{}.so", file_name(path))),
            None => binary.soname.clone(),
        };
        soname.is_some_and(|soname| fast_glob::glob_match(NVIDIAS, soname))
    }

    /// Returns the CUDA version that made a unit, from its cubins or else from its PTX version.
    pub fn toolkit_of(unit: &Unit) -> Option<BuiltWith> {
        let isa = unit.stored.iter().filter_map(|stored| stored.isa).max();
        let major = unit.toolkit.or(isa.map(Version::toolkit_major))?;
        Some(BuiltWith { major, minor: unit.toolkit_minor.or(isa.and_then(Version::toolkit).map(|toolkit| toolkit.1)) })
    }

    /// Says which build of this software would support `target`, going by the toolkit that made this one.
    pub fn what_to_get(self, target: Target) -> String {
        let name = target.dotted();
        let (gpu, toolkit) = (Gpu::of(target), self.toolkit);
        match gpu.zip(toolkit) {
            // PyTorch left these GPUs out of its later builds with CUDA 12 too.
            Some((Gpu { last_toolkit: Some(12), .. }, BuiltWith { major: 13.., .. })) => {
                format!("CUDA 13 dropped {name}: get a CUDA 12 build (for PyTorch, a cu126 package)")
            }
            Some((&Gpu { last_toolkit: Some(last), .. }, BuiltWith { major, .. })) if last < major => {
                format!("CUDA {} dropped {name}: get a CUDA {last} build", last + 1)
            }
            Some((gpu, BuiltWith { major, minor })) if Version(major, minor.unwrap_or(0)) < gpu.first_toolkit => {
                format!("{name} needs a build with CUDA {} or later", gpu.first_toolkit)
            }
            _ if self.is_nvidias => format!("get a release of this library that supports {name}"),
            _ => format!("rebuild it with {name} in cuda-compute-capabilities, or get a build for {name}"),
        }
    }
}
