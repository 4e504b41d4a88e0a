//! Working out the final file system of a saved container image.
//!
//! The parts of an image come in any order. Each layer is read when it comes, and the manifest is applied at the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::binary::error::{Fault, corrupt};
use crate::binary::model::location::{Found, PlaceInImage};
use crate::os::{as_path, path_bytes};
use crate::text::joined;

pub const MAX_DOCUMENT: u64 = 4 << 20;
const DOCKERS_MANIFEST: &str = "manifest.json";
const OCI_INDEX: &str = "index.json";
const OCI_MARK: &str = "oci-layout";
const WHITEOUT: &[u8] = b".wh.";
const OPAQUE_WHITEOUT: &[u8] = b".wh..wh..opq";
const MAX_INDEX_DEPTH: usize = 4;
const MAX_INDEX_ENTRIES: usize = 16_384;

/// Returns true for an image as a directory: an OCI layout, skopeo's `dir:`, or an unpacked `docker save`.
pub fn is_layout(directory: &Path) -> bool {
    if directory.join(OCI_MARK).is_file() {
        return true;
    }
    // Opening a pipe would block.
    let manifest = Some(directory.join(DOCKERS_MANIFEST)).filter(|path| path.is_file());
    let Some(Ok(file)) = manifest.map(File::open) else { return false };
    let Ok(manifest) = serde_json::from_reader::<_, Value>(BufReader::new(file.take(MAX_DOCUMENT))) else {
        return false;
    };
    manifest[0]["Layers"][0].is_string()
        || manifest["layers"][0]["digest"].is_string()
        || manifest["manifests"][0]["digest"].is_string()
}

fn is_digest(name: &OsStr) -> bool {
    name.len() >= 64 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
}

/// Splits the name of what may be a part of an image into the image's directory and the part's name there.
pub fn split_part(name: &Path) -> Option<(&Path, &Path)> {
    let is_blob = name.ancestors().nth(2).is_some_and(|directory| directory.ends_with("blobs"));
    let levels = match name.file_name()?.to_str()? {
        DOCKERS_MANIFEST | OCI_INDEX => 1,
        "layer.tar" if name.iter().count() > 1 => 2,
        _ if is_blob && is_digest(name.file_name()?) => 3,
        _ if is_digest(name.file_prefix()?) => 1,
        _ => return None,
    };
    let directory = name.ancestors().nth(levels)?;
    Some((directory, name.strip_prefix(directory).ok()?))
}

/// Returns a member's name without a leading `/` or `./`, and with no `..` that leads out of the archive.
pub fn path_inside_archive(name: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(part) => path.push(part),
            Component::ParentDir => drop(path.pop()),
            _ => {}
        }
    }
    path
}

/// An image may have a million paths, so only their hashes are kept.
fn digest(path: &Path) -> u64 {
    xxh3_64(path_bytes(path))
}

/// What one layer holds, and what it hides of the layers below. `T` is the caller's result for one binary.
pub struct Layer<T> {
    /// The results for each file, with the path under which it was read.
    files: Vec<(PathBuf, Vec<T>)>,
    /// The index in `files` for each path, including those of hard links.
    file_at: HashMap<PathBuf, usize>,
    /// The layer hides whatever the layers below have at these paths.
    hides_at: HashSet<u64>,
    /// The layer hides whatever the layers below have inside these directories.
    hides_under: HashSet<u64>,
    /// Why it could not be read to its end.
    pub fault: Option<Fault>,
}

impl<T> Default for Layer<T> {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            file_at: HashMap::new(),
            hides_at: HashSet::new(),
            hides_under: HashSet::new(),
            fault: None,
        }
    }
}

impl<T> Layer<T> {
    pub fn add_directory(&mut self, path: &Path) {
        self.hides_at.insert(digest(path));
    }

    /// Adds an entry that is no directory. It may be a whiteout, which deletes a path of the layers below.
    pub fn add(&mut self, path: &Path, results: Vec<T>) {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if name == OPAQUE_WHITEOUT {
            self.hides_under.extend(path.parent().map(digest));
            return;
        }
        let hidden =
            name.strip_prefix(WHITEOUT).map_or(digest(path), |name| digest(&path.with_file_name(as_path(name))));
        self.hides_at.insert(hidden);
        self.hides_under.insert(hidden);
        self.file_at.remove(path);
        if !results.is_empty() {
            self.file_at.insert(path.into(), self.files.len());
            self.files.push((path.into(), results));
        }
    }

