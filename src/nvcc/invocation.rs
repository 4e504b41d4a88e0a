use std::path::PathBuf;

use super::line::Line;
use super::{Edits, Lto, Phase, Request};
use crate::os::{Bytes, Word, as_path, word};
use crate::text::{joined, shown};

/// What one call asks of nvcc.
#[derive(Debug, Default)]
pub struct Invocation {
    pub line: Line,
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
    /// `-MMD`.
    pub omits_system_dependencies: bool,
    pub keeps_intermediates: bool,
    /// `-G`.
    pub has_device_debug: bool,
    pub device_link: bool,
    pub relocatable: bool,
    pub lto: Lto,
    pub skips_device_link: bool,
    pub is_dry_run: bool,
    /// The working directory is one in which CMake tries things out.
    pub in_cmake_scratch: bool,
    /// The value of `--threads`.
    pub threads: Option<Bytes>,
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

impl Invocation {
    pub fn inputs(&self) -> impl Iterator<Item = Bytes> {
        self.line.inputs().map(|input| input.to_bytes())
    }

    /// Whether nvlink runs.
    pub fn links(&self) -> bool {
        self.phase.is_link() || (self.device_link && self.phase.makes_code() && self.phase != Phase::Compile)
    }

    /// Whether the call asks for a device link, rather than getting the stub that every link gets.
    pub fn is_device_link(&self) -> bool {
        self.links() && (self.device_link || self.relocatable || self.lto.is_dlto())
    }

    pub fn makes_device_code(&self) -> bool {
        self.phase.makes_code() && (!self.sources.is_empty() || !self.device_inputs.is_empty() || self.is_device_link())
    }

    /// Whether running the call a second time is as good as running it once.
    pub fn is_repeatable(&self) -> bool {
        self.phase != Phase::Run && !self.reads_stdin()
    }

    /// The files that name this call in rules, warnings and the journal: its device sources, or else its output.
    pub fn subjects(&self) -> Vec<Bytes> {
        let sources: Vec<_> = self.sources.iter().chain(&self.device_inputs).copied().collect();
        match (sources.is_empty(), self.links()) {
            (false, _) => sources,
            (true, true) => vec![self.link_output()],
            (true, false) => self.inputs().collect(),
        }
    }

    pub fn link_output(&self) -> Bytes {
        self.output.unwrap_or(if self.device_link { b"a_dlink.o" } else { b"a.out" })
    }

    /// The files in which the device code ends up, where that can be read.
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
        let named_after = |input: Bytes| directory.join(as_path(file_name(input))).with_extension(extension);
        match self.output {
            Some(output) => vec![as_path(output).into()],
            None if self.phase == Phase::Library => vec![named_after(b"a")],
            None if self.links() => vec![named_after(self.link_output())],
            None => self.subjects().into_iter().map(named_after).collect(),
        }
    }

    /// The dependency files that the call writes beside its outputs.
    pub fn dependency_files(&self) -> Vec<PathBuf> {
        match self.dependency_file {
            _ if !self.writes_dependencies => Vec::new(),
            Some(path) => vec![as_path(path).into()],
            None => self.outputs().iter().map(|output| output.with_extension("d")).collect(),
        }
    }

    /// The words that compile one source as this call does, with no other effect and without `-G`. The caller adds the
    /// target, the phase and the output.
    pub fn flags_for(&self, source: Bytes) -> Vec<Word> {
        let mut words = Vec::new();
        words.extend(self.relocatable.then_some(c"-rdc=true"));
        words.extend(self.has_device_debug.then_some(c"-D__CUDACC_DEBUG__"));
        self.line.render(Edits { drop_targets: true, dlto_to_rdc: true, only_flags: true }, &mut words);
        words.push(word(source));
        words
    }

    pub fn reads_stdin(&self) -> bool {
        self.inputs().any(|input| STDIN_NAMES.contains(&input))
    }

    pub fn name(&self) -> String {
        joined(self.subjects().into_iter().map(shown), " ")
    }

    /// Whether CMake is finding out which compiler it has.
    pub fn identifies_compiler(&self) -> bool {
        self.sources.iter().any(|source| file_name(source).starts_with(b"CMakeCUDACompiler"))
    }

    /// Whether the output is only for a configure step to look at.
    pub fn configures(&self) -> bool {
        self.is_probe() || self.identifies_compiler()
    }

    /// Whether a configure step is asking if something compiles.
    pub fn is_probe(&self) -> bool {
        let scratch = |path: Bytes| {
            let name = file_name(path);
            path == b"/dev/null"
                || name.starts_with(b"conftest.")
                || name.starts_with(b"testfile.") && contains(path, b"meson-private/")
                || contains(path, b"CMakeFiles/CMakeScratch/")
                || contains(path, b"CMakeFiles/CMakeTmp/")
        };
        let cmake_test = self.output.is_some_and(|output| contains(output, b"CMakeFiles/cmTC_"));
        !self.identifies_compiler() && (cmake_test || self.in_cmake_scratch || self.subjects().into_iter().any(scratch))
    }

    /// Whether a project is finding out which targets nvcc has. CMake's own checks have `cmTC_` in their output's name.
    pub fn tries_targets(&self) -> bool {
        self.in_cmake_scratch && self.is_probe() && !self.output.is_some_and(|output| contains(output, b"cmTC_"))
    }
}
