//! What `inspect` finds, which is also its JSON.

use std::collections::{BTreeMap, HashMap};
use std::ptr;

use serde::Serialize;

use crate::arch::{Driver, Image, Kind};
use crate::binary::{Binary, Form, Role, Unit};
use crate::cli::scan::Unread;
use crate::verdict::{Machine, Place, Prediction};

#[derive(Serialize)]
pub struct Inspection {
    pub schema: u32,
    pub gpu: Option<Image>,
    pub driver: Option<String>,
    pub files: Vec<FileReport>,
    #[serde(flatten)]
    pub rest: Unread,
}

#[derive(Serialize)]
pub struct FileReport {
    pub file: String,
    pub form: Form,
    pub sass: Vec<Image>,
    pub ptx: Vec<Image>,
    pub lto: Vec<Image>,
    /// What each target takes in the file.
    pub bytes: BTreeMap<Image, u64>,
    pub cudart: Option<String>,
    pub sass_driver: Option<Floor>,
    pub jit_driver: Option<Floor>,
    /// Link stubs, host-only sources and cudadevrt, whose targets are not listed.
    pub ignored_units: usize,
    pub units: Vec<UnitReport>,
}

#[derive(Serialize)]
pub struct Floor {
    pub needs: String,
    /// Whether `--driver` is new enough.
    pub met: Option<bool>,
}

#[derive(Serialize)]
pub struct UnitReport {
    #[serde(flatten)]
    pub place: Place,
    pub role: Role,
    pub images: Vec<Image>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_gpu: Option<Prediction>,
}

impl FileReport {
    pub fn of(binary: &Binary, machine: Option<Machine>, driver: Option<Driver>) -> Self {
        // By address, as nothing else tells two like units apart.
        let mut predictions = HashMap::new();
        if let Some(machine) = machine {
            for loading in machine.load(binary) {
                predictions.insert(ptr::from_ref(loading.unit), machine.predict(&loading));
            }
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
                .map(|floor| Floor { needs: floor.to_string(), met: driver.map(|driver| driver.meets(floor)) })
        };
        let report = |&unit: &&Unit| {
            let on_gpu = predictions.remove(&ptr::from_ref(unit));
            let mut place = Place::of(binary, unit, machine.and(unit.kernel()));
            place.kernel = on_gpu.as_ref().and_then(|on_gpu| on_gpu.empty_kernels.first().cloned()).or(place.kernel);
            UnitReport {
                place,
                role: unit.role,
                images: unit.stored.iter().map(|stored| stored.image).collect(),
                on_gpu,
            }
        };
        Self {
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
