//! One call, read and ready to be planned. The shim and `explain` both come through here.

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Context, ShimError, link_inputs};
use crate::nvcc::{self, APPEND_FLAGS, Invocation, PREPEND_FLAGS, Phase};
use crate::os::{self, Environment, ExecError, Word, as_path, os_word, word};
use crate::plan::{self, Attempt, Facts, LinkInput, Plan, Stop};
use crate::policy::{Choice, Mode, Policy, absolute};
use crate::toolkit;

pub struct Call<'a> {
    pub context: &'a Context,
    pub invocation: Invocation,
    pub policy: Option<Policy>,
    /// The index of the rule that applies.
    pub rule: Option<usize>,
    link_inputs: Vec<LinkInput>,
    additions: Vec<Word>,
    warnings: Vec<String>,
    directory: OnceCell<PathBuf>,
}

impl<'a> Call<'a> {
    pub fn read(context: &'a Context, arguments: Vec<Word>) -> Result<Self, ShimError> {
        let invocation =
            nvcc::read(arguments, &context.environment, &|| context.nvcc.version(&context.environment).ok())?;
        let mut call = Self {
            context,
            invocation,
            policy: None,
            rule: None,
            link_inputs: Vec::new(),
            additions: Vec::new(),
            warnings: Vec::new(),
            directory: OnceCell::new(),
        };
        call.choose_policy()?;
        if call.invocation.phase != Phase::Information {
            call.additions = additions(context, &call.invocation);
            call.warnings.extend(context.warnings.iter().cloned());
        }
        if call.policy.is_some() && call.invocation.is_device_link() {
            call.link_inputs = link_inputs::read(&call.invocation, &mut call.warnings);
        }
        Ok(call)
    }

    /// A path of the call, as rules and the journal see it.
    pub(super) fn absolute(&self, path: &[u8]) -> PathBuf {
        let directory = if path.starts_with(b"/") {
            as_path(b"/")
        } else {
            self.directory.get_or_init(|| std::env::current_dir().unwrap_or_default())
        };
        absolute(directory, as_path(path))
    }

    fn choose_policy(&mut self) -> Result<(), ShimError> {
        let settings = &self.context.settings;
        let mut choice = settings.general.clone();
        if !settings.rules.is_empty() {
            let rules: Vec<_> =
                self.invocation.subjects().into_iter().map(|file| settings.rule_for(&self.absolute(file))).collect();
            self.rule = rules.iter().flatten().copied().min();
            if let Some(index) = self.rule {
                tracing::debug!("rule {} applies", index + 1);
                choice = settings.rules[index].choice.over(&choice);
                if rules.iter().any(|&rule| rule != self.rule) && self.invocation.makes_device_code() {
                    self.warnings.push(format!("{} all get rule {}, which only some of them match: one call has one list of targets; compile them apart", self.invocation.name(), index + 1));
                }
            }
        }
        let mut own = Choice::from_options(self.invocation.capabilities, self.invocation.ptx_architectures)?;
        if own.has_lists() {
            if let Some(list) = own.capabilities.as_mut().filter(|list| list.native) {
                list.add(&toolkit::visible_gpus(Some(&self.context.nvcc.path))?);
            }
            choice = Choice { mode: choice.mode, ..own };
        }
        self.policy = choice.policy().filter(|_| self.invocation.phase != Phase::Information);
        Ok(())
    }

    pub fn plan(&self, attempt: Attempt) -> Result<Plan, ShimError> {
        let facts = Facts { release: None, link_inputs: &self.link_inputs, additions: &self.additions, attempt };
        let plan = match plan::plan(&self.invocation, self.policy.as_ref(), facts) {
            Err(Stop::NeedsRelease) => {
                let release = Some(self.context.nvcc.release(&self.context.environment)?);
                plan::plan(&self.invocation, self.policy.as_ref(), Facts { release, ..facts })
            }
            planned => planned,
        }?;
        if tracing::enabled!(tracing::Level::DEBUG) {
            for fate in plan::fates(&self.invocation, &plan) {
                tracing::debug!("{} {}, from {}: {}", fate.action, fate.target, fate.from, fate.why);
            }
        }
        Ok(plan)
    }

    pub fn is_retried(&self) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.mode == Mode::Try) && self.invocation.is_repeatable()
    }

    /// The lines for standard error. A rule that leaves its files to the build has said all there is to say.
    pub fn warnings(&self, plan: &Plan) -> Vec<String> {
        let rule_mode = self.rule.and_then(|index| self.context.settings.rules[index].choice.mode);
        let exception = plan.warning.iter().filter(|_| !rule_mode.is_some_and(Mode::defers_to_build));
        self.warnings.iter().chain(exception).chain(&plan.link_warnings).cloned().collect()
    }

    pub fn command(&self, arguments: Vec<Word>) -> Result<Command, ShimError> {
        let mut command = Command::direct(self.context, arguments);
        if self.invocation.phase == Phase::Information {
            return Ok(command);
        }
        command.environment.unset(PREPEND_FLAGS);
        command.environment.unset(APPEND_FLAGS);
        if let Some((name, options)) = self.context.settings.launcher.split_first() {
            let launcher = which::which(name).map_err(|_| ShimError::NoLauncher(name.into()))?;
            command.argv.splice(..0, [os_word(launcher)].into_iter().chain(options.iter().map(os_word)));
            command.environment.set("CCACHE_DEPEND", "1");
        }
        Ok(command)
    }
}

/// The settings' defaults where the build is silent, and the header that ties a dependency file to the seal.
fn additions(context: &Context, call: &Invocation) -> Vec<Word> {
    let settings = &context.settings;
    let cudart = settings.cudart.as_ref().filter(|_| !call.chooses_cudart).map(|kind| word(format!("-cudart={kind}")));
    let host_compiler = settings
        .host_compiler
        .as_ref()
        .filter(|_| !call.chooses_host_compiler && context.environment.get("NVCC_CCBIN").is_none());
    let header =
        (call.writes_dependencies && !call.sources.is_empty()).then(|| context.policy_header_option()).flatten();
    cudart
        .into_iter()
        .chain(host_compiler.into_iter().flat_map(|path| [c"-ccbin", word(path.as_bytes())]))
        .chain(header)
        .collect()
}

/// What the process becomes.
pub struct Command {
    pub argv: Vec<Word>,
    pub environment: Environment,
}

impl Command {
    pub fn direct(context: &Context, mut argv: Vec<Word>) -> Self {
        let mut environment = context.environment.clone();
        context.nvcc.mark_visited(&mut environment);
        argv.insert(0, os_word(&context.nvcc.path));
        Self { argv, environment }
    }

    pub fn exec(&self) -> ExecError {
        tracing::debug!("running {self}");
        os::exec(self.argv[0], &self.argv, &self.environment)
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&os::joined(self.argv.iter().map(|word| os::for_shell(word.to_bytes())), " "))
    }
}
