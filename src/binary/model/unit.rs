use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::dynamic::Dynamic;
use crate::arch::{self, Driver, Image, Images, Kind, Target, Version};
use crate::binary::{Code, Kernel, Location};

/// A hash of a container's bytes. Linking and `strip` do not change it.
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
    /// Only for `audit`, and a file of a container image, which cannot be opened again later.
    pub in_image: Option<ImageEntry>,
}

#[derive(Clone, Debug)]
pub enum ImageEntry {
    File(Arc<Dynamic>),
    /// A symbolic link with a library's name, and the name of the file that it leads to.
    Link(String),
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
    /// This holds the name that the file asks the loader for.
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
    /// Returns the name of the file that a unit is in, such as `lib.a(member.o)`.
    pub fn name_of(&self, unit: &Unit) -> String {
        unit.member.iter().fold(self.location.to_string(), |name, member| format!("{name}({member})"))
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(move |unit| unit.role == role)
    }

    /// Returns the units with kernels that the driver would load. Relocatable code counts only if the file has no device link.
    pub fn loaded(&self) -> impl Iterator<Item = &Unit> {
        let is_linked = self.with_role(Role::DeviceLink).next().is_some();
        self.units.iter().filter(move |unit| match unit.role {
            Role::Runtime => false,
            Role::Relocatable if is_linked => false,
            _ => unit.has_kernels(),
        })
    }

    /// Returns the newest PTX that the driver needs to link this file's relocatable code itself. It does that if the device
    /// link has no image for the GPU. Returns `None` if some input has no code for that GPU.
    pub fn inputs_ptx_for(&self, gpu: Target) -> Option<&StoredImage> {
        let picked: Option<Vec<_>> = self.with_role(Role::Relocatable).map(|input| input.picked(gpu)).collect();
        let picked = picked.filter(|images| images.iter().all(|stored| stored.image.kind != Kind::Lto))?;
        picked.into_iter().filter(|stored| stored.isa.is_some()).max_by_key(|stored| stored.isa)
    }

    /// Returns an input whose kernels the device link has lost, because the input has no code for a linked target.
    ///
    /// A link that is empty for any other reason is a harmless stub, or has dropped kernels that nothing launches.
    pub fn lost_input(&self) -> Option<&Unit> {
        let links: Vec<_> = self.with_role(Role::DeviceLink).collect();
        if links.is_empty() || links.iter().any(|link| link.has_kernels()) {
            return None;
        }
        let linked: Vec<_> = links.iter().flat_map(|link| link.targets(&[Kind::Sass])).collect();
        let mut inputs = self.with_role(Role::Relocatable).filter(|input| input.kernel().is_some());
        inputs.find(|input| linked.is_empty() || !linked.iter().all(|&target| input.links_into(target)))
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
    /// A container in ordinary data. The program itself chooses whether to load it.
    Embedded,
    /// PTX text or a cubin in ordinary data, with no container around it.
    Bare,
    /// The device runtime, cudadevrt.
    Runtime,
}

/// One fatbin container. The driver chooses an image from each one separately.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub member: Option<String>,
    /// A whole path from `-G` or `-lineinfo`, or else a file name from the host's symbols.
    pub source: Option<String>,
    pub role: Role,
    pub linked_with_lto: bool,
    /// The images in the container's order. Of two equal ones, the driver takes the first.
    pub stored: Vec<StoredImage>,
    /// The major version of the toolkit that built the SASS.
    pub toolkit: Option<u16>,
    /// Its minor version, if an opened cubin shows that.
    pub toolkit_minor: Option<u16>,
    pub digest: Option<Digest>,
    /// The kernels that some images lack and the host code never launches, such as overloads whose names differ by target.
    pub unlaunched: HashSet<Arc<str>>,
}

