//! The `threads` setting: compiling the targets of one file side by side, on cores that nothing else wants.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Call;
use crate::arch::{Built, Image, Images, Kind};
use crate::nvcc::APPEND_FLAGS;
use crate::os::Environment;
use crate::os::supervise::Command;
use crate::plan::Plan;
use crate::policy::Threads;

/// A parallel build starts its jobs together. Each must get a core of its own before any takes a second.
const GRACE: Duration = Duration::from_millis(100);

/// The cores that a call may use. They are given back when this is dropped.
#[derive(Default)]
pub struct Share {
    threads: Option<usize>,
    _tokens: Vec<jobserver::Acquired>,
    _slots: Vec<File>,
}

/// sccache runs nvcc's steps itself, and would put the option in its key.
fn setting(call: &Call) -> Option<Threads> {
    let (settings, invocation) = (&call.context.settings, &call.invocation);
    let threads = settings.threads?;
    let has_sccache = settings.launcher.first().is_some_and(|name| Path::new(name).ends_with("sccache"));
    let compiles = invocation.phase.makes_fatbin() && !invocation.sources.is_empty();
    (compiles && !invocation.chooses_threads && !has_sccache).then_some(threads)
}

/// A compile for one target holds its core too, so that others do not take it for idle.
pub fn must_be_held(call: &Call) -> bool {
    setting(call) == Some(Threads::Auto)
}

impl Share {
    pub fn take(call: &Call, plan: &Plan) -> Self {
        let Some(setting) = setting(call) else { return Self::default() };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let targets = match &plan.built {
            Built::Images(images) => {
                let virtual_architectures: Images = images.iter().map(|image| Image::ptx(image.from)).collect();
                virtual_architectures.len().max(images.of_kind(Kind::Sass).count())
            }
            Built::NvccDecides if call.invocation.request.symbolic.is_some() => cores,
            Built::NvccDecides => 1,
        };
        match setting {
            Threads::Count(count) => Self { threads: (targets > 1).then_some(count.into()), ..Self::default() },
            // nvcc prepares the host code beside the targets, in a thread of its own.
            Threads::Auto if targets > 1 => Self::of_idle_cores(targets + 1, cores, &call.context.environment),
            Threads::Auto => Self::of_idle_cores(1, cores, &call.context.environment),
        }
    }

    fn of_idle_cores(wanted: usize, cores: usize, environment: &Environment) -> Self {
        // SAFETY: the descriptors that make names were inherited, and are checked to be pipes.
        let make = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
        // `make -j64` has more tokens than there are cores, so a token needs a slot as well.
        let mut slots: Vec<_> = free_slots(cores, environment).take(1).collect();
        if wanted > 1 && free_slots(cores, environment).next().is_some() {
            std::thread::sleep(GRACE);
            slots.extend(free_slots(cores, environment).take(wanted - slots.len()));
        }
        let mut tokens = Vec::new();
        if let Some(make) = make {
            tokens.extend(std::iter::from_fn(|| make.try_acquire().ok()?).take(slots.len().saturating_sub(1)));
            slots.truncate(tokens.len() + 1);
        }
        Self { threads: Some(slots.len()).filter(|&count| count > 1), _tokens: tokens, _slots: slots }
    }

    /// Through the variable, which ccache leaves out of its key.
    pub fn grant(&self, command: &mut Command) {
        if let Some(count) = self.threads {
            command.environment.set(APPEND_FLAGS, format!("--threads={count}"));
        }
    }
}

/// One locked file for each core, which the shims of one user on one machine share. A lock ends with its process.
fn free_slots(cores: usize, environment: &Environment) -> impl Iterator<Item = File> {
    let user = nix::unistd::geteuid().as_raw();
    let runtime = environment.get("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|directory| directory.is_dir());
    let directory = runtime.unwrap_or("/tmp".into()).join(format!("nvcc-shim-cores-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&directory);
    let is_own = directory.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user);
    // Jobs that a scheduler has bound to other cores do not compete.
    let allowed = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)).unwrap_or_default();
    let numbers = (0..nix::sched::CpuSet::count()).filter(move |&number| is_own && allowed.is_set(number) == Ok(true));
    let files = numbers.take(cores).filter_map(move |number| File::create(directory.join(number.to_string())).ok());
    files.filter(|file| file.try_lock().is_ok())
}
