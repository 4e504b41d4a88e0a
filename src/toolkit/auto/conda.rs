//! Fetching from conda-forge, with micromamba, mamba or conda.

use std::io;
use std::process::Command;

use super::order::Order;
use super::process::Workplace;

const CHANNEL: &str = "conda-forge";
/// micromamba shows this in place of a password or a token.
const HIDDEN: &str = "*****";

/// Installs an order into the part's prefix. Of the user's settings, only those that concern the network may count.
pub fn fetch(order: &Order, workplace: &Workplace) -> io::Result<()> {
    let mut command = client(workplace);
    command.args(["create", "--yes", "--no-pin", "--prefix"]).arg(workplace.part.prefix());
    let channel = users_mirror(workplace).unwrap_or(CHANNEL.into());
    if !channel.contains(HIDDEN) {
        command.args(["--override-channels", "--channel", &channel]);
    }
    if is_conda_itself(workplace) {
        command.arg("--no-default-packages");
    }
    if matches!(order, Order::Libraries(..)) {
        command.arg("--no-deps");
    }
    // The result is for the policy's machines, whatever driver this one has.
    command.envs(order.versions().map(|versions| ("CONDA_OVERRIDE_CUDA", versions.newest.to_string())));
    command.args(order.conda_packages());
    workplace.run(command)
}

fn client(workplace: &Workplace) -> Command {
    let mut command = workplace.command_in_other_home();
    // With the packages in a cache of the user's, removing a toolkit would free nothing.
    command.env("CONDA_PKGS_DIRS", workplace.part.scratch().join("packages")).env("CONDA_REGISTER_ENVS", "false");
    // That cache goes when the fetch ends, so nothing may link into it.
    for name in ["CONDA_ALWAYS_SOFTLINK", "CONDA_ALLOW_SOFTLINKS", "MAMBA_ALWAYS_SOFTLINK", "MAMBA_ALLOW_SOFTLINKS"] {
        command.env(name, "false");
    }
    command
}

fn is_conda_itself(workplace: &Workplace) -> bool {
    workplace.program.ends_with("conda")
}

/// Returns the address under which the user's `channels` have conda-forge, if they give one.
fn users_mirror(workplace: &Workplace) -> Option<String> {
    // mamba has taken after conda, and later after micromamba.
    let questions = [["config", "list", "channels", "--json"], ["config", "--show", "channels", "--json"]];
    let mut answers = questions.iter().map(|question| workplace.answer(client(workplace).args(question)));
    let settings = answers.find_map(|answer| serde_json::from_slice::<serde_json::Value>(&answer).ok())?;
    let mut channels = settings["channels"].as_array()?.iter().filter_map(|channel| channel.as_str());
    channels.find(|channel| channel.contains("://") && channel.contains(CHANNEL)).map(Into::into)
}
