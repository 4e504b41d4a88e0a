//! This machine's GPUs and driver. A static program cannot load the driver, so it asks through other programs.

use std::path::Path;
use std::process::Command;

use crate::arch::{Driver, Target, ascending, list};
use crate::os::signals::output_of;
use crate::os::variables::REAL_GPUS;

pub const NVIDIA_SMI: &str = "nvidia-smi";
pub const DEVICE_QUERY: &str = "__nvcc_device_query";

#[derive(Debug, thiserror::Error)]
#[error("native was asked for, but no GPU is visible{0}; run on a machine with one, or list the GPUs, such as 8.0,9.0")]
pub struct NoGpu(String);

/// Returns the compute capabilities of this machine's GPUs, from the toolkit's device query or else from `nvidia-smi`.
pub fn visible_gpus(nvcc: Option<&Path>) -> Result<Vec<Target>, NoGpu> {
    let visible = std::env::var_os("CUDA_VISIBLE_DEVICES").map(|list| list.to_string_lossy().into_owned());
    let mut gpus = nvcc.map(from_device_query).unwrap_or_default();
    if gpus.is_empty() {
        let table = answer(Command::new(NVIDIA_SMI).args(["--query-gpu=uuid,compute_cap", "--format=csv,noheader"]));
        gpus = select(&table, visible.as_deref());
    }
    if gpus.is_empty() {
        return Err(NoGpu(visible.map(|list| format!(" (CUDA_VISIBLE_DEVICES is '{list}')")).unwrap_or_default()));
    }
    Ok(ascending(gpus))
}

/// Returns true if the kernel has NVIDIA's driver, or Windows lends its own to WSL.
pub fn has_driver() -> bool {
    ["/proc/driver/nvidia", "/dev/nvidiactl", "/dev/dxg"].iter().any(|path| Path::new(path).exists())
}

pub fn installed_driver() -> Option<Driver> {
    let table = answer(Command::new(NVIDIA_SMI).args(["--query-gpu=driver_version", "--format=csv,noheader"]));
    table.lines().next()?.parse().ok()
}

/// Returns what a program prints, or nothing if it fails. Any stand-in passes the question on to the real program.
fn answer(command: &mut Command) -> String {
    let output = output_of(command.env(REAL_GPUS, "1")).ok().filter(|output| output.status.success());
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

/// Asks the toolkit's own program, which prints `86,90` and obeys `CUDA_VISIBLE_DEVICES`.
fn from_device_query(nvcc: &Path) -> Vec<Target> {
    answer(&mut Command::new(nvcc.with_file_name(DEVICE_QUERY)))
        .split([',', '\n'])
        .filter_map(|item| list::gpu(item).ok())
        .collect()
}

/// Returns the GPUs of nvidia-smi's `table` that `CUDA_VISIBLE_DEVICES` leaves visible. nvidia-smi itself ignores that.
fn select(table: &str, visible: Option<&str>) -> Vec<Target> {
    let gpus: Vec<_> =
        table.lines().filter_map(|line| Some((line, list::gpu(line.rsplit(',').next()?).ok()?))).collect();
    match visible {
        // CUDA stops at the first bad item. A MIG instance does not say which GPU it is a part of.
        Some(list) if !list.starts_with("MIG-") => {
            list.split(',').map_while(|item| named_gpu(item.trim(), &gpus)).collect()
        }
        _ => gpus.iter().map(|&(_, gpu)| gpu).collect(),
    }
}

/// Returns the GPU that an item of `CUDA_VISIBLE_DEVICES` names, by its index or the start of its UUID. Each of `gpus`
/// comes with its line of the table, which starts with its UUID.
fn named_gpu(item: &str, gpus: &[(&str, Target)]) -> Option<Target> {
    let found = if item.starts_with("GPU-") {
        gpus.iter().find(|(line, _)| line.starts_with(item))
    } else {
        gpus.get(item.parse::<usize>().ok()?)
    };
    found.map(|&(_, gpu)| gpu)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visible_devices_pick_from_nvidia_smis_table() {
        let numbers = |visible| {
            select("GPU-aa11, 8.0\nGPU-bb22, 9.0\n", visible).iter().map(|gpu| gpu.number).collect::<Vec<_>>()
        };
        assert_eq!(numbers(None), [80, 90]);
        assert_eq!(numbers(Some("1")), [90]);
        assert_eq!(numbers(Some("GPU-bb,0")), [90, 80]);
        assert_eq!(numbers(Some("0,7,1")), [80]);
        assert!(numbers(Some("")).is_empty() && numbers(Some("-1")).is_empty());
    }
}
