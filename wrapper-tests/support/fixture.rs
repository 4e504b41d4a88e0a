//! Files that plain nvcc makes for a test. Each is made once, and kept under `target/`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::SystemTime;

use super::{Sandbox, words};

impl Sandbox {
    /// Puts the output of a call of the real nvcc into the sandbox. It must write only to the sandbox's top directory.
    #[track_caller]
    pub fn fixture(&self, line: &str) {
        let store = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixtures");
        let kept = store.join(self.fixture_key(line));
        if !kept.exists() {
            let before = self.files();
            self.real(line).ok();
            fs::create_dir_all(&store).unwrap();
            let made = tempfile::tempdir_in(&store).unwrap();
            let names = self.files().into_iter().filter(|file| !before.contains(file)).map(|(name, _)| name);
            self.command("cp").args(names).arg(made.path()).ok();
            // A parallel test may have been first, with the same files.
            let _ = fs::rename(made.path(), &kept);
        }
        self.command("cp").arg("-r").arg(kept.join(".")).arg(".").ok();
    }

    /// Returns a hash of the compiler, the flags, the files that they name, and the header that the samples include.
    fn fixture_key(&self, line: &str) -> String {
        let (mut hasher, nvcc) = (DefaultHasher::new(), self.toolkit.nvcc());
        (&nvcc, nvcc.metadata().unwrap().modified().unwrap(), line).hash(&mut hasher);
        let words = words(line);
        let inputs = words.iter().enumerate().filter(|&(index, _)| index == 0 || words[index - 1] != "-o");
        for input in inputs.map(|(_, word)| word.as_str()).chain(["launch.cuh"]) {
            fs::read(self.path(input)).ok().hash(&mut hasher);
        }
        format!("{:016x}", hasher.finish())
    }

    fn files(&self) -> HashSet<(OsString, SystemTime)> {
        let entries = fs::read_dir(self.path("")).unwrap().flatten().filter(|entry| entry.path().is_file());
        entries.map(|entry| (entry.file_name(), entry.metadata().unwrap().modified().unwrap())).collect()
    }
}
