use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::Serialize;

use super::Outcome;
use super::gpus::Gpus;
use super::output::{self, some_of};
use super::scan::{PATHS_HELP, Unread, scan};
use crate::arch::{Driver, Image, Kind};
use crate::binary::{Binary, Depth, Form, Role, Unit};
use crate::os::{self, Environment, counted, joined};
use crate::verdict::{self, Machine, Place, Prediction};

/// For each outcome, how many different reasons are spelled out.
const REASONS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Inspect {
    /// Say for each source file in a binary what this GPU does with it, such as 9.0 or native
    #[arg(long, value_name = "CC")]
    gpu: Option<Gpus>,
    /// The driver to judge with, such as 550.54.14 [default: a new enough one]
    #[arg(long, value_name = "VERSION")]
    driver: Option<Driver>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[arg(required = true, value_name = "PATH", help = PATHS_HELP)]
    paths: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Inspection {
    schema: u32,
    gpu: Option<Image>,
    driver: Option<String>,
    files: Vec<FileReport>,
    #[serde(flatten)]
    rest: Unread,
}

#[derive(Serialize)]
struct FileReport {
    file: String,
    form: Form,
    sass: Vec<Image>,
    ptx: Vec<Image>,
    lto: Vec<Image>,
    /// What each target takes in the file.
    bytes: BTreeMap<Image, u64>,
    cudart: Option<String>,
    sass_driver: Option<Floor>,
    jit_driver: Option<Floor>,
    /// Link stubs, host-only sources and cudadevrt, whose targets are not listed.
    ignored_units: usize,
    units: Vec<UnitReport>,
}

#[derive(Serialize)]
struct Floor {
    needs: String,
    /// Whether `--driver` is new enough.
    met: Option<bool>,
}

#[derive(Serialize)]
struct UnitReport {
    #[serde(flatten)]
    place: Place,
    role: Role,
    images: Vec<Image>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_gpu: Option<Prediction>,
}

impl Inspect {
    pub fn execute(mut self, environment: &Environment) -> Outcome {
        let machines = self.gpu.as_ref().map(|gpus| gpus.machines(self.driver, environment)).transpose()?;
        let machine = match machines.as_deref() {
            None => None,
            Some(&[machine]) => Some(machine),
            Some(_) => return Err("--gpu names several GPUs; give one at a time, or use nvcc-shim audit".into()),
        };
        self.driver = machine.map_or(self.driver, |machine| machine.driver);
        let depth = if machine.is_some() { Depth::Kernels } else { Depth::Headers };
        let describe = |binary: Binary| (!binary.units.is_empty()).then(|| self.describe(&binary, machine));
        let (files, rest) = scan(&self.paths, &[], depth, describe)?;
        rest.errors.iter().for_each(os::say);
        let inspection = Inspection {
            schema: 1,
            gpu: machine.map(|machine| Image::sass(machine.gpu)),
            driver: self.driver.map(|driver| driver.to_string()),
            files,
            rest,
        };
        output::show(&inspection, self.json)?;
        Ok(if inspection.rest.errors.is_empty() { 0 } else { 2 })
    }

    fn describe(&self, binary: &Binary, machine: Option<Machine>) -> FileReport {
        let mut predictions = HashMap::new();
        if let Some(machine) = machine {
            predictions
                .extend(machine.load(binary).map(|loading| (&raw const *loading.unit, machine.predict(&loading))));
        }
        let units: Vec<_> = binary.units.iter().filter(|unit| unit.counts()).collect();
        let mut bytes = BTreeMap::new();
        for unit in &units {
            for stored in unit.stored.iter().filter(|stored| !(unit.role == Role::DeviceLink && stored.lacks_kernels()))
            {
                *bytes.entry(Image::new(stored.image.kind, stored.image.target)).or_default() += stored.bytes;
            }
        }
        let of_kind = |kind| bytes.keys().copied().filter(|image| image.kind == kind).collect();
        let floor = |of: fn(&Unit) -> Option<Driver>| {
            units
                .iter()
                .filter_map(|unit| of(unit))
                .max()
                .map(|floor| Floor { needs: floor.to_string(), met: self.driver.map(|driver| driver.meets(floor)) })
        };
        let report = |&unit: &&Unit| {
            let on_gpu = predictions.remove(&&raw const *unit);
            let mut place = Place::of(binary, unit, machine.and(unit.kernel()));
            place.kernel = on_gpu.as_ref().and_then(|on_gpu| on_gpu.empty_kernels.first().cloned()).or(place.kernel);
            UnitReport {
                place,
                role: unit.role,
                images: unit.stored.iter().map(|stored| stored.image).collect(),
                on_gpu,
            }
        };
        FileReport {
            file: binary.location.to_string(),
            form: binary.form,
            sass: of_kind(Kind::Sass),
            ptx: of_kind(Kind::Ptx),
            lto: of_kind(Kind::Lto),
            cudart: binary.cudart.as_ref().map(ToString::to_string),
            sass_driver: floor(Unit::sass_driver),
            jit_driver: floor(Unit::jit_driver),
            ignored_units: binary.units.len() - units.len(),
            units: units.iter().map(report).collect(),
            bytes,
        }
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.files.is_empty() && self.rest.errors.is_empty() {
            writeln!(formatter, "No device code found.")?;
        }
        self.files.iter().try_for_each(|file| write!(formatter, "{file}"))?;
        self.rest.fmt(formatter)
    }
}

impl fmt::Display for FileReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ignored = if self.ignored_units > 0 {
            format!(" ({} more ignored: link stubs, host-only sources, cudadevrt)", self.ignored_units)
        } else {
            String::new()
        };
        writeln!(formatter, "{}: {}{ignored}", self.file, counted(self.units.len(), "unit"))?;
        let sized = |images: &[Image]| {
            joined(images.iter().map(|image| format!("{image} ({})", ByteSize(self.bytes[image]))), ", ")
        };
        let floor = |floor: &Option<Floor>, purpose| {
            floor.as_ref().map(|floor| {
                format!(
                    "{} or later for {purpose}{}",
                    floor.needs,
                    if floor.met == Some(false) { " (yours is too old)" } else { "" }
                )
            })
        };
        let drivers = joined(floor(&self.sass_driver, "SASS").into_iter().chain(floor(&self.jit_driver, "JIT")), ", ");
        let rows = [
            ("SASS", sized(&self.sass)),
            ("PTX", sized(&self.ptx)),
            ("LTO", sized(&self.lto)),
            ("cudart", self.cudart.clone().unwrap_or_default()),
            ("driver", drivers),
        ];
        formatter.write_str(&output::table(
            rows.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| [name.into(), text]),
        ))?;

        self.write_predictions(formatter)
    }
}

