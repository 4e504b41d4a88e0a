//! The table of toolkits, and the Linux drivers that their code needs.

use super::{Driver, Gpu, Target, Version};

struct KnownToolkit {
    version: Version,
    ptx_isa: Version,
    /// The first driver that loads its SASS.
    sass_driver: Driver,
    /// The first driver that compiles its PTX.
    ptx_driver: Driver,
}

const fn toolkit(version: Version, ptx_isa: Version, sass_driver: Driver, ptx_driver: Driver) -> KnownToolkit {
    KnownToolkit { version, ptx_isa, sass_driver, ptx_driver }
}

const SASS_11: Driver = Driver::new(450, 80, 2);
const SASS_12: Driver = Driver::new(525, 60, 13);
const SASS_13: Driver = Driver::new(580, 65, 6);

/// The oldest comes first.
static TOOLKITS: &[KnownToolkit] = &[
    toolkit(Version(11, 0), Version(7, 0), SASS_11, Driver::new(450, 51, 5)),
    toolkit(Version(11, 1), Version(7, 1), SASS_11, Driver::new(455, 23, 0)),
    toolkit(Version(11, 2), Version(7, 2), SASS_11, Driver::new(460, 27, 3)),
    toolkit(Version(11, 3), Version(7, 3), SASS_11, Driver::new(465, 19, 1)),
    toolkit(Version(11, 4), Version(7, 4), SASS_11, Driver::new(470, 42, 1)),
    toolkit(Version(11, 5), Version(7, 5), SASS_11, Driver::new(495, 29, 5)),
    toolkit(Version(11, 6), Version(7, 6), SASS_11, Driver::new(510, 39, 1)),
    toolkit(Version(11, 7), Version(7, 7), SASS_11, Driver::new(515, 43, 4)),
    toolkit(Version(11, 8), Version(7, 8), SASS_11, Driver::new(520, 61, 5)),
    toolkit(Version(12, 0), Version(8, 0), SASS_12, Driver::new(525, 60, 13)),
    toolkit(Version(12, 1), Version(8, 1), SASS_12, Driver::new(530, 30, 2)),
    toolkit(Version(12, 2), Version(8, 2), SASS_12, Driver::new(535, 54, 3)),
    toolkit(Version(12, 3), Version(8, 3), SASS_12, Driver::new(545, 23, 6)),
    toolkit(Version(12, 4), Version(8, 4), SASS_12, Driver::new(550, 54, 14)),
    toolkit(Version(12, 5), Version(8, 5), SASS_12, Driver::new(555, 42, 2)),
    toolkit(Version(12, 6), Version(8, 5), SASS_12, Driver::new(555, 42, 2)),
    toolkit(Version(12, 7), Version(8, 6), SASS_12, Driver::branch(565)),
    toolkit(Version(12, 8), Version(8, 7), SASS_12, Driver::new(570, 26, 0)),
    toolkit(Version(12, 9), Version(8, 8), SASS_12, Driver::new(575, 51, 3)),
    toolkit(Version(13, 0), Version(9, 0), SASS_13, Driver::new(580, 65, 6)),
    toolkit(Version(13, 1), Version(9, 1), SASS_13, Driver::new(590, 44, 1)),
    toolkit(Version(13, 2), Version(9, 2), SASS_13, Driver::new(595, 45, 4)),
    toolkit(Version(13, 3), Version(9, 3), SASS_13, Driver::branch(610)),
    toolkit(Version(13, 4), Version(9, 4), SASS_13, Driver::branch(615)),
    toolkit(Version(13, 5), Version(9, 5), SASS_13, Driver::branch(620)),
    // Invented, to show that a row is all that a new major version needs.
    #[cfg(test)]
    toolkit(Version(14, 0), Version(10, 0), Driver::branch(700), Driver::branch(700)),
];

/// The major versions that accept a GCC whose standard library they cannot read under `-std=c++11`, each with the
/// last GCC that is free of that.
const NEWEST_GCC_FOR_CPP11: &[(u16, u16)] = &[(12, 13)];

/// CUDA 13 writes PTX ISA 9, CUDA 12 writes 8, and so on.
const MAJOR_ABOVE_PTX_ISA: u16 = 4;

impl Version {
    /// Returns the toolkits that this program knows of, the oldest first.
    pub fn known_toolkits() -> impl DoubleEndedIterator<Item = Self> {
        TOOLKITS.iter().map(|toolkit| toolkit.version)
    }

    /// Returns the major version of the newest GCC that works with this toolkit under `-std=c++11`, if there is a bound.
    pub fn newest_gcc_for_cpp11(self) -> Option<u16> {
        NEWEST_GCC_FOR_CPP11.iter().find(|&&(major, _)| major == self.0).map(|&(_, gcc)| gcc)
    }

    /// Returns the PTX ISA that a toolkit of this version writes.
    pub fn ptx_isa(self) -> Self {
        match TOOLKITS.iter().find(|toolkit| toolkit.version == self) {
            Some(toolkit) => toolkit.ptx_isa,
            None => Self(self.0.saturating_sub(MAJOR_ABOVE_PTX_ISA), self.1),
        }
    }

    /// Returns the toolkit that writes this PTX ISA, if only one does.
    pub fn toolkit(self) -> Option<Self> {
        let mut writers = TOOLKITS.iter().filter(|toolkit| toolkit.ptx_isa == self);
        match (writers.next(), writers.next()) {
            (Some(only), None) => Some(only.version),
            _ => None,
        }
    }

    /// Returns the major version of the toolkits that write this PTX ISA.
    pub fn toolkit_major(self) -> u16 {
        self.0.saturating_add(MAJOR_ABOVE_PTX_ISA)
    }
}

impl Driver {
    /// Returns the first driver that loads SASS from any toolkit of this major version.
    pub fn for_sass(toolkit_major: u16) -> Self {
        let toolkit = TOOLKITS.iter().find(|toolkit| toolkit_major <= toolkit.version.0);
        toolkit.map_or_else(Self::beyond_table, |toolkit| toolkit.sass_driver)
    }

    /// Returns the first driver that compiles PTX of this ISA version.
    pub fn for_ptx(isa: Version) -> Self {
        let toolkit = TOOLKITS.iter().find(|toolkit| isa <= toolkit.ptx_isa);
        toolkit.map_or_else(Self::beyond_table, |toolkit| toolkit.ptx_driver)
    }

    /// Returns the first branch that knows a GPU. That is the branch which came with the GPU's first toolkit.
    pub fn for_gpu(gpu: Target) -> Option<Self> {
        let first = Gpu::of(gpu)?.first_toolkit;
        let toolkit = TOOLKITS.iter().find(|toolkit| toolkit.version == first)?;
        Some(toolkit.ptx_driver.whole_branch())
    }

    /// Returns a lower bound for the driver of a toolkit that is newer than the table.
    fn beyond_table() -> Self {
        TOOLKITS[TOOLKITS.len() - 1].ptx_driver.next_branch()
    }
}
