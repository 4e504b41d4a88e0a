use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Suffix, Target};

/// The kinds of device code, in the order in which the shim writes targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Sass,
    Lto,
    Ptx,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Sass, Self::Lto, Self::Ptx];

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Sass => "sm_",
            Self::Lto => "lto_",
            Self::Ptx => "compute_",
        }
    }
}

/// One piece of device code: what it is, what it is for, and the virtual architecture it is compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Image {
    pub kind: Kind,
    pub target: Target,
    pub from: Target,
}

impl Image {
    /// Returns an image that is compiled from its target's own virtual architecture.
    pub fn new(kind: Kind, target: Target) -> Self {
        Self { kind, target, from: target }
    }

    pub fn sass(target: Target) -> Self {
        Self::new(Kind::Sass, target)
    }

    pub fn ptx(target: Target) -> Self {
        Self::new(Kind::Ptx, target)
    }

    /// Reads `sm_90a`, `compute_90` or `lto_80`.
    pub fn parse(name: &[u8]) -> Option<Self> {
        Kind::ALL
            .into_iter()
            .find_map(|kind| Some(Self::new(kind, Target::parse(name.strip_prefix(kind.prefix().as_bytes())?)?)))
    }

    pub fn is_sass(self) -> bool {
        self.kind == Kind::Sass
    }

    pub fn as_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Turns LTO IR into the SASS that its link will make.
    pub fn lto_as_sass(self) -> Self {
        if self.kind == Kind::Lto { self.as_kind(Kind::Sass) } else { self }
    }

    pub fn runs_on(self, gpu: Target) -> bool {
        match self.kind {
            Kind::Sass => self.target.sass_runs_on(gpu),
            Kind::Lto | Kind::Ptx => self.target.ptx_runs_on(gpu),
        }
    }

    /// Returns true if nvlink accepts this image as an input when it links SASS for `linked`.
    pub fn links_into(self, linked: Target) -> bool {
        match (self.kind, self.target.suffix) {
            (_, Suffix::Specific) => self.target == linked,
            (Kind::Sass, Suffix::Plain) => self.target.major() == linked.major() && self.target.number <= linked.number,
            _ => self.runs_on(linked),
        }
    }

    /// Returns the name. If the virtual architecture differs from the target, it adds that: `sm_90 from compute_80`.
    pub fn described(self) -> String {
        if self.from == self.target { self.to_string() } else { format!("{self} from compute_{}", self.from) }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.kind.prefix(), self.target)
    }
}

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Image {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::parse(name.as_bytes()).ok_or_else(|| serde::de::Error::custom(format!("'{name}' is not a target")))
    }
}

/// Returns the index of the image that the driver loads on a GPU.
///
/// The driver prefers SASS to PTX, and PTX to LTO IR. Then it prefers the highest target, where `a` is above plain, and
/// then the first image.
pub fn pick(images: impl IntoIterator<Item = Image>, gpu: Target) -> Option<usize> {
    let usable = images.into_iter().enumerate().filter(|(_, image)| image.runs_on(gpu));
    let best = usable.max_by_key(|&(index, image)| {
        (image.is_sass(), image.kind == Kind::Ptx, image.target, std::cmp::Reverse(index))
    });
    best.map(|(index, _)| index)
}
