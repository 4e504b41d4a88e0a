//! The `nvcc-shim` tool. Each command has a file or a folder, which parses its options, does its job and prints.

mod audit;
mod doctor;
mod easybuild_hook;
mod env;
mod explain;
mod fetched;
mod gpus;
mod help;
mod inspect;
mod install;
mod manual;
mod output;
mod prune;
mod report;
mod run;
mod scan;
mod settings;
mod verify;

use clap::{CommandFactory, Parser, Subcommand};

use self::output::Status;
use crate::os::{self, Environment, Word, as_path};

/// Builds any CUDA project for the GPUs that you name, and checks what the binaries hold.
#[derive(Parser)]
#[command(name = "nvcc-shim", version, max_term_width = 120, args_override_self = true, after_help = help::OVERVIEW)]
struct Cli {
    #[command(subcommand)]
    command: ToolCommand,
}

#[derive(Subcommand)]
enum ToolCommand {
    /// Run a build for your GPUs, even on a machine that has none
    #[command(after_long_help = help::RUN)]
    Run(run::Run),
    /// Check that files hold your targets: exit 0 pass, 1 fail, 2 could not judge
    #[command(after_long_help = help::VERIFY)]
    Verify(verify::Verify),
    /// Say whether files run on some GPUs: exit 0 yes, 1 no, 2 could not read
    #[command(after_long_help = help::AUDIT)]
    Audit(audit::Audit),
    /// List the device code in files
    #[command(after_long_help = help::INSPECT)]
    Inspect(inspect::Inspect),
    /// Sum up what the shim did in one build
    #[command(after_long_help = help::REPORT)]
    Report(report::Report),
    /// Show what would become of one nvcc command line; compiles nothing
    #[command(after_long_help = help::EXPLAIN)]
    Explain(explain::Explain),
    /// Try a compile, and show the settings and which nvcc each build would get
    #[command(after_long_help = help::DOCTOR)]
    Doctor(doctor::Doctor),
    /// Make a directory that looks like the toolkit, and whose nvcc has your settings
    #[command(after_long_help = help::INSTALL)]
    Install(install::Install),
    /// Print the variables that activate an installed directory
    #[command(after_long_help = help::ENV)]
    Env(env::Env),
    /// List what --nvcc=auto has fetched, with its size, or remove it
    #[command(after_long_help = help::FETCHED)]
    Fetched(fetched::FetchedCommand),
    /// Remove the shims, mirrors and toolkits that no run has used for a while
    #[command(after_long_help = help::PRUNE)]
    Prune(prune::Prune),
    /// Print the hooks file for eb --hooks
    #[command(after_long_help = help::EASYBUILD_HOOK)]
    EasybuildHook(easybuild_hook::EasybuildHook),
    /// Write the man pages and shell completions under a prefix
    #[command(hide = true)]
    Manual(manual::Manual),
}

/// Runs the subcommand that `arguments` name, and returns the exit status. An error is printed, and gives 2.
pub fn main(arguments: &[Word], environment: Environment) -> i32 {
    let cli = Cli::parse_from([c"nvcc-shim"].iter().chain(arguments).map(|word| as_path(word.to_bytes())));
    os::log::start(&environment);
    let status = match cli.command {
        ToolCommand::Run(command) => command.execute(environment),
        ToolCommand::Install(command) => command.execute(&environment),
        ToolCommand::Env(command) => command.execute(&environment),
        ToolCommand::Explain(command) => command.execute(environment),
        ToolCommand::Inspect(command) => command.execute(&environment),
        ToolCommand::Audit(command) => command.execute(&environment),
        ToolCommand::Verify(command) => command.execute(&environment),
        ToolCommand::Report(command) => command.execute(&environment),
        ToolCommand::Doctor(command) => command.execute(&environment),
        ToolCommand::Fetched(command) => command.execute(&environment),
        ToolCommand::Prune(command) => command.execute(&environment),
        ToolCommand::EasybuildHook(command) => command.execute(),
        ToolCommand::Manual(command) => command.execute(Cli::command()),
    };
    status.unwrap_or_else(|error| {
        os::say(error);
        2
    })
}
