use super::line::Line;
use super::{Lto, Phase, Request};
use crate::os::{Bytes, joined, shown};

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
    pub dependency_file: Option<Bytes>,
    pub writes_dependencies: bool,
    pub device_link: bool,
    pub relocatable: bool,
    pub lto: Lto,
    pub chooses_cudart: bool,
    pub chooses_host_compiler: bool,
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
        self.phase != Phase::Run && !self.inputs().any(|input| STDIN_NAMES.contains(&input))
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

    pub fn name(&self) -> String {
        joined(self.subjects().into_iter().map(shown), " ")
    }

    /// Whether CMake is finding out which compiler it has.
    pub fn identifies_compiler(&self) -> bool {
        self.sources.iter().any(|source| file_name(source).starts_with(b"CMakeCUDACompiler"))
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
        !self.identifies_compiler() && (cmake_test || self.subjects().into_iter().any(scratch))
    }
}
