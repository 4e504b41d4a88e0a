mod reach;
mod trial;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::settings::{SettingOptions, pytorch_mismatch};
use super::{Status, output};
use crate::arch::list::Capabilities;
use crate::install::{InForce, InForceError, self_contained};
use crate::os::Environment;
use crate::policy::{self, Key, Layers, PyTorch, Settings};
use crate::shim::{self, CMAKE_ARCHITECTURES, Call, Context, ShimError};
use crate::text::{joined, shown};
use crate::toolchain::{self, Build};
use crate::toolkit::FindError;

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    settings: SettingOptions,
    /// Print the settings that were given, and the problems, as JSON
    #[arg(long)]
    json: bool,
    /// Leave out the trial compile, as the hooks do, which want only the settings
    #[arg(long, hide = true)]
    no_compile: bool,
}

#[derive(Serialize)]
struct Diagnosis {
    schema: u32,
    /// From options, variables and the file, whether or not an installed shim is active.
    settings: BTreeMap<&'static str, Setting>,
    /// What nvcc gets here.
    in_force: BTreeMap<&'static str, Setting>,
    compilers: Vec<reach::Compiler>,
    problems: Vec<String>,
    #[serde(skip)]
    tables: String,
}

#[derive(Serialize)]
struct Setting {
    value: String,
    origin: String,
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}\n{}", self.tables, if self.problems.is_empty() { "No problems." } else { "Problems" })?;
        self.problems.iter().try_for_each(|problem| writeln!(formatter, "  - {problem}"))
    }
}

impl Doctor {
    pub fn execute(self, environment: &Environment) -> Status {
        let mut problems = Vec::new();
        let given = Layers::gather(&self.settings.0, environment).and_then(|layers| Ok((layers.settings()?, layers)));
        let (given, layers) = given.map_err(|error| problems.push(error.to_string())).unwrap_or_default();
        let in_force = self.settings.in_force(environment).unwrap_or_else(|error| {
            problems.push(error.to_string());
            InForce::default()
        });
        let mut text = format!("Settings\n{}", settings_table(&in_force));
        let listed_in_force = listed(&in_force.settings, |key| in_force.origin(key));
        let takes_any_nvcc = in_force.settings.takes_any_nvcc();
        let chosen = in_force
            .settings
            .chooses_nvcc_itself()
            .then(|| toolchain::choose(&in_force.settings, Build::default(), environment));
        let context = match chosen.and_then(|chosen| chosen.map_err(|error| problems.push(error.to_string())).ok()) {
            Some(nvcc) => Context::with_compiler(in_force, nvcc, environment.clone()),
            None => Context::new(in_force, environment.clone()),
        };
        match &context {
            Ok(context) => {
                text += &check_toolkit(context, &mut problems);
                if !self.no_compile {
                    text += try_to_build(context, &mut problems);
                }
            }
            Err(ShimError::InForce(InForceError::Find(FindError::Nowhere))) if takes_any_nvcc => {}
            Err(error) => problems.push(error.to_string()),
        }
        let real = context.as_ref().ok().map(|context| context.nvcc.path.as_path());
        text += &format!("\nWhat each build would get\n{}", reach::check_builds(real, environment, &mut problems));
        let compilers = reach::compilers(real, environment);
        let row = |nvcc: &reach::Compiler| {
            [nvcc.path.clone(), if nvcc.gets_policy { "yes" } else { "NO" }.into(), nvcc.how.into()]
        };
        text += &format!("\nDoes a call of each nvcc get the policy?\n{}", output::table(compilers.iter().map(row)));
        problems.dedup();
        let settings =
            listed(&given, |key| layers.winner(key).map(|given| given.origin().to_string()).unwrap_or_default());
        let diagnosis = Diagnosis { schema: 1, settings, in_force: listed_in_force, compilers, problems, tables: text };
        output::show(&diagnosis, self.json)?;
        Ok(i32::from(!diagnosis.problems.is_empty()))
    }
}

