//! Finding fatbin containers, and reading each into a unit.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::headers;
use super::headers::{Entry, MAGIC};
use super::opening::UnitOpener;
use crate::binary::error::Fault;
use crate::binary::input::mapped::Peek;
use crate::binary::model::code::RUNTIME_MARK;
use crate::binary::{Depth, Role, Unit};
use crate::text::shown;

/// A fatbin container, and what the file around it says about it.
pub struct Container<'a> {
    pub entries: Vec<Entry<'a>>,
    pub bytes: &'a [u8],
    /// Where it starts in the data that was searched.
    pub offset: usize,
    pub role: Role,
    pub source: Option<String>,
}

/// Reads the containers of a section that holds nothing else.
pub fn back_to_back<'a>(data: &'a [u8], role: Role, peek: Peek) -> Result<Vec<Container<'a>>, Fault> {
    let (mut found, mut offset) = (Vec::new(), 0);
    while offset < data.len() {
        if peek.start_of(&data[offset..], 1)?[0] == 0 {
            offset += data[offset..].iter().take_while(|&&byte| byte == 0).count().max(1);
            continue;
        }
        let (entries, length) = headers::container(&data[offset..], peek)?;
        found.push(Container { entries, bytes: &data[offset..][..length], offset, role, source: None });
        offset += length;
    }
    Ok(found)
}

/// Finds the containers among other data.
pub fn search(data: &[u8]) -> Result<Vec<Container<'_>>, Fault> {
    let (mut found, mut end) = (Vec::new(), 0);
    for offset in memchr::memmem::find_iter(data, &MAGIC) {
        let rest = &data[offset..];
        if offset >= end && headers::starts_container(rest) {
            let (entries, length) = headers::container(rest, Peek::default())?;
            found.push(Container { entries, bytes: &rest[..length], offset, role: Role::Embedded, source: None });
            end = offset + length;
        }
    }
    Ok(found)
}

/// Returns the parts of a section that lie outside its containers.
pub fn between<'a>(data: &'a [u8], containers: &[Container]) -> Vec<&'a [u8]> {
    let starts = [0].into_iter().chain(containers.iter().map(|found| found.offset + found.bytes.len()));
    let ends = containers.iter().map(|found| found.offset).chain([data.len()]);
    starts.zip(ends).map(|(start, end)| &data[start..end]).collect()
}

/// Reads each container as deep as `depth` says. `modules` is the section that names the file's relocatable modules.
pub fn units(containers: Vec<Container>, modules: &[u8], depth: Depth) -> Result<Vec<Unit>, Fault> {
    let has_runtime = memchr::memmem::find(modules, RUNTIME_MARK.as_bytes()).is_some();
    if matches!(depth, Depth::Headers | Depth::LinkInputs | Depth::Identities) {
        return containers.iter().map(|container| unit(container, has_runtime, depth)).collect();
    }
    // The inputs of a device link rarely matter, so they wait until the link has been read.
    let defers_inputs = !depth.opens_all() && containers.iter().any(|container| container.role == Role::DeviceLink);
    let in_parallel = containers.par_iter().with_max_len(1).map(|container| {
        let is_deferred = defers_inputs && container.role == Role::Relocatable;
        if is_deferred { None } else { Some(unit(container, has_runtime, depth)) }
    });
    // All results are collected before any is looked at, so that the same fault is reported on every run.
    let results: Vec<_> = in_parallel.collect();
    let inputs_depth = depth_for_link_inputs(results.iter().flatten().flatten(), depth);
    let mut units = Vec::new();
    for (result, container) in results.into_iter().zip(&containers) {
        match (result, inputs_depth) {
            (Some(result), _) => units.push(result?),
            (None, Some(depth)) => units.push(unit(container, has_runtime, depth)?),
            (None, None) => {}
        }
    }
    Ok(units)
}

/// Returns how deep the inputs of a file's device links must be read, or `None` if they do not matter.
///
/// They matter if the links have lost all kernels. They also matter if a link has no image for one of the GPUs, because the
/// driver then links the inputs' PTX itself.
fn depth_for_link_inputs<'a>(units: impl Iterator<Item = &'a Unit>, depth: Depth) -> Option<Depth> {
    let links: Vec<_> = units.filter(|unit| unit.role == Role::DeviceLink && unit.has_kernels()).collect();
    if links.is_empty() {
        return Some(depth);
    }
    let Depth::ForGpus(gpus) = depth else { return None };
    let serves_all = gpus.iter().all(|&gpu| links.iter().all(|link| link.picked(gpu).is_some()));
    if serves_all { None } else { Some(Depth::Headers) }
}

/// Describes one fatbin container, and opens as many of its images as `depth` asks for.
fn unit(found: &Container, has_runtime: bool, depth: Depth) -> Result<Unit, Fault> {
    let Container { entries, role, .. } = found;
    let identifier = entries.iter().map(|entry| entry.identifier.as_slice()).find(|identifier| !identifier.is_empty());
    let linked_with_lto = identifier == Some(b"lto");
    // The identifier of a link's output names no source.
    let source = if *role == Role::DeviceLink || linked_with_lto { None } else { identifier.map(shown) };
    let needs_digest = matches!(depth, Depth::Digests | Depth::Identities);
    let unit = Unit {
        source: source.or_else(|| found.source.clone()),
        role: *role,
        linked_with_lto,
        digest: if needs_digest { Some(xxh3_64(found.bytes)) } else { None },
        ..Unit::default()
    };
    let mut opener = UnitOpener::new(entries, unit);
    match depth {
        Depth::Headers | Depth::LinkInputs => opener.tell_stub_from_code(has_runtime)?,
        Depth::Identities if *role == Role::DeviceLink => opener.open_all()?,
        Depth::Identities => {}
        Depth::ForGpus(gpus) => opener.open_for(gpus, has_runtime)?,
        Depth::Kernels | Depth::Digests => opener.open_all()?,
    }
    Ok(opener.unit)
}
