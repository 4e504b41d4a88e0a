//! Which of the files that a compile reads are the toolkit's, and which the project's.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The toolkit's directories of headers, each with a file that tells it from a project's directory of the same name.
/// The first four are CCCL, which a project may also bring along.
const DIRECTORIES: [(&str, &str); 7] = [
    ("cub", "version.cuh"),
    ("thrust", "version.h"),
    ("cuda", "std/version"),
    ("nv", "target"),
    ("crt", "host_defines.h"),
    ("cooperative_groups", "details/info.h"),
    ("nvtx3", "nvToolsExt.h"),
];
/// NVIDIA's licence stands within this many bytes of the start of each of its headers.
const LICENCE_BYTES: u64 = 4096;

/// Sorts headers into the toolkit's and the project's. It remembers each directory that it has looked at.
#[derive(Default)]
pub struct Headers {
    directories: HashMap<PathBuf, Directory>,
}

struct Directory {
    canonical: PathBuf,
    holds: Holds,
}

#[derive(Clone, Copy)]
enum Holds {
    ToolkitHeaders,
    /// The directory of `cuda_runtime.h`. In a conda environment and in `/usr/include`, other packages share it.
    Both,
    OtherFiles,
}

impl Headers {
    /// Returns the path by which a file of the project is known, however it was reached, or `None` for the toolkit's.
    pub fn project_file(&mut self, path: &Path) -> Option<PathBuf> {
        // `#line` can give a file any name, even an empty one.
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Some(path.into()) };
        let directory = self.directories.entry(parent.into()).or_insert_with(|| Directory::look_at(parent));
        let is_toolkits = match directory.holds {
            Holds::ToolkitHeaders => true,
            Holds::Both => is_nvidias(path),
            Holds::OtherFiles => false,
        };
        if is_toolkits { None } else { Some(directory.canonical.join(name)) }
    }
}

impl Directory {
    /// Works out whether the directory at `path` holds the toolkit's headers, other files, or both.
    fn look_at(path: &Path) -> Self {
        let canonical = path.join(".").canonicalize().unwrap_or_else(|_| path.into());
        let holds = if canonical.ancestors().any(is_toolkit_directory) {
            Holds::ToolkitHeaders
        } else if canonical.join("cuda_runtime.h").exists() {
            Holds::Both
        } else {
            Holds::OtherFiles
        };
        Self { canonical, holds }
    }
}

fn is_toolkit_directory(path: &Path) -> bool {
    DIRECTORIES.iter().any(|(name, telltale)| path.ends_with(name) && path.join(telltale).exists())
}

/// Returns true if the licence at the top of a header names NVIDIA.
fn is_nvidias(header: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(header).and_then(|file| file.take(LICENCE_BYTES).read_to_end(&mut start));
    read.is_ok() && memchr::memmem::find(&start, b"NVIDIA").is_some()
}
