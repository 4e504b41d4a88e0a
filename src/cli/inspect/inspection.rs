//! What `inspect` finds. These types are also its JSON.

use std::collections::{BTreeMap, HashMap};
use std::ptr;

use serde::Serialize;

use crate::arch::{Driver, Image, Images, Kind};
use crate::binary::{Binary, Form, Role};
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
    /// The size that each target's images take in the file.
    pub bytes: BTreeMap<Image, u64>,
    pub cudart: Option<String>,
    pub sass_driver: Option<Floor>,
    pub jit_driver: Option<Floor>,
    /// The number of link stubs, host-only sources and cudadevrt units. Their targets are not listed.
    pub ignored_units: usize,
    pub units: Vec<UnitReport>,
}

/// The oldest driver that some code needs.
#[derive(Serialize)]
pub struct Floor {
    pub needs: String,
    /// This says whether `--driver` is new enough, if that option was given.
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
    /// Lists a binary's units and images. Given a machine, it adds what the driver would do with each unit.
    pub fn of(binary: &Binary, machine: Option<Machine>, driver: Option<Driver>) -> Self {
        // These are keyed by a unit's address, because two units may be equal in everything else.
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
        let mut reports = Vec::new();
        for &unit in &units {
            let on_gpu = predictions.remove(&ptr::from_ref(unit));
            let mut place = Place::of(binary, unit, machine.and(unit.kernel()));
            if let Some(empty) = on_gpu.as_ref().and_then(|on_gpu| on_gpu.empty_kernels.first()) {
                place.kernel = Some(empty.clone());
            }
            let images = unit.stored.iter().map(|stored| stored.image).collect();
            reports.push(UnitReport { place, role: unit.role, images, on_gpu });
        }
        let images: Images = bytes.keys().copied().collect();
        Self {
            file: binary.location.to_string(),
            form: binary.form,
            sass: images.of_kind(Kind::Sass).collect(),
            ptx: images.of_kind(Kind::Ptx).collect(),
            lto: images.of_kind(Kind::Lto).collect(),
            cudart: binary.cudart.as_ref().map(ToString::to_string),
            sass_driver: Floor::highest(units.iter().filter_map(|unit| unit.sass_driver()), driver),
            jit_driver: Floor::highest(units.iter().filter_map(|unit| unit.jit_driver()), driver),
            ignored_units: binary.units.len() - units.len(),
            units: reports,
            bytes,
        }
    }
}

impl Floor {
    /// Returns the newest driver that any of `floors` needs, and whether the user's `driver` is new enough.
    fn highest(floors: impl Iterator<Item = Driver>, driver: Option<Driver>) -> Option<Self> {
        let floor = floors.max()?;
        Some(Self { needs: floor.to_string(), met: driver.map(|driver| driver.meets(floor)) })
    }
}
