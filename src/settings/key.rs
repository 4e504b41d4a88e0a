//! The table of settings. The options, the variables, the file's keys, `doctor` and the seal are all made from it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::value::Value;
use super::{Choice, Mode, Settings};
use crate::toolkit::{ANY, AUTO};

pub(super) const VARIABLE_PREFIX: &str = "NVCC_SHIM_";

/// One setting.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// The TOML key. The option is the same with two dashes in front.
    pub name: &'static str,
    pub value_name: &'static str,
    /// Its first paragraph is for `-h`, and all of it for `--help`.
    pub help: &'static str,
    set: fn(&mut Settings, Value) -> Result<(), String>,
    /// Returns the value as text that `set` can read back.
    get: fn(&Settings) -> Option<OsString>,
}

impl Key {
    pub const ALL: &[Self] = &[
        Self::CAPABILITIES,
        Self::PTX,
        Self::ON_CONFLICT,
        Self {
            name: "repair",
            value_name: "on|off",
            help: "Compile a file again if a new target or a newer tool breaks it\n\n\
                   The GPU then gets the code that it would have run without the shim. If other files must agree with \
                   this one, the compile stops instead. Under run, an old source that fails also gets its known remedy. \
                   The default is on for run and install.",
            set: |settings, value| value.switch().map(|switch| settings.repair = Some(switch)),
            get: |settings| settings.repair.map(text),
        },
        Self {
            name: "show-gpus",
            value_name: "on|off",
            help: "Let a build that looks for GPUs find yours\n\n\
                   This answers configure probes and nvidia-smi, and sets variables such as FORCE_CUDA. \
                   The default is on for run, and off for install.",
            set: |settings, value| value.switch().map(|switch| settings.show_gpus = Some(switch)),
            get: |settings| settings.show_gpus.map(text),
        },
        Self::NVCC,
        Self::LIBRARIES,
        Self {
            name: "intercept",
            value_name: "on|off",
            help: "Also catch an nvcc called by its own path\n\n\
                   This uses LD_PRELOAD. The default is on for run, and off for install.",
            set: |settings, value| value.switch().map(|switch| settings.intercept = Some(switch)),
            get: |settings| settings.intercept.map(text),
        },
        Self {
            name: "cuda-version",
            value_name: "VERSION",
            help: "Refuse any other toolkit, such as 12 or 12.9",
            set: |settings, value| value.parse().map(|pin| settings.cuda_version = Some(pin)),
            get: |settings| settings.cuda_version.map(text),
        },
        Self::MIN_DRIVER,
        Self {
            name: "cudart",
            value_name: "KIND",
            help: "The default for -cudart: static, shared or none",
            set: |settings, value| value.one_of(&["static", "shared", "none"]).map(|kind| settings.cudart = Some(kind)),
            get: |settings| settings.cudart.map(text),
        },
        Self::HOST_COMPILER,
        Self::THREADS,
        Self::LAUNCHER,
        Self::JOURNAL,
    ];

    /// The short option for [`Self::CAPABILITIES`]. It is no key and no variable.
    pub const GPUS_OPTION: &str = "gpus";

