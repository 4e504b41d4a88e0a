//! Whether what the host compiler builds will load in the active environment.

use std::path::Path;

use super::closure::library_of_program;
use super::failure::{libstdcxx_remedy, tidy};
use super::{Disk, Loaded, Place};
use crate::os::supervise::Command;
use crate::os::{Environment, as_path, os_word};
use crate::text::shown_path;

const LIBSTDCXX: &str = "libstdc++.so.6";

/// Returns what to say if `compiler` links against a newer libstdc++ than the one that `python` loads.
pub fn newer_libstdcxx(compiler: &Path, python: &Path, environment: &Environment) -> Option<String> {
    let disk = Disk::new(Disk::root_of(python)?, environment);
    let loaded = library_of_program(LIBSTDCXX, python, &disk)?;
    let question = Command::new(vec![os_word(compiler), c"-print-file-name=libstdc++.so"], environment.clone());
    // Red Hat's newer compilers have a linker script there, which links the new parts statically.
    let linked = disk.open(as_path(question.output().ok()?.stdout.trim_ascii()))?;
    let (needed, there) = (newest_version(&linked)?, newest_version(&loaded)?);
    if needed <= there {
        return None;
    }
    Some(format!(
        "{} may link against GLIBCXX_3.4.{needed}, but this environment's Python loads {}, which ends at 3.4.{there}. \
         What you build may not load there. To mend that: {}",
        shown_path(compiler),
        shown_path(&tidy(&loaded)),
        libstdcxx_remedy(&loaded)
    ))
}

/// Returns 30 for a library whose newest version is `GLIBCXX_3.4.30`.
fn newest_version(library: &Loaded) -> Option<u32> {
    let versions = library.dynamic.symbols.as_ref()?.defined_versions.iter();
    versions.filter_map(|version| version.strip_prefix("GLIBCXX_3.4.")?.parse().ok()).max()
}
