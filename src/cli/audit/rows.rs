//! Grouping files into the rows of the table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::files::Audited;
use crate::arch::Images;
use crate::binary::Location;
use crate::text::{joined, shown_path};
use crate::verdict::{Cell, Support};

/// What may stand before a CUDA version in a file's name: `_cuda126`, `-cu12`, `.cuda_11_8`.
const VERSION_MARKS: [&str; 5] = ["cuda", "cuda_", "cuda-", "cu", "cu_"];

#[derive(Clone, Copy)]
pub enum Grouping<'a> {
    /// Each file or package has a row.
    Files,
    Directories {
        depth: usize,
        roots: &'a [PathBuf],
    },
}

#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub cells: Vec<RowCell>,
}

#[derive(Clone)]
pub struct RowCell {
    pub cell: Cell,
    /// The files with a problem and the images that they hold, the worst first.
    pub files: Vec<(Support, String, Images)>,
    /// The CUDA libraries that the files need.
    pub needs: BTreeSet<String>,
}

impl Row {
    pub fn worst(&self) -> Support {
        self.cells.iter().map(|cell| cell.cell.outcome).min().unwrap_or(Support::Runs)
    }
}

/// Returns the rows, those with a problem first.
pub fn of(files: Vec<Audited>, grouping: Grouping) -> Vec<Row> {
    // A package may ship one library for each toolkit, and load the one that suits. Those count as one file.
    let mut libraries: BTreeMap<_, Vec<Audited>> = BTreeMap::new();
    for file in files {
        let row = grouping.row_of(&file.location);
        let is_own_row = row == file.location.as_path();
        let key = (if is_own_row { PathBuf::new() } else { row }, without_cuda_version(&file.location.as_path()));
        libraries.entry(key).or_default().push(file);
    }
    let mut rows: BTreeMap<String, Vec<RowCell>> = BTreeMap::new();
    for ((row, pattern), builds) in libraries {
        let name = match &builds[..] {
            _ if row != Path::new("") => shown_path(&row),
            [only] => only.location.to_string(),
            _ => shown_path(&pattern),
        };
        let cells = (0..builds[0].cells.len()).filter_map(|column| best(&builds, column));
        let merged = match rows.remove(&name) {
            Some(earlier) => earlier.into_iter().zip(cells).map(|(one, other)| one.with(other)).collect(),
            None => cells.collect(),
        };
        rows.insert(name, merged);
    }
    let mut rows: Vec<_> = rows.into_iter().map(|(name, cells)| Row { name, cells }).collect();
    for cell in rows.iter_mut().flat_map(|row| &mut row.cells) {
        cell.files.sort();
    }
    rows.sort_by_key(|row| row.worst().min(Support::Jit));
    rows
}

/// Merges the rows of one Python environment that have the same outcomes. The merged row names their packages.
pub fn by_python_environment<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<Row> {
    let rows: Vec<_> = rows.collect();
    // The rows are sorted by outcome and name, so those that are alike lie together.
    rows.chunk_by(|one, other| are_alike(one, other)).map(merged).collect()
}

/// Returns true if two rows lie in one Python environment, and have the same outcome on every GPU.
fn are_alike(one: &Row, other: &Row) -> bool {
    let [one_directory, other_directory] =
        [one, other].map(|row| python_package(&row.name).map(|(directory, _)| directory));
    let have_same_outcomes =
        one.cells.iter().zip(&other.cells).all(|(one, other)| one.cell.outcome == other.cell.outcome);
    one_directory.is_some() && one_directory == other_directory && have_same_outcomes
}

/// Combines rows into one. If they are in a Python environment, it is named after their packages.
fn merged(rows: &[&Row]) -> Row {
    let mut row = rows[0].clone();
    for other in &rows[1..] {
        row.cells = row.cells.into_iter().zip(other.cells.clone()).map(|(one, other)| one.with(other)).collect();
    }
    if rows.len() > 1
        && let Some((directory, _)) = python_package(&rows[0].name)
    {
        let packages: BTreeSet<_> = rows.iter().filter_map(|row| Some(python_package(&row.name)?.1)).collect();
        row.name = format!("{directory}: {} ({} files)", joined(packages, ", "), rows.len());
    }
    row
}

