//! From binaries to the files that `audit` reports on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::arch::{Image, Images};
use crate::binary::{Binary, BinaryError, Form, Found, ImageEntry, Location};
use crate::loader::{ContainerImage, Disk, Loadability, Loaded, Place, loadability_of_each};
use crate::os::Environment;
use crate::toolkit::is_cuda_library;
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
    /// It is a program or a library, and lies in no package.
    is_loadable: bool,
    in_image: Option<ImageEntry>,
}

/// A file of which it cannot be told whether it loads.
#[derive(Serialize)]
pub struct Doubt {
    pub file: String,
    pub why: String,
}

#[derive(Default)]
pub struct AuditedFiles {
    /// Each file with kernels, once for each container image that has it.
    pub files: Vec<Audited>,
    pub doubts: Vec<Doubt>,
    pub errors: Vec<BinaryError>,
}

impl FileSummary {
    /// Judges a binary on each machine. Returns `None` if it has no kernels, and is no library of a container image.
    pub fn of(binary: Binary, machines: &[Machine]) -> Option<Self> {
        let cells: Option<Vec<_>> = machines.iter().map(|&machine| Cell::of(&binary, machine)).collect();
        let stored = binary.loaded().flat_map(|unit| &unit.stored);
        let images = stored.map(|stored| Image::new(stored.image.kind, stored.image.target)).collect();
        let needs = binary.needed.into_iter().filter(|name| is_cuda_library(name)).collect();
        let is_loadable = binary.form == Form::Linked && binary.location.members.is_empty();
        let audited = cells.map(|cells| Audited { location: binary.location, images, cells, needs });
        let in_image = binary.in_image;
        if audited.is_some() || in_image.is_some() { Some(Self { audited, is_loadable, in_image }) } else { None }
    }
}

impl AuditedFiles {
    /// Adds to each file whether it loads. `ignores_files` says that `--ignore` was given.
    pub fn of(found: &[Found<FileSummary>], ignores_files: bool, environment: &Environment) -> Self {
        let mut audited = Self::default();
        let mut images: BTreeMap<&Path, Vec<(&Path, &FileSummary)>> = BTreeMap::new();
        let mut environments: BTreeMap<PathBuf, Vec<(PathBuf, &Audited)>> = BTreeMap::new();
        for Found { value: summary, places } in found {
            for place in places {
                images.entry(&place.image).or_default().push((&place.path, summary));
            }
            if let Some(file) = summary.audited.as_ref().filter(|_| places.is_empty()) {
                let path = std::path::absolute(&file.location.path).unwrap_or_default();
                match Disk::root_of(&path).filter(|_| summary.is_loadable).map(Path::to_owned) {
                    Some(root) => environments.entry(root).or_default().push((path, file)),
                    None => audited.files.push(file.clone()),
                }
            }
        }
        for (root, files) in environments {
            let disk = Disk::new(&root, environment);
            audited.add_all(files.into_iter().map(|(path, file)| (file.clone(), disk.open(&path))).collect(), &disk);
            audited.errors.extend(disk.take_errors());
        }
        for (name, entries) in images {
            let mut image = ContainerImage::default();
            image.is_read_in_part = ignores_files;
            audited.add_image(name, image, &entries);
        }
        audited
    }

    fn add_image(&mut self, name: &Path, mut image: ContainerImage, entries: &[(&Path, &FileSummary)]) {
        let mut files = Vec::new();
        for (path, summary) in entries {
            summary.in_image.iter().for_each(|entry| image.add(path, entry));
            let Some(file) = &summary.audited else { continue };
            let location = Location { path: name.join(path), ..file.location.clone() };
            let loaded = match &summary.in_image {
                Some(ImageEntry::File(dynamic)) => {
                    Some(Loaded { path: Path::new("/").join(path), dynamic: dynamic.clone() })
                }
                _ => None,
            };
            files.push((Audited { location, needs: Vec::new(), ..file.clone() }, loaded));
        }
        self.add_all(files, &image);
    }

    /// Each file comes with what the loader would read of it, if the loader has anything to do with it.
    fn add_all(&mut self, files: Vec<(Audited, Option<Loaded>)>, place: &dyn Place) {
        let loaded: Vec<_> = files.iter().filter_map(|(_, loaded)| loaded.clone()).collect();
        let mut results = loadability_of_each(&loaded, place).into_iter();
        for (mut file, loaded) in files {
            match loaded.and_then(|_| results.next()) {
                Some(Loadability::Fails(failure)) => {
                    // An obstacle must be `Copy`, and this is needed until the program ends.
                    let failure = &*Box::leak(Box::new(failure));
                    file.cells = file.cells.into_iter().map(|cell| cell.lacking(failure)).collect();
                }
                Some(Loadability::Unknown(why)) => self.doubts.push(Doubt { file: file.location.to_string(), why }),
                Some(Loadability::Loads) | None => {}
            }
            self.files.push(file);
        }
    }
}
