//! What the driver does with one unit on one GPU.

use serde::Serialize;

use crate::arch::{Driver, Image, Kind, Target};
use crate::binary::{Binary, Role, Stored, Unit};
use crate::os::joined;

const NO_KERNEL_IMAGE: u16 = 209;
const UNSUPPORTED_PTX: u16 = 222;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Fails,
    Jit,
    Runs,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Prediction {
    pub outcome: Outcome,
    /// The image that the driver picks, and the virtual architecture that it runs as.
    pub image: Option<Image>,
    pub arch: Option<Image>,
    /// The CUDA error code, where it is a known one.
    pub error: Option<u16>,
    pub why: String,
    pub remedy: Option<String>,
}

/// None for a unit that the driver never loads. Without a `driver`, a new enough one is assumed.
pub fn predict(binary: &Binary, unit: &Unit, gpu: Target, driver: Option<Driver>) -> Option<Prediction> {
    if binary.lost_input().is_some_and(|lost| std::ptr::eq(lost, unit)) {
        let remedy = Some(format!("compile every input of the device link for {}, and link for it", gpu.dotted()));
        return Some(Prediction {
            outcome: Outcome::Fails,
            image: None,
            arch: None,
            error: None,
            why: "the device link left out every kernel".into(),
            remedy,
        });
    }
    (unit.has_kernels() && binary.loads(unit)).then(|| choose(unit, gpu, driver))
}

fn choose(unit: &Unit, gpu: Target, driver: Option<Driver>) -> Prediction {
    // The nearest target wins, `a` beats plain, and of equals the first in the container.
    let best = |kind| {
        unit.stored
            .iter()
            .rev()
            .filter(|stored| stored.image.kind == kind && stored.image.runs_on(gpu))
            .max_by_key(|stored| stored.image.target)
    };
    let too_old = |floor: Option<Driver>| driver.zip(floor).filter(|(driver, floor)| !driver.meets(*floor));
    let add_sass = format!("rebuild it with {} in cuda-compute-capabilities", gpu.dotted());
    let failure = |stored: Option<&Stored>, error, why, remedy| Prediction {
        outcome: Outcome::Fails,
        image: stored.map(|stored| stored.image),
        arch: None,
        error,
        why,
        remedy: Some(remedy),
    };

    let Some(stored) = best(Kind::Sass).or_else(|| best(Kind::Lto)).or_else(|| best(Kind::Ptx)) else {
        let why = format!(
            "error {NO_KERNEL_IMAGE}, no kernel image is available: none of {} runs on {}",
            joined(unit.images(), " "),
            gpu.dotted()
        );
        return failure(None, Some(NO_KERNEL_IMAGE), why, add_sass);
    };
    let image = stored.image;
    match (image.kind, too_old(unit.sass_driver()), too_old(stored.isa.map(Driver::for_ptx))) {
        _ if stored.lacks_kernels() => failure(
            Some(stored),
            None,
            format!("the driver picks {image}, which has none of the kernels"),
            format!("compile every input of the device link for {}", gpu.dotted()),
        ),
        (Kind::Sass, Some((driver, floor)), _) => failure(
            Some(stored),
            None,
            format!("{image} needs driver {floor} or later, not {driver}"),
            "update the driver, or rebuild it with an older toolkit".into(),
        ),
        (Kind::Ptx, _, Some((driver, floor))) => {
            let why = format!(
                "error {UNSUPPORTED_PTX}, the PTX was compiled with an unsupported toolchain: there is no SASS for {}, and {image} needs driver {floor} or later, not {driver}",
                gpu.dotted()
            );
            failure(Some(stored), Some(UNSUPPORTED_PTX), why, format!("{add_sass}, or update the driver"))
        }
        (kind, ..) => {
            let (outcome, how) =
                if kind == Kind::Ptx { (Outcome::Jit, "the driver compiles") } else { (Outcome::Runs, "from") };
            let unlinked = if unit.role == Role::Relocatable { ", once it is device-linked" } else { "" };
            let why = format!("{how} {image}, as __CUDA_ARCH__ {}0{unlinked}", image.from.number);
            Prediction {
                outcome,
                image: Some(image),
                arch: Some(Image::ptx(image.from)),
                error: None,
                why,
                remedy: None,
            }
        }
    }
}
