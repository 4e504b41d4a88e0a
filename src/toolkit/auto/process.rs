//! Running a package manager, with one line of progress in place of its own.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use bytesize::ByteSize;
use indicatif::ProgressBar;

use crate::os::held::{contents, memory_file};
use crate::os::signals::output_of;
use crate::os::{self, Environment, list_directory, preload};
use crate::store::NewPart;
use crate::text::joined;

/// So many of a client's last lines go into an error.
const QUOTED_LINES: usize = 12;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// Measuring a tree of thousands of files takes a moment.
const LOOKS_PER_MEASUREMENT: usize = 20;
/// What a client would write to in the user's home, whatever its options say.
const NOT_LENT: [&str; 4] = [".cache", ".local", ".conda", "environments.txt"];

/// A client at work on one new part. Whatever it writes goes into that part's directory.
pub struct Workplace<'a> {
    pub program: &'a Path,
    pub part: &'a NewPart<'a>,
    pub environment: &'a Environment,
}

impl Workplace<'_> {
    /// Makes a home with links to the user's own settings and credentials.
    pub fn prepare(&self) -> io::Result<()> {
        fs::create_dir_all(self.home().join(".conda"))?;
        fs::create_dir(self.part.scratch().join("tmp"))?;
        let Some(users) = self.environment.get("HOME").map(Path::new) else { return Ok(()) };
        let dot_files =
            list_directory(users).into_iter().filter(|path| name_of(path).as_encoded_bytes().starts_with(b"."));
        for path in dot_files.chain(list_directory(&users.join(".conda"))) {
            if let (false, Ok(place)) = (NOT_LENT.iter().any(|name| path.ends_with(name)), path.strip_prefix(users)) {
                symlink(&path, self.home().join(place))?;
            }
        }
        Ok(())
    }

    fn home(&self) -> PathBuf {
        self.part.scratch().join("home")
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.env("TMPDIR", self.part.scratch().join("tmp")).env("XDG_CACHE_HOME", self.part.scratch().join("cache"));
        if preload::active(self.environment).is_some() {
            command.env_remove(preload::VARIABLE);
        }
        command
    }

    /// Like [`Self::command`], for a client that would leave files in the user's home.
    pub fn command_in_other_home(&self) -> Command {
        let mut command = self.command();
        command.env("HOME", self.home()).env_remove("XDG_DATA_HOME");
        command
    }

    /// Returns what a question about the client's settings prints, or nothing if it fails.
    pub fn answer(&self, command: &mut Command) -> Vec<u8> {
        output_of(command).ok().filter(|output| output.status.success()).map(|output| output.stdout).unwrap_or_default()
    }

    /// Runs a command to its end. If it fails, the error is its last lines.
    pub fn run(&self, mut command: Command) -> io::Result<()> {
        let words = memory_file()?;
        command.stdin(self.part.lock_for_child()?).stdout(words.try_clone()?).stderr(Stdio::from(words.try_clone()?));
        let mut child = command.spawn()?;
        // This shows only on a terminal.
        let progress = ProgressBar::new_spinner();
        let mut looks = 0;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if !progress.is_hidden() && looks % LOOKS_PER_MEASUREMENT == 0 {
                progress.set_message(format!("{} on disk", ByteSize(os::size_on_disk(&self.part.scratch()))));
            }
            progress.tick();
            looks += 1;
            std::thread::sleep(BETWEEN_LOOKS);
        };
        progress.finish_and_clear();
        if status.success() {
            return Ok(());
        }
        let text = String::from_utf8_lossy(&contents(&words)?).into_owned();
        let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let last = lines[lines.len().saturating_sub(QUOTED_LINES)..].iter().map(|line| format!("  {line}\n"));
        Err(io::Error::other(format!("{}  ({status})", joined(last, ""))))
    }
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}
