use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Run, tool};

#[derive(Clone, Debug)]
pub struct Toolkit {
    /// `13`, `12.9` or `12.0`.
    pub name: String,
    pub root: PathBuf,
}

impl Toolkit {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), root: tool(&format!("cuda-{name}")).canonicalize().unwrap() }
    }

    /// Returns the toolkits that `TEST_TOOLKITS` lists, or else CUDA 13.
    pub fn under_test() -> Vec<Self> {
        std::env::var("TEST_TOOLKITS").as_deref().unwrap_or("13").split_whitespace().map(Self::named).collect()
    }

    pub fn nvcc(&self) -> PathBuf {
        self.root.join("bin/nvcc")
    }

    pub fn has_families(&self) -> bool {
        self.name != "12.0"
    }

    /// Returns a cuobjdump that can read this toolkit's output. That of CUDA 13 rejects many cubins from 12.0.
    pub fn cuobjdump(&self) -> PathBuf {
        tool(if self.name == "13" { "cuda-13/bin/cuobjdump" } else { "cuda-12.9/bin/cuobjdump" })
    }
}

/// Returns the images of a file as cuobjdump sees them: `sm_80 lto_80 compute_90`. It reads the full dump, because the
/// short listing leaves out suffixes.
pub fn images(toolkit: &Toolkit, file: &Path) -> String {
    const SECTIONS: [(&str, &str); 3] =
        [("Fatbin elf code:", "sm"), ("Fatbin nvvm code:", "lto"), ("Fatbin ptx code:", "compute")];
    let dump = Run::new(toolkit.cuobjdump(), Path::new("/")).arg(file).ok().stdout;
    let mut found = BTreeSet::new();
    let mut section = 0;
    for line in dump.lines().map(str::trim) {
        if let Some(index) = SECTIONS.iter().position(|&(heading, _)| heading == line) {
            section = index;
        } else if let Some(target) = line.strip_prefix("arch = sm_") {
            let number: u16 = target.trim_end_matches(['a', 'f']).parse().unwrap();
            found.insert((section, number, target));
        }
    }
    found
        .into_iter()
        .map(|(section, _, target)| format!("{}_{target}", SECTIONS[section].1))
        .collect::<Vec<_>>()
        .join(" ")
}
