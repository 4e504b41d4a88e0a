//! Making stubs of the driver's libraries, which PyPI's packages lack. A stub lets a program link, and is never loaded.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::error::AutoError;
use crate::causes::Messages;
use crate::os::supervise::Command;
use crate::os::{self, Environment, os_word, word};
use crate::store::{Area, CacheKey, DataDirectory};
use crate::toolkit::{self, DRIVER_LIBRARIES, DriverLibrary, HostCompiler, Nvcc};

/// The headers paste these onto some names, for a default stream for each thread.
const NAME_ENDINGS: [&str; 3] = ["", "_ptds", "_ptsz"];

/// Returns a directory with `lib/stubs` for each stub that the toolkit lacks, and has the header of.
pub fn for_missing(nvcc: &Nvcc, data: &DataDirectory, environment: &Environment) -> Result<Vec<PathBuf>, AutoError> {
    let links = toolkit::links_for_mirror(nvcc, environment);
    let mut roots = Vec::new();
    for library in DRIVER_LIBRARIES.iter().filter(|library| !links.contains_key(&library.stub())) {
        let places = library.headers.iter().map(|header| Path::new("include").join(header));
        let headers: Vec<_> = places.filter_map(|place| toolkit::file_in_mirror(&links, place)).collect();
        if headers.is_empty() {
            continue;
        }
        let mut key = CacheKey::default();
        headers.iter().for_each(|header| key.add_file("header of a stub", header));
        let root = data.entry(Area::Cache, key);
        let stub = root.join(library.stub());
        if !stub.exists() {
            match compiled(library, &headers, environment) {
                Ok(bytes) => drop(data.keep_file(&stub, &bytes)?),
                Err(cause) => {
                    os::warn(format_args!("-l{} needs a driver here, as no stub could be made: {cause}", library.name));
                    continue;
                }
            }
        }
        roots.push(root);
    }
    Ok(roots)
}

/// Returns a shared library that has an empty function for each name in the headers that could be one of the driver's.
fn compiled(library: &DriverLibrary, headers: &[PathBuf], environment: &Environment) -> io::Result<Vec<u8>> {
    let texts = headers.iter().map(fs::read).collect::<io::Result<Vec<_>>>()?.join(&b'\n');
    let text = String::from_utf8_lossy(&texts);
    let mut functions = BTreeSet::new();
    for name in text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_') {
        if name
            .strip_prefix(library.prefix)
            .is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_uppercase()))
        {
            functions.extend(NAME_ENDINGS.map(|ending| format!("int {name}{ending}(void) {{ return -1; }}\n")));
        }
    }
    let directory = tempfile::tempdir()?;
    let (source, output) = (directory.path().join("stub.c"), directory.path().join("stub.so"));
    fs::write(&source, String::from_iter(functions))?;
    let on_path = HostCompiler::program("gcc".as_ref(), environment);
    let compiler = on_path.or_else(|| HostCompiler::on_path(environment).pop().map(|compiler| compiler.path));
    let compiler = compiler.ok_or_else(|| io::Error::other("there is no C compiler on PATH"))?;
    let soname = word(format!("-Wl,-soname,{}", library.soname()));
    let argv =
        vec![os_word(compiler), c"-shared", c"-nostdlib", soname, c"-xc", os_word(source), c"-o", os_word(&output)];
    let answer = Command::new(argv, environment.clone()).output()?;
    if answer.status.success() {
        fs::read(output)
    } else {
        Err(io::Error::other(Messages::new(&answer.stderr).reason()))
    }
}
