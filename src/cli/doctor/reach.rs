//! Which nvcc each kind of build would call here, and whether a call of it gets the policy.

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::Lookup::{BehindPath, In};
use crate::cli::output;
use crate::os::{Environment, preload};
use crate::settings::Installed;
use crate::text::shown_path;
use crate::toolkit::{self, Place};

/// One way in which a build tool looks for nvcc.
enum Lookup {
    In(Place),
    /// The tool asks the nvcc on `PATH` where its toolkit is, and then calls the real nvcc there.
    BehindPath,
}

/// Each kind of build, and where it looks, in its order.
const BUILDS: [(&str, &[Lookup]); 7] = [
    ("nvcc on PATH and Meson", &[In(Place::PATH)]),
    ("CMake", &[In(Place::CUDACXX), In(Place::CMAKE_PREFIX_PATH), In(Place::PATH), In(Place::CUDA_PATH)]),
    ("CMake's FindCUDA", &[In(Place::CUDA_NVCC_EXECUTABLE), BehindPath]),
    (
        "PyTorch extensions",
        &[In(Place::PYTORCH_NVCC), In(Place::CUDA_HOME), In(Place::CUDA_PATH), In(Place::PATH), In(Place::DEFAULT)],
    ),
    ("$CUDA_HOME/bin/nvcc", &[In(Place::CUDA_HOME), In(Place::DEFAULT)]),
    ("$CUDA_PATH/bin/nvcc", &[In(Place::CUDA_PATH), In(Place::DEFAULT)]),
    ("$NVCC (CuPy and Rust's cc)", &[In(Place::NVCC), In(Place::PATH)]),
];

const ACTIVATE: &str = "run the build under nvcc-shim run, or eval \"$(nvcc-shim env DIR)\" first";

#[derive(Serialize)]
pub struct FoundNvcc {
    pub path: String,
    pub gets_policy: bool,
    pub how: &'static str,
}

/// Whether a call of one nvcc reaches a shim, and how.
enum Reach {
    Installed(Box<Installed>),
    Intercepted(Box<Installed>),
    Bare,
    Bypass,
    /// sccache drops `LD_PRELOAD` for its compiles.
    BehindSccache,
    Damaged(String),
}

impl Reach {
    /// Works out whether a call of `nvcc` would reach the shim, and by which way.
    fn of(nvcc: &Path, environment: &Environment) -> Self {
        let reach = if toolkit::is_shim(nvcc) {
            Installed::behind(nvcc)
                .map(|installed| installed.map_or(Self::Bare, |installed| Self::Installed(installed.into())))
        } else if nvcc.canonicalize().is_ok_and(|path| path.ends_with("sccache")) {
            Ok(Self::BehindSccache)
        } else if let Some(directory) = preload::active(environment) {
            Installed::open(&directory).map(|installed| Self::Intercepted(installed.into()))
        } else {
            Ok(Self::Bypass)
        };
        reach.unwrap_or_else(|error| Self::Damaged(error.to_string()))
    }
}

/// Returns every nvcc that is on `PATH`, in a variable or under `/usr/local`.
pub fn compilers(real: Option<&Path>, environment: &Environment) -> Vec<FoundNvcc> {
    let mut paths: Vec<_> = Place::ALL.iter().flat_map(|place| place.candidates(environment)).collect();
    paths.extend(real.map(Into::into));
    paths.extend(toolkit::versioned_toolkits());
    paths.retain(|path| path.is_file());
    let mut seen = std::collections::HashSet::new();
    paths.retain(|path| seen.insert(path.clone()));
    paths.iter().map(|path| described(path, environment)).collect()
}

/// Returns the row for one nvcc: whether a call of it gets the policy, and why.
fn described(nvcc: &Path, environment: &Environment) -> FoundNvcc {
    let (gets_policy, how) = match Reach::of(nvcc, environment) {
        Reach::Installed(_) => (true, "an installed shim"),
        Reach::Intercepted(_) => (true, "intercepted, unless sccache stands in front of it"),
        Reach::Bare => (true, "a bare shim, set by the variables"),
        Reach::Bypass => (false, "nothing intercepts it"),
        Reach::BehindSccache => (false, "sccache, which interception does not reach"),
        Reach::Damaged(_) => (false, "a damaged shim"),
    };
    FoundNvcc { path: shown_path(nvcc), gets_policy, how }
}

/// Returns a table of what each kind of build would get, and adds the problems with that.
pub fn check_builds(real: Option<&Path>, environment: &Environment, problems: &mut Vec<String>) -> String {
    let (mut bypassing, mut directories, mut has_bare_shim) = (Vec::new(), Vec::new(), false);
    let mut rows = Vec::new();
    for (build, places) in BUILDS {
        let Some((path, by)) = places.iter().find_map(|place| place.look(real, environment)) else {
            rows.push(BuildRow { build, result: "no nvcc".into(), nvcc: String::new() });
            continue;
        };
        let result = match Reach::of(&path, environment) {
            Reach::Installed(installed) | Reach::Intercepted(installed) => {
                directories.push(installed.directory.canonicalize().ok());
                format!("shim: {}", installed.seal.settings.general)
            }
            Reach::Bare => {
                has_bare_shim = true;
                "bare shim".into()
            }
            Reach::Bypass | Reach::BehindSccache => {
                bypassing.push(format!("{build} (by {by})"));
                "bypasses the shim".into()
            }
            Reach::Damaged(error) => {
                problems.push(error);
                "damaged shim".into()
            }
        };
        rows.push(BuildRow { build, result, nvcc: format!("{} by {by}", shown_path(&path)) });
    }
    if !bypassing.is_empty() {
        problems.push(format!("these builds bypass the shim: {}; {ACTIVATE}", bypassing.join(", ")));
    }
    if directories.iter().any(|directory| *directory != directories[0]) {
        problems.push(format!("builds would get different shims; {ACTIVATE}"));
    }
    if has_bare_shim && which::which("ccache").is_ok() {
        problems.push(format!(
            "Meson and PyTorch put ccache in front of nvcc, where it cannot see a bare shim's policy and returns \
         stale objects; {ACTIVATE}"
        ));
    }
    condensed_table(rows)
}

struct BuildRow {
    build: &'static str,
    result: String,
    /// The path of its nvcc, and what leads there.
    nvcc: String,
}

/// Gives the most common result one line, and lists only the builds that differ.
fn condensed_table(mut rows: Vec<BuildRow>) -> String {
    let usual = rows.iter().max_by_key(|row| rows.iter().filter(|other| other.result == row.result).count());
    let usual = usual.map(|row| row.result.clone()).unwrap_or_default();
    rows.retain(|row| row.result != usual);
    let first = [if rows.is_empty() { "every build" } else { "most builds" }.into(), usual, String::new()];
    output::table([first].into_iter().chain(rows.into_iter().map(|row| [row.build.into(), row.result, row.nvcc])))
}

impl Lookup {
    /// Returns the nvcc that this lookup finds, and what led to it.
    fn look(&self, real: Option<&Path>, environment: &Environment) -> Option<(PathBuf, &'static str)> {
        let first_in = |place: Place| place.candidates(environment).into_iter().find(|path| path.is_file());
        match *self {
            In(Place::DEFAULT) => Some((first_in(Place::DEFAULT)?, "default")),
            In(place) => Some((first_in(place)?, place.name)),
            BehindPath => Some((first_in(Place::PATH).and(real)?.into(), "the toolkit's root")),
        }
    }
}
