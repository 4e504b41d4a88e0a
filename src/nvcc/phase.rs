use serde::{Deserialize, Serialize};

/// Where nvcc stops, in the order of its steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Information,
    Dependencies,
    Preprocess,
    LtoIr,
    OptixIr,
    Ptx,
    TileBytecode,
    TileCubin,
    Cubin,
    Fatbin,
    Cuda,
    Compile,
    Library,
    DeviceLink,
    Run,
    #[default]
    Link,
}

impl Phase {
    /// Returns the phase that stops nvcc first. That is the one which nvcc obeys if a call has both.
    pub fn earlier(self, other: Self) -> Self {
        if (other as u8) < (self as u8) { other } else { self }
    }

    pub fn makes_code(self) -> bool {
        !matches!(self, Self::Information | Self::Dependencies | Self::Preprocess)
    }

    /// Returns true if the output can hold code for only one target.
    pub fn is_single_target(self) -> bool {
        matches!(self, Self::LtoIr | Self::OptixIr | Self::Ptx | Self::TileBytecode | Self::TileCubin | Self::Cubin)
    }

    pub fn makes_fatbin(self) -> bool {
        self == Self::Fatbin || self.makes_host_code()
    }

    pub fn makes_host_code(self) -> bool {
        matches!(self, Self::Cuda | Self::Compile | Self::Library) || self.is_link()
    }

    pub fn is_link(self) -> bool {
        matches!(self, Self::DeviceLink | Self::Run | Self::Link)
    }
}