fn listed(settings: &Settings, origin: impl Fn(Key) -> String) -> BTreeMap<&'static str, Setting> {
    let setting = |&key: &Key| {
        Some((key.name, Setting { value: shown(key.get(settings)?.as_encoded_bytes()), origin: origin(key) }))
    };
    Key::ALL.iter().filter_map(setting).collect()
}

fn settings_table(in_force: &InForce) -> String {
    let settings = &in_force.settings;
    let row = |&key: &Key| match key.get(settings) {
        Some(value) => [key.name.into(), shown(value.as_encoded_bytes()), in_force.origin(key)],
        None => [key.name.into(), "not set".into(), "default".into()],
    };
    let rules = settings.rules.iter().zip(1..).map(|(rule, number)| {
        let choice = rule.choice.over(&settings.general);
        [
            format!("rule {number}"),
            joined(rule.files.iter().map(|glob| glob.as_str()), " "),
            format!("{choice}, on-conflict={}", choice.mode.unwrap_or_default()),
        ]
    });
    output::table(Key::ALL.iter().map(row).chain(rules))
}

fn check_toolkit(context: &Context, problems: &mut Vec<String>) -> String {
    let (settings, nvcc) = (&context.settings, &context.nvcc);
    if !settings.names_targets() {
        problems.push(format!("no targets are set, so builds keep their own; give --cuda-compute-capabilities to run or install, or set {}", Key::CAPABILITIES.variable()));
    }
    problems.extend(self_contained(settings).err().map(|error| error.to_string()));
    if let Some(journal) = settings.journal.as_deref().map(Path::new).filter(|journal| !is_writable(journal)) {
        problems.push(format!(
            "the journal '{}' cannot be written; make its directory, or name another file",
            journal.display()
        ));
    }
    let architectures = context.environment.get(CMAKE_ARCHITECTURES).unwrap_or_default().to_string_lossy();
    if architectures.parse::<Capabilities>().is_ok_and(|list| list.sass.iter().any(|target| !target.is_plain())) {
        problems.push(format!(
            "{CMAKE_ARCHITECTURES} has targets that end in a or f, so CMake asks for them in every file, \
             and the shim keeps them; unset it, or list plain targets"
        ));
    }
    // An empty compile shows what the two variables and the environment would do to every call.
    match Call::read(context, vec![c"-c", c"doctor.cu"])
        .and_then(|call| Ok(shim::warnings(&call, &call.plan(&Default::default())?)))
    {
        Ok(warnings) => problems.extend(warnings),
        Err(error) => problems.push(error.to_string()),
    }
    let release = nvcc.release(&context.environment).map_err(|error| problems.push(error.to_string())).ok();
    problems.extend(
        release
            .and_then(|release| policy::check_targets(settings, &nvcc.path, release).err())
            .map(|misfit| misfit.to_string()),
    );
    if let (Some(release), Some(pytorch)) = (release, PyTorch::find(None, &context.environment)) {
        problems.extend(pytorch_mismatch(&pytorch, release.version));
    }
    format!(
        "\nReal compiler\n  {}{}\n",
        nvcc.path.display(),
        release.map(|release| format!(" (CUDA {})", release.version)).unwrap_or_default()
    )
}

fn try_to_build(context: &Context, problems: &mut Vec<String>) -> &'static str {
    let (settings, nvcc) = (&context.settings, &context.nvcc);
    let release = nvcc.release(&context.environment);
    if !release.is_ok_and(|release| policy::check_targets(settings, &nvcc.path, release).is_ok()) {
        return "  No kernel was compiled: see the problems.\n";
    }
    let Some(problem) = trial::problem(context) else { return "  It compiles and links a small kernel.\n" };
    problems.push(problem);
    "  It cannot build a small kernel.\n"
}

fn is_writable(file: &Path) -> bool {
    let existing = if file.exists() { file } else { &file.with_file_name(".") };
    !file.is_dir() && nix::unistd::access(existing, nix::unistd::AccessFlags::W_OK).is_ok()
}
