//! Seeded nvcc calls: a policy, a phase, targets in any spelling and other words, spread over argv, variables and files.

use fastrand::Rng;

use crate::support::{Run, Sandbox};

/// An option with its value, or an input. Its words stay together.
pub type Group = Vec<String>;

#[derive(Clone, Debug)]
pub struct Case {
    pub capabilities: String,
    pub ptx: String,
    pub mode: &'static str,
    pub phase: &'static str,
    /// In order, each with whether it names targets.
    pub groups: Vec<(Group, bool)>,
}

/// The same call as nvcc is given it.
#[derive(Debug, Default)]
pub struct Spread {
    pub variables: Vec<(&'static str, String)>,
    pub arguments: Vec<String>,
    pub files: Vec<(String, String)>,
}

const PHASES: &[&str] = &[
    "-c k.cu",
    "-c k.cu",
    "--compile k.cu -MD -MF k.d",
    "-dc k.cu",
    "-dw k.cu",
    "-c -rdc=true k.cu",
    "-c -x cu h.cpp",
    "-c h.cpp",
    "-lib k.cu",
    "-cuda k.cu",
    "-E k.cu",
    "-M k.cu",
    "-MM -c k.cu",
    "-ptx k.cu",
    "-ptx -cubin k.cu",
    "-cubin k.cu",
    "-c -cubin k.cu",
    "-optix-ir k.cu",
    "-fatbin k.cu",
    "k.cu",
    "-run k.cu",
    "-rdc true k.cu a.o",
    "a.o",
    "-shared a.o h.cpp",
    "-dlink a.o",
    "-dlink k.cu",
    "-dlink -cubin a.o",
    "-dlink -fatbin a.o",
    "-dc -dlto k.cu",
    "-c -lto k.cu",
    "-dw -dlto k.cu",
    "-E -dlto k.cu",
    "-M -dlto k.cu",
    "-dlto k.cu",
    "-dlink -dlto a.o",
    "-dlto a.o",
    "-c -dlto h.cpp",
    "-lib -dlto k.cu",
    "-fatbin p.ptx",
    "-dc p.ptx",
    "-cubin p.ptx",
    "-fatbin c.cubin",
    "-dlink c.cubin",
    "-c conftest.cu",
];
const NEWER_PHASES: &[&str] = &["-ltoir -dlto k.cu"];
const TILE_PHASES: &[&str] = &["-enable-tile -std=c++20 -tilebc k.cu", "-enable-tile -std=c++20 -tilecubin k.cu"];

const OTHERS: &[&[&str]] = &[
    &["-O2"],
    &["-O", "3"],
    &["-g"],
    &["-lineinfo"],
    &["-w"],
    &["-DA=1"],
    &["-D", "B=two words"],
    &["-DC=x,D=y"],
    &["-DE=[1]"],
    &["-D", "F=-arch"],
    &["-UG"],
    &["-Iinc"],
    &["-I", "-gencode"],
    &["--include-path=-arch"],
    &["-isystem", "sys dir"],
    &["-Xcompiler", "-arch=foo"],
    &["-Xcompiler=-fPIC,-Wall"],
    &["--compiler-options", "-code"],
    &["-Xptxas", "-v"],
    &["-Xnvlink", "-arch"],
    &["-Xlinker", "-dlto"],
    &["-Xcudafe", "-E"],
    &["--run-args", "-arch=x"],
    &["-lm"],
    &["-L", "-ptx"],
    &["-use_fast_math"],
    &["--expt-relaxed-constexpr"],
    &["-maxrregcount", "64"],
    &["-cudart", "static"],
    &["-MT", "-optf"],
    &["-include", "-cubin"],
    &["-forward-unknown-to-host-compiler", "-march=native"],
    &["-hls"],
    &["-m64"],
];
const FAULTS: &[&[&str]] = &[
    &["--no-such-option"],
    &["--arch=sm_80"],
    &["-gencode", "-DFOO"],
    &["-code", "x.cu"],
    &["unknown.kind"],
    &["-rdc=maybe"],
    &["-dlto=true"],
    &["-optf", "absent.rsp"],
    &["@a.rsp"],
];

fn owned(words: &[&str]) -> Group {
    words.iter().map(|&word| word.into()).collect()
}

/// The targets that a toolkit builds, and two that it does not.
pub fn targets_of(toolkit: &str) -> (&'static [&'static str], [&'static str; 2]) {
    match toolkit {
        "13" => (
            &["75", "80", "86", "89", "90", "90a", "100", "100a", "100f", "103", "103a", "103f", "120", "120f"],
            ["52", "999"],
        ),
        "12.9" => (
            &["60", "70", "75", "80", "86", "90", "90a", "100", "100a", "100f", "101", "103", "103f", "120a"],
            ["35", "110"],
        ),
        _ => (&["52", "70", "75", "80", "86", "89", "90", "90a"], ["35", "100"]),
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// One option and its value, in any of nvcc's spellings.
pub fn spelled(rng: &mut Rng, names: [&str; 2], value: String) -> Group {
    let name = pick(rng, &names);
    if rng.bool() { vec![name.into(), value] } else { vec![format!("{name}={value}")] }
}

pub fn gencode(rng: &mut Rng, arch: &str, codes: &str) -> Group {
    let code = if codes.contains(',') { format!("code=[{codes}]") } else { format!("code={codes}") };
    let value = match rng.usize(..6) {
        0 => format!("{code},arch=compute_{arch}"),
        1 => format!("arch=compute_{arch},{code},"),
        _ => format!("arch=compute_{arch},{code}"),
    };
    spelled(rng, ["-gencode", "--generate-code"], value)
}

fn target_group(rng: &mut Rng, toolkit: &str, relocatable: bool) -> Group {
    const ARCH: [&str; 2] = ["-arch", "--gpu-architecture"];
    let (good, bad) = targets_of(toolkit);
    let index = rng.usize(..good.len());
    let (target, later) =
        (if rng.usize(..20) == 0 { pick(rng, &bad) } else { good[index] }, good[rng.usize(index..good.len())]);
    match rng.usize(..24) {
        0..=4 => spelled(rng, ARCH, format!("sm_{target}")),
        5 => spelled(rng, ARCH, format!("compute_{target}")),
        6 => {
            let value = pick(rng, &["native", "all", "all-major", "compute_none", "sm_80,sm_90"]);
            spelled(rng, ARCH, value.into())
        }
        7 => [
            spelled(rng, ARCH, format!("compute_{target}")),
            spelled(rng, ["-code", "--gpu-code"], format!("sm_{target},compute_{target}")),
        ]
        .concat(),
        8..=10 => gencode(rng, target, &format!("sm_{target},compute_{target}")),
        11 => gencode(rng, target, &format!("compute_{target}")),
        12 | 13 => gencode(rng, target, &format!("sm_{later}")),
        14 | 15 if relocatable => gencode(rng, target, &format!("lto_{target},compute_{target}")),
        16 if relocatable => spelled(rng, ARCH, format!("lto_{target}")),
        _ => gencode(rng, target, &format!("sm_{target}")),
    }
}

impl Case {
    pub fn new(rng: &mut Rng, toolkit: &str) -> Self {
        let extra = match toolkit {
            "13" => [NEWER_PHASES, TILE_PHASES].concat(),
            "12.9" => NEWER_PHASES.into(),
            _ => Vec::new(),
        };
        let phase = pick(rng, &[PHASES, &extra].concat());
        // Tile code starts at 8.0, and a policy below that is not the shim's to repair.
        let good: Vec<_> =
            targets_of(toolkit).0.iter().copied().filter(|&target| target != "75" || !phase.contains("tile")).collect();
        let mut list = |most| (0..rng.usize(1..=most)).map(|_| pick(rng, &good)).collect::<Vec<_>>().join(",");
        let (capabilities, ptx_targets) = (list(3), list(2));
        let ptx = pick(rng, &["", "none", "highest", "highest", &ptx_targets]).to_owned();
        let capabilities = if rng.usize(..10) == 0 && !phase.contains("tile") { String::new() } else { capabilities };
        let mode = pick(rng, &["replace", "replace", "replace", "narrow", "merge", "keep", "try", "error", "force"]);

        let mut groups: Vec<(Group, bool)> = vec![(owned(&["--dryrun"]), false)];
        for word in phase.split(' ') {
            match groups.last_mut().filter(|(group, _)| ["-MF", "-x", "-rdc"].iter().any(|option| group == &[*option]))
            {
                Some((group, _)) => group.push(word.into()),
                None => groups.push((vec![word.into()], false)),
            }
        }
        groups.extend((0..rng.usize(..6)).map(|_| (owned(pick(rng, OTHERS)), false)));
        let relocatable = phase.starts_with("-dc k") || phase.contains("-rdc=true");
        groups.extend((0..pick(rng, &[0, 1, 1, 1, 2, 2, 3])).map(|_| (target_group(rng, toolkit, relocatable), true)));
        if rng.usize(..12) == 0 {
            groups.push((owned(pick(rng, FAULTS)), false));
        }
        rng.shuffle(&mut groups);
        Self { capabilities, ptx, mode, phase, groups }
    }

    pub fn with_settings(&self, run: Run) -> Run {
        run.setting("CUDA_COMPUTE_CAPABILITIES", &self.capabilities)
            .setting("CUDA_PTX_ARCHITECTURES", &self.ptx)
            .setting("ON_CONFLICT", self.mode)
    }

    /// The same call with one good target, in as many words as before, so that it spreads alike.
    pub fn with_good_target(&self) -> Self {
        let harmless = |group: &Group| vec!["-arch=sm_80".to_owned(); group.len()];
        let groups = self
            .groups
            .iter()
            .map(|(group, is_target)| (if *is_target { harmless(group) } else { group.clone() }, *is_target));
        Self { groups: groups.collect(), ..self.clone() }
    }

    pub fn other_words(&self) -> Vec<String> {
        self.groups.iter().filter(|(_, is_target)| !is_target).flat_map(|(group, _)| group.clone()).collect()
    }

    /// Moves runs of groups into options files, and the ends of the line into the variables.
    pub fn spread(&self, rng: &mut Rng) -> Spread {
        let mut spread = Spread::default();
        let mut groups: Vec<Group> = self.groups.iter().map(|(group, _)| group.clone()).collect();
        for number in 0..pick(rng, &[0, 0, 1, 2, 3]) {
            let start = rng.usize(..groups.len());
            let (end, name) = (rng.usize(start..=groups.len()), format!("{number}.rsp"));
            let option = spelled(rng, ["-optf", "--options-file"], name.clone());
            let words: Vec<_> = groups.splice(start..end, [option]).flatten().collect();
            let text = words.iter().map(|word| in_file(rng, word) + pick(rng, &[" ", "\n", "\r\n", "\t "])).collect();
            spread.files.push((name, text));
        }
        spread.arguments = groups.concat();
        let in_variable =
            |words: Vec<String>| words.iter().map(|word| word.replace(' ', "\" \"")).collect::<Vec<_>>().join(" ");
        if rng.usize(..3) == 0 {
            let count = rng.usize(..=spread.arguments.len().min(4));
            spread.variables.push(("NVCC_PREPEND_FLAGS", in_variable(spread.arguments.drain(..count).collect())));
        }
        if rng.usize(..3) == 0 {
            let start = spread.arguments.len() - rng.usize(..=spread.arguments.len().min(4));
            spread.variables.push(("NVCC_APPEND_FLAGS", in_variable(spread.arguments.split_off(start))));
        }
        spread
    }
}

fn in_file(rng: &mut Rng, word: &str) -> String {
    match rng.usize(..3) {
        0 => format!("\"{word}\""),
        _ => word.replace(' ', "\\ "),
    }
}

impl Spread {
    pub fn write_files(&self, sandbox: &Sandbox) {
        self.files.iter().for_each(|(name, text)| sandbox.write(name, text));
    }

    pub fn given_to(&self, run: Run) -> Run {
        run.envs(self.variables.clone()).args(&self.arguments)
    }
}