    /// Records that `path` is another name for the file at `target`.
    pub fn add_hard_link(&mut self, path: &Path, target: &Path) {
        let file = self.file_at.get(target).copied();
        self.add(path, Vec::new());
        self.file_at.extend(file.map(|file| (path.into(), file)));
    }

    /// Returns true if this layer replaces or deletes what lower layers have at `path`.
    fn hides(&self, path: &Path) -> bool {
        self.hides_at.contains(&digest(path))
            || path.ancestors().skip(1).any(|above| self.hides_under.contains(&digest(above)))
    }
}

/// The parts of an image, by their names in it.
pub struct Parts<T> {
    pub layers: HashMap<PathBuf, Layer<T>>,
    pub documents: HashMap<PathBuf, Value>,
    /// `docker save` writes a layer that comes twice as a link.
    pub links: HashMap<PathBuf, PathBuf>,
}

impl<T> Default for Parts<T> {
    fn default() -> Self {
        Self { layers: HashMap::new(), documents: HashMap::new(), links: HashMap::new() }
    }
}

/// One image of an archive.
pub struct Manifest {
    /// Its tag or platform, or else its number.
    name: String,
    /// The lowest layer comes first.
    layers: Vec<PathBuf>,
}

#[derive(Default)]
struct OciWalk {
    manifests: Vec<Manifest>,
    /// How many entries it has met. Indexes that share an index multiply them.
    entries: usize,
}

impl<T> Parts<T> {
    /// Returns nothing if these are not the parts of an image.
    pub fn manifests(&self) -> Result<Vec<Manifest>, Fault> {
        let mut manifests = Vec::new();
        let mut oci = OciWalk::default();
        match self.documents.get(Path::new(DOCKERS_MANIFEST)) {
            Some(Value::Array(images)) => manifests.extend(images.iter().filter_map(dockers_manifest)),
            // skopeo's `dir:` has an OCI manifest or index under Docker's name.
            Some(_) => self.gather_oci(Path::new(DOCKERS_MANIFEST), "", 0, &mut oci)?,
            None => {}
        }
        // Docker's own list has only one of the platforms that it saves.
        self.gather_oci(Path::new(OCI_INDEX), "", 0, &mut oci)?;
        let has_dockers = !manifests.is_empty();
        // Of a platform that was not pulled, Docker may have the manifest and none of the layers.
        let is_saved =
            |image: &Manifest| !has_dockers || image.layers.iter().any(|name| self.layers.contains_key(name));
        oci.manifests.retain(|image| is_saved(image) && manifests.iter().all(|listed| listed.layers != image.layers));
        manifests.extend(oci.manifests);
        let mut names = HashSet::new();
        for (number, manifest) in (1..).zip(&mut manifests) {
            if manifest.name.is_empty() || !names.insert(manifest.name.clone()) {
                manifest.name = format!("image {number} {}", manifest.name).trim_end().into();
            }
            for layer in &mut manifest.layers {
                *layer = self.links.get(layer).unwrap_or(layer).clone();
            }
        }
        Ok(manifests)
    }

