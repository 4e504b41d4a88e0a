//! Opens the images of one container. Decompressing is slow, so it opens only those that a command needs.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::headers::Entry;
use crate::arch::{self, Kind, Target, Version};
use crate::binary::device::cubin::built_from;
use crate::binary::device::{cubin, ptx};
use crate::binary::error::Fault;
use crate::binary::input::payload::Compression;
use crate::binary::{Body, Code, Role, StoredImage, Unit};

/// No stub or host-only source makes a cubin this large.
const SURELY_CODE: u64 = 32 << 10;
/// A cubin this large would need many thousands of kernels to be all stubs, and takes long to unpack.
const SURELY_WORKING: u64 = 32 << 20;
/// The ABI of every CUDA 13 cubin, and in CUDA 12 of sm_100 and later.
const NEW_ABI: Version = Version(1, 8);

pub struct UnitOpener<'a> {
    entries: &'a [Entry<'a>],
    pub unit: Unit,
    /// The images of a unit have mostly the same kernels, so each name is kept once.
    names: Mutex<HashSet<Arc<str>>>,
}

struct OpenedImage {
    code: Code,
    virtual_number: Option<u16>,
    toolkit: Option<u16>,
    toolkit_minor: Option<u16>,
}

impl<'a> UnitOpener<'a> {
    pub fn new(entries: &'a [Entry<'a>], unit: Unit) -> Self {
        let unit = Unit { stored: entries.iter().map(unopened_image).collect(), toolkit: toolkit(entries), ..unit };
        Self { entries, unit, names: Mutex::default() }
    }

    /// Opens every image. PTX is slow to read, so it takes its kernels from a cubin that was built from it, if there is one.
    pub fn open_all(&mut self) -> Result<(), Fault> {
        self.open_together(self.unopened(Kind::Sass))?;
        for index in self.unopened(Kind::Ptx) {
            let target = self.entries[index].image.target;
            let cubins = self.unit.stored.iter().filter(|stored| stored.image.is_sass() && stored.image.from == target);
            self.unit.stored[index].code =
                cubins.filter_map(|stored| stored.code.as_ref()).find(|code| shows_bodies(code)).cloned();
        }
        self.open_together(self.unopened(Kind::Ptx))
    }

    /// Opens the image that each GPU loads. If none of those works, it opens others, to learn whether the unit works anywhere.
    pub fn open_for(&mut self, gpus: &[Target], has_runtime: bool) -> Result<(), Fault> {
        let loaded = self.loaded_by(gpus);
        if loaded.is_empty() {
            return self.tell_stub_from_code(has_runtime);
        }
        self.open_together(loaded.iter().copied().filter(|&index| !self.surely_works(index)).collect())?;
        if loaded.iter().any(|&index| self.surely_works(index)) { Ok(()) } else { self.open_until_one_works() }
    }

    /// Returns the images that the driver would load on any of `gpus`, as far as their kernels can be read.
    fn loaded_by(&self, gpus: &[Target]) -> BTreeSet<usize> {
        let picked = gpus.iter().filter_map(|&gpu| arch::pick(self.entries.iter().map(|entry| entry.image), gpu));
        picked.filter(|&index| self.entries[index].shows_kernels()).collect()
    }

    /// Opens images until one has a kernel that may work: first the SASS, last to first, and then the PTX.
    fn open_until_one_works(&mut self) -> Result<(), Fault> {
        for index in self.unopened(Kind::Sass).into_iter().rev().chain(self.unopened(Kind::Ptx)) {
            if !self.unit.opened().any(Code::may_work) {
                self.open(index)?;
            }
        }
        Ok(())
    }

    /// Returns true for a cubin so large that it is taken to work, unopened. Otherwise `audit` would spend most of its time
    /// on a few huge cubins.
    fn surely_works(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        entry.image.is_sass() && entry.payload.size() > SURELY_WORKING && self.unit.toolkit.is_some()
    }

    /// Opens only as much as shows whether the unit is a stub.
    pub fn tell_stub_from_code(&mut self, has_runtime: bool) -> Result<(), Fault> {
        for index in self.deciding_images(has_runtime) {
            self.open(index)?;
            // One image with code shows that the unit is no stub. But a link may have lost its kernels in just one image.
            let has_code = self.unit.opened().any(|code| code.has_functions || !code.kernels.is_empty());
            if has_code && self.unit.role != Role::DeviceLink {
                break;
            }
        }
        Ok(())
    }

    /// Returns the images that are small enough to be a stub's, or that are needed to identify the toolkit or cudadevrt.
    fn deciding_images(&self, has_runtime: bool) -> Vec<usize> {
        let (small, large): (Vec<_>, Vec<_>) =
            self.unopened(Kind::Sass).into_iter().partition(|&index| self.size(index) < SURELY_CODE);
        if small.is_empty() && large.is_empty() {
            let largest = self.unopened(Kind::Ptx).into_iter().max_by_key(|&index| self.size(index));
            return Vec::from_iter(largest.filter(|&index| self.size(index) < SURELY_CODE));
        }
        let lacks_toolkit = self.unit.toolkit.is_none();
        let may_be_runtime = has_runtime && self.unit.role == Role::Relocatable && !large.is_empty();
        if may_be_runtime || (lacks_toolkit && small.is_empty()) {
            Vec::from_iter(large.into_iter().min_by_key(|&index| self.size(index)))
        } else if large.is_empty() || lacks_toolkit || self.unit.role == Role::DeviceLink {
            small
        } else {
            Vec::new()
        }
    }

    fn size(&self, index: usize) -> u64 {
        self.entries[index].payload.size()
    }

    /// Returns the indices of the readable images of one kind that have not been opened yet.
    fn unopened(&self, kind: Kind) -> Vec<usize> {
        let mut indices = Vec::new();
        for (index, (entry, stored)) in self.entries.iter().zip(&self.unit.stored).enumerate() {
            if entry.image.kind == kind && entry.shows_kernels() && stored.code.is_none() {
                indices.push(index);
            }
        }
        indices
    }

    fn open(&mut self, index: usize) -> Result<(), Fault> {
        self.read(index).map(|contents| self.keep(index, contents))
    }

    /// Opens several images in parallel.
    fn open_together(&mut self, indices: Vec<usize>) -> Result<(), Fault> {
        let results: Vec<_> = indices.par_iter().with_max_len(1).map(|&index| self.read(index)).collect();
        for (index, contents) in indices.into_iter().zip(results) {
            self.keep(index, contents?);
        }
        Ok(())
    }

    /// Unpacks and parses one image. A kernel's name is stored once, however many images have it.
    fn read(&self, index: usize) -> Result<OpenedImage, Fault> {
        let entry = &self.entries[index];
        let mut contents = if entry.is_ptx() {
            OpenedImage {
                code: ptx::read(entry.payload)?.code,
                virtual_number: None,
                toolkit: None,
                toolkit_minor: None,
            }
        } else {
            let cubin = cubin::read(entry.payload)?;
            OpenedImage {
                code: cubin.code,
                virtual_number: cubin.virtual_number,
                toolkit: cubin.toolkit_major,
                toolkit_minor: cubin.toolkit_minor,
            }
        };
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        for kernel in &mut contents.code.kernels {
            match names.get(&kernel.name) {
                Some(known) => kernel.name = Arc::clone(known),
                None => drop(names.insert(Arc::clone(&kernel.name))),
            }
        }
        Ok(contents)
    }

    /// Stores an opened image in the unit, with what it shows of the unit's role and toolkit.
    fn keep(&mut self, index: usize, contents: OpenedImage) {
        if self.unit.role == Role::Relocatable && contents.code.has_runtime_kernels {
            self.unit.role = Role::Runtime;
        }
        self.unit.toolkit = self.unit.toolkit.max(contents.toolkit);
        self.unit.toolkit_minor = self.unit.toolkit_minor.max(contents.toolkit_minor);
        let stored = &mut self.unit.stored[index];
        stored.image = built_from(stored.image, contents.virtual_number);
        stored.code = Some(contents.code);
    }
}

