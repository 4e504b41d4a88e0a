use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::arch::{Driver, Image, Kind, Target, Version};
use crate::os::shown_path;

/// A file, or a file inside a wheel.
#[derive(Clone, Debug, Default)]
pub struct Binary {
    pub path: PathBuf,
    pub in_wheel: Option<String>,
    pub form: Form,
    pub units: Vec<Unit>,
    pub cudart: Option<Cudart>,
    pub runpaths: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// An executable or a shared library.
    #[default]
    Linked,
    Object,
    Archive,
    Fatbin,
    Cubin,
    Ptx,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cudart {
    Static,
    /// With the name that the file asks the loader for.
    Shared(String),
}

impl std::fmt::Display for Cudart {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Static => formatter.write_str("static"),
            Self::Shared(name) => write!(formatter, "shared ({name})"),
        }
    }
}

impl Binary {
    /// `lib.a(member.o)`, `package.whl(lib.so)`, or just the path.
    pub fn name_with(&self, member: Option<&str>) -> String {
        let inner = self.in_wheel.as_deref().into_iter().chain(member);
        inner.fold(shown_path(&self.path), |name, inner| format!("{name}({inner})"))
    }

    pub fn name(&self) -> String {
        self.name_with(None)
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(move |unit| unit.role == role)
    }

    /// Whether the driver would load the unit. Relocatable code counts only until it is linked.
    pub fn loads(&self, unit: &Unit) -> bool {
        unit.role != Role::Runtime
            && (unit.role != Role::Relocatable || self.with_role(Role::DeviceLink).next().is_none())
    }

    /// Relocatable kernels of which only empty links came, for a target that they have no code for. Any other
    /// empty link is a harmless stub, or has shed kernels that nothing launches.
    pub fn lost_input(&self) -> Option<&Unit> {
        let links: Vec<_> = self.with_role(Role::DeviceLink).collect();
        if links.is_empty() || links.iter().any(|link| link.has_kernels()) {
            return None;
        }
        let linked: Vec<_> = links.iter().flat_map(|link| link.targets(&[Kind::Sass])).collect();
        let serves = |input: &Unit, target| input.stored.iter().any(|stored| stored.image.links_into(target));
        let is_lost = |input: &&Unit| linked.is_empty() || !linked.iter().all(|&target| serves(input, target));
        self.with_role(Role::Relocatable).filter(|input| input.kernel().is_some()).find(is_lost)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// One source file, compiled whole.
    #[default]
    Whole,
    /// `-rdc` or LTO code: the input of a device link.
    Relocatable,
    DeviceLink,
    /// Found in ordinary data, where the program itself picks what to load.
    Embedded,
    /// cudadevrt.
    Runtime,
}

/// One fatbin container. The driver chooses an image from each on its own.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub member: Option<String>,
    /// A whole path from `-G` or `-lineinfo`, or else a file name from the host's symbols.
    pub source: Option<String>,
    pub role: Role,
    pub linked_with_lto: bool,
    /// In the container's order, which breaks the driver's ties.
    pub stored: Vec<Stored>,
    /// The major version of the toolkit that built the SASS.
    pub toolkit: Option<u16>,
}

#[derive(Clone, Debug)]
pub struct Stored {
    /// Tile IR counts as PTX. `from` is the virtual architecture once the cubin has been opened.
    pub image: Image,
    pub bytes: u64,
    /// For PTX proper.
    pub isa: Option<Version>,
    pub is_zstd: bool,
    /// None until opened.
    pub code: Option<Code>,
}

/// What an opened image defines.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// Mangled names, sorted, without cudadevrt's.
    pub kernels: Vec<Arc<str>>,
    pub has_functions: bool,
    pub has_variables: bool,
    pub has_runtime_kernels: bool,
}

impl Code {
    pub(super) fn add_kernel(&mut self, name: &[u8]) {
        match String::from_utf8_lossy(name) {
            name if name.contains(RUNTIME_MARK) => self.has_runtime_kernels = true,
            name => self.kernels.push(name.into()),
        }
    }
}

/// Part of the names of cudadevrt's kernels and of its module.
pub(super) const RUNTIME_MARK: &str = "cuda_device_runtime_cu";

impl Stored {
    pub fn kernels(&self) -> &[Arc<str>] {
        self.code.as_ref().map_or(&[], |code| &code.kernels)
    }

    /// Whether it was opened and has no kernel.
    pub fn lacks_kernels(&self) -> bool {
        self.code.is_some() && self.kernels().is_empty()
    }
}

impl Unit {
    pub fn images(&self) -> Vec<Image> {
        let mut images: Vec<_> = self.stored.iter().map(|stored| stored.image).collect();
        images.sort_unstable();
        images
    }

    pub fn targets(&self, kinds: &[Kind]) -> Vec<Target> {
        let mut targets: Vec<_> = self
            .stored
            .iter()
            .filter(|stored| kinds.contains(&stored.image.kind))
            .map(|stored| stored.image.target)
            .collect();
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn opened(&self) -> impl Iterator<Item = &Code> {
        self.stored.iter().filter_map(|stored| stored.code.as_ref())
    }

    /// What could not be opened, or was too large to be a stub, is taken to have kernels.
    pub fn has_kernels(&self) -> bool {
        let is_unopened = |stored: &Stored| stored.image.kind == Kind::Sass && stored.code.is_none();
        self.kernel().is_some()
            || self.stored.iter().any(is_unopened)
            || (!self.stored.is_empty() && self.opened().next().is_none())
    }

    /// Whether it has kernels, or functions that a device link may use.
    pub fn has_code(&self) -> bool {
        self.role != Role::Runtime
            && (self.has_kernels() || self.role == Role::Relocatable && self.opened().any(|code| code.has_functions))
    }

    /// Whether it is neither a link stub, nor a host-only source, nor cudadevrt.
    pub fn counts(&self) -> bool {
        self.has_code()
            || (matches!(self.role, Role::Whole | Role::Relocatable | Role::Embedded)
                && self.opened().any(|code| code.has_variables))
    }

    /// One kernel to know the unit by: of the user's own if there is one, since CUB adds one to every file.
    pub fn kernel(&self) -> Option<&str> {
        let mut kernels = self.stored.iter().flat_map(Stored::kernels);
        kernels.clone().find(|name| !name.starts_with("_ZN3cub")).or_else(|| kernels.next()).map(|name| &**name)
    }

    /// The first driver that loads the SASS.
    pub fn sass_driver(&self) -> Option<Driver> {
        let sass = self.stored.iter().filter(|stored| stored.image.kind == Kind::Sass);
        sass.flat_map(|stored| self.toolkit.map(Driver::for_sass).max(stored.is_zstd.then_some(Driver::FOR_ZSTD))).max()
    }

    /// The first driver that compiles the PTX.
    pub fn jit_driver(&self) -> Option<Driver> {
        self.stored.iter().filter_map(|stored| stored.isa).max().map(Driver::for_ptx)
    }
}
