//! Opening the images of one container, and no more of them than a question needs.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::error::Fault;
use super::fatbin::Entry;
use super::payload::Compression;
use super::{Body, Code, Role, Stored, Unit, cubin, ptx};
use crate::arch::{self, Image, Kind, Target, Version};

/// No stub or host-only source makes a cubin this large.
const SURELY_CODE: u64 = 32 << 10;
/// A cubin this large would need many thousands of kernels to be all stubs, and takes long to unpack.
const SURELY_WORKING: u64 = 32 << 20;
/// The ABI of every CUDA 13 cubin, and in CUDA 12 of sm_100 and later.
const NEW_ABI: Version = Version(1, 8);

pub struct Opening<'a> {
    entries: &'a [Entry<'a>],
    pub unit: Unit,
    /// The images of a unit have mostly the same kernels, so each name is kept once.
    names: Mutex<HashSet<Arc<str>>>,
}

struct Contents {
    code: Code,
    virtual_number: Option<u16>,
    toolkit: Option<u16>,
    toolkit_minor: Option<u16>,
}

impl<'a> Opening<'a> {
    pub fn new(entries: &'a [Entry<'a>], unit: Unit) -> Self {
        let unopened = |entry: &Entry| Stored {
            image: entry.image,
            bytes: entry.bytes,
            isa: entry.is_ptx().then_some(entry.version),
            format_driver: entry.format_driver(),
            code: None,
        };
        let unit = Unit { stored: entries.iter().map(unopened).collect(), toolkit: toolkit(entries), ..unit };
        Self { entries, unit, names: Mutex::default() }
    }

    /// PTX is slow to read, so one with a cubin from the same virtual architecture takes that one's kernels.
    pub fn open_all(&mut self) -> Result<(), Fault> {
        self.open_together(self.unopened(Kind::Sass))?;
        for index in self.unopened(Kind::Ptx) {
            let target = self.entries[index].image.target;
            let twins = self.unit.stored.iter().filter(|stored| stored.image.is_sass() && stored.image.from == target);
            let shows_bodies = |code: &&Code| code.kernels.iter().any(|kernel| kernel.body != Body::Unknown);
            let mut codes = twins.filter_map(|stored| stored.code.as_ref());
            self.unit.stored[index].code = codes.find(|code| code.kernels.is_empty() || shows_bodies(code)).cloned();
        }
        self.open_together(self.unopened(Kind::Ptx))
    }

    /// The image that each GPU loads. If none of those works, the others show whether the unit works anywhere.
    pub fn open_for(&mut self, gpus: &[Target], has_runtime: bool) -> Result<(), Fault> {
        let loaded = self.loaded_by(gpus);
        if loaded.is_empty() {
            return self.tell_stub_from_code(has_runtime);
        }
        self.open_together(loaded.iter().copied().filter(|&index| !self.surely_works(index)).collect())?;
        if loaded.iter().any(|&index| self.surely_works(index)) { Ok(()) } else { self.open_until_one_works() }
    }

    fn loaded_by(&self, gpus: &[Target]) -> BTreeSet<usize> {
        let images = || self.entries.iter().map(|entry| entry.image);
        let picked = gpus.iter().filter_map(|&gpu| arch::pick(images(), gpu));
        picked.filter(|&index| self.entries[index].shows_kernels()).collect()
    }

    fn open_until_one_works(&mut self) -> Result<(), Fault> {
        for index in self.unopened(Kind::Sass).into_iter().rev().chain(self.unopened(Kind::Ptx)) {
            if !self.unit.opened().any(Code::may_work) {
                self.open(index)?;
            }
        }
        Ok(())
    }

    /// The one short cut, without which `audit` spends most of its time on a few huge cubins.
    fn surely_works(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        entry.image.is_sass() && entry.payload.size() > SURELY_WORKING && self.unit.toolkit.is_some()
    }

    pub fn tell_stub_from_code(&mut self, has_runtime: bool) -> Result<(), Fault> {
        for index in self.telling_images(has_runtime) {
            self.open(index)?;
            // One image with code shows that the unit is no stub, but a link may have lost the kernels of one alone.
            let has_code = self.unit.opened().any(|code| code.has_functions || !code.kernels.is_empty());
            if has_code && self.unit.role != Role::DeviceLink {
                break;
            }
        }
        Ok(())
    }

    /// The images that may be a stub's, or that alone can name the toolkit or cudadevrt.
    fn telling_images(&self, has_runtime: bool) -> Vec<usize> {
        let size = |&index: &usize| self.entries[index].payload.size();
        let (small, large): (Vec<_>, Vec<_>) =
            self.unopened(Kind::Sass).into_iter().partition(|index| size(index) < SURELY_CODE);
        if small.is_empty() && large.is_empty() {
            let largest = self.unopened(Kind::Ptx).into_iter().max_by_key(size);
            return largest.filter(|index| size(index) < SURELY_CODE).into_iter().collect();
        }
        let lacks_toolkit = self.unit.toolkit.is_none();
        let may_be_runtime = has_runtime && self.unit.role == Role::Relocatable && !large.is_empty();
        if may_be_runtime || (lacks_toolkit && small.is_empty()) {
            large.into_iter().min_by_key(size).into_iter().collect()
        } else if large.is_empty() || lacks_toolkit || self.unit.role == Role::DeviceLink {
            small
        } else {
            Vec::new()
        }
    }

    fn unopened(&self, kind: Kind) -> Vec<usize> {
        let is_wanted = |entry: &Entry| entry.image.kind == kind && entry.shows_kernels();
        (0..self.entries.len())
            .filter(|&at| is_wanted(&self.entries[at]) && self.unit.stored[at].code.is_none())
            .collect()
    }

    fn open(&mut self, index: usize) -> Result<(), Fault> {
        self.read(index).map(|contents| self.keep(index, contents))
    }

    fn open_together(&mut self, indices: Vec<usize>) -> Result<(), Fault> {
        let results: Vec<_> = indices.par_iter().with_max_len(1).map(|&index| self.read(index)).collect();
        for (index, contents) in indices.into_iter().zip(results) {
            self.keep(index, contents?);
        }
        Ok(())
    }

    fn read(&self, index: usize) -> Result<Contents, Fault> {
        let entry = &self.entries[index];
        let mut contents = if entry.is_ptx() {
            Contents { code: ptx::read(entry.payload)?.code, virtual_number: None, toolkit: None, toolkit_minor: None }
        } else {
            let cubin = cubin::read(entry.payload)?;
            Contents {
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

    fn keep(&mut self, index: usize, contents: Contents) {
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

/// The major version, where the headers alone tell it.
fn toolkit(entries: &[Entry]) -> Option<u16> {
    let cubins = || entries.iter().filter(|entry| entry.image.is_sass());
    let from_ptx = entries.iter().find(|entry| entry.is_ptx()).map(|entry| entry.version.toolkit_major());
    let is_13 = cubins().any(|entry| entry.version == NEW_ABI && entry.image.target.number < 100);
    let is_12 = cubins().any(|entry| entry.version < NEW_ABI)
        && cubins().any(|entry| entry.version == NEW_ABI || entry.payload.compression == Compression::Zstd);
    from_ptx.or(is_13.then_some(13)).or(is_12.then_some(12))
}

/// A cubin records its virtual architecture without a suffix.
pub fn built_from(image: Image, virtual_number: Option<u16>) -> Image {
    let other = virtual_number.filter(|&number| number != 0 && number != image.target.number);
    Image { from: other.map_or(image.target, Target::plain), ..image }
}
