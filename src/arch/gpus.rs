//! The table of GPUs. Spellings, families, PyTorch's list, `audit`'s columns and the messages all come from it.

use super::{Target, Version};

/// The GPUs of one compute capability.
pub struct Gpu {
    pub capability: Target,
    /// The name of its generation. It is empty for GPUs that tools leave out when they name a generation.
    pub generation: &'static str,
    /// The first member of its family. SASS runs on the later members, and a Tegra board is a family of its own.
    pub family: u16,
    pub first_toolkit: Version,
    /// The last major release that builds it, once there is one.
    pub last_toolkit: Option<u16>,
    /// The first PyTorch that accepts it in `TORCH_CUDA_ARCH_LIST`. It is `None` if a later PyTorch refuses it again.
    pub first_pytorch: Option<Version>,
    /// `audit` shows this GPU for its generation when the user names none.
    pub is_typical: bool,
    /// Products, separated by commas. The first is the one that a build is shown.
    names: &'static str,
}

/// Starts a row of the table, for a GPU that every toolkit from `first_toolkit` on supports.
const fn gpu(number: u16, generation: &'static str, family: u16, first_toolkit: Version) -> Gpu {
    let capability = Target::plain(number);
    Gpu {
        capability,
        generation,
        family,
        first_toolkit,
        last_toolkit: None,
        first_pytorch: None,
        is_typical: false,
        names: "",
    }
}

