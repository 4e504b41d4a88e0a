use std::path::PathBuf;

use super::arguments::Arguments;
use super::{Edits, Lto, Phase, Request};
use crate::os::{Bytes, Word, as_path, word};
use crate::text::{joined, shown};

/// What one call asks of nvcc.
#[derive(Debug, Default)]
pub struct Invocation {
    pub arguments: Arguments,
    pub request: Request,
    pub phase: Phase,
    /// CUDA sources.
    pub sources: Vec<Bytes>,
    /// `.ptx` and `.cubin` inputs, whose target was fixed when they were made.
    pub device_inputs: Vec<Bytes>,
    pub libraries: Vec<Bytes>,
    pub library_paths: Vec<Bytes>,
    pub output: Option<Bytes>,
    pub output_directory: Option<Bytes>,
    pub nvlink_options: Vec<Bytes>,
    pub dependency_file: Option<Bytes>,
    pub writes_dependencies: bool,
    /// The call has `-MMD`, which leaves the system's headers out of the dependency file.
    pub omits_system_dependencies: bool,
    pub keeps_intermediates: bool,
    /// The call has `-G`.
    pub has_device_debug: bool,
    pub device_link: bool,
    pub relocatable: bool,
    pub lto: Lto,
    pub skips_device_link: bool,
    pub is_dry_run: bool,
    /// The working directory is one that CMake uses for test compiles.
    pub in_cmake_scratch: bool,
    /// The value of `--threads`.
    pub threads: Option<Bytes>,
    /// The value of `-std`.
    pub standard: Option<Bytes>,
    pub chooses_cudart: bool,
    /// The value of `-ccbin`.
    pub host_compiler: Option<Bytes>,
    /// The values of the shim's own two options.
    pub capabilities: Option<Bytes>,
    pub ptx_architectures: Option<Bytes>,
}

const STDIN_NAMES: [&[u8]; 4] = [b"-", b"/dev/stdin", b"/dev/fd/0", b"/proc/self/fd/0"];