/// Returns the `site-packages` directory of a path, and its package. `torch.libs` counts as `torch`.
fn python_package(path: &str) -> Option<(&str, &str)> {
    let marks = ["site-packages/", "dist-packages/"];
    let start = marks.iter().find_map(|mark| path.rfind(mark).map(|at| at + mark.len()))?;
    Some((&path[..start - 1], path[start..].split(['/', '.']).next()?))
}

/// Returns the best result that any of a file's `builds` has on the GPU of `column`.
fn best(builds: &[Audited], column: usize) -> Option<RowCell> {
    let file = builds.iter().max_by_key(|file| file.cells[column].outcome)?;
    let cell = file.cells[column].clone();
    let mut files = Vec::new();
    if cell.outcome <= Support::Partly {
        files.push((cell.outcome, file.location.to_string(), file.images.clone()));
    }
    Some(RowCell { cell, files, needs: file.needs.iter().cloned().collect() })
}

impl RowCell {
    /// Merges the cells of two rows for the same GPU.
    fn with(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        self.needs.extend(other.needs);
        Self { cell: self.cell.with(other.cell), ..self }
    }
}

impl Grouping<'_> {
    /// Returns the path of the row that a file belongs to: its own, or that of a directory above it.
    fn row_of(self, location: &Location) -> PathBuf {
        let path = &location.path;
        let Self::Directories { depth, roots } = self else { return path.clone() };
        for root in roots {
            if let Ok(below) = path.strip_prefix(root) {
                return root.iter().chain(below.iter().take(depth)).collect();
            }
        }
        path.clone()
    }
}

/// Returns the path of a shared library with `*` for the CUDA version in its name. Any other path stays as it is, because
/// objects and archives are all linked in, whatever their names.
fn without_cuda_version(path: &Path) -> PathBuf {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return path.into() };
    if !name.split('.').skip(1).any(|extension| ["so", "dll", "pyd"].contains(&extension)) {
        return path.into();
    }
    let mut digits = name.match_indices(|character: char| character.is_ascii_digit()).map(|(start, _)| start);
    let Some(start) =
        digits.find(|&start| ends_with_version_mark(&name[..start]) && starts_with_release(&name[start..]))
    else {
        return path.into();
    };
    let rest =
        name[start..].trim_start_matches(|character: char| character.is_ascii_digit() || "._".contains(character));
    let version = name[start..name.len() - rest.len()].trim_end_matches(['.', '_']);
    path.with_file_name(format!("{}*{}", &name[..start], &name[start + version.len()..]))
}

/// Returns true if `text` ends with a word that stands before a CUDA version in file names.
fn ends_with_version_mark(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    VERSION_MARKS
        .iter()
        .filter_map(|mark| text.strip_suffix(mark))
        .any(|before| !before.ends_with(char::is_alphanumeric))
}

/// Returns true if the text starts with a number such as 12 or 126.
fn starts_with_release(text: &str) -> bool {
    let number = text.split(|character: char| !character.is_ascii_digit()).next();
    matches!(number.and_then(|number| number.parse().ok()), Some(9..20 | 90..200))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cuda_version_is_left_out_of_a_name() {
        for (name, expected) in [
            ("a/libbitsandbytes_cuda126.so", "a/libbitsandbytes_cuda*.so"),
            ("libk-cu12.9_fast.so", "libk-cu*_fast.so"),
            ("cuda12/libk.so.12", "cuda12/libk.so.12"),
            ("barracuda2.so", "barracuda2.so"),
            ("solver_cuda1.so", "solver_cuda1.so"),
            ("solver_cuda12.o", "solver_cuda12.o"),
            ("libk_sm90.so", "libk_sm90.so"),
        ] {
            assert_eq!(without_cuda_version(name.as_ref()), Path::new(expected));
        }
    }
}
