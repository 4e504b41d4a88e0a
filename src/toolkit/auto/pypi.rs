//! Fetching from PyPI, with pip or uv.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use super::order::{Order, Versions};
use super::process::Workplace;
use crate::os::{as_path, list_directory};

/// A setting of the user's counts if its variable's name has one of these. Others say where or what to install.
const NETWORK_SETTINGS: [&str; 11] =
    ["INDEX", "FIND_LINKS", "CERT", "TLS", "PROXY", "_HOST", "TIMEOUT", "RETRIES", "KEYRING", "OFFLINE", "CONFIG_FILE"];
/// The sections of pip's files that apply to an install. A later one wins.
const SECTIONS: [&str; 2] = ["global.", "install."];

/// Installs an order into the part's prefix. NVIDIA's `cuda-toolkit`, which has no files, says which versions go together.
pub fn fetch(order: &Order, versions: Versions, workplace: &Workplace) -> io::Result<()> {
    let settings = network_settings(workplace);
    let install = |target: &Path, requirements: &[String]| {
        let mut command = client(workplace);
        if is_uv(workplace) {
            command.arg("pip");
        } else {
            command.env("PIP_CONFIG_FILE", "/dev/null").envs(&settings);
        }
        command.args(["install", "--no-deps", "--no-cache-dir", "--target"]).arg(target).args(requirements);
        workplace.run(command)
    };
    let catalogue = workplace.part.scratch().join("catalogue");
    install(&catalogue, &[format!("cuda-toolkit{}", versions.as_requirement())])?;
    let files = list_directory(&catalogue).into_iter().map(|directory| directory.join("METADATA"));
    let metadata: String = files.flat_map(fs::read_to_string).collect();
    let requirements: Vec<_> =
        order.wheels().iter().filter_map(|wheel| requirement(wheel, &metadata, versions)).collect();
    fs::create_dir(workplace.part.prefix())?;
    if requirements.is_empty() { Ok(()) } else { install(&workplace.part.prefix(), &requirements) }
}

/// Returns a wheel with the version that the catalogue pins, or `None` if there is none for this major version.
fn requirement(wheel: &str, metadata: &str, versions: Versions) -> Option<String> {
    // The names for CUDA 12 all end in this, and later ones only if they are not a part of the toolkit.
    let suffix = format!("-cu{}", versions.newest.0);
    let mut pins = metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist: ")?.split(';').next());
    let pin = pins.clone().find(|pin| name_in(pin).strip_suffix(&suffix).unwrap_or(name_in(pin)) == wheel);
    let names_have_suffix = pins.any(|pin| name_in(pin).ends_with(&suffix));
    match pin {
        Some(pin) => Some(pin.into()),
        None if names_have_suffix && !wheel.ends_with(&suffix) => None,
        None => Some(wheel.into()),
    }
}

fn name_in(requirement: &str) -> &str {
    requirement.split(['=', '<', '>', '~', ' ']).next().unwrap_or(requirement)
}

fn is_uv(workplace: &Workplace) -> bool {
    workplace.program.ends_with("uv")
}

fn is_about_network(variable: &str) -> bool {
    NETWORK_SETTINGS.iter().any(|word| variable.contains(word))
}

fn client(workplace: &Workplace) -> Command {
    let mut command = workplace.command();
    for (name, _) in ["PIP_", "UV_"].iter().flat_map(|prefix| workplace.environment.starting_with(prefix)) {
        if !is_about_network(&String::from_utf8_lossy(name)) {
            command.env_remove(as_path(name));
        }
    }
    command.env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
    command
}

/// Returns the network settings in pip's files as variables, without those that are set already. pip lists them as
/// `global.index-url='…'`.
fn network_settings(workplace: &Workplace) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    let listing =
        if is_uv(workplace) { Vec::new() } else { workplace.answer(client(workplace).args(["config", "list"])) };
    let listing = String::from_utf8_lossy(&listing);
    for section in SECTIONS {
        for (key, value) in listing.lines().filter_map(|line| line.strip_prefix(section)?.split_once('=')) {
            let name = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
            if is_about_network(&name) && !workplace.environment.has(&name) {
                variables.insert(name, value.trim_matches(['\'', '"']).replace("\\n", " "));
            }
        }
    }
    variables
}
