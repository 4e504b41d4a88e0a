//! The known causes of a failed build, and the remedy for each. `run`, `report` and `doctor` share this table. No I/O.

use serde::{Deserialize, Serialize};

use crate::arch::{LIBRARIES, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NoToolkit,
    ToolkitLacksTarget,
    NotPytorchsToolkit,
    HostCompiler,
    CLibrary,
    MissingLibrary,
    RemovedDeviceProperty,
    RemovedApi,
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

/// What the remedy depends on.
#[derive(Clone, Copy, Default)]
pub struct Situation<'a> {
    /// The name of the file that failed.
    pub file: &'a str,
    /// Some CUDA 12 builds every target of the policy.
    pub cuda_12_builds_policy: bool,
}

struct KnownCause {
    cause: Cause,
    /// The first error shows the cause if it holds every text of one of these lists.
    signs: &'static [&'static [&'static str]],
    /// The first toolkit that has the problem.
    since: Version,
    explanation: &'static str,
    remedy: Remedy,
}

enum Remedy {
    Auto,
    /// CUDA 12 if that builds the policy. Otherwise this flag, if there is one.
    Cuda12OrFlag(Option<&'static str>),
    TryOrRule,
    Other(&'static str),
}

const ALWAYS: Version = Version(0, 0);
const DEVICE_PROP: &str = "cudaDeviceProp\"";
const NO_MEMBER: &str = "has no member";
const NOT_IN_THRUST: &str = "namespace \"thrust\" has no member";
const NOT_IN_CUB: &str = "namespace \"cub\" has no member";

static TABLE: &[KnownCause] = &[
    KnownCause {
        cause: Cause::NoToolkit,
        signs: &[],
        since: ALWAYS,
        explanation: "There is no CUDA toolkit here",
        remedy: Remedy::Auto,
    },
    KnownCause {
        cause: Cause::ToolkitLacksTarget,
        signs: &[&["Unsupported gpu architecture"]],
        since: ALWAYS,
        explanation: "This toolkit lacks the target",
        remedy: Remedy::Auto,
    },
    KnownCause {
        cause: Cause::NotPytorchsToolkit,
        signs: &[],
        since: ALWAYS,
        explanation: "PyTorch builds no extension with another major version of CUDA than its own",
        remedy: Remedy::Auto,
    },
    KnownCause {
        cause: Cause::HostCompiler,
        signs: &[&["unsupported GNU version"], &["unsupported clang version"]],
        since: ALWAYS,
        explanation: "The host compiler is too new for this toolkit",
        remedy: Remedy::Auto,
    },
    KnownCause {
        cause: Cause::CLibrary,
        signs: &[&["mathcalls.h", "exception specification is incompatible"]],
        since: ALWAYS,
        explanation: "The headers of this glibc clash with the toolkit's",
        remedy: Remedy::Auto,
    },
    KnownCause {
        cause: Cause::MissingLibrary,
        signs: &[],
        since: ALWAYS,
        explanation: "The toolkit lacks that CUDA library",
        remedy: Remedy::Other("Run the same command with --nvcc=auto, which now knows to fetch it."),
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
        remedy: Remedy::Cuda12OrFlag(None),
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
            // cudaMemAdvise and cudaMemPrefetchAsync took the number of a device.
            &["convert from \"int\" to \"cudaMemLocation\""],
            &["too few arguments", "cuCtxCreate_v4"],
        ],
        since: Version(13, 0),
        explanation: "CUDA 13 removed or changed that part of its API",
        remedy: Remedy::Cuda12OrFlag(None),
    },
    KnownCause {
        cause: Cause::OldCppStandard,
        signs: &[&["Thrust requires at least C++"], &["CUB requires at least C++"], &["libcu++ requires at least C++"]],
        since: Version(13, 0),
        explanation: "In CUDA 13, Thrust and CUB need C++17",
        remedy: Remedy::Cuda12OrFlag(Some("-std=c++17")),
    },
    KnownCause {
        cause: Cause::TemplateKernelAcrossFiles,
        signs: &[&["static-global-template-stub"]],
        since: Version(13, 0),
        explanation: "In CUDA 13, a template kernel that another file instantiates does not link",
        remedy: Remedy::Cuda12OrFlag(Some("-static-global-template-stub=false")),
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
        remedy: Remedy::Other("Name a CUDA 11 compiler with --nvcc, or port the code to texture objects."),
    },
    KnownCause {
        cause: Cause::MissingInstruction,
        signs: &[&["requires .target sm_"], &["not supported on .target"]],
        since: ALWAYS,
        explanation: "One of your GPUs lacks that instruction",
        remedy: Remedy::TryOrRule,
    },
    KnownCause {
        cause: Cause::OutOfMemory,
        signs: &[],
        since: ALWAYS,
        explanation: "It was killed, as a compile is when memory runs out",
        remedy: Remedy::Other(
            "Use --threads=auto, which makes compiles wait for memory. If you do already, give the build more memory.",
        ),
    },
    KnownCause {
        cause: Cause::TooMuchDeviceCode,
        signs: &[&["relocation truncated to fit", "fatbin"], &["relocation", "out of range", "fatbin"]],
        since: ALWAYS,
        explanation: "There is too much device code to link",
        remedy: Remedy::Other("Name fewer targets, or build again with NVCC_APPEND_FLAGS=-Xfatbin=-compress-all."),
    },
];

/// Returns the first line of a compiler's or linker's messages that names an error.
pub fn first_error(messages: &str) -> Option<&str> {
    const WORDS: [&str; 7] =
        ["error:", "error #", "error ", "fatal", "undefined reference", "relocation truncated", "cannot find -l"];
    // Indented lines quote the source, which may hold any word.
    let mut lines = messages.lines().filter(|line| !line.starts_with([' ', '\t']) && !line.contains("warning"));
    lines.find(|line| WORDS.iter().any(|word| line.contains(word)))
}

impl Cause {
    /// Returns the cause that an error shows, if it is a known one.
    pub fn of(error: &str, toolkit: Version) -> Option<Self> {
        if LIBRARIES.iter().any(|library| library.is_missing_in(error)) {
            return Some(Self::MissingLibrary);
        }
        // GCC quotes in other ways than nvcc, and may suggest a name that the source does not have.
        let error = error.split("; did you mean").next()?.replace(['\'', '‘', '’'], "\"");
        let mut rows = TABLE.iter().filter(|row| row.since <= toolkit);
        let row = rows.find(|row| row.signs.iter().any(|texts| texts.iter().all(|text| error.contains(text))))?;
        Some(row.cause)
    }

