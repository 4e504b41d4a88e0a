use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::Serialize;

use super::Outcome;
use super::output::{self, counted, some_of};
use super::scan::scan;
use crate::arch::{Driver, Image, Kind, Target, list};
use crate::binary::{Binary, BinaryError, Depth, Form, Role, Unit};
use crate::os::{self, joined};
use crate::verdict::{self, Place, Prediction, predict};

#[derive(clap::Args)]
pub struct Inspect {
    /// Say for each unit whether it runs on this GPU, such as 9.0, is compiled just in time, or fails
    #[arg(long, value_name = "CC", value_parser = list::gpu)]
    gpu: Option<Target>,
    /// The driver to judge with, such as 550.54.14 [default: a new enough one]
    #[arg(long, value_name = "VERSION")]
    driver: Option<Driver>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Executables, libraries, objects, archives, wheels, .fatbin, .cubin and .ptx files, or directories
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Inspection {
    schema: u32,
    gpu: Option<Image>,
    driver: Option<String>,
    files: Vec<FileReport>,
    errors: Vec<BinaryError>,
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
    pub fn execute(self) -> Outcome {
        let depth = if self.gpu.is_some() { Depth::Kernels } else { Depth::Headers };
        let (files, errors) =
            scan(&self.paths, |_| false, depth, |binary| (!binary.units.is_empty()).then(|| self.describe(&binary)))?;
        errors.iter().for_each(os::say);
        let files = files.into_iter().flatten().collect();
        let inspection = Inspection {
            schema: 1,
            gpu: self.gpu.map(Image::sass),
            driver: self.driver.map(|driver| driver.to_string()),
            files,
            errors,
        };
        output::show(&inspection, self.json)?;
        Ok(if inspection.errors.is_empty() { 0 } else { 2 })
    }

    fn describe(&self, binary: &Binary) -> FileReport {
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
        let report = |unit: &&Unit| UnitReport {
            place: Place::of(binary, unit, self.gpu.and(unit.kernel())),
            role: unit.role,
            images: unit.stored.iter().map(|stored| stored.image).collect(),
            on_gpu: self.gpu.and_then(|gpu| predict(binary, unit, gpu, self.driver)),
        };
        FileReport {
            file: binary.name(),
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
        if self.files.is_empty() && self.errors.is_empty() {
            writeln!(formatter, "No device code found.")?;
        }
        self.files.iter().try_for_each(|file| write!(formatter, "{file}"))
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

        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for unit in &self.units {
            unit.on_gpu.iter().for_each(|prediction| groups.entry(prediction).or_default().push(&unit.place));
        }
        for (prediction, places) in groups {
            let outcome = match prediction.outcome {
                verdict::Outcome::Fails => "FAILS",
                verdict::Outcome::Jit => "JIT",
                verdict::Outcome::Runs => "runs",
            };
            write!(
                formatter,
                "  {outcome} ({}): {}\n{}",
                counted(places.len(), "unit"),
                prediction.why,
                some_of(places.iter(), "    ")
            )?;
            prediction.remedy.iter().try_for_each(|remedy| writeln!(formatter, "    Remedy: {remedy}"))?;
        }
        Ok(())
    }
}
