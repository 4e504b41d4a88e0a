//! The package managers that do the fetching. The user's mirrors and proxies hold, and this program has no network code.

use std::collections::VecDeque;
use std::env::consts::ARCH;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Command;

use super::error::AutoError;
use crate::arch::{Library, Version};
use crate::os::{self, Environment, preload};
use crate::store::{FetchLock, NewPart};
use crate::text::joined;

pub const LICENCE: &str = "NVIDIA's CUDA Toolkit EULA applies: https://docs.nvidia.com/cuda/eula";
/// So many of a client's last lines go into an error.
const QUOTED_LINES: usize = 8;
/// PyPI has no nvcc before this.
const FIRST_ON_PYPI: Version = Version(13, 0);

/// What to fetch.
pub enum Order {
    /// The newest of these versions that the client can get. They are adjacent, and the newest comes first.
    Compiler(Vec<Version>),
    #[expect(dead_code)]
    Libraries(Vec<&'static Library>, Version),
    /// A GCC of at most this major version.
    HostCompiler(u32),
}

pub struct Client {
    program: PathBuf,
    kind: ClientKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ClientKind {
    Conda,
    Pip,
    Uv,
}

const CONDA_CLIENTS: [(&str, ClientKind); 3] =
    [("micromamba", ClientKind::Conda), ("mamba", ClientKind::Conda), ("conda", ClientKind::Conda)];
const PYPI_CLIENTS: [(&str, ClientKind); 3] =
    [("pip", ClientKind::Pip), ("pip3", ClientKind::Pip), ("uv", ClientKind::Uv)];

impl Client {
    /// Returns the clients to try, in order: at most one for conda-forge, and one for PyPI.
    pub fn that_can_fetch(order: &Order, environment: &Environment) -> Result<Vec<Self>, AutoError> {
        let mut clients = Vec::from_iter(Self::first_on_path(&CONDA_CLIENTS, environment));
        let pip_would_do = order.pip_requirement().is_some();
        if pip_would_do {
            clients.extend(Self::first_on_path(&PYPI_CLIENTS, environment));
        }
        if clients.is_empty() {
            Err(AutoError::NoClient { what: order.to_string(), pip_would_do })
        } else {
            Ok(clients)
        }
    }

    fn first_on_path(names: &[(&str, ClientKind)], environment: &Environment) -> Option<Self> {
        names.iter().find_map(|&(name, kind)| {
            Some(Self { program: which::which_in(name, environment.get("PATH"), ".").ok()?, kind })
        })
    }

    /// Installs the order into `directory`, and returns the directory in it that has `bin`, or `include` and `lib`.
    ///
    /// The client holds `lock` too, so that no other run starts while it outlives a killed one.
    fn fetch(&self, order: &Order, part: &NewPart, environment: &Environment) -> Result<PathBuf, AutoError> {
        let (directory, downloads, lock) = (&part.prefix(), part.scratch(), part.lock_for_child()?);
        let mut command = Command::new(&self.program);
        let root = if self.kind == ClientKind::Conda {
            command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
            command.arg(directory).args(order.conda_packages());
            // With the packages in a cache of the user's, removing a toolkit would free nothing.
            command.env("CONDA_PKGS_DIRS", downloads).env("CONDA_REGISTER_ENVS", "false");
            let platform = if ARCH == "aarch64" { "sbsa" } else { ARCH };
            if matches!(order, Order::Libraries(..)) {
                directory.join(format!("targets/{platform}-linux"))
            } else {
                directory.into()
            }
        } else {
            if self.kind == ClientKind::Uv {
                command.arg("pip");
            }
            command.args(["install", "--target"]).arg(directory).args(order.pip_requirement());
            directory.join("nvidia")
        };
        if preload::active(environment).is_some() {
            command.env_remove(preload::VARIABLE);
        }
        let words = match run_showing_output(command, lock) {
            Ok(None) if self.kind == ClientKind::Conda => return Ok(root),
            // The wheels share one directory, such as `nvidia/cu13`.
            Ok(None) => return Ok(os::list_directory(&root).into_iter().find(|path| path.is_dir()).unwrap_or(root)),
            Ok(Some(last_lines)) => last_lines,
            Err(cause) => cause.to_string(),
        };
        Err(AutoError::Fetch { client: self.program.display().to_string(), what: order.to_string(), words })
    }
}

/// What a client has fetched. It does not count until it is published.
pub struct Delivery<'a> {
    part: NewPart<'a>,
    pub root: PathBuf,
}

impl Delivery<'_> {
    /// Returns the root of the part with that name.
    pub fn publish(self, name: &str) -> Result<PathBuf, AutoError> {
        let root = self.part.publish(name, &self.root)?;
        os::say(format_args!("fetched {name}. nvcc-shim fetched lists what is kept, and removes it."));
        Ok(root)
    }
}

