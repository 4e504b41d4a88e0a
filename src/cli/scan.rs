//! Reading many files at once, for `inspect`, `verify` and `audit`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use serde::Serialize;

use crate::binary::{self, Binary, BinaryError, Depth, Found, Met};
use crate::os::{cores, memory};
use crate::policy::{Glob, absolute};
use crate::text::{counted, shown_path};

/// Each thread may hold a decompressor's window or a small image, so their number bounds the memory.
const MAX_THREADS: usize = 8;

pub const PATHS_HELP: &str = "Programs, libraries, objects, .fatbin, .cubin and .ptx files; wheels, .conda, tar, zip and deb files; saved container images; directories";

#[derive(clap::Args)]
pub struct ScanOptions {
    /// Leave out what matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub ignore: Vec<Glob>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[arg(required = true, value_name = "PATH", help = PATHS_HELP)]
    pub paths: Vec<PathBuf>,
}

#[derive(Default, Serialize)]
pub struct Unread {
    pub errors: Vec<BinaryError>,
    /// Archives in directories, and damaged files with no sign of CUDA.
    pub unread: Vec<BinaryError>,
}

impl fmt::Display for Unread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.unread.first() else { return Ok(()) };
        let count = counted(self.unread.len(), "file");
        writeln!(formatter, "Not read: {count}, archived or damaged with no sign of CUDA, such as {}", first.file)
    }
}

/// What `digest` makes of each binary under `paths`, in a stable order, and the files that were not read.
pub fn scan<T: Send>(
    paths: &[PathBuf],
    ignored: &[Glob],
    depth: Depth,
    digest: impl Fn(Binary) -> Option<T> + Sync,
) -> Result<(Vec<T>, Unread), String> {
    let (found, unread) = scan_with_places(paths, ignored, depth, digest)?;
    Ok((found.into_iter().map(|found| found.value).collect(), unread))
}

/// The same, with the places that each binary has in container images.
pub fn scan_with_places<T: Send>(
    paths: &[PathBuf],
    ignored: &[Glob],
    depth: Depth,
    digest: impl Fn(Binary) -> Option<T> + Sync,
) -> Result<(Vec<Found<T>>, Unread), String> {
    let directory = std::env::current_dir().unwrap_or_default();
    let is_ignored = |path: &Path| ignored.iter().any(|glob| glob.matches(&absolute(&directory, path)));
    // A directory inside a package is never met by itself.
    let is_left_out = |path: &Path, outer: &Path| path.ancestors().take_while(|part| *part != outer).any(is_ignored);
    let keep = |result: Result<Binary, BinaryError>, outer: &Path| match result {
        Ok(mut binary) => {
            let file = binary.location.as_path();
            binary.units.retain(|unit| unit.member.as_ref().is_none_or(|member| !is_ignored(&file.join(member))));
            if is_left_out(&file, outer) { None } else { digest(binary).map(Ok) }
        }
        Err(error) => (!is_left_out(&error.location.as_path(), outer)).then_some(Err(error)),
    };

    let threads = cores::count().min(MAX_THREADS).min(memory::room_for_threads());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build();
    let pool =
        pool.map_err(|cause| format!("cannot start threads: {cause}; raise the limit on processes or memory"))?;
    let progress = progress_bar();
    let (results, errors) = pool.install(|| {
        let (files, errors) = binary::files_under(paths, is_ignored);
        progress.set_length(files.len() as u64);
        let read = |(path, met): &(PathBuf, Met)| {
            if !progress.is_hidden() {
                progress.set_message(shown_path(path));
            }
            let results = binary::read_each(path, *met, depth, &|result| keep(result, path));
            progress.inc(1);
            results
        };
        (files.par_iter().flat_map_iter(read).collect::<Vec<_>>(), errors)
    });
    progress.finish_and_clear();

    let (mut digests, mut unread) = (Vec::new(), Unread { errors, unread: Vec::new() });
    for Found { value, places } in results {
        match value {
            Ok(value) => digests.push(Found { value, places }),
            Err(error) if error.is_passed_over => unread.unread.push(error),
            Err(error) => unread.errors.push(error),
        }
    }
    Ok((digests, unread))
}

/// Drawn only on a terminal.
fn progress_bar() -> ProgressBar {
    let mut progress = ProgressBar::new(0);
    if !progress.is_hidden()
        && let Ok(style) = ProgressStyle::with_template("{spinner} {elapsed} {bar:20} {pos}/{len} {wide_msg}")
    {
        progress = progress.with_style(style);
        progress.enable_steady_tick(Duration::from_millis(200));
    }
    progress
}
