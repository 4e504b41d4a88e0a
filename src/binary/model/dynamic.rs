use xxhash_rust::xxh3::xxh3_64;

/// What the loader reads of a program or a shared library.
#[derive(Debug, Default)]
pub struct Dynamic {
    /// ELF's number for the processor, and the size of an address. The loader passes over a library for another.
    pub processor: (u16, u8),
    pub role: LoadRole,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub search_path: SearchPath,
    /// `None` if the file has no section table to find them by.
    pub symbols: Option<Symbols>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoadRole {
    Program,
    PythonModule,
    /// Whatever loads it may give it symbols and libraries.
    #[default]
    Library,
}

/// Lists of directories, with colons between them.
#[derive(Debug, Default)]
pub enum SearchPath {
    #[default]
    None,
    /// Searched before `LD_LIBRARY_PATH`, and also for the libraries that this file loads.
    Rpath(Vec<u8>),
    /// Searched after `LD_LIBRARY_PATH`. It switches every RPATH off for this file's own libraries.
    Runpath(Vec<u8>),
}

#[derive(Debug, Default)]
pub struct Symbols {
    /// Sorted. An image may have millions, so only hashes are kept.
    pub exports: Vec<Export>,
    /// The undefined symbols that are not weak.
    pub imports: Vec<Import>,
    pub defined_versions: Vec<String>,
    pub needed_versions: Vec<NeededVersion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Export {
    name: u64,
    /// 0 for a symbol without a version.
    version: u64,
}

#[derive(Debug)]
pub struct Import {
    pub name: Box<str>,
    pub wanted: Export,
}

#[derive(Debug)]
pub struct NeededVersion {
    pub library: String,
    pub version: String,
}

impl Export {
    pub fn new(name: &[u8], version: Option<&[u8]>) -> Self {
        Self { name: xxh3_64(name), version: version.map_or(0, xxh3_64) }
    }

    pub fn has_version(self) -> bool {
        self.version != 0
    }
}

impl Dynamic {
    /// Returns true if the loader would bind `import` to this file. The versions must agree if both have one.
    pub fn defines(&self, import: &Import) -> bool {
        let Some(Symbols { exports, .. }) = &self.symbols else { return false };
        let wanted = import.wanted;
        let first = exports.partition_point(|export| export.name < wanted.name);
        let mut same_name = exports[first..].iter().take_while(|export| export.name == wanted.name);
        same_name.any(|export| !export.has_version() || !wanted.has_version() || export.version == wanted.version)
    }
}
