//! The tool: one file per command, each of which parses, calls and prints.

mod audit;
mod doctor;
mod easybuild_hook;
mod env;
mod explain;
mod gpus;
mod inspect;
mod install;
mod manual;
mod output;
mod report;
mod run;
mod scan;
mod settings;
mod verification;
mod verify;

use clap::{Parser, Subcommand};

use crate::os::{self, Environment, Word, as_path};

/// The exit status, or why the command could not do its job, which is status 2.
type Outcome = Result<i32, Box<dyn std::error::Error>>;

/// Puts any CUDA build under one policy of GPU targets, and proves what the binaries hold.
///
/// Called nvcc, through a link or a copy, this program is the shim itself.
#[derive(Parser)]
#[command(name = "nvcc-shim", version, max_term_width = 120, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command with every nvcc under the policy
    Run(run::Run),
    /// Write DIR/bin/nvcc, sealed with the settings, and mirror the toolkit around it
    Install(install::Install),
    /// Print what activates an installed directory
    Env(env::Env),
    /// Show what the shim would do with one nvcc command line; compiles nothing
    Explain(explain::Explain),
    /// Show what device code files hold, and where it runs
    Inspect(inspect::Inspect),
    /// Judge files against the policy: exit 0 pass, 1 miss, 2 could not judge
    Verify(verify::Verify),
    /// Say whether files run on some GPUs: exit 0 they do, 1 some do not, 2 could not read
    Audit(audit::Audit),
    /// Sum up what the shim did in one build
    Report(report::Report),
    /// Show which nvcc each build tool would get here, every setting, and what is wrong
    Doctor(doctor::Doctor),
    /// Print the hooks file for eb --hooks
    EasybuildHook,
    /// Write the man pages and shell completions under a prefix
    #[command(hide = true)]
    Manual(manual::Manual),
}

pub fn main(arguments: &[Word], environment: Environment) -> i32 {
    let cli = Cli::parse_from([c"nvcc-shim"].iter().chain(arguments).map(|word| as_path(word.to_bytes())));
    os::log::start(&environment);
    let outcome = match cli.command {
        Command::Run(command) => command.execute(environment),
        Command::Install(command) => command.execute(&environment),
        Command::Env(command) => command.execute(&environment),
        Command::Explain(command) => command.execute(environment),
        Command::Inspect(command) => command.execute(&environment),
        Command::Audit(command) => command.execute(&environment),
        Command::Verify(command) => command.execute(&environment),
        Command::Report(command) => command.execute(&environment),
        Command::Doctor(command) => command.execute(&environment),
        Command::EasybuildHook => easybuild_hook::execute(),
        Command::Manual(command) => command.execute(),
    };
    outcome.unwrap_or_else(|error| {
        os::say(error);
        2
    })
}