/// One image of a unit.
#[derive(Clone, Debug)]
pub struct StoredImage {
    /// Tile IR counts as PTX. `from` is the virtual architecture once the cubin has been opened.
    pub image: Image,
    pub bytes: u64,
    /// The ISA version, if the image is PTX and not Tile IR.
    pub isa: Option<Version>,
    /// The first driver that can unpack it, if older ones cannot.
    pub format_driver: Option<Driver>,
    /// This is `None` until the image has been opened.
    pub code: Option<Code>,
}

impl StoredImage {
    pub fn kernels(&self) -> &[Kernel] {
        self.code.as_ref().map_or(&[], |code| &code.kernels)
    }

    pub fn is_tile_ir(&self) -> bool {
        self.image.kind == Kind::Ptx && self.isa.is_none()
    }

    /// Returns the first driver that compiles this PTX.
    pub fn jit_driver(&self) -> Option<Driver> {
        self.isa.map(Driver::for_ptx).max(self.format_driver)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.code.as_ref().is_some_and(|code| code.body_of(name).is_some())
    }

    /// Returns true if the image was opened and has no kernel.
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

    /// Returns the image that the driver loads on a GPU.
    pub fn picked(&self, gpu: Target) -> Option<&StoredImage> {
        arch::pick(self.stored.iter().map(|stored| stored.image), gpu).map(|index| &self.stored[index])
    }

    /// Returns true if nvlink finds an image in the unit for the SASS `linked`.
    pub fn links_into(&self, linked: Target) -> bool {
        self.stored.iter().any(|stored| stored.image.links_into(linked))
    }

    /// Returns true if all its SASS is for `a` or `f` targets. If it has no SASS, its PTX decides.
    pub fn is_specialised(&self) -> bool {
        let sass = self.targets(&[Kind::Sass, Kind::Lto]);
        let targets = if sass.is_empty() { self.targets(&[Kind::Ptx]) } else { sass };
        !targets.is_empty() && targets.iter().all(|target| !target.is_plain())
    }

    pub fn opened(&self) -> impl Iterator<Item = &Code> + Clone {
        self.stored.iter().filter_map(|stored| stored.code.as_ref())
    }

    /// Returns true unless the unit is known to have no kernels. An image that was not opened is taken to have some.
    pub fn has_kernels(&self) -> bool {
        // nvprune leaves a container empty. So does nvcc, if a link is given only PTX targets.
        if self.stored.is_empty() {
            return self.role != Role::DeviceLink;
        }
        let has_unopened_sass = self.stored.iter().any(|stored| stored.image.is_sass() && stored.code.is_none());
        self.kernel().is_some() || has_unopened_sass || self.opened().next().is_none()
    }

    /// Returns true if the unit has kernels, or functions that a device link may use.
    pub fn has_code(&self) -> bool {
        self.role != Role::Runtime
            && (self.has_kernels() || self.role == Role::Relocatable && self.opened().any(|code| code.has_functions))
    }

    /// Returns false for a link stub, a host-only source and cudadevrt, which the commands ignore.
    pub fn counts(&self) -> bool {
        self.has_code()
            || (matches!(self.role, Role::Whole | Role::Relocatable | Role::Embedded)
                && self.opened().any(|code| code.has_variables))
    }

    /// Returns one kernel to name the unit by. It prefers the project's own, because CUB adds a kernel to every file.
    pub fn kernel(&self) -> Option<&str> {
        let mut kernels = self.stored.iter().flat_map(StoredImage::kernels).map(|kernel| &*kernel.name);
        kernels.clone().find(|name| !name.starts_with("_ZN3cub")).or_else(|| kernels.next())
    }

    /// Returns the first driver that loads the SASS.
    pub fn sass_driver(&self) -> Option<Driver> {
        let sass = self.stored.iter().filter(|stored| stored.image.kind == Kind::Sass);
        sass.flat_map(|stored| self.toolkit.map(Driver::for_sass).max(stored.format_driver)).max()
    }

    /// Returns the first driver that compiles the PTX.
    pub fn jit_driver(&self) -> Option<Driver> {
        self.stored.iter().filter(|stored| stored.image.kind == Kind::Ptx).filter_map(StoredImage::jit_driver).max()
    }
}
