//! The files that a compile reads. Each is read from the disk once, however many comparisons need it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::nvcc::Invocation;
use crate::source::{Owner, ProjectFile, WrittenFile};
use crate::toolkit::Headers;

#[derive(Default)]
pub struct Files {
    headers: RefCell<Headers>,
    /// `None` for a file that cannot be read.
    texts: RefCell<HashMap<PathBuf, Option<Rc<[u8]>>>>,
}

impl Files {
    /// Returns the one name of a file of the project, or `None` for a file of the toolkit.
    pub fn project_path(&self, path: &Path) -> Option<PathBuf> {
        self.headers.borrow_mut().project_file(path)
    }

    pub fn project_file(&self, path: &Path) -> Option<ProjectFile> {
        Some(ProjectFile { path: self.project_path(path)?, text: self.text(path).unwrap_or_default() })
    }

    /// Returns the files at `paths`, with the call's own macros as one more. `None` if a file cannot be read.
    pub fn as_written(&self, paths: &[PathBuf], invocation: &Invocation) -> Option<Vec<WrittenFile>> {
        let macros = macros_of(invocation).into();
        let mut files = vec![WrittenFile { owner: Owner::Project, path: PathBuf::new(), text: macros }];
        for path in paths {
            let owner = if self.project_path(path).is_some() { Owner::Project } else { Owner::Toolkit };
            files.push(WrittenFile { owner, path: path.clone(), text: self.text(path)? });
        }
        Some(files)
    }

    fn text(&self, path: &Path) -> Option<Rc<[u8]>> {
        // Reading a pipe or a device could block.
        let read = || if path.is_file() { std::fs::read(path).ok().map(Rc::from) } else { None };
        self.texts.borrow_mut().entry(path.into()).or_insert_with(read).clone()
    }
}

/// Returns the words of the options that may define macros, without what could start a string or a comment.
fn macros_of(invocation: &Invocation) -> Vec<u8> {
    let arguments = &invocation.arguments;
    let options =
        [arguments.values_of("define-macro", "D"), arguments.values_of("compiler-options", "Xcompiler")].concat();
    options.join(&b'\n').into_iter().map(|byte| if b"'\"\\/".contains(&byte) { b' ' } else { byte }).collect()
}