    /// Returns true if no CUDA source at all compiles with this problem.
    pub fn breaks_every_compile(self) -> bool {
        matches!(self, Self::HostCompiler | Self::CLibrary)
    }

    /// Returns the cause and its remedy, as sentences.
    pub fn advice(self, situation: Situation) -> Option<String> {
        let row = TABLE.iter().find(|row| row.cause == self)?;
        let remedy = match row.remedy {
            Remedy::Auto => "Use --nvcc=auto, which finds or fetches what fits.".into(),
            Remedy::Cuda12OrFlag(_) if situation.cuda_12_builds_policy => {
                "Use --nvcc=auto --cuda-version=12, in a clean build directory.".into()
            }
            Remedy::Cuda12OrFlag(Some(flag)) => format!("Build again with NVCC_APPEND_FLAGS={flag}."),
            Remedy::Cuda12OrFlag(None) => "CUDA 12 cannot build your targets, so the source must be ported.".into(),
            Remedy::TryOrRule => format!(
                "Use --on-conflict=try, or in a policy file: rule = [{{ files = [{:?}], on-conflict = \"try\" }}]",
                situation.file
            ),
            Remedy::Other(text) => text.into(),
        };
        Some(format!("{}. {remedy}", row.explanation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// wrapper-tests/failing.rs has the real messages of the causes. These are errors that only look like them.
    #[test]
    fn an_error_that_only_resembles_a_cause_has_none() {
        for (error, toolkit) in [
            ("k.cu(3): error: class \"cudaDeviceProp\" has no member \"colour\"", Version(13, 0)),
            ("error: 'struct cudaDeviceProp' has no member named 'rate'; did you mean 'clockRate'?", Version(13, 0)),
            ("#error Thrust requires at least C++14", Version(12, 9)),
            ("k.cu:1:10: fatal error: cublas_helpers.h: No such file or directory", Version(13, 0)),
            ("k.o: relocation truncated to fit: R_X86_64_PC32 against `.bss'", Version(13, 0)),
        ] {
            assert_eq!(Cause::of(error, toolkit), None, "{error}");
        }
    }
}
