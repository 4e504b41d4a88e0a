//! The source has the layout that docs/architecture.md shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

#[test]
fn imports_point_down_the_list_of_modules() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let names = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let modules: Vec<_> = names.filter(|name| repository("src").join(name).is_dir()).collect();
    assert_eq!(modules.len(), fs::read_dir(repository("src")).unwrap().count() - ["lib.rs", "main.rs"].len());
    for (index, module) in modules.iter().enumerate() {
        for file in walkdir::WalkDir::new(repository("src").join(module))
            .into_iter()
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| path.is_file())
        {
            let source = fs::read_to_string(&file).unwrap();
            modules[..index].iter().for_each(|above| {
                assert!(!source.contains(&format!("crate::{above}")), "{} imports {above}", file.display())
            });
        }
    }
}

#[test]
fn no_two_files_import_each_other() {
    let files = walkdir::WalkDir::new(repository("src")).into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let imports: BTreeMap<_, _> = files.map(|file| (file.clone(), files_imported_by(&file))).collect();
    assert!(imports[&repository("src/store/writer.rs")].contains(&repository("src/store/lock.rs")));
    let mut mutual = Vec::new();
    for (file, imported) in &imports {
        mutual.extend(
            imported.iter().filter(|&other| file < other && imports[other].contains(file)).map(|other| (file, other)),
        );
    }
    assert!(mutual.is_empty(), "{mutual:#?}");
}

/// Returns the files that define what `file` imports for its own use.
fn files_imported_by(file: &Path) -> BTreeSet<PathBuf> {
    paths_after("use ", file).iter().filter_map(|path| defining_file(file, path)).collect()
}

/// Returns each path of the statements that start with `keyword`, with its braces spelled out.
fn paths_after(keyword: &str, file: &Path) -> Vec<Vec<String>> {
    let source = fs::read_to_string(file).unwrap();
    let mut paths = Vec::new();
    for statement in source.split(&format!("\n{keyword}")).skip(1) {
        let tree = &statement[..=statement.find(';').unwrap()];
        let mut open: Vec<&str> = Vec::new();
        for piece in tree.split_inclusive(['{', '}', ',', ';']) {
            let (text, mark) = piece.split_at(piece.len() - 1);
            let name = text.split_whitespace().next().unwrap_or_default();
            if mark == "{" {
                open.push(name);
                continue;
            }
            if !name.is_empty() {
                paths.push((open.concat() + name).split("::").map(String::from).collect());
            }
            if mark == "}" {
                open.pop();
            }
        }
    }
    paths
}

/// Follows a path from `file` through modules and re-exports. Returns `None` for a path into another crate.
fn defining_file(file: &Path, path: &[String]) -> Option<PathBuf> {
    let mut current = file.to_owned();
    for (index, name) in path.iter().enumerate() {
        let is_module_root = current.ends_with("mod.rs") || current.ends_with("lib.rs");
        let directory = if is_module_root { current.with_file_name("") } else { current.with_extension("") };
        let children = [directory.join(format!("{name}.rs")), directory.join(name).join("mod.rs")];
        current = match (name.as_str(), children.into_iter().find(|child| child.exists())) {
            ("crate", _) => repository("src/lib.rs"),
            ("super", _) => directory.parent().unwrap().join("mod.rs"),
            ("self", _) => current,
            (_, Some(child)) => child,
            (_, None) if index == 0 => return None,
            (_, None) => {
                let exported = paths_after("pub use ", &current).into_iter().find(|export| export.last() == Some(name));
                return exported.map_or(Some(current.clone()), |export| defining_file(&current, &export));
            }
        };
    }
    Some(current)
}
