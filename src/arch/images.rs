use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::{Image, Kind, Suffix, Target, ascending};
use crate::text::joined;

/// A set of images that keeps itself in order: SASS, LTO IR, PTX, each ascending.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Image>")]
pub struct Images(Vec<Image>);

impl Images {
    pub fn insert(&mut self, image: Image) {
        if let Err(index) = self.0.binary_search(&image) {
            self.0.insert(index, image);
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&Image) -> bool) {
        self.0.retain(keep);
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Image> + Clone {
        self.0.iter().copied()
    }

    pub fn of_kind(&self, kind: Kind) -> impl DoubleEndedIterator<Item = Image> + Clone {
        self.iter().filter(move |image| image.kind == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    pub fn targets(&self, kind: Kind) -> Vec<Target> {
        let mut targets: Vec<_> = self.of_kind(kind).map(|image| image.target).collect();
        targets.dedup();
        targets
    }

    /// Returns the GPUs that the SASS is built for.
    pub fn sass_gpus(&self) -> Vec<Target> {
        let mut gpus: Vec<_> = self.of_kind(Kind::Sass).map(|image| image.target.gpu()).collect();
        gpus.dedup();
        gpus
    }

    /// Returns the GPUs that any image is meant for. PTX counts too, as the driver compiles it for that GPU.
    pub fn meant_gpus(&self) -> Vec<Target> {
        ascending(self.iter().flat_map(|image| image.target.gpus()))
    }

    pub fn runs_on(&self, gpu: Target) -> bool {
        self.iter().any(|image| image.runs_on(gpu))
    }

    /// Returns the image that the driver loads on a GPU.
    pub fn picked(&self, gpu: Target) -> Option<Image> {
        super::pick(self.iter(), gpu).map(|index| self[index])
    }

    /// Returns the images that nvcc accepts together in one call.
    ///
    /// Of several with the same name, it keeps the one from the highest virtual architecture. It drops `sm_100` if there is
    /// an `sm_100f`, which serves the same GPU.
    pub fn without_clashes(&self) -> Self {
        let sass = self.targets(Kind::Sass);
        let mut kept = Self::default();
        for same_name in self.0.chunk_by(|one, other| (one.kind, one.target) == (other.kind, other.target)) {
            let image = same_name[same_name.len() - 1];
            let has_family_twin =
                image.is_sass() && image.target.is_plain() && sass.contains(&image.target.with(Suffix::Family));
            if !has_family_twin {
                kept.insert(image);
            }
        }
        kept
    }
}

impl Deref for Images {
    type Target = [Image];

    fn deref(&self) -> &[Image] {
        &self.0
    }
}

impl From<Vec<Image>> for Images {
    fn from(mut images: Vec<Image>) -> Self {
        images.sort_unstable();
        images.dedup();
        Self(images)
    }
}

impl FromIterator<Image> for Images {
    fn from_iter<I: IntoIterator<Item = Image>>(images: I) -> Self {
        Vec::from_iter(images).into()
    }
}

impl Extend<Image> for Images {
    fn extend<I: IntoIterator<Item = Image>>(&mut self, images: I) {
        for image in images {
            self.insert(image);
        }
    }
}

impl fmt::Display for Images {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return formatter.write_str("nothing");
        }
        formatter.write_str(&joined(self.iter().map(Image::described), " "))
    }
}

/// What one call of nvcc builds. In JSON, a list or null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Option<Images>", into = "Option<Images>")]
pub enum Built {
    /// The call names no target, or has `-arch=native` or `-arch=all`. Its arguments do not show the targets.
    #[default]
    NvccDecides,
    Images(Images),
}

impl Built {
    /// Returns the images, or none if nvcc decides them.
    pub fn known(&self) -> &[Image] {
        match self {
            Self::NvccDecides => &[],
            Self::Images(images) => images,
        }
    }

    pub fn picked(&self, gpu: Target) -> Option<Image> {
        super::pick(self.known().iter().copied(), gpu).map(|index| self.known()[index])
    }
}

impl From<Option<Images>> for Built {
    fn from(images: Option<Images>) -> Self {
        images.map_or(Self::NvccDecides, Self::Images)
    }
}

impl From<Built> for Option<Images> {
    fn from(built: Built) -> Self {
        match built {
            Built::NvccDecides => None,
            Built::Images(images) => Some(images),
        }
    }
}

impl fmt::Display for Built {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NvccDecides => formatter.write_str("targets that nvcc chose"),
            Self::Images(images) => images.fmt(formatter),
        }
    }
}

#[cfg(test)]
impl Images {
    /// Reads `sm_80 sm_90<80 compute_90`, where `<` gives another virtual architecture.
    pub fn spelled(text: &str) -> Self {
        text.split_whitespace().map(Image::spelled).collect()
    }
}

#[cfg(test)]
impl Image {
    pub fn spelled(text: &str) -> Self {
        let (name, from) = text.split_once('<').unwrap_or((text, ""));
        let image = Self::parse(name.as_bytes()).unwrap();
        Self { from: Target::parse(from.as_bytes()).unwrap_or(image.target), ..image }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clashes_are_resolved() {
        for (label, given, left) in [
            ("order", "compute_80 sm_90 lto_80 sm_80 sm_90", "sm_80 sm_90 lto_80 compute_80"),
            ("highest virtual architecture", "sm_90<80 sm_90 sm_90<75", "sm_90"),
            ("family twin", "sm_100 sm_100f sm_100a compute_100", "sm_100f sm_100a compute_100"),
        ] {
            assert_eq!(Images::spelled(given).without_clashes().to_string(), left, "{label}");
        }
    }
}
