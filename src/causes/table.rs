//! The known causes of a failed build. All that is known of what a CUDA release changed is a row here.

use serde::{Deserialize, Serialize};

use crate::arch::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NoToolkit,
    ToolkitLacksTarget,
    NotPytorchsToolkit,
    NotPytorchsCompiler,
    HostCompiler,
    CLibrary,
    MissingLibrary,
    RuntimeLibraryNotFound,
    RemovedDeviceProperty,
    RemovedApi,
    NewerApi,
    OldCppStandard,
    TemplateKernelAcrossFiles,
    TextureReferences,
    MissingInstruction,
    OutOfMemory,
    TooMuchDeviceCode,
    /// A cause from a later release's journal.
    #[serde(other)]
    Unknown,
}

pub(super) struct KnownCause {
    pub cause: Cause,
    /// The first error shows the cause if it holds every text of one of these lists.
    pub signs: &'static [&'static [&'static str]],
    /// The first toolkit that has the problem.
    pub since: Version,
    pub explanation: &'static str,
    pub advice: Advice,
}

pub(super) enum Advice {
    Auto,
    /// The major version before `since`, if that builds the policy. Otherwise this flag, if there is one.
    OlderCudaOrFlag(Option<&'static str>),
    /// The row holds only for toolkits before this major version.
    NewerCuda(u16),
    Libraries,
    TryOrRule,
    Other(&'static str),
}

const ALWAYS: Version = Version(0, 0);
const DEVICE_PROP: &str = "cudaDeviceProp\"";
const NO_MEMBER: &str = "has no member";
const NOT_IN_THRUST: &str = "namespace \"thrust\" has no member";
const NOT_IN_CUB: &str = "namespace \"cub\" has no member";

pub(super) static TABLE: &[KnownCause] = &[
    KnownCause {
        cause: Cause::NoToolkit,
        signs: &[],
        since: ALWAYS,
        explanation: "There is no CUDA toolkit here",
        advice: Advice::Auto,
    },
    KnownCause {
        cause: Cause::ToolkitLacksTarget,
        signs: &[&["Unsupported gpu architecture"]],
        since: ALWAYS,
        explanation: "This toolkit lacks the target",
        advice: Advice::Auto,
    },
    KnownCause {
        cause: Cause::NotPytorchsToolkit,
        signs: &[],
        since: ALWAYS,
        explanation: "PyTorch builds no extension with another major version of CUDA than its own",
        advice: Advice::Auto,
    },
    KnownCause {
        cause: Cause::NotPytorchsCompiler,
        signs: &[],
        since: ALWAYS,
        explanation: "With this toolkit, PyTorch refuses a GCC that is so new",
        advice: Advice::Auto,
    },
    KnownCause {
        cause: Cause::HostCompiler,
        signs: &[&["unsupported GNU version"], &["unsupported clang version"]],
        since: ALWAYS,
        explanation: "The host compiler is too new for this toolkit",
        advice: Advice::Auto,
    },
    KnownCause {
        cause: Cause::HostCompiler,
        signs: &[&["cannot execute \"cc1plus\""], &["error trying to exec \"cc1plus\""]],
        since: ALWAYS,
        explanation: "That host compiler cannot compile C++",
        advice: Advice::Auto,
    },
    KnownCause {
        cause: Cause::CLibrary,
        signs: &[&["mathcalls.h", "exception specification is incompatible"]],
        since: ALWAYS,
        explanation: "The headers of this glibc clash with the toolkit's",
        advice: Advice::Auto,
    },
    KnownCause {
        cause: Cause::MissingLibrary,
        signs: &[],
        since: ALWAYS,
        explanation: "The toolkit lacks that CUDA library",
        advice: Advice::Libraries,
    },
    KnownCause {
        cause: Cause::RuntimeLibraryNotFound,
        // PyPI's nvcc 13.0 looks for its own libraries in `lib64`, but they are in `lib`.
        signs: &[&["-lcudadevrt"]],
        since: ALWAYS,
        explanation: "nvcc does not find its own runtime library",
        advice: Advice::Auto,
    },
    #[cfg(test)]
    KnownCause {
        cause: Cause::RemovedApi,
        signs: &[&["\"cudaInvented\" is undefined"]],
        since: Version(14, 0),
        explanation: "An invented CUDA 14 removed that function",
        advice: Advice::OlderCudaOrFlag(None),
    },
    KnownCause {
        cause: Cause::RemovedDeviceProperty,
        signs: &[
            &[DEVICE_PROP, NO_MEMBER, "lockRate\""],
            &[DEVICE_PROP, NO_MEMBER, "\"computeMode\""],
            &[DEVICE_PROP, NO_MEMBER, "\"deviceOverlap\""],
            &[DEVICE_PROP, NO_MEMBER, "\"kernelExecTimeoutEnabled\""],
            &[DEVICE_PROP, NO_MEMBER, "\"maxTexture1DLinear\""],
            &[DEVICE_PROP, NO_MEMBER, "\"singleToDoublePrecisionPerfRatio\""],
            &[DEVICE_PROP, NO_MEMBER, "\"cooperativeMultiDeviceLaunch\""],
        ],
        since: Version(13, 0),
        explanation: "CUDA 13 removed that field of cudaDeviceProp",
        advice: Advice::OlderCudaOrFlag(None),
    },
    KnownCause {
        cause: Cause::RemovedApi,
        signs: &[
            &[NOT_IN_THRUST, "\"unary_function\""],
            &[NOT_IN_THRUST, "\"binary_function\""],
            &[NOT_IN_THRUST, "\"identity\""],
            &[NOT_IN_CUB, "\"Sum\""],
            &[NOT_IN_CUB, "\"Max\""],
            &[NOT_IN_CUB, "\"Min\""],
            &[NOT_IN_CUB, "InputIterator\""],
            &["fatal error: thrust/", "/detail/", "No such file"],
            // cudaMemAdvise and cudaMemPrefetchAsync took the number of a device.
            &["convert from \"int\" to \"cudaMemLocation\""],
            &["too few arguments", "cuCtxCreate_v4"],
        ],
        since: Version(13, 0),
        explanation: "CUDA 13 removed or changed that part of its API",
        advice: Advice::OlderCudaOrFlag(None),
    },
    KnownCause {
        cause: Cause::NewerApi,
        signs: &[
            &["cannot convert \"cudaMemLocation\" to \"int\""],
            &["\"double4_16a\""],
            &["\"double4_32a\""],
            &["\"cudaMemPrefetchBatchAsync\""],
            &["\"cudaMemDiscardBatchAsync\""],
        ],
        since: ALWAYS,
        explanation: "That part of the API came with CUDA 13",
        advice: Advice::NewerCuda(13),
    },
    KnownCause {
        cause: Cause::OldCppStandard,
        signs: &[&["Thrust requires at least C++"], &["CUB requires at least C++"], &["libcu++ requires at least C++"]],
        since: Version(13, 0),
        explanation: "In CUDA 13, Thrust and CUB need C++17",
        advice: Advice::OlderCudaOrFlag(Some("-std=c++17")),
    },
    KnownCause {
        cause: Cause::TemplateKernelAcrossFiles,
        signs: &[&["static-global-template-stub"]],
        since: Version(13, 0),
        explanation: "In CUDA 13, a template kernel that another file instantiates does not link",
        advice: Advice::OlderCudaOrFlag(Some("-static-global-template-stub=false")),
    },
    KnownCause {
        cause: Cause::TextureReferences,
        signs: &[
            &["texture is not a template"],
            &["\"texture\" is undefined"],
            &["\"textureReference\" is undefined"],
            &["\"cudaBindTexture", "is undefined"],
        ],
        since: Version(12, 0),
        explanation: "CUDA 12 removed texture references",
        advice: Advice::Other("Name a CUDA 11 compiler with --nvcc, or port the code to texture objects."),
    },
    KnownCause {
        cause: Cause::MissingInstruction,
        signs: &[&["requires .target sm_"], &["not supported on .target"]],
        since: ALWAYS,
        explanation: "One of your GPUs lacks that instruction",
        advice: Advice::TryOrRule,
    },
    KnownCause {
        cause: Cause::OutOfMemory,
        signs: &[],
        since: ALWAYS,
        explanation: "It was killed, as a compile is when memory runs out",
        advice: Advice::Other(
            "Use --threads=auto, which makes compiles wait for memory. If you do already, give the build more memory.",
        ),
    },
    KnownCause {
        cause: Cause::TooMuchDeviceCode,
        signs: &[&["relocation truncated to fit", "fatbin"], &["relocation", "out of range", "fatbin"]],
        since: ALWAYS,
        explanation: "There is too much device code to link",
        advice: Advice::Other("Name fewer targets, or build again with NVCC_APPEND_FLAGS=-Xfatbin=-compress-all."),
    },
];
