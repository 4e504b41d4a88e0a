//! The errors that the shim mends by compiling again. Each remedy restores the old meaning exactly.

use self::Sign::{MissingHeader, MissingLibrary, Texts, Undeclared};
use super::Messages;
use super::messages::{missing_header, missing_link_name, normalised, undeclared_name};

pub struct Remedy {
    pub name: &'static str,
    /// An error calls for the remedy if it has one of these.
    signs: &'static [Sign],
    scope: Scope,
    pub change: Change,
    /// The edit that would make it needless. For a lost header, [`Remedy::edit`] writes that itself.
    edit: &'static str,
}

enum Sign {
    /// The error holds all these texts.
    Texts(&'static [&'static str]),
    /// These three are patterns.
    Undeclared(&'static str),
    MissingHeader(&'static str),
    MissingLibrary(&'static str),
}

/// The compiles that a remedy is right for.
#[derive(Clone, Copy)]
enum Scope {
    Any,
    Cpp,
    /// The name could also be another library's.
    PyTorch,
    /// It puts a library's header first, and so before any macro by which the source configures that library.
    UnconfiguredCpp,
}

#[derive(Clone, Copy)]
pub enum Change {
    /// At least this C++ standard.
    Standard(u8),
    /// Includes a header that others no longer include by the way.
    LostHeader,
    /// Includes this file before the source.
    FirstHeader(CompatFile),
    /// Searches the folder of the first of these files before any other.
    IncludeDirectory(&'static [CompatFile]),
    LibraryDirectory(CompatFile),
    /// Lets one object see the template kernels of another.
    SharedTemplateKernels,
}

/// A file of the folder `compat`.
#[derive(Clone, Copy)]
pub struct CompatFile {
    pub place: &'static str,
    pub text: &'static str,
}

/// What is known of a failed call.
#[derive(Clone, Copy)]
pub struct Circumstances {
    pub is_cpp: bool,
    pub uses_pytorch: bool,
    /// A source defines a macro that changes the standard library, Thrust or CUB.
    pub configures_a_library: bool,
}

macro_rules! compat {
    ($place:literal) => {
        CompatFile { place: $place, text: include_str!(concat!("../../compat/", $place)) }
    };
}

const fn lost(header: &'static str, signs: &'static [Sign]) -> Remedy {
    Remedy { name: header, signs, scope: Scope::UnconfiguredCpp, change: Change::LostHeader, edit: "" }
}

pub static REMEDIES: &[Remedy] = &[
    Remedy {
        name: "c++14",
        signs: &[
            Texts(&["#error", "C++14 or later compatible compiler is required to use"]),
            Texts(&["#error", "You need C++14 to compile PyTorch"]),
            Texts(&["Thrust requires at least C++14"]),
            Texts(&["CUB requires at least C++14"]),
            Texts(&["libcu++ requires at least C++ 14"]),
        ],
        scope: Scope::Cpp,
        change: Change::Standard(14),
        edit: "build with -std=c++14",
    },
    Remedy {
        name: "c++17",
        signs: &[
            Texts(&["#error", "C++17 or later compatible compiler is required to use"]),
            Texts(&["#error", "You need C++17 to compile PyTorch"]),
            Texts(&["Thrust requires at least C++17"]),
            Texts(&["CUB requires at least C++17"]),
            Texts(&["libcu++ requires at least C++ 17"]),
        ],
        scope: Scope::Cpp,
        change: Change::Standard(17),
        edit: "build with -std=c++17",
    },
    Remedy {
        name: "c++20",
        signs: &[
            Texts(&["#error", "C++20 or later compatible compiler is required to use"]),
            Texts(&["#error", "You need C++20 to compile PyTorch"]),
        ],
        scope: Scope::Cpp,
        change: Change::Standard(20),
        edit: "build with -std=c++20",
    },
    lost(
        "cstdint",
        &[
            Undeclared("{std::,}{u,}int{8,16,32,64,ptr,max,_fast*,_least*}_t"),
            Undeclared("{{U,}INT{8,16,32,64}_{MAX,MIN,C},SIZE_MAX}"),
        ],
    ),
    lost("cfloat", &[Undeclared("{FLT,DBL,LDBL}_{MAX,MIN,EPSILON,DIG,MANT_DIG}")]),
    lost("climits", &[Undeclared("{{U,}{CHAR,SHRT,INT,LONG,LLONG}_{MAX,MIN},CHAR_BIT}")]),
    lost("cstdio", &[Undeclared("{std::,}{printf,fprintf,sprintf,snprintf,fflush,stderr,stdout}")]),
    lost("cstring", &[Undeclared("{std::,}{memcpy,memmove,memset,memcmp,strlen,strcmp,strncmp,strcpy,strncpy}")]),
    lost(
        "algorithm",
        &[
            Undeclared(
                "std::{sort,stable_sort,find,find_if,count,count_if,remove_if,reverse,unique,for_each,transform}",
            ),
            Undeclared("std::{all_of,any_of,none_of,min_element,max_element,copy_if,copy_n}"),
        ],
    ),
    lost("array", &[Undeclared("std::array"), Texts(&["std::array<", "incomplete type"])]),
    lost("chrono", &[Undeclared("std::chrono")]),
    lost("functional", &[Undeclared("std::{function,bind}")]),
    lost("iostream", &[Undeclared("std::{cout,cerr}")]),
    lost("limits", &[Undeclared("std::numeric_limits")]),
    lost("memory", &[Undeclared("std::{unique_ptr,shared_ptr,make_shared}")]),
    lost("mutex", &[Undeclared("std::{mutex,lock_guard,unique_lock}")]),
    lost("numeric", &[Undeclared("std::{accumulate,iota}")]),
    lost("stdexcept", &[Undeclared("std::{runtime_error,logic_error,invalid_argument,out_of_range}")]),
    lost("string", &[Undeclared("std::{string,to_string}")]),
    lost("thread", &[Undeclared("std::{thread,this_thread}")]),
    lost("utility", &[Undeclared("std::{exchange,as_const}")]),
    lost("thrust/count.h", &[Undeclared("thrust::{count,count_if}")]),
    lost("thrust/execution_policy.h", &[Undeclared("thrust::{device,host,seq}")]),
    lost("thrust/extrema.h", &[Undeclared("thrust::{min,max,minmax}_element")]),
    lost("thrust/gather.h", &[Undeclared("thrust::gather")]),
    lost("thrust/host_vector.h", &[Undeclared("thrust::host_vector")]),
    lost("thrust/iterator/counting_iterator.h", &[Undeclared("thrust::{make_,}counting_iterator")]),
    lost("thrust/remove.h", &[Undeclared("thrust::remove{,_if,_copy,_copy_if}")]),
    lost("thrust/sort.h", &[Undeclared("thrust::{stable_,}sort{,_by_key}")]),
    lost("thrust/tuple.h", &[Undeclared("thrust::{tuple,make_tuple,tie}")]),
    lost("thrust/unique.h", &[Undeclared("thrust::unique{,_by_key,_copy}")]),
    Remedy {
        name: "dispatch-on-type",
        signs: &[Texts(&["at::DeprecatedTypeProperties\" to \"c10::ScalarType\""])],
        scope: Scope::Cpp,
        change: Change::IncludeDirectory(&[compat!("dispatch/ATen/Dispatch.h")]),
        edit: "give AT_DISPATCH tensor.scalar_type() in place of tensor.type()",
    },
    Remedy {
        name: "AT_CHECK",
        signs: &[Undeclared("AT_CHECK")],
        scope: Scope::PyTorch,
        change: Change::FirstHeader(compat!("at_check.h")),
        edit: "write TORCH_CHECK",
    },
    Remedy {
        name: "CHECK_EQ",
        signs: &[Undeclared("{D,}CHECK_{EQ,NE,LT,LE,GT,GE,NOTNULL}")],
        scope: Scope::PyTorch,
        change: Change::FirstHeader(compat!("check_operators.h")),
        edit: "put TORCH_ before CHECK_EQ and its kind",
    },
    Remedy {
        name: "THC",
        signs: &[MissingHeader("THC/THC{,General}.h")],
        scope: Scope::PyTorch,
        change: Change::IncludeDirectory(&[
            compat!("thc/THC/THC.h"),
            compat!("thc/THC/THCGeneral.h"),
            compat!("thc_helpers.h"),
        ]),
        edit: "include ATen/cuda/CUDAContext.h, and take the stream and the allocator from c10::cuda",
    },
    Remedy {
        name: "THC-device-headers",
        signs: &[MissingHeader("THC/THC{Atomics,DeviceUtils}.cuh")],
        scope: Scope::PyTorch,
        change: Change::IncludeDirectory(&[
            compat!("thc_device/THC/THCAtomics.cuh"),
            compat!("thc_device/THC/THCDeviceUtils.cuh"),
        ]),
        edit: "include ATen/cuda/Atomic.cuh and ATen/cuda/DeviceUtils.cuh",
    },
    Remedy {
        name: "THC-helpers",
        signs: &[Undeclared("{THCudaCheck,THCCeilDiv}")],
        scope: Scope::PyTorch,
        change: Change::FirstHeader(compat!("thc_helpers.h")),
        edit: "write C10_CUDA_CHECK for THCudaCheck, and at::ceil_div for THCCeilDiv",
    },
    Remedy {
        name: "nvToolsExt.h",
        signs: &[MissingHeader("nvToolsExt{,Cuda,CudaRt,Sync}.h")],
        scope: Scope::Any,
        change: Change::IncludeDirectory(&[
            compat!("nvtx/nvToolsExt.h"),
            compat!("nvtx/nvToolsExtCuda.h"),
            compat!("nvtx/nvToolsExtCudaRt.h"),
            compat!("nvtx/nvToolsExtSync.h"),
        ]),
        edit: "include nvtx3/nvToolsExt.h",
    },
    Remedy {
        name: "-lnvToolsExt",
        signs: &[MissingLibrary("nvToolsExt")],
        scope: Scope::Any,
        change: Change::LibraryDirectory(compat!("nvtx_library/libnvToolsExt.so")),
        edit: "link with -ldl in its place",
    },
    Remedy {
        name: "cudaThreadSynchronize",
        signs: &[Undeclared("cudaThread{Synchronize,Exit,SetLimit,GetLimit,SetCacheConfig,GetCacheConfig}")],
        scope: Scope::Any,
        change: Change::FirstHeader(compat!("thread_functions.h")),
        edit: "write cudaDevice for cudaThread, and cudaDeviceReset for cudaThreadExit",
    },
    Remedy {
        name: "cuda_texture_types.h",
        signs: &[MissingHeader("{cuda_texture_types,cuda_surface_types,texture_fetch_functions,surface_functions}.h")],
        scope: Scope::Any,
        change: Change::IncludeDirectory(&[
            compat!("texture_headers/cuda_texture_types.h"),
            compat!("texture_headers/cuda_surface_types.h"),
            compat!("texture_headers/texture_fetch_functions.h"),
            compat!("texture_headers/surface_functions.h"),
        ]),
        edit: "include cuda_runtime.h in place of the headers for textures and surfaces",
    },
    Remedy {
        name: "cudaMemPrefetchAsync",
        signs: &[Texts(&["from \"int\" to \"cudaMemLocation\""])],
        scope: Scope::Cpp,
        change: Change::IncludeDirectory(&[
            compat!("device_numbers/cuda_runtime.h"),
            compat!("device_numbers/cuda_runtime_api.h"),
            compat!("device_numbers/device_numbers.h"),
        ]),
        edit: "give cudaMemPrefetchAsync and cudaMemAdvise a cudaMemLocation in place of a device's number",
    },
    Remedy {
        name: "thrust::unary_function",
        signs: &[Undeclared("thrust::{unary_function,binary_function,identity}")],
        scope: Scope::Cpp,
        change: Change::FirstHeader(compat!("thrust_functions.h")),
        edit: "drop the bases unary_function and binary_function, and write cuda::std::identity",
    },
    Remedy {
        name: "cub::Sum",
        signs: &[Undeclared("cub::{Sum,Difference,Division,Equality,Inequality,Max,Min}")],
        scope: Scope::Cpp,
        change: Change::FirstHeader(compat!("cub_operators.h")),
        edit: "write cuda::std::plus<>, cuda::maximum<> and their kind",
    },
    Remedy {
        name: "template-kernels",
        signs: &[Texts(&["undefined reference to", ">("]), Texts(&["undefined hidden symbol", ">("])],
        scope: Scope::Any,
        change: Change::SharedTemplateKernels,
        edit: "compile with -static-global-template-stub=false",
    },
];

impl Remedy {
    pub fn named(name: &str) -> Option<&'static Self> {
        REMEDIES.iter().find(|remedy| remedy.name == name)
    }

    /// Returns the remedies that any of the errors calls for, in the order of the table.
    pub fn shown_in(messages: &Messages, circumstances: Circumstances) -> Vec<&'static Self> {
        let errors: Vec<_> = messages.errors().map(normalised).collect();
        let suited = REMEDIES.iter().filter(|remedy| remedy.scope.admits(circumstances));
        suited.filter(|remedy| remedy.signs.iter().any(|sign| errors.iter().any(|error| sign.is_in(error)))).collect()
    }

    pub fn compat_files() -> impl Iterator<Item = &'static CompatFile> {
        REMEDIES.iter().flat_map(|remedy| match &remedy.change {
            Change::FirstHeader(file) | Change::LibraryDirectory(file) => std::slice::from_ref(file),
            Change::IncludeDirectory(files) => files,
            Change::Standard(_) | Change::LostHeader | Change::SharedTemplateKernels => &[],
        })
    }

    /// Returns the edit of the project that would make the remedy needless.
    pub fn edit(&self) -> String {
        match self.change {
            Change::LostHeader => format!("add #include <{}>", self.name),
            _ => self.edit.into(),
        }
    }
}

impl Scope {
    fn admits(self, call: Circumstances) -> bool {
        match self {
            Self::Any => true,
            Self::Cpp => call.is_cpp,
            Self::PyTorch => call.is_cpp && call.uses_pytorch,
            Self::UnconfiguredCpp => call.is_cpp && !call.configures_a_library,
        }
    }
}

impl Sign {
    fn is_in(&self, error: &str) -> bool {
        let matches = |pattern, name: Option<&str>| name.is_some_and(|name| fast_glob::glob_match(pattern, name));
        match *self {
            Texts(texts) => texts.iter().all(|text| error.contains(text)),
            Undeclared(pattern) => matches(pattern, undeclared_name(error).as_deref()),
            MissingHeader(pattern) => matches(pattern, missing_header(error)),
            MissingLibrary(pattern) => matches(pattern, missing_link_name(error)),
        }
    }
}
