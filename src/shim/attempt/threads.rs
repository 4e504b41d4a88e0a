//! The `threads` setting: compiling the targets of one file side by side, on cores that nothing else wants.

use std::ffi::OsStr;

use crate::arch::{Built, Image, Images, Kind};
use crate::nvcc::APPEND_FLAGS;
use crate::os::supervise::Command;
use crate::os::usage;
use crate::plan::Plan;
use crate::schedule::{CoreShare, Jobserver};
use crate::settings::Threads;
use crate::shim::request::Call;

/// The cores that a call may use. They are given back when this is dropped.
#[derive(Default)]
pub struct Share {
    threads: Option<usize>,
    _cores: Option<CoreShare>,
}

/// Returns the most threads that the build's own `--threads` allows. To nvcc, 0 means one for each core.
fn builds_limit(call: &Call) -> usize {
    let count = call.invocation.threads.and_then(|value| str::from_utf8(value).ok()?.parse().ok());
    count.filter(|&count| count > 0).unwrap_or(usize::MAX)
}

impl Share {
    /// Decides how many threads nvcc gets for this plan. With `threads=auto`, it claims idle cores for them.
    pub fn take(call: &Call, plan: &Plan) -> Self {
        let Some(setting) = call.threads else { return Self::default() };
        let targets = match &plan.built {
            Built::Images(images) => {
                let virtual_architectures: Images = images.iter().map(|image| Image::ptx(image.from)).collect();
                virtual_architectures.len().max(images.of_kind(Kind::Sass).count())
            }
            Built::NvccDecides if call.invocation.request.symbolic.is_some() => usage::core_count(),
            Built::NvccDecides => 1,
        };
        match setting {
            Threads::Count(count) if targets > 1 => Self { threads: Some(count.into()), ..Self::default() },
            Threads::Count(_) => Self::default(),
            // nvcc prepares the host code beside the targets, in a thread of its own.
            Threads::Auto if targets > 1 => Self::of_idle_cores(targets.min(builds_limit(call) - 1), call),
            Threads::Auto => Self::of_idle_cores(0, call),
        }
    }

    /// Takes one core for the call, and up to `most_extra` idle ones.
    fn of_idle_cores(most_extra: usize, call: &Call) -> Self {
        let arguments = &call.invocation.arguments;
        let has_own_option = arguments.has_word_starting(b"--jobserver") || arguments.has_word_starting(b"-jobserver");
        let tokens = if has_own_option { Jobserver::UsedByNvcc } else { Jobserver::UsedByShim };
        let cores = CoreShare::take(most_extra, tokens, &call.context.environment);
        Self { threads: cores.as_ref().map(|cores| cores.count).filter(|&count| count > 1), _cores: cores }
    }

    /// Tells nvcc how many threads it has. It uses the variable, because ccache leaves that out of its key.
    pub fn grant(&self, command: &mut Command) {
        if let Some(count) = self.threads {
            append_flags(command, format!("--threads={count}").as_ref());
        }
    }
}

/// Adds to the flags that nvcc reads from its variable.
pub(super) fn append_flags(command: &mut Command, flags: &OsStr) {
    let earlier = command.environment.get(APPEND_FLAGS);
    let all = Vec::from_iter(earlier.into_iter().chain([flags])).join(OsStr::new(" "));
    command.environment.set(APPEND_FLAGS, all);
}
