//! What the driver does with one unit on one GPU.

use serde::Serialize;

use super::{OnGpu, Provenance};
use crate::arch::{Driver, Image, Kind, Target};
use crate::binary::{Binary, Role, StoredImage, Unit, demangled};
use crate::text::{counted, joined};

const NO_KERNEL_IMAGE: u16 = 209;
const UNSUPPORTED_PTX: u16 = 222;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoadOutcome {
    Fails,
    NotGuaranteed,
    Jit,
    Runs,
}

/// Why a unit does not simply run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// This concerns a whole file, and is known only of one in an environment or a container image.
    DoesNotLoad(&'static LoadFailure),
    DriverLacksGpu(Driver),
    DriverTooOldForSass(Driver),
    DriverTooOldForPtx(Driver),
    DriverTooOldForTileIr(Driver),
    NoImage,
    /// The unit has only SASS that may or may not load on this GPU.
    Doubtful,
    LostInLink,
    /// Its kernels are all empty on this GPU, and some work on another.
    EmptyHere,
    EmptyEverywhere,
}

/// Why the system's loader would refuse a file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoadFailure {
    pub why: String,
    pub remedy: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Prediction {
    pub outcome: LoadOutcome,
    #[serde(skip)]
    pub obstacle: Option<Obstacle>,
    /// The image that the driver picks.
    pub image: Option<Image>,
    /// The virtual architecture that the image was compiled from.
    pub arch: Option<Image>,
    /// The CUDA error code, if it is a known one.
    pub error: Option<u16>,
    pub why: String,
    pub remedy: Option<String>,
    /// The demangled names of the kernels that do nothing or are missing here, although the unit loads.
    pub empty_kernels: Vec<String>,
}

/// One GPU under one driver. With no driver, a new enough one is assumed.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub gpu: Target,
    pub driver: Option<Driver>,
}

/// What happens when a machine loads one unit.
pub struct Loading<'a> {
    pub unit: &'a Unit,
    pub provenance: Provenance,
    image: Option<Image>,
    pub kernels: Option<OnGpu<'a>>,
    /// The kernels of a device link's inputs, if the link has no image for the GPU and the driver links their PTX.
    inputs_kernels: Vec<OnGpu<'a>>,
    pub obstacle: Option<Obstacle>,
}