pub static GPUS: &[Gpu] = &[
    gpu(30, "", 30, Version(6, 0)).until(10),
    gpu(32, "", 30, Version(6, 0)).until(10),
    gpu(35, "", 30, Version(7, 0)).until(11).pytorch(1, 0).sold_as("Tesla K20, Tesla K40"),
    gpu(37, "", 30, Version(7, 0)).until(11).pytorch(1, 7).sold_as("Tesla K80"),
    gpu(50, "maxwell", 50, Version(8, 0)).until(12).pytorch(1, 0).sold_as(
        "Tesla M10, GTX 850M, GTX 950M, GTX 960M, Quadro K620, Quadro K1200, Quadro K2200, Quadro M1000M, \
         Quadro M2000M",
    ),
    gpu(52, "maxwell", 50, Version(8, 0)).until(12).pytorch(1, 0).sold_as(
        "Tesla M60, Tesla M40, Tesla M4, GTX 950, GTX 960, GTX 970, GTX 980, GTX 965M, GTX 970M, GTX 980M, \
         GTX TITAN X, Quadro M2000, Quadro M4000, Quadro M5000, Quadro M6000",
    ),
    gpu(53, "", 53, Version(8, 0)).until(12).pytorch(1, 0).sold_as("Jetson Nano, Jetson TX1"),
    gpu(60, "pascal", 60, Version(8, 0)).until(12).pytorch(1, 0).sold_as("Tesla P100, Quadro GP100"),
    gpu(61, "pascal", 60, Version(8, 0)).until(12).pytorch(1, 0).sold_as(
        "Tesla P40, Tesla P4, GTX 1050, GTX 1060, GTX 1070, GTX 1080, TITAN X Pascal, TITAN Xp, Quadro P400, \
         Quadro P600, Quadro P620, Quadro P1000, Quadro P2000, Quadro P2200, Quadro P4000, Quadro P5000, \
         Quadro P6000",
    ),
    gpu(62, "", 62, Version(8, 0)).until(12).pytorch(1, 0).sold_as("Jetson TX2"),
    gpu(70, "volta", 70, Version(9, 1))
        .until(12)
        .pytorch(1, 0)
        .sold_as("Tesla V100, Tesla V100S, TITAN V, Quadro GV100"),
    gpu(72, "", 72, Version(9, 1)).until(12).pytorch(1, 0).sold_as("Jetson AGX Xavier, Jetson Xavier NX"),
    gpu(75, "turing", 70, Version(10, 0)).typical().pytorch(1, 0).sold_as(
        "Tesla T4, T4G, GTX 1630, GTX 1650, GTX 1660, RTX 2060, RTX 2070, RTX 2080, TITAN RTX, Quadro RTX 3000, \
         Quadro RTX 4000, Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000, T400, T500, T600, T1200, \
         Quadro T1000, Quadro T2000",
    ),
    gpu(80, "ampere", 80, Version(11, 0)).typical().pytorch(1, 7).sold_as("A100, A800, A30"),
    gpu(86, "ampere", 80, Version(11, 1)).pytorch(1, 7).sold_as(
        "A40, A2, A10, A10G, A16, RTX 2050, RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090, RTX A400, RTX A500, \
         RTX A1000, RTX A2000, RTX A3000, RTX A4000, RTX A4500, RTX A5000, RTX A5500, RTX A6000",
    ),
    gpu(87, "", 87, Version(11, 4)).pytorch(2, 1).sold_as("Jetson AGX Orin, Jetson Orin NX, Jetson Orin Nano"),
    gpu(88, "", 80, Version(13, 0)),
    gpu(89, "ada", 80, Version(11, 8)).pytorch(2, 0).sold_as(
        "L40S, L2, L4, L20, L40, RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090, RTX 500 Ada, RTX 1000 Ada, \
         RTX 2000 Ada, RTX 3000 Ada, RTX 3500 Ada, RTX 4000 Ada, RTX 4500 Ada, RTX 5000 Ada, RTX 5880 Ada, \
         RTX 6000 Ada",
    ),
    gpu(90, "hopper", 90, Version(11, 8)).typical().pytorch(2, 0).sold_as("H100, H200, H800, H20, GH200"),
    gpu(100, "blackwell", 100, Version(12, 8)).typical().pytorch(2, 6).sold_as("B200, B100, GB200"),
    gpu(101, "", 101, Version(12, 8)).until(12),
    gpu(103, "blackwell", 100, Version(12, 9)).pytorch(2, 8).sold_as("B300, GB300"),
    gpu(107, "rubin", 100, Version(13, 4)).pytorch(2, 16),
    gpu(110, "", 110, Version(13, 0)).pytorch(2, 9).sold_as("Jetson AGX Thor, Jetson T4000, Jetson T5000"),
    gpu(120, "blackwell", 120, Version(12, 8)).typical().pytorch(2, 7).sold_as(
        "RTX 5090, RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX PRO 500 Blackwell, RTX PRO 1000 Blackwell, \
         RTX PRO 2000 Blackwell, RTX PRO 3000 Blackwell, RTX PRO 4000 Blackwell, RTX PRO 4500 Blackwell, \
         RTX PRO 5000 Blackwell, RTX PRO 6000 Blackwell",
    ),
    gpu(121, "blackwell", 120, Version(12, 9)).pytorch(2, 8).sold_as("GB10, DGX Spark"),
];

impl Gpu {
    const fn until(self, last_toolkit: u16) -> Self {
        Self { last_toolkit: Some(last_toolkit), ..self }
    }

    const fn pytorch(self, major: u16, minor: u16) -> Self {
        Self { first_pytorch: Some(Version(major, minor)), ..self }
    }

    const fn sold_as(self, names: &'static str) -> Self {
        Self { names, ..self }
    }

    const fn typical(self) -> Self {
        Self { is_typical: true, ..self }
    }

    pub fn of(target: Target) -> Option<&'static Self> {
        GPUS.iter().find(|gpu| gpu.capability.number == target.number)
    }

    pub fn capabilities(is_wanted: impl Fn(&Self) -> bool) -> Vec<Target> {
        GPUS.iter().filter(|gpu| is_wanted(gpu)).map(|gpu| gpu.capability).collect()
    }

    pub fn products(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split_terminator(", ")
    }

    /// Says which toolkits build it: "CUDA 9.1 to 12.x".
    pub fn toolkits(&self) -> String {
        match self.last_toolkit {
            Some(last) => format!("CUDA {} to {last}.x", self.first_toolkit),
            None => format!("CUDA {} or later", self.first_toolkit),
        }
    }

    pub fn is_dropped_by(&self, toolkit: Version) -> bool {
        self.last_toolkit.is_some_and(|last| last < toolkit.0)
    }
}
