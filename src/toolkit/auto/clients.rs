//! The package managers that do the fetching. The user's mirrors and proxies hold, and this program has no network code.

use std::io;
use std::path::PathBuf;

use super::error::AutoError;
use super::order::Order;
use super::process::Workplace;
use super::{conda, pypi};
use crate::os::{self, Environment, list_directory};
use crate::store::{FetchLock, NewPart};

const LICENCE: &str = " NVIDIA's CUDA Toolkit EULA applies: https://docs.nvidia.com/cuda/eula";

pub struct Client {
    program: PathBuf,
    registry: Registry,
}

#[derive(Clone, Copy)]
enum Registry {
    CondaForge,
    Pypi,
}

impl Client {
    /// Returns the clients to try, in order: at most one for conda-forge, and one for PyPI.
    pub fn that_can_fetch(order: &Order, environment: &Environment) -> Result<Vec<Self>, AutoError> {
        let mut clients = Vec::from_iter(Self::conda(environment));
        let pip_would_do = !order.wheels().is_empty();
        if pip_would_do {
            let program = first_on_path(&["pip", "pip3", "uv"], environment);
            clients.extend(program.map(|program| Self { program, registry: Registry::Pypi }));
        }
        if clients.is_empty() {
            Err(AutoError::NoClient { what: order.to_string(), pip_would_do })
        } else {
            Ok(clients)
        }
    }

    /// In many shells, micromamba and conda are functions, and only a variable names the program.
    pub fn conda(environment: &Environment) -> Option<Self> {
        let mut behind_functions =
            ["MAMBA_EXE", "CONDA_EXE"].iter().filter_map(|name| environment.get(name)).map(PathBuf::from);
        let on_path = first_on_path(&["micromamba", "mamba", "conda"], environment);
        let program = on_path.or_else(|| behind_functions.find(|program| program.is_file()))?;
        Some(Self { program, registry: Registry::CondaForge })
    }

    /// Installs the order into `part`. Returns the directory that has its `bin`, or for libraries the whole prefix.
    fn fetch(&self, order: &Order, part: &NewPart, environment: &Environment) -> io::Result<PathBuf> {
        let workplace = Workplace { program: &self.program, part, environment };
        workplace.prepare()?;
        match (self.registry, order.versions()) {
            (Registry::Pypi, Some(versions)) => pypi::fetch(order, versions, &workplace)?,
            _ => conda::fetch(order, &workplace)?,
        }
        // The wheels of a compiler share one directory, such as `nvidia/cu13`.
        let mut of_wheels = list_directory(&part.prefix().join("nvidia")).into_iter();
        Ok(of_wheels.find(|root| root.join("bin/nvcc").exists()).unwrap_or(part.prefix()))
    }
}

fn first_on_path(names: &[&str], environment: &Environment) -> Option<PathBuf> {
    names.iter().find_map(|name| which::which_in(name, environment.get("PATH"), ".").ok())
}

/// What a client has fetched. It does not count until it is published.
pub struct Delivery<'a> {
    part: NewPart<'a>,
    pub root: PathBuf,
}

impl Delivery<'_> {
    /// Returns the root of the part with that name.
    pub fn publish(self, name: &str) -> Result<PathBuf, AutoError> {
        Ok(self.part.publish(name, &self.root)?)
    }
}

/// Says what is fetched and why. It then tries each order with each client, until one succeeds. The first client's
/// last error is the one that is told.
pub fn fetch<'a>(
    lock: &'a FetchLock,
    clients: &[Client],
    orders: &[Order],
    why: &str,
    environment: &Environment,
) -> Result<Delivery<'a>, AutoError> {
    let licence = if orders[0].versions().is_some() { LICENCE } else { "" };
    os::say(format_args!("fetching {} (about {} MB), as {why}.{licence}", orders[0], orders[0].megabytes()));
    let mut error = None;
    for order in orders {
        for (index, client) in clients.iter().enumerate() {
            let part = lock.begin()?;
            match client.fetch(order, &part, environment) {
                Ok(root) => return Ok(Delivery { part, root }),
                Err(cause) if index == 0 => {
                    let client = client.program.display().to_string();
                    error = Some(AutoError::Fetch { client, what: order.to_string(), words: cause.to_string() });
                }
                Err(_) => {}
            }
        }
    }
    Err(error.expect("there is a client and an order"))
}
