//! The `--gpu` and `--driver` options.

use std::str::FromStr;

use crate::arch::list::{self, ListError};
use crate::arch::{Driver, Target};
use crate::os::Environment;
use crate::toolkit::{self, NoGpu};
use crate::verdict::Machine;

#[derive(Clone)]
pub enum Gpus {
    Native,
    Listed(Vec<Target>),
}

impl FromStr for Gpus {
    type Err = ListError;

    fn from_str(text: &str) -> Result<Self, ListError> {
        if text.trim().eq_ignore_ascii_case("native") { Ok(Self::Native) } else { list::gpus(text).map(Self::Listed) }
    }
}

impl Gpus {
    /// Returns a machine for each GPU. For `native`, the driver is this machine's unless another is given.
    pub fn machines(&self, mut driver: Option<Driver>, environment: &Environment) -> Result<Vec<Machine>, NoGpu> {
        let gpus = match self {
            Self::Listed(gpus) => gpus.clone(),
            Self::Native => {
                let nvcc = toolkit::find(None, String::new, environment).ok();
                let gpus = toolkit::visible_gpus(nvcc.as_ref().map(|nvcc| nvcc.path.as_path()))?;
                driver = driver.or_else(toolkit::installed_driver);
                gpus
            }
        };
        Ok(gpus.into_iter().map(|gpu| Machine { gpu, driver }).collect())
    }
}
