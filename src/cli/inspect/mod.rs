mod inspection;
mod text;

use std::path::PathBuf;

use super::gpus::Gpus;
use super::scan::{PATHS_HELP, scan};
use super::{Status, output};
use crate::arch::{Driver, Image};
use crate::binary::Depth;
use crate::os::{self, Environment};
use inspection::{FileReport, Inspection};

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

impl Inspect {
    /// Prints the device code in each file. The status is 2 if one could not be read.
    pub fn execute(self, environment: &Environment) -> Status {
        let machines = self.gpu.as_ref().map(|gpus| gpus.machines(self.driver, environment)).transpose()?;
        let machine = match machines.as_deref() {
            None => None,
            Some(&[machine]) => Some(machine),
            Some(_) => return Err("--gpu names several GPUs; give one at a time, or use nvcc-shim audit".into()),
        };
        let driver = machine.map_or(self.driver, |machine| machine.driver);
        let depth = if machine.is_some() { Depth::Kernels } else { Depth::Headers };
        let (files, rest) = scan(&self.paths, &[], depth, |binary| {
            if binary.units.is_empty() { None } else { Some(FileReport::of(&binary, machine, driver)) }
        })?;
        rest.errors.iter().for_each(os::say);
        let inspection = Inspection {
            schema: 1,
            gpu: machine.map(|machine| Image::sass(machine.gpu)),
            driver: driver.map(|driver| driver.to_string()),
            files,
            rest,
        };
        output::show(&inspection, self.json)?;
        Ok(if inspection.rest.errors.is_empty() { 0 } else { 2 })
    }
}
