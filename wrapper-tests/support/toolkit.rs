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

    /// Those that `TEST_TOOLKITS` lists, or else 13.
    pub fn under_test() -> Vec<Self> {
        std::env::var("TEST_TOOLKITS").as_deref().unwrap_or("13").split_whitespace().map(Self::named).collect()
    }

    pub fn nvcc(&self) -> PathBuf {
        self.root.join("bin/nvcc")
    }

    pub fn has_families(&self) -> bool {
        self.name != "12.0"
    }

    /// cuobjdump 13 rejects many cubins of 12.0.
    pub fn cuobjdump(&self) -> PathBuf {
        tool(if self.name == "13" { "cuda-13/bin/cuobjdump" } else { "cuda-12.9/bin/cuobjdump" })
    }
}

/// The targets in cuobjdump's plain dump, which unlike its listing shows every suffix: `sm_80 lto_80 compute_90`.
pub fn images(toolkit: &Toolkit, file: &Path) -> String {
    let dump = Run::new(toolkit.cuobjdump(), Path::new("/")).arg(file).ok().stdout;
    let (mut found, mut kind) = (BTreeSet::new(), (0, ""));
    for line in dump.lines().map(str::trim) {
        match line {
            "Fatbin elf code:" => kind = (0, "sm"),
            "Fatbin nvvm code:" => kind = (1, "lto"),
            "Fatbin ptx code:" => kind = (2, "compute"),
            _ => found.extend(
                line.strip_prefix("arch = sm_").map(|name| (kind, name.trim_end_matches(['a', 'f']).len(), name)),
            ),
        }
    }
    found.into_iter().map(|((_, prefix), _, name)| format!("{prefix}_{name}")).collect::<Vec<_>>().join(" ")
}