impl FileReport {
    fn write_predictions(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut outcomes: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
        for (prediction, place) in self.units.iter().filter_map(|unit| Some((unit.on_gpu.as_ref()?, &unit.place))) {
            let reasons = outcomes.entry(prediction.outcome).or_default();
            reasons
                .entry((prediction.empty_kernels.is_empty(), &prediction.why, &prediction.remedy))
                .or_default()
                .push(place);
        }
        for (outcome, reasons) in outcomes {
            let outcome = match outcome {
                verdict::Outcome::Fails => "FAILS",
                verdict::Outcome::NotGuaranteed => "not guaranteed",
                verdict::Outcome::Jit => "JIT",
                verdict::Outcome::Runs => "runs",
            };
            for ((_, why, remedy), places) in reasons.iter().take(REASONS_SHOWN) {
                let units = counted(places.len(), "unit");
                write!(formatter, "  {outcome} ({units}): {why}\n{}", some_of(places.iter(), "    "))?;
                remedy.iter().try_for_each(|remedy| writeln!(formatter, "    Remedy: {remedy}"))?;
            }
            let others: usize = reasons.values().skip(REASONS_SHOWN).map(Vec::len).sum();
            if others > 0 {
                writeln!(formatter, "  {outcome} ({}): --json lists all", counted(others, "other unit"))?;
            }
        }
        Ok(())
    }
}