fn unopened_image(entry: &Entry) -> StoredImage {
    let isa = if entry.is_ptx() { Some(entry.version) } else { None };
    StoredImage { image: entry.image, bytes: entry.bytes, isa, format_driver: entry.format_driver(), code: None }
}

/// Returns false if there are kernels, and nothing is known of what any of them does.
fn shows_bodies(code: &Code) -> bool {
    code.kernels.is_empty() || code.kernels.iter().any(|kernel| kernel.body != Body::Unknown)
}

/// Returns the major version of the toolkit, if the entries' headers are enough to show it.
fn toolkit(entries: &[Entry]) -> Option<u16> {
    if let Some(ptx) = entries.iter().find(|entry| entry.is_ptx()) {
        return Some(ptx.version.toolkit_major());
    }
    let cubins: Vec<_> = entries.iter().filter(|entry| entry.image.is_sass()).collect();
    if cubins.iter().any(|cubin| cubin.version == NEW_ABI && cubin.image.target.number < 100) {
        return Some(13);
    }
    // CUDA 11 has only the old ABI and no zstd, and CUDA 13 only the new ABI.
    let is_before_13 = cubins.iter().any(|cubin| cubin.version < NEW_ABI);
    let is_after_11 =
        cubins.iter().any(|cubin| cubin.version == NEW_ABI || cubin.payload.compression == Compression::Zstd);
    if is_before_13 && is_after_11 { Some(12) } else { None }
}
