//! Reading many files at once, for `inspect` and `verify`.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::binary::{self, Binary, BinaryError, Depth};

/// Each thread may hold a decompressor's window or a small image, so their number bounds the memory.
const MAX_THREADS: usize = 8;

/// What `digest` makes of each binary under `paths`, in a stable order, and the files that could not be read.
pub fn scan<T: Send>(
    paths: &[PathBuf],
    is_ignored: impl Fn(&Path) -> bool + Sync + Send,
    depth: Depth,
    digest: impl Fn(Binary) -> T + Sync,
) -> Result<(Vec<T>, Vec<BinaryError>), String> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build();
    let pool =
        pool.map_err(|cause| format!("cannot start threads: {cause}; raise the limit on processes or memory"))?;
    let (results, mut errors) = pool.install(|| {
        let (files, errors) = binary::files_under(paths, &is_ignored);
        // Drawn only on a terminal.
        let progress = if files.len() > 1 { ProgressBar::new(files.len() as u64) } else { ProgressBar::hidden() };
        let read = |path: &PathBuf| {
            let results: Vec<_> = binary::read(path, depth).into_iter().map(|result| result.map(&digest)).collect();
            progress.inc(1);
            results
        };
        let results: Vec<_> = files.par_iter().flat_map_iter(read).collect();
        progress.finish_and_clear();
        (results, errors)
    });
    let digests = results.into_iter().filter_map(|result| result.map_err(|error| errors.push(error)).ok()).collect();
    Ok((digests, errors))
}
