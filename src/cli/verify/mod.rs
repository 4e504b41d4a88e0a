mod verification;

use std::path::Path;

use super::scan::{Ignored, ScanOptions, scan};
use super::settings::SettingOptions;
use super::{Status, output};
use crate::binary::Depth;
use crate::journal;
use crate::os::{self, Environment};
use crate::settings::{InForce, InForceError, Key, Layers, Settings};
use crate::text::{joined, shown_path};
use crate::verdict::{Criteria, Recorded, Recording, Strictness, damaged_journal, in_build_files, judge};
use verification::{Judged, Verification};

const NO_POLICY: &str = "there is no policy to verify against; give --cuda-compute-capabilities or --config. \
     To ask only whether files run, use nvcc-shim audit";

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    settings: SettingOptions,
    /// Also fail on SASS for other GPUs, and on files with only a or f targets that no rule or journal allows
    #[arg(long)]
    strict: bool,
    /// Also fail on PTX that you did not ask for
    #[arg(long)]
    strict_ptx: bool,
    /// Also fail on kernels that are empty on one of your GPUs, and if the journal shows lost or unchecked code
    #[arg(long)]
    strict_kernels: bool,
    /// Only warn of missing SASS where there is PTX that the GPU can compile
    #[arg(long)]
    accept_ptx_as_sass: bool,
    /// Only warn of missing PTX
    #[arg(long)]
    accept_missing_ptx: bool,
    #[command(flatten)]
    scan: ScanOptions,
}

impl Verify {
    /// Judges the files against the policy and the journal, and prints the verdict.
    pub fn execute(self, environment: &Environment) -> Status {
        let settings = self.settings(environment)?;
        let policy = settings.general.policy().ok_or(NO_POLICY)?;
        let mut recorded = Recorded::default();
        let mut other_findings = Vec::new();
        if let Some(path) = &settings.journal {
            let mut recording = Recording::default();
            let damaged_lines = journal::read(path.as_ref(), |record| recording.add(record))?;
            let name = shown_path(path.as_ref());
            other_findings.extend(damaged_lines.first().map(|&line| damaged_journal(&name, line, self.strictness())));
            recorded = recording.finish();
        }
        let depth = if recorded.has_digests() { Depth::Digests } else { Depth::Kernels };
        let directory = std::env::current_dir().unwrap_or_default();
        let criteria = Criteria {
            settings: &settings,
            policy: &policy,
            strictness: self.strictness(),
            recorded: &recorded,
            directory: &directory,
        };

        let (results, rest) = scan(&self.scan.paths, &self.scan.ignore, depth, |binary| {
            let (findings, units) = judge(&binary, &criteria);
            if units == 0 && findings.is_empty() {
                return None;
            }
            Some((Judged::new(&binary, units, &findings), findings))
        })?;
        let ignored = Ignored::new(&self.scan.ignore);
        other_findings.extend(in_build_files(&self.scan.paths, |path| ignored.matches(path)));
        let verification = Verification::new(&policy, results, other_findings, rest);
        output::show(&verification, self.scan.json)?;
        verification.rest.errors.iter().for_each(os::say);
        if verification.found_nothing() {
            let paths = joined(self.scan.paths.iter().map(|path| path.display()), ", ");
            os::say(format_args!("no device code in {paths}; name the files or directories that the build made"));
        }
        Ok(verification.exit_status())
    }

    fn strictness(&self) -> Strictness {
        let Self { strict, strict_ptx, strict_kernels, accept_ptx_as_sass, accept_missing_ptx, .. } = *self;
        Strictness { strict, strict_ptx, strict_kernels, accept_ptx_as_sass, accept_missing_ptx }
    }

    /// Returns the settings to judge by. Even if an installed shim is active, variables may set the journal and the driver.
    fn settings(&self, environment: &Environment) -> Result<Settings, InForceError> {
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