    /// Adds the images that an OCI index or manifest leads to. It skips platforms that were not saved, and attestations.
    fn gather_oci(&self, part: &Path, name: &str, depth: usize, walk: &mut OciWalk) -> Result<(), Fault> {
        let Some(document) = self.documents.get(part) else { return Ok(()) };
        if depth > MAX_INDEX_DEPTH {
            return Err(Fault::Limit(format!("its indexes are nested more than {MAX_INDEX_DEPTH} deep")));
        }
        walk.entries +=
            ["manifests", "layers"].iter().filter_map(|key| document[key].as_array()).map(Vec::len).sum::<usize>();
        if walk.entries > MAX_INDEX_ENTRIES {
            return Err(Fault::Limit(format!("its indexes lead to more than {MAX_INDEX_ENTRIES} images and layers")));
        }
        let mut seen = HashSet::new();
        for entry in document["manifests"].as_array().into_iter().flatten() {
            if let Some(blob) = self.blob(entry).filter(|blob| seen.insert(blob.clone())) {
                let tag = entry["annotations"]["org.opencontainers.image.ref.name"].as_str();
                let words = [Some(name), tag, entry["platform"]["architecture"].as_str()];
                let name = format!("{:.200}", joined(words.into_iter().flatten(), " ").trim());
                self.gather_oci(&blob, &name, depth + 1, walk)?;
            }
        }
        let entries = document["layers"].as_array().into_iter().flatten();
        let file_systems = entries.filter(|layer| layer["mediaType"].as_str().is_none_or(|kind| kind.contains("tar")));
        let layers: Vec<_> = file_systems.filter_map(|layer| self.blob(layer)).collect();
        if !layers.is_empty() {
            walk.manifests.push(Manifest { name: name.into(), layers });
        }
        Ok(())
    }

    /// Returns the name of the part that an entry refers to. OCI keeps it under `blobs`, and skopeo beside the manifest.
    fn blob(&self, entry: &Value) -> Option<PathBuf> {
        let (algorithm, digits) = entry["digest"].as_str()?.split_once(':')?;
        let beside = [digits.into(), format!("{digits}.manifest.json")].map(PathBuf::from);
        let found = beside.into_iter().find(|name| self.layers.contains_key(name) || self.documents.contains_key(name));
        Some(found.unwrap_or_else(|| Path::new("blobs").join(algorithm).join(digits)))
    }

    /// Returns what became of each binary that some image still has, and where each image has it.
    pub fn into_results(mut self, manifests: &[Manifest], archive: &Path) -> Result<Vec<Found<T>>, Fault> {
        for name in manifests.iter().flat_map(|manifest| &manifest.layers) {
            let Some(layer) = self.layers.get_mut(name) else {
                return Err(corrupt(format!("the image lacks its layer {}", name.display())));
            };
            if let Some(fault) = layer.fault.take() {
                return Err(fault);
            }
        }
        // Keyed by the path that a file was read under, so that the results come in that order.
        let mut places: BTreeMap<(PathBuf, &Path, usize), Vec<PlaceInImage>> = BTreeMap::new();
        for manifest in manifests {
            let image = match manifests.len() {
                1 => archive.to_owned(),
                _ => archive.join(format!("[{}]", manifest.name.replace('/', " "))),
            };
            for (layer, file, path) in self.final_files(manifest) {
                let key = (self.layers[layer].files[file].0.clone(), layer, file);
                places.entry(key).or_default().push(PlaceInImage { image: image.clone(), path });
            }
        }
        let mut found = Vec::new();
        for ((_, layer, file), places) in places {
            let results = self.layers.get_mut(layer).map(|layer| std::mem::take(&mut layer.files[file].1));
            found.extend(results.into_iter().flatten().map(|value| Found { value, places: places.clone() }));
        }
        Ok(found)
    }

    /// Returns each file that no later layer hides, with one of its paths: its own, or else that of a hard link.
    fn final_files<'a>(&self, manifest: &'a Manifest) -> Vec<(&'a Path, usize, PathBuf)> {
        let mut files = Vec::new();
        for (index, name) in manifest.layers.iter().enumerate() {
            let (layer, later) = (&self.layers[name], &manifest.layers[index + 1..]);
            let mut left: Vec<_> = layer.file_at.iter().collect();
            left.retain(|(path, _)| !later.iter().any(|above| self.layers[above].hides(path)));
            left.sort_by_key(|&(path, &file)| (file, *path != layer.files[file].0, path));
            left.dedup_by_key(|(_, file)| **file);
            files.extend(left.into_iter().map(|(path, &file)| (name.as_path(), file, path.clone())));
        }
        files
    }
}

/// Reads one image's name and layers from the `manifest.json` that `docker save` writes.
fn dockers_manifest(image: &Value) -> Option<Manifest> {
    let layers =
        image["Layers"].as_array()?.iter().filter_map(Value::as_str).map(|name| path_inside_archive(name.as_ref()));
    Some(Manifest { name: image["RepoTags"][0].as_str().unwrap_or_default().into(), layers: layers.collect() })
}
