//! Reading the parts of a saved container image, from a tar file or a directory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::error::{Fault, corrupt};
use super::format::{Format, HEAD};
use super::layers::{DOCKERS_MANIFEST, Layer, OCI_MARK, Parts, normal, split_part};
use super::package::{Reader, is_file, read_end_of_tar};
use super::unpack::{Bounded, decoder, unpacking};
use crate::os::{as_path, path_bytes};

const MAX_DOCUMENT: u64 = 4 << 20;
const MAX_LAYER: u64 = 256 << 30;

/// Returns true for an image as a directory: an OCI layout, skopeo's `dir:`, or an unpacked `docker save`.
pub fn is_layout(directory: &Path) -> bool {
    let manifest = File::open(directory.join(DOCKERS_MANIFEST)).ok();
    let manifest: Option<Value> =
        manifest.and_then(|file| serde_json::from_reader(BufReader::new(file.take(MAX_DOCUMENT))).ok());
    let names_parts = |manifest: Value| {
        [&manifest[0]["Layers"][0], &manifest["layers"][0]["digest"], &manifest["manifests"][0]["digest"]]
            .iter()
            .any(|part| part.is_string())
    };
    directory.join(OCI_MARK).is_file() || manifest.is_some_and(names_parts)
}

impl<T> Reader<'_, T> {
    pub(super) fn layout(&mut self, directory: &Path) -> Result<(), Fault> {
        let mut parts = Parts::default();
        for entry in WalkDir::new(directory) {
            let entry = entry.map_err(io::Error::from)?;
            let name = entry.path().strip_prefix(directory).unwrap_or(entry.path());
            if split_part(name).is_some() && entry.path().is_file() {
                self.part(&mut BufReader::with_capacity(1 << 20, File::open(entry.path())?), name, &mut parts)?;
            }
        }
        if parts.manifests().is_empty() {
            return Err(corrupt("its index or manifest names no image that it holds"));
        }
        self.finish_image(parts, Path::new(""))
    }

    pub(super) fn part(&mut self, input: &mut dyn Read, name: &Path, parts: &mut Parts<T>) -> Result<(), Fault> {
        let mut head = Vec::new();
        input.take(HEAD as u64).read_to_end(&mut head).map_err(unpacking)?;
        let mut whole = head.chain(input);
        let layer = match Format::of(&head, name) {
            // A layer with no files is only the zeros that end it.
            _ if head.len() == HEAD && head.iter().all(|&byte| byte == 0) => Layer::default(),
            Format::Tar => self.layer(&mut whole),
            Format::Compressed(codec) => self.layer(&mut Bounded::new(decoder(&mut whole, codec)?, MAX_LAYER)),
            Format::Other => {
                let document = serde_json::from_reader(BufReader::new(whole.take(MAX_DOCUMENT)));
                parts.documents.extend(document.map(|document| (name.into(), document)));
                return Ok(());
            }
            _ => {
                self.member(&mut whole, path_bytes(name));
                return Ok(());
            }
        };
        parts.layers.insert(name.into(), layer);
        Ok(())
    }

    /// Its files are read as if they lay in a directory that has the image's name.
    fn layer(&mut self, input: &mut dyn Read) -> Layer<T> {
        let (mut layer, root) = (Layer::default(), self.location.as_path());
        let mut read_entries = || {
            for entry in tar::Archive::new(&mut *input).entries()? {
                let mut entry = entry?;
                let (path, kind) = (normal(as_path(&entry.path_bytes())), entry.header().entry_type());
                match entry.link_name_bytes() {
                    Some(target) if kind.is_hard_link() => layer.add_hard_link(&path, &normal(as_path(&target))),
                    _ if kind.is_dir() => layer.add_directory(&path),
                    _ if is_file(kind) => layer.add(&path, self.apart(&mut entry, &root.join(&path))),
                    _ => layer.add(&path, Vec::new()),
                }
            }
            read_end_of_tar(input)?;
            // The checksum comes last.
            io::copy(input, &mut io::sink())
        };
        layer.fault = read_entries().err().map(unpacking);
        layer
    }

    /// Layers that no manifest names are archives like any other.
    pub(super) fn finish_image(&mut self, parts: Parts<T>, directory: &Path) -> Result<(), Fault> {
        let manifests = parts.manifests();
        if manifests.is_empty() {
            let mut names: Vec<_> = parts.layers.keys().collect();
            names.sort();
            names.into_iter().for_each(|name| self.pass_over_archive(&directory.join(name)));
        }
        let archive: PathBuf = self.location.as_path().iter().chain(directory).collect();
        self.found.extend(parts.into_results(&manifests, &archive)?);
        Ok(())
    }
}
