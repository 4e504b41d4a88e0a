//! Guesses at why a build failed before it called nvcc. `run` does not read the build's messages, so each needs a sign in
//! the command or the project, and is worded as a guess.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem;
use walkdir::WalkDir;

use crate::os::path_bytes;

const USUAL_TOOLKIT: &str = "/usr/local/cuda";
const BUILD_FILES: &str = "{[Mm]akefile*,GNUmakefile,*.mk,*.sh,CMakeLists.txt,meson.build,setup.py}";
const NOT_FOUND_BY_SHELL: i32 = 127;
const MAX_ENTRIES: usize = 5_000;
const MAX_DEPTH: usize = 4;
const MAX_BYTES: u64 = 256 << 10;

pub struct FailedStart<'a> {
    pub command: &'a [OsString],
    pub status: i32,
    pub has_toolkit: bool,
    pub has_pytorch: bool,
}

impl FailedStart<'_> {
    pub fn hints(&self) -> Vec<String> {
        let project = self.project_text();
        let mentions = |text: &str| memmem::find(&project, text.as_bytes()).is_some();
        let is_pip = self.has_word("pip") && (self.has_word("install") || self.has_word("wheel"));
        let mut hints = Vec::new();
        if is_pip && self.has_pytorch && !self.has_word("--no-build-isolation") {
            hints.push("If setup.py imports torch, give pip --no-build-isolation, as it hides your PyTorch.".into());
        }
        if mentions(USUAL_TOOLKIT) && !Path::new(USUAL_TOOLKIT).join("bin/nvcc").exists() {
            hints.push(format!(
                "If the build calls {USUAL_TOOLKIT}/bin/nvcc, which is absent, make that with: nvcc-shim install --nvcc=auto \
                 --gpus=LIST {USUAL_TOOLKIT}"
            ));
        }
        let may_need_nvcc =
            is_pip || self.status == NOT_FOUND_BY_SHELL || ["nvcc", "CUDA", "cuda"].into_iter().any(mentions);
        if !self.has_toolkit && may_need_nvcc {
            hints.push("If the build needs nvcc, use --nvcc=auto, as none was found here.".into());
        }
        hints
    }

    /// Also looks inside the script of `sh -c`, and takes `env/bin/pip3` for `pip`.
    fn has_word(&self, wanted: &str) -> bool {
        let mut words =
            self.command.iter().flat_map(|word| word.as_encoded_bytes().split(|byte| b" /;".contains(byte)));
        words.any(|word| {
            word.strip_prefix(wanted.as_bytes())
                .is_some_and(|rest| rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'))
        })
    }

    /// Returns the command, and the build files in the directories that it names and in the working directory.
    fn project_text(&self) -> Vec<u8> {
        let mut text = self.command.join(" ".as_ref()).into_encoded_bytes();
        let named = self.command[1..].iter().map(PathBuf::from).filter(|path| path.is_dir());
        let entries =
            named.chain([".".into()]).flat_map(|top| WalkDir::new(top).max_depth(MAX_DEPTH)).take(MAX_ENTRIES);
        for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
            if fast_glob::glob_match(BUILD_FILES, path_bytes(entry.file_name().as_ref())) {
                let _ = File::open(entry.path()).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut text));
            }
        }
        text
    }
}
