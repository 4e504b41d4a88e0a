//! The remedies that one call has been given so far. They depend on that call alone, and never on others of the build.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::template_kernels::ExposedInputs;
use crate::arch::Version;
use crate::causes::{Cause, Change, Circumstances, CompatFile, Messages, Remedy};
use crate::os::{self, Environment, Word, as_path, path_bytes, usage};
use crate::store::{Area, CacheKey, DataDirectory, StoreError};

const LIBRARY_MACROS: [&str; 4] = ["define _GLIBCXX_", "define THRUST_", "define CUB_", "define CCCL_"];
const SIGNS_OF_PYTORCH: [&str; 2] = ["TORCH_", "torch/include"];

#[derive(Clone, Default)]
pub struct Mending {
    remedies: Vec<&'static Remedy>,
    /// The lowest C++ standard that will do, such as 17.
    pub standard: Option<u8>,
    pub include_directories: Vec<PathBuf>,
    pub first_headers: Vec<PathBuf>,
    pub library_directories: Vec<PathBuf>,
    /// nvcc is to give the template kernels of this call's own sources to the other files.
    pub shares_template_kernels: bool,
    exposed: Option<Rc<ExposedInputs>>,
    /// What the tries that failed have taken.
    pub cpu_time: Duration,
}

pub struct FailedCall<'a> {
    pub messages: Messages,
    pub arguments: &'a [Word],
    pub sources: Vec<&'a Path>,
    pub is_cpp: bool,
}

/// Returns true if this program is a shim that `run` made. One from `install` mends nothing.
pub fn is_made_by_run() -> bool {
    std::env::current_exe().is_ok_and(|program| Area::Shims.is_named_in(path_bytes(&program)))
}

impl Mending {
    pub fn names(&self) -> Vec<&'static str> {
        self.remedies.iter().map(|remedy| remedy.name).collect()
    }

    /// Returns the mending for the next try, or `None` if the errors call for nothing new.
    pub fn after(&self, failed: &FailedCall, environment: &Environment) -> Option<Self> {
        let mut shown = Remedy::shown_in(&failed.messages, failed.circumstances());
        shown.retain(|remedy| !self.names().contains(&remedy.name));
        // Under too low a standard, a name of the standard library is missing whatever is included.
        if shown.iter().any(|remedy| matches!(remedy.change, Change::Standard(needed) if Some(needed) > self.standard))
        {
            shown.retain(|remedy| !matches!(remedy.change, Change::LostHeader));
        }
        // A pipe has given its text once, and a second try would wait for ever.
        if shown.is_empty() || failed.arguments.iter().any(|word| is_pipe(as_path(word.to_bytes()))) {
            return None;
        }
        let mut next = Self { cpu_time: usage::cpu_time(), ..self.clone() };
        for remedy in shown {
            if let Err(error) = next.add(remedy, failed, environment) {
                os::warn(format_args!("the remedy {} could not be tried: {error}", remedy.name));
            }
        }
        if next.names() == self.names() { None } else { Some(next) }
    }

    /// Puts copies in place of the objects whose template kernels others need.
    pub fn replace_inputs(&self, arguments: &mut [Word]) {
        if let Some(exposed) = &self.exposed {
            exposed.replace_in(arguments);
        }
    }

    /// Adds a remedy, unless it turns out that it would change nothing.
    fn add(
        &mut self,
        remedy: &'static Remedy,
        failed: &FailedCall,
        environment: &Environment,
    ) -> Result<(), StoreError> {
        match remedy.change {
            Change::Standard(needed) if Some(needed) <= self.standard => return Ok(()),
            Change::Standard(needed) => {
                self.remedies.retain(|lower| !matches!(lower.change, Change::Standard(_)));
                self.standard = Some(needed);
            }
            Change::LostHeader => {
                // nvcc would give it to the C files of the same call too.
                let text = format!("#ifdef __cplusplus\n#include <{}>\n#endif\n", remedy.name);
                let place = format!("lost/{}.h", remedy.name.replace(['/', '.'], "_"));
                self.first_headers.push(keep(&[(&place, &text)], environment)?.join(place));
            }
            Change::FirstHeader(file) => self.first_headers.push(keep_files(&[file], environment)?.join(file.place)),
            Change::IncludeDirectory(files) => self.include_directories.push(folder_of(files, environment)?),
            Change::LibraryDirectory(file) => self.library_directories.push(folder_of(&[file], environment)?),
            Change::SharedTemplateKernels => {
                self.exposed = ExposedInputs::of(failed.arguments, environment).map(Rc::new);
                self.shares_template_kernels = Cause::foreseen_in(&failed.messages, Version::NEWEST).is_some();
                if self.exposed.is_none() && !self.shares_template_kernels {
                    return Ok(());
                }
            }
        }
        self.remedies.push(remedy);
        Ok(())
    }
}

impl FailedCall<'_> {
    fn circumstances(&self) -> Circumstances {
        let holds_any = |text: &[u8], parts: &[&str]| {
            parts.iter().any(|part| memchr::memmem::find(text, part.as_bytes()).is_some())
        };
        let mut texts = self.sources.iter().filter(|source| source.is_file()).flat_map(std::fs::read);
        // CMake puts the directories into a file.
        let options_files = self.arguments.windows(2).filter(|pair| pair[0] == c"--options-file");
        let listed =
            options_files.map(|pair| as_path(pair[1].to_bytes())).filter(|file| file.is_file()).flat_map(std::fs::read);
        let mut options = self.arguments.iter().map(|word| word.to_bytes().to_vec()).chain(listed);
        Circumstances {
            is_cpp: self.is_cpp,
            uses_pytorch: options.any(|text| holds_any(&text, &SIGNS_OF_PYTORCH)),
            configures_a_library: texts.any(|text| holds_any(&text, &LIBRARY_MACROS)),
        }
    }
}

fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.file_type().is_fifo())
}

/// Keeps the files, and returns the folder that the first one's place starts with.
fn folder_of(files: &[CompatFile], environment: &Environment) -> Result<PathBuf, StoreError> {
    Ok(keep_files(files, environment)?.join(Path::new(files[0].place).iter().next().unwrap_or_default()))
}

fn keep_files(files: &[CompatFile], environment: &Environment) -> Result<PathBuf, StoreError> {
    keep(&Vec::from_iter(files.iter().map(|file| (file.place, file.text))), environment)
}

/// Writes files into the data directory, and returns the directory that their places start from. A dependency file may
/// name them, so they stay for good, and a new text gets a new directory.
fn keep(files: &[(&str, &str)], environment: &Environment) -> Result<PathBuf, StoreError> {
    let data = DataDirectory::locate(environment)?;
    let mut key = CacheKey::default();
    key.add_each("compat", Remedy::compat_files().map(|file| file.text));
    let directory = data.path(Area::Cache).join(format!("compat-{}", key.hash()));
    for (place, text) in files {
        data.keep_file(&directory.join(place), text.as_bytes())?;
    }
    Ok(directory)
}