impl Machine {
    /// Returns what happens to each unit that the driver would load.
    pub fn load(self, binary: &Binary) -> impl Iterator<Item = Loading<'_>> {
        let is_nvidias = Provenance::is_nvidias(binary);
        let loaded = binary.loaded().map(move |unit| {
            self.load_unit(binary, unit, Provenance { toolkit: Provenance::toolkit_of(unit), is_nvidias })
        });
        let lost = binary.lost_input().map(|unit| Loading {
            unit,
            provenance: Provenance { toolkit: Provenance::toolkit_of(unit), is_nvidias },
            image: None,
            kernels: None,
            inputs_kernels: Vec::new(),
            obstacle: Some(Obstacle::LostInLink),
        });
        loaded.chain(lost)
    }

    /// Works out which image of a unit the driver would load on this machine, and what would keep it from running.
    fn load_unit<'a>(self, binary: &'a Binary, unit: &'a Unit, provenance: Provenance) -> Loading<'a> {
        let kernels = OnGpu::of(unit, self.gpu);
        let picked = match &kernels {
            Some(kernels) => Some(kernels.image),
            None if unit.role == Role::DeviceLink => binary.inputs_ptx_for(self.gpu),
            None => None,
        };
        let doubtful =
            unit.stored.iter().find(|stored| stored.image.is_sass() && stored.image.target.sass_may_run_on(self.gpu));
        let obstacle = match (picked, doubtful) {
            (Some(picked), _) => {
                self.driver_obstacle(unit, picked).or_else(|| kernel_obstacle(unit, kernels.as_ref()?))
            }
            (None, Some(doubtful)) => self.driver_obstacle(unit, doubtful).or(Some(Obstacle::Doubtful)),
            (None, None) => Some(Obstacle::NoImage),
        };
        let mut inputs_kernels = Vec::new();
        if kernels.is_none() && picked.is_some() {
            inputs_kernels.extend(binary.with_role(Role::Relocatable).filter_map(|input| OnGpu::of(input, self.gpu)));
        }
        Loading { unit, provenance, image: picked.map(|stored| stored.image), kernels, inputs_kernels, obstacle }
    }

    /// Returns why the driver is too old for this GPU or for the picked image, if it is.
    pub(super) fn driver_obstacle(self, unit: &Unit, picked: &StoredImage) -> Option<Obstacle> {
        let driver = self.driver?;
        let for_image = match picked.image.kind {
            Kind::Sass => driver.misses(unit.sass_driver()).map(Obstacle::DriverTooOldForSass),
            Kind::Ptx if picked.is_tile_ir() => driver.misses(picked.jit_driver()).map(Obstacle::DriverTooOldForTileIr),
            Kind::Lto | Kind::Ptx => driver.misses(picked.jit_driver()).map(Obstacle::DriverTooOldForPtx),
        };
        driver.misses(Driver::for_gpu(self.gpu)).map(Obstacle::DriverLacksGpu).or(for_image)
    }

    /// Returns what is wrong, and what to do about it.
    pub fn explain(self, obstacle: Obstacle, provenance: Provenance) -> (String, String) {
        let (gpu, driver) = (self.gpu.dotted(), joined(self.driver, ""));
        let rebuild = provenance.what_to_get(self.gpu);
        match obstacle {
            Obstacle::DoesNotLoad(failure) => (failure.why.clone(), failure.remedy.clone()),
            Obstacle::DriverLacksGpu(floor) => (
                format!("driver {driver} does not know the GPU {gpu}, which needs {floor} or later"),
                "update the driver".into(),
            ),
            Obstacle::DriverTooOldForSass(floor) => (
                format!("the SASS needs driver {floor} or later, not {driver}"),
                "update the driver, or use a build from an older toolkit".into(),
            ),
            Obstacle::DriverTooOldForPtx(floor) => (
                format!(
                    "error {UNSUPPORTED_PTX}, the PTX was compiled with an unsupported toolchain: there is no SASS \
                     for {gpu}, and the PTX needs driver {floor} or later, not {driver}"
                ),
                format!("update the driver; or else {rebuild}"),
            ),
            Obstacle::DriverTooOldForTileIr(floor) => (
                format!(
                    "error {NO_KERNEL_IMAGE}, no kernel image is available: there is no SASS for {gpu}, \
                     and the Tile IR needs driver {floor} or later, not {driver}"
                ),
                format!("update the driver; or else {rebuild}"),
            ),
            Obstacle::NoImage => (format!("error {NO_KERNEL_IMAGE}, no kernel image is available"), rebuild),
            Obstacle::Doubtful => (format!("it is not guaranteed that {gpu} loads the SASS of 8.0 or 8.6"), rebuild),
            Obstacle::LostInLink => (
                "the device link left out every kernel, so the image has none of the kernels".into(),
                format!("compile every input of the device link for {gpu}, and link for it"),
            ),
            Obstacle::EmptyHere | Obstacle::EmptyEverywhere => (
                format!("it loads, but every kernel is empty on {gpu}"),
                "build it for the target that its #if guards need, such as 9.0a".into(),
            ),
        }
    }

    /// Words what happens when a unit is loaded: the image that runs, or CUDA's error and its remedy.
    pub fn predict(self, loading: &Loading) -> Prediction {
        let image = loading.image;
        let lost = loading.kernels.iter().chain(&loading.inputs_kernels).flat_map(OnGpu::lost);
        let mut prediction = Prediction {
            outcome: loading.outcome(),
            obstacle: loading.obstacle,
            image,
            arch: None,
            error: None,
            why: String::new(),
            remedy: None,
            empty_kernels: lost.map(demangled).collect(),
        };
        if let Some(obstacle) = loading.obstacle {
            let (why, remedy) = self.explain(obstacle, loading.provenance);
            (prediction.why, prediction.remedy) = (why, Some(remedy));
        }
        match (loading.obstacle, image) {
            (Some(Obstacle::NoImage), _) => {
                prediction.error = Some(NO_KERNEL_IMAGE);
                prediction.why += &format!(": it holds {}, none for {}", loading.unit.images(), self.gpu.dotted());
            }
            (Some(Obstacle::DriverTooOldForPtx(_)), _) => prediction.error = Some(UNSUPPORTED_PTX),
            (Some(Obstacle::DriverTooOldForTileIr(_)), _) => prediction.error = Some(NO_KERNEL_IMAGE),
            (None, Some(image)) => {
                prediction.arch = Some(Image::ptx(image.from));
                prediction.why = self.how_it_runs(loading.unit, image, prediction.empty_kernels.len());
            }
            _ => {}
        }
        prediction
    }

    /// Says how an image comes to run, as in `the driver compiles compute_80, as __CUDA_ARCH__ 800`.
    fn how_it_runs(self, unit: &Unit, image: Image, empty_kernels: usize) -> String {
        let how = match image.kind {
            Kind::Sass => "from",
            Kind::Lto => "a link must first compile",
            Kind::Ptx if unit.role == Role::DeviceLink => "the driver compiles and links the inputs' own",
            Kind::Ptx => "the driver compiles",
        };
        let mut text = format!("{how} {image}, as __CUDA_ARCH__ {}0", image.from.number);
        if unit.role == Role::Relocatable && image.kind != Kind::Lto {
            text += ", once it is device-linked";
        }
        if empty_kernels > 0 {
            text += &format!(", but with {} empty or missing", counted(empty_kernels, "kernel"));
        }
        text
    }
}

/// Returns why a unit does nothing on a GPU although its image loads, or `None` if its kernels may work.
fn kernel_obstacle(unit: &Unit, kernels: &OnGpu) -> Option<Obstacle> {
    if unit.role == Role::DeviceLink && kernels.image.lacks_kernels() {
        Some(Obstacle::LostInLink)
    } else if kernels.works_on_no_gpu() {
        Some(Obstacle::EmptyEverywhere)
    } else if kernels.is_wholly_empty() {
        Some(Obstacle::EmptyHere)
    } else {
        None
    }
}

impl Loading<'_> {
    /// Returns whether the unit runs as it is, runs once the driver has compiled it, may run, or fails.
    pub fn outcome(&self) -> LoadOutcome {
        match (self.obstacle, self.image) {
            (Some(Obstacle::Doubtful), _) => LoadOutcome::NotGuaranteed,
            (None, Some(image)) if image.is_sass() => LoadOutcome::Runs,
            (None, _) => LoadOutcome::Jit,
            (Some(_), _) => LoadOutcome::Fails,
        }
    }
}
