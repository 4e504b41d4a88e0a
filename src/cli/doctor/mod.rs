mod reach;
mod trial;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::settings::{SettingOptions, libstdcxx_mismatch, pytorch_mismatch};
use super::{Status, output};
use crate::activate::self_contained;
use crate::arch::list::Capabilities;
use crate::arch::{LIBRARIES, LibraryGroup, LibraryList, Version};
use crate::os::Environment;
use crate::settings::{self, InForce, InForceError, Key, Layers, Settings};
use crate::shim::{self, CMAKE_ARCHITECTURES, Call, Context, ShimError};
use crate::text::{joined, shown};
use crate::toolkit::{self, FindError, Nvcc, Place, PyTorch, PythonPath, auto};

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
    compilers: Vec<reach::FoundNvcc>,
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
        for problem in &self.problems {
            writeln!(formatter, "  - {problem}")?;
        }
        Ok(())
    }
}

impl Doctor {
    /// Checks the settings, the toolkit and each way to reach nvcc. The status is 1 if there is a problem.
    pub fn execute(self, environment: &Environment) -> Status {
        let mut problems = Vec::new();
        let given =
            Layers::gather_and_find(&self.settings.0, environment).and_then(|layers| Ok((layers.settings()?, layers)));
        let (given, layers) = noting(given, &mut problems).unwrap_or_default();
        let in_force = noting(self.settings.in_force(environment), &mut problems).unwrap_or_default();
        let mut text = format!("Settings\n{}", settings_table(&in_force));
        let listed_in_force = listed(&in_force.settings, |key| in_force.origin(key));

        let is_for_a_later_run = in_force.settings.chooses_nvcc_itself() && in_force.sealed.is_none();
        let context = find_compiler(in_force, environment, &mut problems);
        if let Some(context) = &context {
            text += &check_toolkit(context, &mut problems);
            if !self.no_compile {
                text += try_to_build(context, &mut problems);
            }
        }

        let real = context.as_ref().map(|context| context.nvcc.path.as_path());
        let mut compilers = Vec::new();
        if is_for_a_later_run && real.is_some() {
            text +=
                "\nNo shim is active here. Under nvcc-shim run with these settings, every build gets that compiler.\n";
        } else {
            text += &format!("\nWhat each build would get\n{}", reach::check_builds(real, environment, &mut problems));
            compilers = reach::compilers(real, environment);
            let rows = compilers
                .iter()
                .map(|nvcc| [nvcc.path.clone(), if nvcc.gets_policy { "yes" } else { "NO" }.into(), nvcc.how.into()]);
            text += &format!("\nDoes a call of each nvcc get the policy?\n{}", output::table(rows));
        }

        problems.dedup();
        let settings =
            listed(&given, |key| layers.winner(key).map(|given| given.origin().to_string()).unwrap_or_default());
        let diagnosis = Diagnosis { schema: 1, settings, in_force: listed_in_force, compilers, problems, tables: text };
        output::show(&diagnosis, self.json)?;
        Ok(i32::from(!diagnosis.problems.is_empty()))
    }
}

/// Returns the value, or adds the error to the problems. `doctor` goes on after an error, to find the others too.
fn noting<T>(result: Result<T, impl fmt::Display>, problems: &mut Vec<String>) -> Option<T> {
    result.inspect_err(|error| problems.push(error.to_string())).ok()
}

/// Finds the nvcc that a build would get. If there is none, it adds why to `problems`, unless any nvcc will do.
fn find_compiler(mut in_force: InForce, environment: &Environment, problems: &mut Vec<String>) -> Option<Context> {
    // A diagnosis is not worth a download of gigabytes.
    in_force.settings.libraries = Some(LibraryList::NONE);
    if in_force.settings.chooses_nvcc_itself()
        && let Some(nvcc) = noting(
            auto::choose(&in_force.settings.requirements(), &PythonPath::of(None, environment), environment),
            problems,
        )
    {
        return noting(Context::with_compiler(in_force, nvcc, environment.clone()), problems);
    }
    let takes_any_nvcc = in_force.settings.takes_any_nvcc();
    match Context::new(in_force, environment.clone()) {
        Err(ShimError::InForce(InForceError::Find(FindError::Nowhere))) if takes_any_nvcc => None,
        context => noting(context, problems),
    }
}

/// Returns each setting that has a value, with where the value came from.
fn listed(settings: &Settings, origin: impl Fn(Key) -> String) -> BTreeMap<&'static str, Setting> {
    let mut listed = BTreeMap::new();
    for &key in Key::ALL {
        if let Some(value) = key.get(settings) {
            listed.insert(key.name, Setting { value: shown(value.as_encoded_bytes()), origin: origin(key) });
        }
    }
    listed
}

