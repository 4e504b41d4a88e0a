//! The two questions that builds ask `nvidia-smi`, and its answers for one GPU.

use crate::arch::{Gpu, Target};
use crate::os::Word;
use crate::text::joined;

pub const NO_DRIVER: &str = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. \
     Make sure that the latest NVIDIA driver is installed and running.\n\n";
pub const NO_DRIVER_STATUS: i32 = 9;
const UUID: &str = "GPU-00000000-0000-0000-0000-000000000000";

/// None for any other call.
pub fn answer(arguments: &[Word], gpu: Target) -> Option<String> {
    let (mut lists, mut fields, mut format) = (false, None, None);
    let mut words = arguments.iter().map(|word| word.to_str().unwrap_or_default());
    while let Some(word) = words.next() {
        let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
        let mut value = || attached.or_else(|| words.next());
        match option {
            "-L" | "--list-gpus" => lists = true,
            "--query-gpu" => fields = Some(items(value()?)),
            "--format" => format = Some(items(value()?)),
            "-i" | "--id" => value().filter(|id| ["0", UUID].contains(id)).map(drop)?,
            _ => return None,
        }
    }
    let name = format!("NVIDIA {}", Gpu::of(gpu).and_then(|gpu| gpu.products().next()).unwrap_or("GPU"));
    if lists {
        return fields.is_none().then(|| format!("GPU 0: {name} (UUID: {UUID})\n"));
    }
    let fields = fields.filter(|fields| fields.contains(&"compute_cap"))?;
    let format = format.filter(|format| format.contains(&"csv"))?;
    let value = |field: &&str| match *field {
        "compute_cap" => gpu.dotted(),
        "name" | "gpu_name" => name.clone(),
        "uuid" | "gpu_uuid" => UUID.into(),
        "index" => "0".into(),
        "count" => "1".into(),
        _ => "[N/A]".into(),
    };
    let header = if format.contains(&"noheader") { String::new() } else { fields.join(", ") + "\n" };
    Some(format!("{header}{}\n", joined(fields.iter().map(value), ", ")))
}

fn items(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).collect()
}
