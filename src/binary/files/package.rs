//! Reading a file on disk, which may be a package or an archive of binaries.
//!
//! A binary inside one is unpacked to a temporary file and mapped, so that memory does not grow with its size.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use zip::ZipArchive;

use super::binary::{MAX_NESTING, is_thin, read_file, too_deep};
use super::format::{Codec, FileFormat, HEAD, has_extension};
use super::layers::{Parts, is_layout, path_inside_archive, split_part};
use super::unpack::{Bounded, decoder, limit_for, spooled, unpacking};
use crate::binary::error::{Fault, corrupt};
use crate::binary::input::mapped::Mapped;
use crate::binary::{Binary, BinaryError, Depth, Found, ImageEntry, Location, read_dynamic};
use crate::os::{as_path, path_bytes};
use crate::text::{for_shell, shown, shown_path};

/// How a file came to be read. An ordinary archive is opened only if the user named it, as a directory may hold many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reached {
    Named,
    /// The file was found in a directory or a package.
    Inside,
}

/// Returns a result for each binary in a file. There is none if it is no binary, and there may be many if it is a package.
pub fn read(path: &Path, reached: Reached, depth: Depth) -> Vec<Result<Binary, BinaryError>> {
    read_each(path, reached, depth, &Some).into_iter().map(|found| found.value).collect()
}

/// Like [`read`], but it passes each result through `keep` at once, so that they need not all be in memory together.
pub fn read_each<T>(path: &Path, reached: Reached, depth: Depth, keep: Keep<T>) -> Vec<Found<T>> {
    let mut reader = PackageReader {
        depth,
        keep,
        location: path.to_owned().into(),
        nesting: 0,
        packed: 0,
        keeps_symbols: false,
        found: Vec::new(),
    };
    let result = reader.read_path(path, reached);
    reader.keep_fault(result, reached);
    reader.found
}

type Keep<'a, T> = &'a dyn Fn(Result<Binary, BinaryError>) -> Option<T>;

pub struct PackageReader<'a, T> {
    depth: Depth,
    keep: Keep<'a, T>,
    pub location: Location,
    nesting: usize,
    /// The size of the file on disk.
    packed: u64,
    /// The file lies in a container image, and `audit` will ask what it gives to others.
    keeps_symbols: bool,
    pub found: Vec<Found<T>>,
}

