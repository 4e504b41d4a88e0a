//! Removing what no run has used for a while.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::lease::{CHOOSING, Entry};
use super::{Area, DataDirectory, Fetched, LockFile, LockState, Part, Sharing, StoreError, runs};
use crate::os::{self, as_path, list_directory, processes};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Without locks, a build on another machine cannot be seen. None is taken to last longer than this.
const FEWEST_DAYS_WITHOUT_LOCKS: u32 = 7;

/// The sole right to remove entries. No run starts while it is held.
pub struct Pruner<'a> {
    data: &'a DataDirectory,
    lock: LockFile,
    has_locks: bool,
}

/// Something that can be removed.
pub struct Unused {
    /// Its place in the data directory, or the name of a fetched part.
    pub name: String,
    pub bytes: u64,
    path: PathBuf,
    part: Option<Part>,
}

impl<'a> Pruner<'a> {
    pub fn new(data: &'a DataDirectory) -> Result<Self, StoreError> {
        let lock = data.use_locks()?;
        let state = lock.lock(CHOOSING, Sharing::Exclusive, || os::say("waiting for a run that is setting up"));
        Ok(Self { data, lock, has_locks: state == LockState::Free })
    }

    /// Returns what has not been used for so many days, is not in use now, and is not needed by anything that stays.
    pub fn unused(&self, mut days: u32) -> Vec<Unused> {
        if !self.has_locks && days < FEWEST_DAYS_WITHOUT_LOCKS {
            days = FEWEST_DAYS_WITHOUT_LOCKS;
            os::warn(format_args!(
                "this file system has no locks, so whatever was used in the last {days} days stays."
            ));
        }
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age >= DAY * days);
        let (mut old, kept): (Vec<_>, Vec<_>) =
            self.data.entries().into_iter().partition(|entry| is_old(entry.last_use()) && !self.is_in_use(entry));
        for directory in kept.into_iter().map(|entry| entry.directory).chain(self.installed_directories()) {
            let needed = self.data.entries_used_by(&directory);
            old.retain(|entry| !needed.contains(entry));
        }
        let mut unused: Vec<_> = old.into_iter().map(|entry| self.describe(entry.area, entry.directory)).collect();

        let mut journals = runs::journals(self.data);
        journals.retain(|journal| runs::state_of(journal) != LockState::Busy);
        for (area, files) in [(Area::Runs, journals), (Area::Cache, list_directory(&self.data.path(Area::Cache)))] {
            let files = files.into_iter().filter(|file| file.is_file());
            let old = files.filter(|file| file.metadata().and_then(|file| file.modified()).is_ok_and(is_old));
            unused.extend(old.map(|file| self.describe(area, file)));
        }
        unused
    }

    /// Returns true if a running build uses the part.
    pub fn is_part_in_use(&self, part: &Part) -> bool {
        let mut entries = self.data.entries().into_iter();
        entries.any(|entry| part.root.starts_with(&entry.directory) && self.is_in_use(&entry))
    }

    pub fn remove(&self, unused: &Unused) -> Result<(), StoreError> {
        let path = &unused.path;
        let removed = match &unused.part {
            Some(part) => return Fetched(self.data).lock()?.remove(part),
            // Under another name, no run takes a half-removed directory for a whole one.
            None if path.is_dir() => {
                let doomed = path.with_extension("removed");
                fs::rename(path, &doomed).and_then(|()| fs::remove_dir_all(doomed))
            }
            None => fs::remove_file(path),
        };
        removed.map_err(StoreError::cannot("remove", path))
    }

    /// A build outside `run` holds no lock, but its compilers can be seen.
    fn is_in_use(&self, entry: &Entry) -> bool {
        self.lock.state(entry.slot()) == LockState::Busy
            || processes::all().filter_map(processes::program_of).any(|program| program.starts_with(&entry.directory))
    }

    fn installed_directories(&self) -> impl Iterator<Item = PathBuf> {
        let records = list_directory(&self.data.path(Area::Installs));
        records.into_iter().flat_map(fs::read).map(|path| as_path(&path).into())
    }

    fn describe(&self, area: Area, path: PathBuf) -> Unused {
        let part = Fetched(self.data).parts().into_iter().find(|part| part.root.starts_with(&path));
        let place = Path::new(area.place()).iter().skip(1).chain(path.file_name()).collect::<PathBuf>();
        let name = part.as_ref().map_or_else(|| place.display().to_string(), |part| part.name.clone());
        Unused { name, bytes: os::size_on_disk(&path), path, part }
    }
}