/// Tries each order with each client, until one succeeds. The first client's last error is the one that is told.
pub fn fetch<'a>(
    lock: &'a FetchLock,
    clients: &[Client],
    orders: &[Order],
    environment: &Environment,
) -> Result<Delivery<'a>, AutoError> {
    let mut error = None;
    for order in orders {
        for (index, client) in clients.iter().enumerate() {
            let part = lock.begin()?;
            match client.fetch(order, &part, environment) {
                Ok(root) => return Ok(Delivery { part, root }),
                Err(failure) if index == 0 => error = Some(failure),
                Err(_) => {}
            }
        }
    }
    Err(error.expect("there is a client and an order"))
}

/// Passes on what the command prints, as its progress. Returns its last lines if it fails.
fn run_showing_output(mut command: Command, stdin: File) -> io::Result<Option<String>> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdin(stdin).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's other end until it is dropped.
    drop(command);
    let mut last_lines = VecDeque::new();
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        if !line.is_empty() {
            let _ = writeln!(io::stderr(), "  {line}");
            last_lines.push_back(format!("  {line}"));
            last_lines.drain(..last_lines.len().saturating_sub(QUOTED_LINES));
        }
    }
    let status = child.wait()?;
    if status.success() {
        return Ok(None);
    }
    last_lines.push_back(format!("  ({status})"));
    Ok(Some(joined(last_lines, "\n")))
}

impl Order {
    /// Returns the conda packages that fill this order, with their versions.
    fn conda_packages(&self) -> Vec<String> {
        let platform = if ARCH == "x86_64" { "linux-64" } else { "linux-aarch64" };
        match self {
            Self::Compiler(versions) => {
                // This package has the stub of libcuda. The one without the platform's name only links to it, and is
                // not there for every version.
                let driver_stub = format!("cuda-driver-dev_{platform}");
                let parts = ["cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static", &driver_stub];
                let version = format!("cuda-version{}", range(versions[versions.len() - 1], versions[0]));
                [version].into_iter().chain(parts.map(String::from)).collect()
            }
            Self::Libraries(libraries, toolkit) => {
                let version = format!("cuda-version{}", range(Version(toolkit.0, 0), *toolkit));
                [version].into_iter().chain(libraries.iter().map(|library| library.conda_package.into())).collect()
            }
            Self::HostCompiler(major) => vec![format!("gxx_impl_{platform}<{}", major + 1)],
        }
    }

    /// Returns `None` for what PyPI does not have.
    fn pip_requirement(&self) -> Option<String> {
        let (extras, oldest, newest) = match self {
            Self::Compiler(versions) => ("nvcc,cudart,cccl,crt,nvvm".into(), versions[versions.len() - 1], versions[0]),
            Self::Libraries(libraries, toolkit) => {
                (joined(libraries.iter().map(|library| library.pip_extra), ","), Version(toolkit.0, 0), *toolkit)
            }
            Self::HostCompiler(_) => return None,
        };
        if newest < FIRST_ON_PYPI {
            return None;
        }
        Some(format!("cuda-toolkit[{extras}]{}", range(oldest.max(FIRST_ON_PYPI), newest)))
    }
}

/// `>=12.0,<12.10`, which conda and pip both read.
fn range(oldest: Version, newest: Version) -> String {
    format!(">={oldest},<{}", Version(newest.0, newest.1 + 1))
}

impl fmt::Display for Order {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compiler(versions) if versions.len() == 1 => write!(formatter, "CUDA {}", versions[0]),
            Self::Compiler(versions) => {
                write!(formatter, "a CUDA from {} to {}", versions[versions.len() - 1], versions[0])
            }
            Self::Libraries(libraries, toolkit) => {
                write!(formatter, "{} for CUDA {toolkit}", joined(libraries.iter().map(|library| library.name), ", "))
            }
            Self::HostCompiler(major) => write!(formatter, "GCC {major}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::{Driver, Target};
    use crate::causes::{Cause, Situation};
    use crate::toolkit::auto::choice::{Demand, Demands};

    /// Under test, the table of toolkits and that of causes each have one more row.
    #[test]
    fn an_invented_cuda_14_needs_only_its_row_and_its_causes() {
        let demands = |more| Demands(vec![Demand::Builds(Target::plain(90)), Demand::PyTorch(Version(14, 0)), more]);
        let driver = |text: &str| Demand::MinDriver(text.parse().unwrap());
        let order = Order::Compiler(demands(driver("700")).fetchable_versions().unwrap());
        assert_eq!(order.conda_packages()[0], "cuda-version>=14.0,<14.1");
        assert!(order.pip_requirement().unwrap().ends_with("]>=14.0,<14.1"));
        let conflict = demands(driver("620")).fetchable_versions().unwrap_err().to_string();
        assert!(conflict.contains("which needs CUDA 14.0, but min-driver is 620"), "{conflict}");
        assert_eq!(Driver::for_sass(Version(10, 0).toolkit_major()).to_string(), "700");

        let error = "k.cu(1): error: identifier \"cudaInvented\" is undefined";
        assert_eq!(Cause::of(error, Version(13, 5)), None);
        let advice =
            Cause::of(error, Version(14, 0)).unwrap().advice(Situation { error, ..Situation::default() }).unwrap();
        assert!(advice.contains("CUDA 14 removed") && advice.contains("--cuda-version=13"), "{advice}");
    }
}
