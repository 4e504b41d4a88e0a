//! `nvidia-smi` for a machine with one GPU. What it cannot answer truly, it refuses.

use crate::arch::{Driver, Gpu, Target, Version};
use crate::os::Word;

const UUID: &str = "GPU-00000000-0000-0000-0000-000000000000";

pub struct ShownMachine {
    pub gpu: Target,
    pub driver: Driver,
}

pub enum Reply {
    Text(String),
    /// A query for something that the stand-in does not have, such as the size of the memory.
    Refusal,
    /// Any other use, which the real program may know.
    NotAQuery,
}

/// Answers a call of `nvidia-smi` for the shown machine, or refuses if it asks for something that is not known.
pub fn answer(arguments: &[Word], machine: &ShownMachine) -> Reply {
    let (mut lists, mut fields, mut has_header) = (false, None, true);
    let mut words = arguments.iter().map(|word| word.to_str().unwrap_or_default());
    while let Some(word) = words.next() {
        let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
        let value = match option {
            "--query-gpu" | "--format" | "-i" | "--id" => attached.or_else(|| words.next()).unwrap_or_default(),
            _ => "",
        };
        match option {
            "-L" | "--list-gpus" => lists = true,
            "--query-gpu" => fields = Some(items(value)),
            "--format" => has_header = !items(value).contains(&"noheader"),
            "-i" | "--id" if ["0", UUID].contains(&value) => {}
            "-i" | "--id" | "-q" | "--query" => return Reply::Refusal,
            _ => return Reply::NotAQuery,
        }
    }
    match (lists, fields) {
        (true, Some(_)) => Reply::Refusal,
        (true, None) => Reply::Text(format!("GPU 0: {} (UUID: {UUID})\n", machine.name())),
        (false, None) => Reply::Text(machine.overview()),
        (false, Some(fields)) => machine.table(&fields, has_header).map_or(Reply::Refusal, Reply::Text),
    }
}

impl ShownMachine {
    fn name(&self) -> String {
        format!("NVIDIA {}", Gpu::of(self.gpu).and_then(|gpu| gpu.products().next()).unwrap_or("GPU"))
    }

    /// Scripts take the version apart at its dots.
    fn driver_version(&self) -> String {
        let version = self.driver.to_string();
        if version.contains('.') { version } else { version + ".00" }
    }

    /// Scripts look for the two versions in the first line of the real program's table.
    fn overview(&self) -> String {
        let mut toolkits = Version::known_toolkits().rev();
        let cuda = toolkits.find(|toolkit| self.driver.meets(Driver::for_ptx(toolkit.ptx_isa()))).unwrap_or_default();
        let (driver, name) = (self.driver_version(), self.name());
        format!("| NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: {cuda}    |\n|   0  {name}    |\n")
    }

    /// Returns the CSV that answers `--query-gpu`, or `None` if any of its fields is not known.
    fn table(&self, fields: &[&str], has_header: bool) -> Option<String> {
        let values: Option<Vec<_>> = fields.iter().map(|field| self.value_of(field)).collect();
        let header = if has_header { fields.join(", ") + "\n" } else { String::new() };
        Some(format!("{header}{}\n", values?.join(", ")))
    }

    /// Returns the value of one field of `--query-gpu`, or `None` if it is not known.
    fn value_of(&self, field: &str) -> Option<String> {
        match field {
            "compute_cap" => Some(self.gpu.dotted()),
            "name" | "gpu_name" => Some(self.name()),
            "uuid" | "gpu_uuid" => Some(UUID.into()),
            "index" => Some("0".into()),
            "count" => Some("1".into()),
            "driver_version" => Some(self.driver_version()),
            _ => None,
        }
    }
}

fn items(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).collect()
}
