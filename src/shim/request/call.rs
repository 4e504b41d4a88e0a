//! One call, read and ready to be planned. The shim and `explain` both come through here.

use std::cell::OnceCell;
use std::env::split_paths;
use std::path::{Path, PathBuf};

use super::context::Route;
use super::{Context, ShimError, additions, link_inputs, probes};
use crate::arch::{Image, Images, Release, Target};
use crate::causes::Messages;
use crate::journal::IfMissing;
use crate::mend::{self, FailedCall, Mending};
use crate::nvcc::{self, APPEND_FLAGS, Invocation, PREPEND_FLAGS, Phase};
use crate::os::supervise::Command;
use crate::os::{Bytes, Environment, Word, as_path, os_word, variables, word};
use crate::plan::{self, BuildTargets, Facts, LinkInput, Plan, Step, Stop};
use crate::schedule::Ledger;
use crate::settings::{Choice, Mode, Policy, Threads, absolute, torch};
use crate::store::shim_directory::PROBE_HEADER;
use crate::toolkit;

pub struct Call<'a> {
    pub context: &'a Context,
    pub invocation: Invocation,
    pub policy: Option<Policy>,
    /// The index of the rule that applies.
    pub rule: Option<usize>,
    pub link_inputs: Vec<LinkInput>,
    /// The targets of the policy that an intercepted nvcc cannot build.
    pub lacking: Vec<Target>,
    /// The words that go in front of the call's own, and behind them.
    additions: Vec<Word>,
    last_additions: Vec<Word>,
    pub mending: Mending,
    /// This is set if the call is a probe that is shown the policy's GPUs.
    pub probe_queries: Option<probes::QueriedGpus>,
    /// What the user had in `TORCH_CUDA_ARCH_LIST`, if the call requests only what `run` put there.
    users_list: OnceCell<Option<Images>>,
    /// The `threads` setting, if it applies to this call.
    pub threads: Option<Threads>,
    pub warnings: Vec<String>,
    directory: OnceCell<PathBuf>,
}

impl<'a> Call<'a> {
    /// Reads nvcc's arguments, and adds what planning needs: the policy for these files, the shim's own options, and a
    /// link's inputs.
    pub fn read(context: &'a Context, arguments: Vec<Word>) -> Result<Self, ShimError> {
        let invocation =
            nvcc::read(arguments, &context.environment, &|| context.nvcc.version(&context.environment).ok())?;
        let mut call = Self {
            context,
            invocation,
            policy: None,
            rule: None,
            link_inputs: Vec::new(),
            lacking: Vec::new(),
            additions: Vec::new(),
            last_additions: Vec::new(),
            mending: Mending::default(),
            probe_queries: None,
            users_list: OnceCell::new(),
            threads: None,
            warnings: Vec::new(),
            directory: OnceCell::new(),
        };
        if call.invocation.phase.makes_code() {
            let directory = call.directory();
            call.invocation.in_cmake_scratch = directory.ends_with("CMakeFiles/CMakeTmp")
                || directory.parent().is_some_and(|parent| parent.ends_with("CMakeFiles/CMakeScratch"));
        }
        call.choose_policy()?;
        call.threads = call.threads_that_apply();
        if call.threads == Some(Threads::Auto) {
            call.invocation.arguments.take_over_threads();
        }
        if call.invocation.phase != Phase::Information {
            call.additions = additions::in_front(context, &mut call.invocation);
            call.last_additions = additions::behind(context, &call.invocation);
            call.show_gpus_to_a_probe();
            call.warnings.extend(context.warnings.iter().cloned());
        }
        if call.policy.is_some() && call.invocation.links() && !call.invocation.skips_device_link {
            call.link_inputs = link_inputs::read(&call.invocation, &context.environment, &mut call.warnings);
        }
        Ok(call)
    }

    /// Adds the header that shows the policy's GPUs to a build's small program that looks for one.
    fn show_gpus_to_a_probe(&mut self) {
        if !self.context.settings.shown_gpus().is_empty()
            && let Some(asks) = probes::asks_for_gpus(&self.invocation)
            && let Some(option) = self.context.include_option(PROBE_HEADER)
        {
            self.additions.push(option);
            self.probe_queries = Some(asks);
        }
    }

    /// Returns a path of the call as rules and the journal see it.
    pub fn absolute(&self, path: &[u8]) -> PathBuf {
        absolute(self.directory(), as_path(path))
    }

    fn directory(&self) -> &Path {
        self.directory.get_or_init(|| std::env::current_dir().unwrap_or_default())
    }