/// Lays out every setting and rule in force, with its origin.
fn settings_table(in_force: &InForce) -> String {
    let settings = &in_force.settings;
    let mut rows = Vec::new();
    for &key in Key::ALL {
        rows.push(match key.get(settings) {
            Some(value) => [key.name.into(), shown(value.as_encoded_bytes()), in_force.origin(key)],
            None => [key.name.into(), "not set".into(), "default".into()],
        });
    }
    for (number, rule) in (1..).zip(&settings.rules) {
        let choice = rule.choice.over(&settings.general);
        rows.push([
            format!("rule {number}"),
            joined(rule.files.iter().map(|glob| glob.as_str()), " "),
            format!("{choice}, on-conflict={}", choice.mode.unwrap_or_default()),
        ]);
    }
    output::table(rows)
}

/// Adds to `problems` whatever does not fit among the settings, the toolkit and PyTorch. Returns the text about the
/// compiler.
fn check_toolkit(context: &Context, problems: &mut Vec<String>) -> String {
    let (settings, nvcc) = (&context.settings, &context.nvcc);
    if !settings.names_targets() {
        problems.push(format!(
        "no targets are set, so builds keep their own; give --cuda-compute-capabilities to run or install, or set {}",
        Key::CAPABILITIES.variable()
        ));
    }
    noting(self_contained(settings), problems);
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
    // Planning a plain compile shows what the variables in the environment would do to every call.
    match Call::read(context, vec![c"-c", c"doctor.cu"])
        .and_then(|call| Ok(shim::warnings(&call, &call.plan(&Default::default())?)))
    {
        Ok(warnings) => problems.extend(warnings),
        Err(error) => problems.push(error.to_string()),
    }
    let heading = format!("\nReal compiler\n  {}", nvcc.path.display());
    let Some(release) = noting(nvcc.release(&context.environment), problems) else { return heading + "\n" };
    noting(settings::check_targets(settings, &nvcc.path, release), problems);
    // Under auto, run replaces the variables and the compilers.
    if !settings.chooses_nvcc_itself() {
        problems.extend(problems_with_roots(release.version, &context.environment));
        if let Some(pytorch) = PyTorch::find(&PythonPath::of(None, &context.environment)) {
            problems.extend(pytorch_mismatch(&pytorch, &context.environment));
        }
    }
    problems.extend(libstdcxx_mismatch(settings, None, &context.environment));
    let links = toolkit::links_for_mirror(nvcc, &context.environment);
    for library in LIBRARIES.iter().filter(|library| library.group == LibraryGroup::Essential) {
        if library.marks.iter().all(|mark| toolkit::file_in_mirror(&links, mark).is_none()) {
            let (name, file) = (library.name, library.marks[0]);
            problems.push(format!("the toolkit lacks {name}, with its {file}; --nvcc=auto completes it"));
        }
    }
    format!("{heading} (CUDA {})\n", release.version)
}

/// Returns what is wrong with the variables that name a toolkit's directory, beside a compiler of `version`.
fn problems_with_roots(version: Version, environment: &Environment) -> Vec<String> {
    let mut problems = Vec::new();
    for name in [Place::CUDA_HOME.name, Place::CUDA_PATH.name] {
        let Some(root) = environment.get(name) else { continue };
        let shown_root = shown(root.as_encoded_bytes());
        let Ok(nvcc) = Path::new(root).join("bin/nvcc").canonicalize() else {
            problems.push(format!("{name} is '{shown_root}', which has no bin/nvcc; name one toolkit's directory in it, or use --nvcc=auto"));
            continue;
        };
        if let Some(other) = Nvcc::new(nvcc, false).version(environment).ok().filter(|&other| other != version) {
            problems.push(format!(
                "{name} leads to CUDA {other}, but the nvcc in use is CUDA {version}, so one build may mix them; \
                 choose one with --nvcc, or use --nvcc=auto"
            ));
        }
    }
    problems
}

/// Builds a small kernel, and adds a failure to `problems`. Returns the line that tells the result.
fn try_to_build(context: &Context, problems: &mut Vec<String>) -> &'static str {
    let (settings, nvcc) = (&context.settings, &context.nvcc);
    let release = nvcc.release(&context.environment);
    if !release.is_ok_and(|release| settings::check_targets(settings, &nvcc.path, release).is_ok()) {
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