impl<T> PackageReader<'_, T> {
    /// Reads a member of a tar file as if it were the file `path` in a directory.
    pub fn read_as_file<R: Read>(&self, input: &mut tar::Entry<R>, path: &Path) -> Vec<T> {
        let (location, packed) = (path.to_owned().into(), input.size());
        let keeps_symbols = matches!(self.depth, Depth::ForGpus(_));
        let mut reader = PackageReader { location, nesting: 0, packed, keeps_symbols, found: Vec::new(), ..*self };
        let result = reader.read_stream(input, path, Reached::Inside);
        reader.keep_fault(result, Reached::Inside);
        reader.found.into_iter().map(|found| found.value).collect()
    }

    /// Returns the result for a symbolic link in a container image, if `audit` may look for a library by its name.
    pub fn read_as_link(&self, path: &Path, target: &Path) -> Vec<T> {
        let name_of = |path: &Path| shown(path.file_name().unwrap_or_default().as_encoded_bytes());
        if !matches!(self.depth, Depth::ForGpus(_)) || !name_of(path).contains(".so") {
            return Vec::new();
        }
        let in_image = Some(ImageEntry::Link(name_of(target)));
        Vec::from_iter((self.keep)(Ok(Binary { location: path.to_owned().into(), in_image, ..Binary::default() })))
    }

    /// Reads every binary in the file or the OCI layout at `path`.
    fn read_path(&mut self, path: &Path, reached: Reached) -> Result<(), Fault> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return match reached {
                Reached::Named if is_layout(path) => self.read_layout(path),
                Reached::Named => {
                    Err(Fault::Unread("it is a pipe or a device; save it to a file, and name that".into()))
                }
                Reached::Inside => Ok(()),
            };
        }
        self.packed = metadata.len();
        let (file, mut head) = (File::open(path)?, [0; HEAD]);
        let length = file.read_at(&mut head, 0)?;
        match FileFormat::of(&head[..length], path) {
            FileFormat::Other => Ok(()),
            format if needs_file(format, reached) => self.read_file(file, path, format),
            _ => self.read_stream(&mut BufReader::with_capacity(128 << 10, file), path, reached),
        }
    }

    /// Records a failure to read. If the user did not name the file and it was merely not opened, it is marked as
    /// passed over.
    fn keep_fault(&mut self, result: Result<(), Fault>, reached: Reached) {
        if let Err(fault) = result {
            let is_passed_over = reached == Reached::Inside && matches!(fault, Fault::Unread(_));
            self.keep(Err(BinaryError { is_passed_over, ..BinaryError::new(self.location.clone(), fault) }));
        }
    }

    fn keep(&mut self, result: Result<Binary, BinaryError>) {
        self.found.extend((self.keep)(result).map(Found::outside_images));
    }

    /// Runs `read` one level deeper in archives, or refuses if that is past the limit.
    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        if self.nesting == MAX_NESTING {
            return Err(too_deep());
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    /// Reads a format that needs random access: a binary, a Debian package or a zip file.
    fn read_file(&mut self, file: File, name: &Path, format: FileFormat) -> Result<(), Fault> {
        match format {
            FileFormat::Binary(layout) => {
                let again = (self.keeps_symbols && self.location.members.is_empty()).then(|| file.try_clone());
                if let Some(mut binary) = read_file(file, name, layout, self.depth)? {
                    if let Some(file) = again.transpose()? {
                        binary.in_image = match Mapped::with(file, |data, _| read_dynamic(data)) {
                            Err(fault) if binary.units.is_empty() => return Err(Fault::Unread(fault.to_string())),
                            dynamic => dynamic?.map(|dynamic| ImageEntry::File(dynamic.into())),
                        };
                    }
                    self.keep(Ok(Binary { location: self.location.clone(), ..binary }));
                }
                Ok(())
            }
            FileFormat::Deb => self.nested(|this| Mapped::with(file, |data, _| this.read_deb(data))),
            _ => self.nested(|this| this.read_zip(file, name)),
        }
    }

    /// Reads a file that comes as a stream. If its format needs random access, it is first copied to a temporary file.
    fn read_stream(&mut self, input: &mut dyn Read, name: &Path, reached: Reached) -> Result<(), Fault> {
        let mut head = Vec::new();
        input.take(HEAD as u64).read_to_end(&mut head).map_err(unpacking)?;
        let mut whole = head.chain(input);
        match (FileFormat::of(&head, name), reached) {
            (FileFormat::Other, _) => Ok(()),
            _ if is_thin(&head) => Err(corrupt("it is a thin archive, whose members lie outside it")),
            (format, _) if needs_file(format, reached) => self.read_file(spooled(&mut whole)?, name, format),
            (FileFormat::Foreign(what), _) => {
                Err(Fault::Unread(format!("it is {what}, which nvcc-shim does not open; unpack it first")))
            }
            (FileFormat::Apptainer, _) => Err(Fault::Unread(format!(
                "it is an Apptainer image, which nvcc-shim does not open; audit it from the inside, with: \
                 apptainer exec --bind \"$(command -v nvcc-shim)\":/nvcc-shim {} /nvcc-shim audit /opt /usr",
                for_shell(path_bytes(name))
            ))),
            (FileFormat::Unlike(what), _) => {
                Err(Fault::Unread(format!("it is named like {what}, but is none, or is damaged")))
            }
            (FileFormat::Compressed(codec), _) => self.read_compressed(&mut whole, codec, name, reached),
            (FileFormat::Tar, Reached::Named) => self.nested(|this| this.read_tar(&mut whole)),
            _ => Err(unopened_archive()),
        }
    }

    /// Records that an archive inside this one was not opened.
    pub fn pass_over_archive(&mut self, name: &Path) {
        self.location.members.push(shown_path(name));
        self.keep_fault(Err(unopened_archive()), Reached::Inside);
        self.location.members.pop();
    }

    /// Reads one member of an archive. A fault is recorded for that member, and the others are still read.
    pub fn read_member(&mut self, input: &mut dyn Read, name: &[u8]) {
        let name = shown(name.strip_prefix(b"./").unwrap_or(name));
        self.location.members.push(name.clone());
        let result = self.read_stream(input, name.as_ref(), Reached::Inside);
        self.keep_fault(result, Reached::Inside);
        self.location.members.pop();
    }

    /// Decompresses a stream, up to the limit on its size, and reads what is in it.
    fn read_compressed(
        &mut self,
        input: &mut dyn Read,
        codec: Codec,
        name: &Path,
        reached: Reached,
    ) -> Result<(), Fault> {
        let mut decoder = Bounded::new(decoder(input, codec)?, limit_for(self.packed));
        let result = self.nested(|this| this.read_stream(&mut decoder, &name.with_extension(""), reached));
        match result {
            // The stream ends with its checksum.
            Ok(()) if reached == Reached::Named => io::copy(&mut decoder, &mut io::sink()).map(drop).map_err(unpacking),
            Err(fault @ Fault::Corrupt(_)) if reached == Reached::Inside => Err(Fault::Unread(fault.to_string())),
            result => result,
        }
    }

    /// Reads the members of a tar, and any container images that they make up.
    fn read_tar(&mut self, input: &mut dyn Read) -> Result<(), Fault> {
        let mut archive = tar::Archive::new(input);
        // An image's parts may lie at the top, or in a directory that someone has packed.
        let mut images: BTreeMap<PathBuf, Parts<T>> = BTreeMap::new();
        for entry in archive.entries().map_err(unpacking)? {
            let mut entry = entry.map_err(unpacking)?;
            let (name, kind) = (entry.path_bytes().into_owned(), entry.header().entry_type());
            let path = path_inside_archive(as_path(&name));
            match (split_part(&path), entry.link_name_bytes()) {
                (Some((directory, part)), Some(target)) if kind.is_symlink() => {
                    let links = &mut images.entry(directory.into()).or_default().links;
                    links.insert(part.into(), path_inside_archive(&part.with_file_name(as_path(&target))));
                }
                _ if !is_file(kind) => {}
                (Some((directory, part)), _) => {
                    self.read_part(&mut entry, part, images.entry(directory.into()).or_default())?
                }
                (None, _) => self.read_member(&mut entry, &name),
            }
        }
        read_end_of_tar(archive.into_inner()).map_err(unpacking)?;
        images.into_iter().try_for_each(|(directory, parts)| self.finish_image(parts, &directory))
    }

    /// Reads the members of a zip file or a wheel. Of a conda package, it reads only the inner archive with the files.
    fn read_zip(&mut self, file: File, name: &Path) -> Result<(), Fault> {
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(corrupt)?;
        let is_conda = has_extension(name, &["conda"]);
        for index in 0..archive.len() {
            let member = archive.by_index(index).map_err(|error| unpacking(error.into()))?;
            let (name, is_file) = (member.name_raw().to_vec(), member.is_file());
            let limit = limit_for(member.compressed_size());
            let mut member = Bounded::new(member, limit);
            if is_conda && name.starts_with(b"pkg-") {
                self.read_stream(&mut member, shown(&name).as_ref(), Reached::Named)?;
            } else if is_file && !is_conda {
                self.read_member(&mut member, &name);
            }
        }
        Ok(())
    }

    /// Reads the files that a Debian package installs.
    fn read_deb(&mut self, data: &[u8]) -> Result<(), Fault> {
        for member in ArchiveFile::parse(data)?.members() {
            let member = member?;
            if member.name().starts_with(b"data.tar") {
                return self.read_stream(&mut member.data(data)?, shown(member.name()).as_ref(), Reached::Named);
            }
        }
        Err(corrupt("the package has no data.tar"))
    }
}

/// Checks that a tar file was not cut off between two members. It must end with two blocks of zeros, of which the tar
/// crate has read the first.
pub fn read_end_of_tar(rest: &mut dyn Read) -> io::Result<()> {
    if rest.read(&mut [0])? == 0 { Err(io::Error::other("the archive has no end")) } else { Ok(()) }
}

fn unopened_archive() -> Fault {
    Fault::Unread("it is an archive; name it on the command line, or unpack it".into())
}

pub fn is_file(kind: tar::EntryType) -> bool {
    kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous()
}

/// Returns true if this format is read, and needs a real file for that because it cannot be read from front to back.
fn needs_file(format: FileFormat, reached: Reached) -> bool {
    match format {
        FileFormat::Binary(_) | FileFormat::Package => true,
        FileFormat::Zip | FileFormat::Deb => reached == Reached::Named,
        _ => false,
    }
}