    /// Sets the call's policy: the general one, under the first rule that matches, unless the call's own options name
    /// targets.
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
                    self.warnings.push(format!(
                        "{} all get rule {}, which only some of them match. Compile them in separate calls.",
                        self.invocation.name(),
                        index + 1
                    ));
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
        if self.invocation.phase != Phase::Information {
            self.policy = choice.policy();
        }
        if self.context.route == Route::InterceptedOther
            && let Some(policy) = &mut self.policy
        {
            self.lacking = policy.fit_to(self.context.nvcc.release(&self.context.environment)?);
        }
        Ok(())
    }

    /// Plans the call with the repairs and fallback of `step`. The toolkit is asked for its targets only if the plan
    /// needs them.
    pub fn plan(&self, step: &Step) -> Result<Plan, ShimError> {
        let users_list = if self.mode() == Some(Mode::Inherit) { self.users_list() } else { None };
        let (in_front, behind) = self.all_additions();
        let facts = Facts {
            release: None,
            link_inputs: &self.link_inputs,
            additions: &in_front,
            fallback: step.fallback,
            repairs: &step.repairs,
            left_out: &step.left_out,
            users_list,
            shows_gpus: !self.context.settings.shown_gpus().is_empty(),
        };
        let mut plan = match plan::plan(&self.invocation, self.policy.as_ref(), facts) {
            Err(Stop::NeedsRelease) => {
                let release = Some(self.release()?);
                plan::plan(&self.invocation, self.policy.as_ref(), Facts { release, ..facts })
            }
            planned => planned,
        }?;
        plan.arguments.extend(behind);
        self.mending.replace_inputs(&mut plan.arguments);
        if tracing::enabled!(tracing::Level::DEBUG) {
            for decision in plan::target_decisions(&self.invocation, &plan) {
                tracing::debug!("{} {}, from {}: {}", decision.action, decision.target, decision.from, decision.why);
            }
        }
        Ok(plan)
    }

    /// Returns the words that go in front of the call's own, and those that go behind.
    fn all_additions(&self) -> (Vec<Word>, Vec<Word>) {
        let (in_front, behind) = additions::for_mending(&self.mending, &self.invocation);
        ([&self.additions, &in_front[..]].concat(), [&self.last_additions, &behind[..]].concat())
    }

    /// Returns true if the call is tried again after an error that has a remedy. A probe must get the true answer.
    pub fn may_be_mended(&self) -> bool {
        let (settings, invocation) = (&self.context.settings, &self.invocation);
        let is_probe = invocation.configures() || invocation.output == Some(b"/dev/null");
        let compiles = invocation.phase != Phase::Information && !invocation.is_dry_run && invocation.is_repeatable();
        // Only `run` always settles interception, which spares most other calls the last question.
        compiles && !is_probe && settings.repairs() && settings.intercept.is_some() && mend::is_made_by_run()
    }

    /// Returns the mending for another try, if nvcc's errors with this plan call for a new remedy.
    pub fn mending_after(&self, plan: &Plan, errors: &[u8]) -> Option<Mending> {
        if !self.may_be_mended() {
            return None;
        }
        let inputs: Vec<_> = self.invocation.inputs().map(as_path).collect();
        let is_cpp =
            !self.invocation.sources.is_empty() || inputs.iter().any(|input| input.extension() != Some("c".as_ref()));
        let sources =
            inputs.into_iter().filter(|input| input.extension().is_none_or(|end| end != "o" && end != "a")).collect();
        let failed = FailedCall { messages: Messages::new(errors), arguments: &plan.arguments, sources, is_cpp };
        self.mending.after(&failed, &self.context.environment)
    }

    pub fn mend(&mut self, mending: Mending) {
        if mending.standard.is_some() {
            self.invocation.arguments.take_over_standard();
        }
        self.mending = mending;
    }

    pub fn users_list(&self) -> Option<&Images> {
        self.users_list.get_or_init(|| torch::Lists::behind(&self.invocation, &self.context.environment)).as_ref()
    }

    pub fn mode(&self) -> Option<Mode> {
        self.policy.as_ref().map(|policy| policy.mode)
    }

    pub fn release(&self) -> Result<&Release, ShimError> {
        Ok(self.context.nvcc.release(&self.context.environment)?)
    }

    pub fn makes_device_code(&self) -> bool {
        self.invocation.makes_device_code() || !self.link_inputs.is_empty()
    }

    /// Returns what nvcc would have built without the shim.
    pub fn asked(&self) -> Result<BuildTargets<'_>, ShimError> {
        Ok(BuildTargets::new(&self.invocation.request, self.users_list(), self.release()?))
    }

    /// Returns the mode that the file's own rule sets.
    pub fn rule_mode(&self) -> Option<Mode> {
        self.context.settings.rules[self.rule?].choice.mode
    }

    /// Returns the user's own journal, and those of the runs.
    pub fn journals(&self) -> Vec<(PathBuf, IfMissing)> {
        let own = self.context.settings.journal.iter().map(|path| (PathBuf::from(path), IfMissing::Create));
        let mut journals: Vec<_> = own.collect();
        for (path, if_missing) in run_journals(&self.context.environment) {
            if journals.iter().all(|(known, _)| *known != path) {
                journals.push((path, if_missing));
            }
        }
        journals
    }

    pub fn has_journal(&self) -> bool {
        self.context.settings.journal.is_some() || self.context.environment.get(variables::RUN_JOURNALS).is_some()
    }

    /// Returns true if the call makes device code that becomes a part of the build.
    pub fn has_lasting_output(&self) -> bool {
        self.invocation.phase.makes_code() && !self.invocation.is_dry_run && !self.invocation.configures()
    }

    fn threads_that_apply(&self) -> Option<Threads> {
        let (settings, invocation) = (&self.context.settings, &self.invocation);
        let threads = settings.threads?;
        let compiles = invocation.phase.makes_fatbin() && !invocation.sources.is_empty();
        let may_choose = threads == Threads::Auto || invocation.threads.is_none();
        // sccache runs nvcc's steps itself, and would put the option in its key.
        if !compiles || !may_choose || settings.launches("sccache") {
            return None;
        }
        // A shim above this one has taken the memory and the cores already, and told nvcc how many threads it has.
        let is_nested = threads == Threads::Auto
            && Ledger::open(&self.context.environment).is_some_and(|ledger| ledger.covers_this_process());
        if is_nested { None } else { Some(threads) }
    }

    /// Returns true if the call takes its turn for memory, and is repeated if it is killed for a lack of it.
    pub fn waits_for_memory(&self) -> bool {
        self.threads == Some(Threads::Auto) && self.has_lasting_output() && self.invocation.is_repeatable()
    }

    /// Returns true if ccache is behind the shim. It hashes only one target's text, so the shim must add the others.
    pub fn needs_ccache_key(&self) -> bool {
        let invocation = &self.invocation;
        self.context.settings.launches("ccache") && invocation.phase == Phase::Compile && !invocation.reads_stdin()
    }

    /// Returns the command that runs the real nvcc for a plan, behind the launcher if there is one.
    pub fn command(&self, plan: &Plan) -> Result<Command, ShimError> {
        let arguments = plan.arguments.clone();
        if self.invocation.phase == Phase::Information {
            return Ok(self.context.direct(arguments));
        }
        let Command { mut argv, environment, .. } = self.without_launcher(arguments);
        // A cache in front of the real nvcc is probing it.
        let is_probed =
            self.context.route != Route::Called && (!self.invocation.phase.makes_code() || self.invocation.is_dry_run);
        let would_fail = self.context.settings.launches("sccache") && !plan.suits_sccache();
        if !is_probed
            && !would_fail
            && let Some((name, options)) = self.context.settings.launcher.split_first()
        {
            let launcher = which::which(name).map_err(|_| ShimError::NoLauncher(name.into()))?;
            argv.splice(..0, [os_word(launcher)].into_iter().chain(options.iter().map(os_word)));
        }
        Ok(Command::new(argv, environment))
    }

    /// Returns nvcc for a question of the shim's own: one source with this call's flags, for one image. If the toolkit
    /// lacks its virtual architecture, the nearest one poses as that.
    pub fn question(&self, source: Bytes, image: Image, options: &[Word]) -> Command {
        let nearest = self.release().map_or(image.from, |release| release.nearest(image.from));
        // `-arch` would preprocess without the macros of an `a` or `f` target.
        let code = if nearest == image.from { image } else { Image::ptx(nearest) };
        let mut arguments = vec![word(format!("--generate-code=arch=compute_{nearest},code={code}"))];
        if nearest != image.from {
            arguments.push(word(format!("-Xcompiler=-U__CUDA_ARCH__,-D__CUDA_ARCH__={}0", image.from.number)));
        }
        let (in_front, behind) = self.all_additions();
        arguments.extend(options.iter().chain(&in_front));
        arguments.extend(self.invocation.flags_for(source));
        arguments.extend(behind);
        self.without_launcher(arguments)
    }

    /// Returns the command that runs the real nvcc directly. The two `NVCC_*_FLAGS` are unset, as `arguments` hold them
    /// already.
    pub fn without_launcher(&self, arguments: Vec<Word>) -> Command {
        let mut command = self.context.direct(arguments);
        command.environment.unset(PREPEND_FLAGS);
        command.environment.unset(APPEND_FLAGS);
        command
    }
}

/// Returns the journals of the runs around this process. One that has been pruned is not made again.
pub fn run_journals(environment: &Environment) -> impl Iterator<Item = (PathBuf, IfMissing)> {
    environment.get(variables::RUN_JOURNALS).into_iter().flat_map(split_paths).map(|path| (path, IfMissing::Fail))
}
