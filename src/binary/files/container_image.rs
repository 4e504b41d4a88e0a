//! Reading the parts of a saved container image, from a tar file or a directory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::format::{FileFormat, HEAD};
use super::layers::{Layer, MAX_DOCUMENT, Parts, path_inside_archive, split_part};
use super::package::{PackageReader, is_file, read_end_of_tar};
use super::unpack::{Bounded, decoder, unpacking};
use crate::binary::error::{Fault, corrupt};
use crate::os::{as_path, path_bytes};

const MAX_LAYER: u64 = 256 << 30;

impl<T> PackageReader<'_, T> {
    /// Reads an image that is a directory.
    pub fn read_layout(&mut self, directory: &Path) -> Result<(), Fault> {
        let mut parts = Parts::default();
        for entry in WalkDir::new(directory) {
            let entry = entry.map_err(io::Error::from)?;
            let name = entry.path().strip_prefix(directory).unwrap_or(entry.path());
            if split_part(name).is_some() && entry.path().is_file() {
                self.read_part(&mut BufReader::with_capacity(1 << 20, File::open(entry.path())?), name, &mut parts)?;
            }
        }
        if parts.manifests()?.is_empty() {
            return Err(corrupt("its index or manifest names no image that it holds"));
        }
        self.finish_image(parts, Path::new(""))
    }

    /// Reads a file whose name suggests a part of an image. It may be a layer, a JSON document, or neither.
    pub fn read_part(&mut self, input: &mut dyn Read, name: &Path, parts: &mut Parts<T>) -> Result<(), Fault> {
        let mut head = Vec::new();
        input.take(HEAD as u64).read_to_end(&mut head).map_err(unpacking)?;
        let mut whole = head.chain(input);
        let layer = match FileFormat::of(&head, name) {
            // A layer with no files is only the zeros that end it.
            _ if head.len() == HEAD && head.iter().all(|&byte| byte == 0) => Layer::default(),
            FileFormat::Tar => self.read_layer(&mut whole),
            FileFormat::Compressed(codec) => self.read_layer(&mut Bounded::new(decoder(&mut whole, codec)?, MAX_LAYER)),
            FileFormat::Other => {
                let document = serde_json::from_reader(BufReader::new(whole.take(MAX_DOCUMENT)));
                parts.documents.extend(document.map(|document| (name.into(), document)));
                return Ok(());
            }
            _ => {
                self.read_member(&mut whole, path_bytes(name));
                return Ok(());
            }
        };
        parts.layers.insert(name.into(), layer);
        Ok(())
    }

    /// Reads one layer. A fault is stored in the layer, since it matters only if an image uses that layer.
    fn read_layer(&mut self, input: &mut dyn Read) -> Layer<T> {
        let mut layer = Layer::default();
        layer.fault = self.read_layer_entries(input, &mut layer).err().map(unpacking);
        layer
    }

    /// Reads each entry of a layer's tar into `layer`. The files are named as if they lay in a directory with the
    /// image's name.
    fn read_layer_entries(&self, input: &mut dyn Read, layer: &mut Layer<T>) -> io::Result<()> {
        let root = self.location.as_path();
        for entry in tar::Archive::new(&mut *input).entries()? {
            let mut entry = entry?;
            let (path, kind) = (path_inside_archive(as_path(&entry.path_bytes())), entry.header().entry_type());
            match entry.link_name_bytes() {
                Some(target) if kind.is_hard_link() => {
                    layer.add_hard_link(&path, &path_inside_archive(as_path(&target)))
                }
                Some(target) if kind.is_symlink() => {
                    layer.add(&path, self.read_as_link(&root.join(&path), as_path(&target)))
                }
                _ if kind.is_dir() => layer.add_directory(&path),
                _ if is_file(kind) => layer.add(&path, self.read_as_file(&mut entry, &root.join(&path))),
                _ => layer.add(&path, Vec::new()),
            }
        }
        read_end_of_tar(input)?;
        // A compressed layer ends with its checksum.
        io::copy(input, &mut io::sink()).map(drop)
    }

    /// Keeps the files that the images finally hold. If no manifest names the layers, they are reported as unread archives.
    pub fn finish_image(&mut self, parts: Parts<T>, directory: &Path) -> Result<(), Fault> {
        let manifests = parts.manifests()?;
        if manifests.is_empty() {
            let mut names: Vec<_> = parts.layers.keys().collect();
            names.sort();
            for name in names {
                self.pass_over_archive(&directory.join(name));
            }
        }
        let archive: PathBuf = self.location.as_path().iter().chain(directory).collect();
        self.found.extend(parts.into_results(&manifests, &archive)?);
        Ok(())
    }
}
