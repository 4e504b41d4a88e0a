use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::{Code, Kernel, Location};
use crate::arch::{self, Driver, Image, Images, Kind, Target, Version};

/// XXH3 of a container's bytes, which linking and `strip` leave as they are.
pub type Digest = u64;

#[derive(Clone, Debug, Default)]
pub struct Binary {
    pub location: Location,
    pub form: Form,
    pub units: Vec<Unit>,
    pub cudart: Option<Cudart>,
    pub runpaths: Vec<String>,
    pub soname: Option<String>,
    /// The shared libraries that the loader must find for it.
    pub needed: Vec<String>,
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
    /// `lib.a(member.o)`, or just the file.
    pub fn name_of(&self, unit: &Unit) -> String {
        unit.member.iter().fold(self.location.to_string(), |name, member| format!("{name}({member})"))
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(move |unit| unit.role == role)
    }

    /// The units with kernels that the driver would load. Relocatable code counts only until it is linked.
    pub fn loaded(&self) -> impl Iterator<Item = &Unit> {
        let is_linked = self.with_role(Role::DeviceLink).next().is_some();
        let loads = move |unit: &Unit| unit.role != Role::Runtime && !(unit.role == Role::Relocatable && is_linked);
        self.units.iter().filter(move |unit| loads(unit) && unit.has_kernels())
    }

    /// Where a device link has no image for a GPU, the driver compiles and links its inputs, if each has code for that
    /// GPU. This is the newest PTX that it then needs.
    pub fn inputs_ptx_for(&self, gpu: Target) -> Option<&Stored> {
        let picked: Option<Vec<_>> = self.with_role(Role::Relocatable).map(|input| input.picked(gpu)).collect();
        let picked = picked.filter(|images| images.iter().all(|stored| stored.image.kind != Kind::Lto))?;
        picked.into_iter().filter(|stored| stored.isa.is_some()).max_by_key(|stored| stored.isa)
    }

    /// Relocatable kernels of which only empty links came, for a target that they have no code for. Any other
    /// empty link is a harmless stub, or has shed kernels that nothing launches.
    pub fn lost_input(&self) -> Option<&Unit> {
        let links: Vec<_> = self.with_role(Role::DeviceLink).collect();
        if links.is_empty() || links.iter().any(|link| link.has_kernels()) {
            return None;
        }
        let linked: Vec<_> = links.iter().flat_map(|link| link.targets(&[Kind::Sass])).collect();
        let is_lost = |input: &&Unit| linked.is_empty() || !linked.iter().all(|&target| input.links_into(target));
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
    /// PTX text or a cubin in ordinary data, with no container around it.
    Bare,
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
    /// Its minor version, where a cubin that was opened tells it.
    pub toolkit_minor: Option<u16>,
    pub digest: Option<Digest>,
    /// Kernels that some images lack, and that the host code never launches: overloads whose names differ by target.
    pub unlaunched: HashSet<Arc<str>>,
}

#[derive(Clone, Debug)]
pub struct Stored {
    /// Tile IR counts as PTX. `from` is the virtual architecture once the cubin has been opened.
    pub image: Image,
    pub bytes: u64,
    /// For PTX proper.
    pub isa: Option<Version>,
    /// The first driver that can unpack it, where not every one can.
    pub format_driver: Option<Driver>,
    /// None until opened.
    pub code: Option<Code>,
}

impl Stored {
    pub fn kernels(&self) -> &[Kernel] {
        self.code.as_ref().map_or(&[], |code| &code.kernels)
    }

    /// Returns the first driver that compiles this PTX.
    pub fn jit_driver(&self) -> Option<Driver> {
        self.isa.map(Driver::for_ptx).max(self.format_driver)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.code.as_ref().is_some_and(|code| code.body_of(name).is_some())
    }

    /// Whether it was opened and has no kernel.
    pub fn lacks_kernels(&self) -> bool {
        self.code.is_some() && self.kernels().is_empty()
    }
}

impl Unit {
    pub fn images(&self) -> Images {
        self.stored.iter().map(|stored| stored.image).collect()
    }

    pub fn targets(&self, kinds: &[Kind]) -> Vec<Target> {
        let images = self.stored.iter().map(|stored| stored.image);
        arch::ascending(images.filter(|image| kinds.contains(&image.kind)).map(|image| image.target))
    }

    /// The image that the driver loads on a GPU.
    pub fn picked(&self, gpu: Target) -> Option<&Stored> {
        arch::pick(self.stored.iter().map(|stored| stored.image), gpu).map(|index| &self.stored[index])
    }

    /// Whether nvlink finds an image in it for the SASS `linked`.
    pub fn links_into(&self, linked: Target) -> bool {
        self.stored.iter().any(|stored| stored.image.links_into(linked))
    }

    /// Whether all of its SASS, or with none its PTX, is for `a` or `f` targets.
    pub fn is_specialised(&self) -> bool {
        let sass = self.targets(&[Kind::Sass, Kind::Lto]);
        let targets = if sass.is_empty() { self.targets(&[Kind::Ptx]) } else { sass };
        !targets.is_empty() && targets.iter().all(|target| !target.is_plain())
    }

    pub fn opened(&self) -> impl Iterator<Item = &Code> + Clone {
        self.stored.iter().filter_map(|stored| stored.code.as_ref())
    }

    /// What could not be opened, was too large to be a stub, or was emptied by nvprune, is taken to have kernels.
    pub fn has_kernels(&self) -> bool {
        let is_unopened = |stored: &Stored| stored.image.kind == Kind::Sass && stored.code.is_none();
        // nvcc itself leaves the container of a link empty when it is given only PTX targets.
        if self.stored.is_empty() {
            return self.role != Role::DeviceLink;
        }
        self.kernel().is_some() || self.stored.iter().any(is_unopened) || self.opened().next().is_none()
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
        let mut kernels = self.stored.iter().flat_map(Stored::kernels).map(|kernel| &*kernel.name);
        kernels.clone().find(|name| !name.starts_with("_ZN3cub")).or_else(|| kernels.next())
    }

    /// The first driver that loads the SASS.
    pub fn sass_driver(&self) -> Option<Driver> {
        let sass = self.stored.iter().filter(|stored| stored.image.kind == Kind::Sass);
        sass.flat_map(|stored| self.toolkit.map(Driver::for_sass).max(stored.format_driver)).max()
    }

    /// The first driver that compiles the PTX.
    pub fn jit_driver(&self) -> Option<Driver> {
        self.stored.iter().filter(|stored| stored.image.kind == Kind::Ptx).filter_map(Stored::jit_driver).max()
    }
}