fn contains(text: &[u8], part: &[u8]) -> bool {
    text.windows(part.len()).any(|window| window == part)
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// Returns true if a configure step has written this source, to see whether it compiles.
pub fn is_probe_file(path: &[u8]) -> bool {
    let name = file_name(path);
    path == b"/dev/null"
        || name.starts_with(b"conftest.")
        || (name.starts_with(b"testfile.") && contains(path, b"meson-private/"))
        || contains(path, b"CMakeFiles/CMakeScratch/")
        || contains(path, b"CMakeFiles/CMakeTmp/")
}

impl Invocation {
    pub fn inputs(&self) -> impl Iterator<Item = Bytes> {
        self.arguments.inputs().map(|input| input.to_bytes())
    }

    /// Returns true if nvcc runs nvlink for this call.
    pub fn links(&self) -> bool {
        self.phase.is_link() || (self.device_link && self.phase.makes_code() && self.phase != Phase::Compile)
    }

    /// Returns true if the call asks for a device link. Other links get only an empty stub from nvlink.
    pub fn is_device_link(&self) -> bool {
        self.links() && (self.device_link || self.relocatable || self.lto.is_dlto())
    }

    pub fn makes_device_code(&self) -> bool {
        self.phase.makes_code() && (!self.sources.is_empty() || !self.device_inputs.is_empty() || self.is_device_link())
    }

    /// Returns true if the call can be run a second time: it reads no stdin, and does not run its program.
    pub fn is_repeatable(&self) -> bool {
        self.phase != Phase::Run && !self.reads_stdin()
    }

    /// Returns the files that stand for this call in rules, warnings and the journal: its device sources, or else its output.
    pub fn subjects(&self) -> Vec<Bytes> {
        let sources: Vec<_> = self.sources.iter().chain(&self.device_inputs).copied().collect();
        if !sources.is_empty() {
            sources
        } else if self.links() {
            vec![self.link_output()]
        } else {
            self.inputs().collect()
        }
    }

    pub fn link_output(&self) -> Bytes {
        self.output.unwrap_or(if self.device_link { b"a_dlink.o" } else { b"a.out" })
    }

    /// Returns the files that the device code ends up in, or none if this program cannot read that kind of output.
    pub fn outputs(&self) -> Vec<PathBuf> {
        let directory = as_path(self.output_directory.unwrap_or_default());
        let extension = match self.phase {
            Phase::Compile | Phase::DeviceLink => "o",
            Phase::Fatbin => "fatbin",
            Phase::Cubin => "cubin",
            Phase::Ptx => "ptx",
            Phase::Library => "a",
            Phase::Link | Phase::Run => "out",
            _ => return Vec::new(),
        };
        if let Some(output) = self.output {
            return vec![as_path(output).into()];
        }
        let stems: Vec<Bytes> = if self.phase == Phase::Library {
            vec![b"a"]
        } else if self.links() {
            vec![self.link_output()]
        } else {
            self.subjects()
        };
        stems.into_iter().map(|stem| directory.join(as_path(file_name(stem))).with_extension(extension)).collect()
    }

    /// Returns the dependency files that the call writes.
    pub fn dependency_files(&self) -> Vec<PathBuf> {
        if !self.writes_dependencies {
            return Vec::new();
        }
        match self.dependency_file {
            Some(path) => vec![as_path(path).into()],
            None => self.outputs().iter().map(|output| output.with_extension("d")).collect(),
        }
    }

    /// Returns the arguments that compile one source as this call does, but without `-G` and without writing any file.
    /// The caller adds the target, the phase and the output.
    pub fn flags_for(&self, source: Bytes) -> Vec<Word> {
        let mut words = Vec::new();
        if self.relocatable {
            words.push(c"-rdc=true");
        }
        if self.has_device_debug {
            words.push(c"-D__CUDACC_DEBUG__");
        }
        self.arguments.render(Edits { drop_targets: true, dlto_to_rdc: true, only_flags: true }, &mut words);
        words.push(word(source));
        words
    }

    pub fn reads_stdin(&self) -> bool {
        self.inputs().any(|input| STDIN_NAMES.contains(&input))
    }

    pub fn name(&self) -> String {
        joined(self.subjects().into_iter().map(shown), " ")
    }

    /// Returns true if CMake is finding out which compiler it has.
    pub fn identifies_compiler(&self) -> bool {
        self.sources.iter().any(|source| file_name(source).starts_with(b"CMakeCUDACompiler"))
    }

    /// Returns true if the call belongs to a configure step, so that its output is thrown away.
    pub fn configures(&self) -> bool {
        self.is_probe() || self.identifies_compiler() || self.has_nothing_to_build()
    }

    /// Returns true for a call that is meant to fail, for the sake of what nvcc prints first. CMake makes one with
    /// `nvcc -v __cmake_determine_cuda`. nvcc takes only inputs that have a name and an extension.
    fn has_nothing_to_build(&self) -> bool {
        let has_input = !self.sources.is_empty()
            || self.inputs().any(|input| file_name(input).iter().skip(1).any(|&byte| byte == b'.'));
        self.phase.makes_code() && !has_input && self.libraries.is_empty()
    }

    /// Returns true if a configure step is testing whether something compiles.
    pub fn is_probe(&self) -> bool {
        if self.identifies_compiler() {
            return false;
        }
        let is_cmake_test = self.output.is_some_and(|output| contains(output, b"CMakeFiles/cmTC_"));
        is_cmake_test || self.in_cmake_scratch || self.subjects().into_iter().any(is_probe_file)
    }

    /// Returns true if a CMake project is testing which targets nvcc has. CMake's own tests differ by the `cmTC_` in their output.
    pub fn tries_targets(&self) -> bool {
        self.in_cmake_scratch && self.is_probe() && !self.output.is_some_and(|output| contains(output, b"cmTC_"))
    }
}