    pub const CAPABILITIES: Self = Self {
        name: "cuda-compute-capabilities",
        value_name: "LIST",
        help: "The GPUs to build SASS for, such as 8.0,9.0\n\n\
               SASS is machine code. 9.0a and 10.0f unlock a GPU's or a family's own instructions, 9.0+PTX adds \
               PTX, and native is every visible GPU. Unset, the build keeps its own.",
        set: |settings, value| value.parse().map(|list| settings.general.capabilities = Some(list)),
        get: |settings| settings.general.capabilities.as_ref().map(|list| list.as_setting().into()),
    };
    pub const PTX: Self = Self {
        name: "cuda-ptx-architectures",
        value_name: "LIST",
        help: "The PTX to add: a list, highest or none\n\n\
               The driver can compile PTX for later GPUs. The default is none, or highest with native.",
        set: |settings, value| value.parse().map(|list| settings.general.ptx = Some(list)),
        get: |settings| settings.general.ptx.as_ref().map(text),
    };
    pub const ON_CONFLICT: Self = Self {
        name: "on-conflict",
        value_name: "MODE",
        // A man page joins the lines that are not indented.
        help: "If the build names other targets [default: replace]

  replace  yours, keeping those such as 9.0a that kernels may need
  inherit  the same, compiled with the __CUDA_ARCH__ that the build chose
  narrow   replace, without those below the build's lowest
  merge    yours and the build's
  keep     the build's; yours if it names none
  try      replace, without the GPUs for which a file does not compile
  error    fail if the build names a target that is not yours
  force    exactly yours, even if that loses code",
        set: |settings, value| value.one_of(&Mode::ALL).map(|mode| settings.general.mode = Some(mode)),
        get: |settings| settings.general.mode.map(text),
    };
    pub const NVCC: Self = Self {
        name: "nvcc",
        value_name: "PATH",
        help: "The real compiler, or auto, or any\n\n\
               auto takes the first toolkit that fits your GPUs and your PyTorch, and fetches one if need be. With any, \
               the build keeps whichever it calls. The default is the first on PATH, then under CUDA_HOME, CUDA_PATH, \
               /usr/local/cuda and /opt/cuda, then the Python environment's.",
        set: |settings, value| value.program().map(|path| settings.nvcc = Some(path)),
        get: |settings| settings.nvcc.clone(),
    };
    pub const LIBRARIES: Self = Self {
        name: "libraries",
        value_name: "LIST",
        help: "What to fetch if the toolkit lacks it\n\n\
               standard is what NVIDIA's installer has, about 1.4 GB, and the default under --nvcc=auto. Also none, or \
               a list such as standard,cudnn,nccl or cublas,curand_static.",
        set: |settings, value| value.parse().map(|list| settings.libraries = Some(list)),
        get: |settings| settings.libraries.as_ref().map(text),
    };
    pub const MIN_DRIVER: Self = Self {
        name: "min-driver",
        value_name: "VERSION",
        help: "The oldest driver that must run the code",
        set: |settings, value| value.parse().map(|driver| settings.min_driver = Some(driver)),
        get: |settings| settings.min_driver.map(text),
    };
    const HOST_COMPILER: Self = Self {
        name: "host-compiler",
        value_name: "PATH",
        help: "The host compiler for nvcc\n\nIt also replaces a -ccbin of the build's that nvcc refuses.",
        set: |settings, value| value.program().map(|path| settings.host_compiler = Some(path)),
        get: |settings| settings.host_compiler.clone(),
    };
    pub const THREADS: Self = Self {
        name: "threads",
        value_name: "N|auto",
        help: "Compile a file's targets in parallel\n\n\
               auto uses only idle cores, and lowers a build's own --threads. It also makes compiles wait for memory, \
               so that no -j is too high.",
        set: |settings, value| value.parse().map(|threads| settings.threads = Some(threads)),
        get: |settings| settings.threads.map(text),
    };
    pub const LAUNCHER: Self = Self {
        name: "launcher",
        value_name: "COMMAND",
        help: "A cache to run behind the shim, such as ccache",
        set: |settings, value| value.command().map(|words| settings.launcher = words),
        get: |settings| {
            let line = shlex::bytes::try_join(settings.launcher.iter().map(|word| word.as_bytes())).ok()?;
            if line.is_empty() { None } else { Some(OsString::from_vec(line)) }
        },
    };
    pub const JOURNAL: Self = Self {
        name: "journal",
        value_name: "FILE",
        help: "A log of each call, for report and verify",
        set: |settings, value| value.path().map(|path| settings.journal = Some(path)),
        get: |settings| settings.journal.clone(),
    };

    /// The settings that a `[[rule]]` can hold. They make up a [`Choice`].
    pub const PER_FILE: [Self; 3] = [Self::CAPABILITIES, Self::PTX, Self::ON_CONFLICT];

    /// Returns true if this value would name a program to run or a file to write.
    pub(super) fn names_a_path(self, value: &OsStr) -> bool {
        if self == Self::NVCC {
            return value != AUTO && value != ANY;
        }
        [Self::HOST_COMPILER, Self::LAUNCHER, Self::JOURNAL].contains(&self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|key| key.name == name)
    }

    pub fn variable(self) -> String {
        VARIABLE_PREFIX.chars().chain(self.variable_tail().map(char::from)).collect()
    }

    pub(super) fn variable_tail(self) -> impl Iterator<Item = u8> {
        self.name.bytes().map(|byte| if byte == b'-' { b'_' } else { byte.to_ascii_uppercase() })
    }

    /// Reads the setting into `settings`. A relative path starts at `base`.
    pub fn set(self, settings: &mut Settings, text: &OsStr, base: &Path) -> Result<(), String> {
        (self.set)(settings, Value { text, base })
    }

    /// Returns the setting as a user would write it, or `None` if it is unset.
    pub fn get(self, settings: &Settings) -> Option<OsString> {
        (self.get)(settings)
    }

    /// Reads the setting into a rule's choice.
    pub fn set_in(self, choice: &mut Choice, text: &OsStr) -> Result<(), String> {
        if !Self::PER_FILE.contains(&self) {
            return Err("this setting cannot differ between files; move it above the first [[rule]]".into());
        }
        let mut settings = Settings { general: std::mem::take(choice), ..Settings::default() };
        let result = self.set(&mut settings, text, Path::new(""));
        *choice = settings.general;
        result
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

fn text(value: impl ToString) -> OsString {
    value.to_string().into()
}
