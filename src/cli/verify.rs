use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Outcome;
use super::output::{self, counted, some_of};
use super::scan::scan;
use super::settings::SettingOptions;
use crate::arch::Images;
use crate::binary::{Binary, BinaryError, Depth};
use crate::journal;
use crate::os::{self, Environment, joined};
use crate::policy::{Glob, Key, Layers, Settings, absolute};
use crate::shim::{InForce, ShimError};
use crate::verdict::{Criteria, Finding, Severity, Strictness, judge};

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    settings: SettingOptions,
    #[command(flatten)]
    strictness: Strictness,
    /// Leave out the files, directories and members that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    ignore: Vec<Glob>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Executables, libraries, objects, archives, wheels, .fatbin, .cubin and .ptx files, or directories
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Pass,
    Fail,
    Error,
}

#[derive(Serialize)]
struct Verification {
    schema: u32,
    verdict: Verdict,
    policy: Images,
    #[serde(skip)]
    policy_text: String,
    /// The files that hold device code.
    files: Vec<Judged>,
    findings: Vec<Finding>,
    errors: Vec<BinaryError>,
}

#[derive(Serialize)]
struct Judged {
    file: String,
    units: usize,
    passes: bool,
    cudart: Option<String>,
}

impl Verify {
    pub fn execute(self, environment: &Environment) -> Outcome {
        let settings = self.settings(environment)?;
        let policy = settings.general.policy().ok_or("there is no policy to verify against; give --cuda-compute-capabilities or --config, or run under nvcc-shim run")?;
        let mut current = HashMap::new();
        if let Some(path) = &settings.journal {
            journal::read(path.as_ref(), |record| match (record.lasts(), &record.exception) {
                (true, Some(_)) => drop(current.insert(record.product(), record)),
                (true, None) => drop(current.remove(&record.product())),
                (false, _) => {}
            })?;
        }
        let exceptions = current.values().collect();
        let directory = std::env::current_dir().unwrap_or_default();
        let criteria = Criteria {
            settings: &settings,
            policy: &policy,
            strictness: self.strictness,
            exceptions,
            directory: &directory,
        };

        let is_ignored = |path: &Path| {
            !self.ignore.is_empty() && self.ignore.iter().any(|glob| glob.matches(&absolute(&directory, path)))
        };
        let digest = |mut binary: Binary| {
            let file = binary.path.join(binary.in_wheel.as_deref().unwrap_or_default());
            binary.units.retain(|unit| {
                !is_ignored(&file) && !unit.member.as_ref().is_some_and(|member| is_ignored(&file.join(member)))
            });
            let (findings, units) = judge(&binary, &criteria);
            let passes = findings.iter().all(|finding| finding.severity != Severity::Fail);
            (
                (units > 0).then(|| Judged {
                    file: binary.name(),
                    units,
                    passes,
                    cudart: binary.cudart.as_ref().map(ToString::to_string),
                }),
                findings,
            )
        };
        let (results, errors) = scan(&self.paths, is_ignored, Depth::Kernels, digest)?;
        let (files, findings): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let (files, findings): (Vec<_>, _) =
            (files.into_iter().flatten().collect(), Finding::grouped(findings.into_iter().flatten()));
        let (verdict, status) = match findings.iter().any(|finding| finding.severity == Severity::Fail) {
            _ if !errors.is_empty() || files.is_empty() => (Verdict::Error, 2),
            true => (Verdict::Fail, 1),
            false => (Verdict::Pass, 0),
        };
        let verification = Verification {
            schema: 1,
            verdict,
            policy: policy.images(),
            policy_text: policy.to_string(),
            files,
            findings,
            errors,
        };
        output::show(&verification, self.json)?;
        verification.errors.iter().for_each(os::say);
        if verification.files.is_empty() && verification.errors.is_empty() {
            os::say(format_args!(
                "no device code in {}; name the files or directories that the build made",
                joined(self.paths.iter().map(|path| path.display()), ", ")
            ));
        }
        Ok(status)
    }

    /// The journal and the driver are also the judge's own to name, so their variables count beside a seal.
    fn settings(&self, environment: &Environment) -> Result<Settings, ShimError> {
        let InForce { mut settings, sealed, warnings, .. } = self.settings.in_force(environment)?;
        warnings.iter().for_each(os::warn);
        if sealed.is_some() {
            // A shim that has compiled nothing has written no journal.
            settings.journal.take_if(|path| !Path::new(path).exists());
            let layers = Layers::gather(&self.settings.0, environment)?;
            for given in [Key::JOURNAL, Key::MIN_DRIVER].into_iter().filter_map(|key| layers.winner(key)) {
                given.apply(&mut settings)?;
            }
        }
        Ok(settings)
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (files, policy) = (counted(self.files.len(), "file"), &self.policy_text);
        let missed = self.files.iter().filter(|file| !file.passes).count();
        match self.verdict {
            Verdict::Pass => writeln!(
                formatter,
                "PASS: {} in {files}, against {policy}",
                counted(self.files.iter().map(|file| file.units).sum(), "unit")
            ),
            Verdict::Fail => writeln!(formatter, "FAIL: {missed} of {files}, against {policy}"),
            Verdict::Error if self.errors.is_empty() => writeln!(formatter, "COULD NOT JUDGE: no device code found"),
            Verdict::Error => {
                writeln!(
                    formatter,
                    "COULD NOT JUDGE {}; of the other {files}, {missed} missed {policy}",
                    counted(self.errors.len(), "file")
                )?;
                formatter.write_str(&some_of(self.errors.iter().map(|error| &error.file), "    "))
            }
        }?;
        let mut told = Vec::new();
        for finding in &self.findings {
            let severity = match finding.severity {
                Severity::Fail => "fail",
                Severity::Warn => "warn",
                Severity::Note => "note",
            };
            let count =
                if finding.places.len() > 1 { format!(" ({} places)", finding.places.len()) } else { String::new() };
            write!(formatter, "  {severity}: {}{count}\n{}", finding.message, some_of(finding.places.iter(), "    "))?;
            told.extend(finding.remedy.filter(|remedy| !told.contains(remedy)));
        }
        told.iter().try_for_each(|remedy| writeln!(formatter, "Remedy: {remedy}"))?;
        let mut cudarts = BTreeMap::new();
        self.files
            .iter()
            .filter_map(|file| file.cudart.as_ref())
            .for_each(|cudart| *cudarts.entry(cudart).or_insert(0) += 1);
        cudarts
            .into_iter()
            .try_for_each(|(cudart, count)| writeln!(formatter, "cudart: {cudart} in {}", counted(count, "file")))
    }
}
