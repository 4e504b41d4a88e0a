//! The policy files that a command finds by itself: the user's, and the nearest project's.

use std::path::{Path, PathBuf};

use super::SettingError;
use super::file::{self, Section};
use crate::os::Environment;

const PROJECTS_FILE: &str = "nvcc-shim.toml";
const USERS_FILE: &str = "nvcc-shim/config.toml";
const FOUND: &str = "a settings file";

pub struct FoundFile {
    pub path: PathBuf,
    pub section: Section,
}

pub fn users_file(environment: &Environment) -> Result<Option<FoundFile>, SettingError> {
    let named = environment.get("XDG_CONFIG_HOME").map(PathBuf::from).filter(|directory| directory.is_absolute());
    let directory = named.or_else(|| Some(Path::new(environment.get("HOME")?).join(".config")));
    directory.map_or(Ok(None), |directory| own_format(directory.join(USERS_FILE)))
}

/// Looks in the working directory, and then in each one above it.
pub fn projects_file() -> Result<Option<FoundFile>, SettingError> {
    let start = std::env::current_dir().unwrap_or_default();
    for directory in start.ancestors() {
        let found = match own_format(directory.join(PROJECTS_FILE))? {
            None => in_pyproject(directory.join("pyproject.toml"))?,
            found => found,
        };
        if let Some(found) = found {
            refuse_paths(&found.section)?;
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn own_format(path: PathBuf) -> Result<Option<FoundFile>, SettingError> {
    if !path.is_file() {
        return Ok(None);
    }
    Ok(Some(FoundFile { section: file::read(&path, FOUND)?.0, path }))
}

fn in_pyproject(path: PathBuf) -> Result<Option<FoundFile>, SettingError> {
    if !path.is_file() {
        return Ok(None);
    }
    Ok(file::read_pyproject(&path)?.map(|section| FoundFile { path, section }))
}

/// A project may be a stranger's.
fn refuse_paths(section: &Section) -> Result<(), SettingError> {
    let Some(given) = section.given.iter().find(|given| given.key.names_a_path(&given.value)) else { return Ok(()) };
    Err(given.error(format!(
        "a project's file may not name a program or a path to write; take the line out and give --{}, \
         or put it into ~/.config/{USERS_FILE}",
        given.key.name
    )))
}
