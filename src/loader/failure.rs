//! Why a file does not load, and what would mend that.

use super::place::Loaded;
use crate::binary::demangled;
use crate::text::shown_path;
use crate::verdict::LoadFailure;

const PYTORCHS_LIBRARIES: &str = "lib{c10,torch}{,_*}.so";
/// How PyTorch's namespaces look in a mangled name, after `_Z` and the letters that say what kind of name it is.
const PYTORCHS_NAMESPACES: [&str; 4] = ["3c10", "2at", "5torch", "6caffe2"];
const REBUILD_FOR_PYTORCH: &str = "build it for the PyTorch that is there, from a clean source tree: nvcc-shim run --nvcc=auto \
    -- pip install --no-build-isolation --no-cache-dir --force-reinstall --no-deps --no-binary PACKAGE PACKAGE";

pub enum Failure {
    Library(String),
    Version { version: String, user: Loaded, library: Loaded },
    Symbol { name: String, user: Loaded },
}

pub fn is_pytorchs_library(name: &str) -> bool {
    fast_glob::glob_match(PYTORCHS_LIBRARIES, name)
}

pub fn is_pytorchs_symbol(name: &str) -> bool {
    let scoped =
        name.strip_prefix("_Z").map(|rest| rest.trim_start_matches(|letter: char| letter.is_ascii_uppercase()));
    scoped.is_some_and(|scoped| PYTORCHS_NAMESPACES.iter().any(|namespace| scoped.starts_with(namespace)))
        || ["aoti_torch_", "torch_", "THP"].iter().any(|start| name.starts_with(start))
}

/// Returns what gives an environment a libstdc++ that is new enough. `library` is the one that it has.
pub fn libstdcxx_remedy(library: &Loaded) -> String {
    let prefix = library.path.ancestors().find(|directory| directory.join("conda-meta").exists());
    match prefix.and_then(|prefix| prefix.canonicalize().ok()) {
        Some(prefix) => format!("conda update -p {} -c conda-forge libstdcxx-ng", shown_path(&prefix)),
        None => "give it a newer libstdc++, or build with an older GCC".into(),
    }
}

impl Failure {
    /// Returns the name of what is missing.
    pub fn subject(&self) -> &str {
        match self {
            Self::Library(name) | Self::Version { version: name, .. } | Self::Symbol { name, .. } => name,
        }
    }

    /// `file` is the one that was to be loaded.
    pub fn explained(&self, file: &Loaded) -> LoadFailure {
        let who =
            |user: &Loaded| if user.is_same_as(file) { "it".into() } else { format!("its library {}", user.name()) };
        let (why, remedy) = match self {
            Self::Library(name) => (
                format!("it cannot be loaded without {name}, which is neither there nor where the loader would find it"),
                if is_pytorchs_library(name) {
                    format!("install a PyTorch that has {name}, or {REBUILD_FOR_PYTORCH}")
                } else {
                    format!("install the package that has {name}, or get a build for the version that is there")
                },
            ),
            Self::Version { version, user, library } => (
                format!("{} needs {version}, which {} lacks", who(user), shown_path(&tidy(library))),
                if version.starts_with("GLIBC_") {
                    "it was built on a newer system; build it on this one".into()
                } else if library.name().starts_with("libstdc++") {
                    libstdcxx_remedy(library)
                } else {
                    format!("update the package that has {}, or build it for this one", library.name())
                },
            ),
            Self::Symbol { name, user } if is_pytorchs_symbol(name) => (
                format!("{} was built for another PyTorch: this one has no {:.200}", who(user), demangled(name)),
                REBUILD_FOR_PYTORCH.into(),
            ),
            Self::Symbol { name, user } => (
                format!("{} has the undefined symbol {:.200}", who(user), demangled(name)),
                "install the versions of the libraries that it was built with, or build it again with those that are there"
                    .into(),
            ),
        };
        LoadFailure { why, remedy }
    }
}

/// Returns the path without the `..` of a search path.
pub fn tidy(file: &Loaded) -> std::path::PathBuf {
    crate::settings::absolute("/".as_ref(), &file.path)
}
