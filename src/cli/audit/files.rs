//! From binaries to the files that `audit` reports on.

use super::libraries::{Libraries, Linkage};
use crate::arch::{Image, Images};
use crate::binary::{Binary, Found, Location};
use crate::os::Environment;
use crate::verdict::{Cell, Machine};

/// A file with kernels, and one cell for each GPU.
#[derive(Clone)]
pub struct Audited {
    pub location: Location,
    pub images: Images,
    pub cells: Vec<Cell>,
    /// The CUDA libraries that it needs. Empty in a container image, which must hold them.
    pub needs: Vec<String>,
}

/// What is kept of a binary while the others are read.
pub struct FileSummary {
    audited: Option<Audited>,
    linkage: Option<Linkage>,
}

impl FileSummary {
    /// Judges a binary on each machine. Returns `None` if it has no kernels, and neither needs nor is a CUDA library.
    pub fn of(binary: Binary, machines: &[Machine]) -> Option<Self> {
        let linkage = Linkage::of(&binary);
        let cells: Option<Vec<_>> = machines.iter().map(|&machine| Cell::of(&binary, machine)).collect();
        let stored = binary.loaded().flat_map(|unit| &unit.stored);
        let images = stored.map(|stored| Image::new(stored.image.kind, stored.image.target)).collect();
        let audited = cells.map(|cells| Audited { location: binary.location, images, cells, needs: Vec::new() });
        if audited.is_some() || linkage.is_some() { Some(Self { audited, linkage }) } else { None }
    }
}

/// Returns each file with kernels, once for each container image that has it.
pub fn audited(found: Vec<Found<FileSummary>>, environment: &Environment) -> Vec<Audited> {
    let mut libraries = Libraries::new(environment);
    for Found { value, places } in &found {
        if let Some(linkage) = &value.linkage {
            for place in places {
                libraries.add_to_image(&place.image, linkage);
            }
        }
    }
    let mut files = Vec::new();
    for Found { value: FileSummary { audited, linkage }, places } in found {
        let Some(mut file) = audited else { continue };
        for place in &places {
            let location = Location { path: place.image.join(&place.path), ..file.location.clone() };
            let is_installed = location.members.is_empty();
            let missing = linkage.as_ref().and_then(|linkage| libraries.missing_in_image(&place.image, linkage));
            files.push(Audited { location, ..file.clone() }.lacking(if is_installed { missing } else { None }));
        }
        if places.is_empty() {
            let missing = linkage.as_ref().and_then(|linkage| libraries.missing_on_disk(&file.location, linkage));
            file.needs = linkage.as_ref().map(|linkage| linkage.needs.clone()).unwrap_or_default();
            files.push(file.lacking(missing));
        }
    }
    files
}

impl Audited {
    /// Marks the file, on every GPU, as unable to load for want of `library`.
    fn lacking(self, library: Option<&String>) -> Self {
        let Some(library) = library else { return self };
        // An obstacle must be `Copy`, and there are only a few such names.
        let name: &'static str = library.clone().leak();
        Self { cells: self.cells.into_iter().map(|cell| cell.lacking(name)).collect(), ..self }
    }
}
