//! Connecting to make's jobserver, even from a recipe that does not start with `+`.

use std::fs;
use std::path::{Path, PathBuf};

use jobserver::Client;

use crate::os::{Environment, processes};

/// The jobserver crate reads this variable before `MAKEFLAGS`.
const PREFERRED_VARIABLE: &str = "CARGO_MAKEFLAGS";

/// Returns `None` if there is no jobserver. The process must have one thread.
pub fn connect(environment: &Environment) -> Option<Client> {
    if let Some(client) = client_from_variables() {
        return Some(client);
    }
    let pipe = ancestors_pipe(environment)?;
    // SAFETY: no other thread runs, and the programs that this process starts get their own list of variables.
    unsafe { std::env::set_var(PREFERRED_VARIABLE, format!("--jobserver-auth=fifo:{}", pipe.display())) };
    client_from_variables()
}

fn client_from_variables() -> Option<Client> {
    // SAFETY: the descriptors that make names were inherited, and are checked to be pipes.
    unsafe { Client::from_env_ext(true) }.client.ok()
}

/// Finds the jobserver's pipe in make itself. Make 4.3 names the two descriptors to every recipe, but closes them for most.
fn ancestors_pipe(environment: &Environment) -> Option<PathBuf> {
    let (_, named) = environment.get("MAKEFLAGS")?.to_str()?.rsplit_once("--jobserver-auth=")?;
    let (reading, writing) = named.split(' ').next()?.split_once(',')?;
    for process in processes::ancestors() {
        let descriptors = PathBuf::from(format!("/proc/{process}/fd"));
        if are_ends_of_one_pipe(&descriptors.join(reading), &descriptors.join(writing)) {
            return Some(descriptors.join(reading));
        }
    }
    None
}

fn are_ends_of_one_pipe(one: &Path, other: &Path) -> bool {
    match (fs::read_link(one), fs::read_link(other)) {
        (Ok(one), Ok(other)) => one == other && one.to_string_lossy().starts_with("pipe:"),
        _ => false,
    }
}
