//! The `threads` setting: compiling the targets of one file side by side, on cores that nothing else wants.

use std::ffi::OsStr;
use std::time::Duration;

use crate::arch::{Built, Image, Images, Kind};
use crate::nvcc::APPEND_FLAGS;
use crate::os;
use crate::os::allowance;
use crate::os::cores::Cores;
use crate::os::supervise::Command;
use crate::plan::Plan;
use crate::settings::Threads;
use crate::shim::request::Call;

/// A parallel build starts its jobs together, and each must get a core before any takes a second. So a core counts as
/// idle only after this many looks.
const LOOKS: usize = 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);

/// The cores that a call may use. They are given back when this is dropped.
#[derive(Default)]
pub struct Share {
    threads: Option<usize>,
    _tokens: Vec<jobserver::Acquired>,
    _cores: Option<Cores>,
}

/// Returns the most threads that the build's own `--threads` allows. To nvcc, 0 means one for each core.
fn builds_limit(call: &Call) -> usize {
    let count = call.invocation.threads.and_then(|value| str::from_utf8(value).ok()?.parse().ok());
    count.filter(|&count| count > 0).unwrap_or(usize::MAX)
}

impl Share {
    /// Decides how many threads nvcc gets for this plan. With `threads=auto`, it claims idle cores for them.
    pub fn take(call: &Call, plan: &Plan) -> Self {
        let Some(setting) = call.threads() else { return Self::default() };
        let targets = match &plan.built {
            Built::Images(images) => {
                let virtual_architectures: Images = images.iter().map(|image| Image::ptx(image.from)).collect();
                virtual_architectures.len().max(images.of_kind(Kind::Sass).count())
            }
            Built::NvccDecides if call.invocation.request.symbolic.is_some() => allowance::core_count(),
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
        let environment = &call.context.environment;
        let Some(mut cores) = Cores::open(environment) else { return Self::default() };
        // With that option nvcc takes a token for each thread itself.
        let takes_tokens = ["--jobserver", "-jobserver"]
            .iter()
            .any(|name| call.invocation.arguments.has_word_starting(name.as_bytes()));
        let make = if takes_tokens { None } else { os::jobserver::connect(environment) };
        let mut held = cores.take(1);
        let mut tokens = Vec::new();
        if most_extra > 0 && stays_idle(&cores, make.as_ref()) {
            match make {
                None => held += cores.take(most_extra + 1 - held),
                // `make -j64` has more tokens than there are cores, so a thread needs one of each.
                Some(make) => {
                    tokens.extend(std::iter::from_fn(|| make.try_acquire().ok()?).take(most_extra));
                    held += cores.take(tokens.len());
                    tokens.truncate(held.saturating_sub(1));
                }
            }
        }
        Self { threads: if held > 1 { Some(held) } else { None }, _tokens: tokens, _cores: Some(cores) }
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

/// Returns true if a core stays idle for a while. It returns at once if none is, so that a busy build does not wait.
fn stays_idle(cores: &Cores, make: Option<&jobserver::Client>) -> bool {
    for _ in 0..LOOKS {
        let has_token = make.is_none_or(|make| make.available().is_ok_and(|tokens| tokens > 0));
        if !has_token || !cores.any_is_idle() {
            return false;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    true
}
