//! Reading many files at once, for `inspect`, `verify` and `audit`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use serde::Serialize;

use crate::binary::{self, Binary, BinaryError, Depth, Found};
use crate::os::{memory, usage};
use crate::settings::{Glob, absolute};
use crate::text::{counted, shown_path};

/// Each thread may hold a decompressor's window or a small image, so their number bounds the memory.
const MAX_THREADS: usize = 8;

pub const PATHS_HELP: &str = "Programs, libraries, objects, .fatbin, .cubin and .ptx files; wheels, .conda, tar, zip and deb files; \
    saved container images; directories";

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
    /// The archives that were found in directories, and the damaged files that show no sign of CUDA.
    pub unread: Vec<BinaryError>,
}

impl Unread {
    /// Adds the errors of files that have none yet.
    pub fn add_errors(&mut self, errors: Vec<BinaryError>) {
        let real = |error: &BinaryError| error.location.path.canonicalize().ok();
        for error in errors {
            if !self.errors.iter().any(|known| real(known) == real(&error)) {
                self.errors.push(error);
            }
        }
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.unread.first() else { return Ok(()) };
        let count = counted(self.unread.len(), "file");
        writeln!(formatter, "Not read: {count}, archived or damaged with no sign of CUDA, such as {}", first.file)
    }
}

/// Passes each binary under `paths` through `summarise`. Returns the results in a stable order, and the files that were not read.
pub fn scan<T: Send>(
    paths: &[PathBuf],
    ignored: &[Glob],
    depth: Depth,
    summarise: impl Fn(Binary) -> Option<T> + Sync,
) -> Result<(Vec<T>, Unread), String> {
    let (found, unread) = scan_with_places(paths, ignored, depth, summarise)?;
    Ok((found.into_iter().map(|found| found.value).collect(), unread))
}

/// Like [`scan`], but it also returns the places that each binary has in container images.
pub fn scan_with_places<T: Send>(
    paths: &[PathBuf],
    ignored: &[Glob],
    depth: Depth,
    summarise: impl Fn(Binary) -> Option<T> + Sync,
) -> Result<(Vec<Found<T>>, Unread), String> {
    let ignored = Ignored::new(ignored);
    let threads = usage::core_count().min(MAX_THREADS).min(memory::room_for_threads());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build();
    let pool =
        pool.map_err(|cause| format!("cannot start threads: {cause}; raise the limit on processes or memory"))?;
    let progress = progress_bar();
    let (results, errors) = pool.install(|| {
        let (files, errors) = binary::files_under(paths, |path| ignored.matches(path));
        progress.set_length(files.len() as u64);
        let results = files.par_iter().flat_map_iter(|(path, reached)| {
            if !progress.is_hidden() {
                progress.set_message(shown_path(path));
            }
            let results = binary::read_each(path, *reached, depth, &|result| match ignored.leave_out(result, path)? {
                Ok(binary) => summarise(binary).map(Ok),
                Err(error) => Some(Err(error)),
            });
            progress.inc(1);
            results
        });
        (results.collect::<Vec<_>>(), errors)
    });
    progress.finish_and_clear();

    let (mut found, mut unread) = (Vec::new(), Unread { errors, unread: Vec::new() });
    for Found { value, places } in results {
        match value {
            Ok(value) => found.push(Found { value, places }),
            Err(error) if error.is_passed_over => unread.unread.push(error),
            Err(error) => unread.errors.push(error),
        }
    }
    Ok((found, unread))
}

/// The patterns of `--ignore`.
pub struct Ignored<'a> {
    globs: &'a [Glob],
    /// Where relative paths start.
    directory: PathBuf,
}

impl<'a> Ignored<'a> {
    pub fn new(globs: &'a [Glob]) -> Self {
        Self { globs, directory: std::env::current_dir().unwrap_or_default() }
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.globs.iter().any(|glob| glob.matches(&absolute(&self.directory, path)))
    }

    /// Applies the patterns inside `package`, where the walk over directories cannot. Returns `None` if they match the
    /// binary or a directory above it. They may also match members of an `ar` archive, whose units are then removed.
    fn leave_out(
        &self,
        mut result: Result<Binary, BinaryError>,
        package: &Path,
    ) -> Option<Result<Binary, BinaryError>> {
        let file = match &result {
            Ok(binary) => binary.location.as_path(),
            Err(error) => error.location.as_path(),
        };
        if file.ancestors().take_while(|part| *part != package).any(|part| self.matches(part)) {
            return None;
        }
        if let Ok(binary) = &mut result {
            binary.units.retain(|unit| unit.member.as_ref().is_none_or(|member| !self.matches(&file.join(member))));
        }
        Some(result)
    }
}

/// Returns a progress bar, which is drawn only on a terminal.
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
