//! The variables that send every kind of build to an installed shim, and their spelling for shells and module systems.

use std::env::split_paths;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Installed;
use crate::os::Environment;
use crate::policy::torch;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    /// For `eval` in a POSIX shell
    Sh,
    /// For a Lua module file
    Lmod,
    /// For a Tcl module file
    Tcl,
    /// One object of names and values
    Json,
}

pub struct Activation {
    bin: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Activation {
    pub fn of(installed: &Installed, environment: &Environment) -> Self {
        let compilers =
            ["CUDACXX", "CUDA_NVCC_EXECUTABLE", "NVCC", "PYTORCH_NVCC"].map(|name| (name, installed.shim().into()));
        let roots =
            ["CUDA_HOME", "CUDA_PATH", "CUDAPATH", "CUDA_ROOT"].map(|name| (name, installed.directory.clone().into()));
        let lists = installed.seal.settings.general.policy().and_then(|policy| torch::Lists::new(&policy, environment));
        let torch = lists.iter().flat_map(torch::Lists::variables).map(|(name, value)| (name, value.into()));
        // Without it ccache hashes the preprocessed text of the first target only.
        let ccache = ("CCACHE_DEPEND", "1".into());
        Self {
            bin: installed.directory.join("bin"),
            variables: compilers.into_iter().chain(roots).chain(torch).chain([ccache]).collect(),
        }
    }

    pub fn apply(&self, environment: &mut Environment) {
        self.resolved(environment).into_iter().for_each(|(name, value)| environment.set(name, value));
    }

    /// Every variable with its value, `PATH` included.
    fn resolved(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        // An unset PATH means the system's default, which must stay within reach.
        let rest = split_paths(environment.get("PATH").unwrap_or("/usr/bin:/bin".as_ref()))
            .filter(|directory| *directory != self.bin);
        let path: Vec<OsString> = [self.bin.clone()].into_iter().chain(rest).map(Into::into).collect();
        [("PATH", path.join(":".as_ref()))].into_iter().chain(self.variables.iter().cloned()).collect()
    }

    pub fn script(&self, format: Format, environment: &Environment) -> Vec<u8> {
        type Quote = fn(&OsStr) -> Vec<u8>;
        let (quote, prepend, set): (Quote, [&str; 2], [&str; 3]) = match format {
            Format::Sh => (sh_quoted, ["export PATH=", "\"${PATH:+:$PATH}\"\n"], ["export ", "=", "\n"]),
            Format::Lmod => (lua_quoted, ["prepend_path(\"PATH\", ", ")\n"], ["setenv(\"", "\", ", ")\n"]),
            Format::Tcl => (tcl_quoted, ["prepend-path PATH ", "\n"], ["setenv ", " ", "\n"]),
            Format::Json => {
                let object = self
                    .resolved(environment)
                    .into_iter()
                    .map(|(name, value)| (name, value.to_string_lossy().into_owned()));
                return format!("{:#}\n", object.collect::<serde_json::Value>()).into_bytes();
            }
        };
        let mut script = [prepend[0].as_bytes(), &quote(self.bin.as_os_str()), prepend[1].as_bytes()].concat();
        for (name, value) in &self.variables {
            script.extend(
                [set[0].as_bytes(), name.as_bytes(), set[1].as_bytes(), &quote(value), set[2].as_bytes()].concat(),
            );
        }
        script
    }
}

fn sh_quoted(text: &OsStr) -> Vec<u8> {
    // Quoting fails only on NUL, which no path holds.
    shlex::bytes::try_quote(text.as_bytes()).unwrap_or_default().into_owned()
}

fn lua_quoted(text: &OsStr) -> Vec<u8> {
    double_quoted(text, |byte| format!("\\{byte:03}"))
}

fn tcl_quoted(text: &OsStr) -> Vec<u8> {
    double_quoted(text, |byte| format!("\\{byte:03o}"))
}

/// Escapes every character that Lua or Tcl gives a meaning inside double quotes.
fn double_quoted(text: &OsStr, escape: fn(u8) -> String) -> Vec<u8> {
    let inside = text.as_bytes().iter().flat_map(|&byte| {
        if byte.is_ascii_control() || b"\"\\$[]{}".contains(&byte) { escape(byte).into_bytes() } else { vec![byte] }
    });
    [b'"'].into_iter().chain(inside).chain([b'"']).collect()
}
