//! Reading what `nvcc --dryrun` says it would run.

use std::collections::{BTreeMap, BTreeSet};

/// nvcc prints the variables that it sets among its steps.
fn is_variable(line: &str) -> bool {
    line.split(' ').next().is_some_and(|first| first.contains('='))
}

/// Returns `sm_90` for fatbinary's argument `--image3=kind=elf,sm=90,file=k.cubin`.
fn image_name(argument: &str) -> Option<String> {
    let (kind, rest) = argument.split_once("kind=")?.1.split_once(",sm=")?;
    let prefix = match kind {
        "elf" => "sm",
        "nvvm" => "lto",
        _ => "compute",
    };
    Some(format!("{prefix}_{}", rest.split(',').next()?))
}

pub struct Steps(Vec<Vec<String>>);

impl Steps {
    pub fn parse(stderr: &str) -> Self {
        let lines = stderr.lines().filter_map(|line| line.strip_prefix("#$ ")).filter(|line| !is_variable(line));
        Self(lines.map(|line| line.split_whitespace().map(String::from).collect()).collect())
    }

    fn of(&self, tool: &'static str) -> impl Iterator<Item = &Vec<String>> {
        self.0.iter().filter(move |step| tool_of(step) == tool)
    }

    fn after(&self, tool: &'static str, prefix: &str) -> Vec<String> {
        let steps = self.of(tool).map(|step| step.join(" "));
        steps.filter_map(|step| Some(step.split_once(prefix)?.1.split([' ', '"']).next()?.to_owned())).collect()
    }

    /// The images of the fatbins made from sources.
    pub fn embedded(&self) -> BTreeSet<String> {
        let steps = self.of("fatbinary").filter(|step| !step.contains(&"-link".into()));
        steps.flatten().filter_map(|argument| image_name(argument)).collect()
    }

    pub fn compiled(&self) -> BTreeSet<String> {
        self.after("cicc", " -arch ").into_iter().collect()
    }

    pub fn assembled(&self) -> BTreeSet<String> {
        self.after("ptxas", "-arch=").into_iter().filter(|name| name.starts_with("sm_")).collect()
    }

    pub fn linked(&self) -> BTreeSet<String> {
        self.after("nvlink", "--arch=").into_iter().collect()
    }

    /// For each tool, its command lines without what follows from the targets.
    pub fn without_targets(&self) -> BTreeMap<String, BTreeSet<String>> {
        const TARGET_MARKS: [&str; 11] = [
            "__CUDA_ARCH",
            "compute_",
            "sm_",
            "lto_",
            "tmpxft_",
            "--image",
            "CUDA_DOUBLE_MATH",
            "__CUDA_NO_",
            "FATBINFILE",
            "REGISTERLINKBINARYFILE",
            "--register-link-binaries",
        ];
        // These come and go with the number of images, and with whether a step has any to write.
        const BY_COUNT: [&str; 6] =
            ["\"a_dlink.cubin\"", "-report-arch", "--gen_module_id_file", "-o", "--host-ccbin", "\"gcc\""];
        let mut tools: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for step in &self.0 {
            let kept = step.iter().filter(|word| {
                !BY_COUNT.contains(&word.as_str()) && !TARGET_MARKS.iter().any(|mark| word.contains(mark))
            });
            tools.entry(tool_of(step).to_owned()).or_default().insert(kept.cloned().collect::<Vec<_>>().join(" "));
        }
        tools
    }
}

fn tool_of(step: &[String]) -> &str {
    step.first().and_then(|program| program.trim_matches('"').rsplit('/').next()).unwrap_or_default()
}
