use std::ffi::OsString;
use std::fmt;

use serde::Serialize;

use super::settings::SettingOptions;
use super::{Status, output};
use crate::arch::Built;
use crate::nvcc::Phase;
use crate::os::supervise::Command;
use crate::os::{Environment, Word, os_word};
use crate::plan::{Step, TargetDecision, target_decisions};
use crate::shim::{self, Call, Context, ShimError};

#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    settings: SettingOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// What the build would pass to nvcc
    #[arg(last = true, value_name = "NVCC_ARGS")]
    arguments: Vec<OsString>,
}

#[derive(Default, Serialize)]
struct Explanation {
    schema: u32,
    nvcc: String,
    args: Vec<String>,
    /// The same arguments as bytes, if one of them is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    args_bytes: Option<Vec<&'static [u8]>>,
    warnings: Vec<String>,
    policy: Option<String>,
    /// The number of the rule that applies, from 1.
    rule: Option<usize>,
    phase: Option<Phase>,
    /// The build's own target options are left unchanged.
    stands: bool,
    built: Built,
    targets: Vec<TargetDecision>,
    /// The whole command as a shell would take it, with the launcher if there is one.
    command: String,
}

impl Explain {
    pub fn execute(self, environment: Environment) -> Status {
        let context = Context::new(self.settings.in_force(&environment)?, environment)?;
        output::show(&Explanation::of(&context, self.arguments.iter().map(os_word).collect())?, self.json)?;
        Ok(0)
    }
}

impl Explanation {
    /// Plans a call as the shim would, and describes the plan without running it.
    fn of(context: &Context, arguments: Vec<Word>) -> Result<Self, ShimError> {
        if context.passes_through(&arguments) {
            return Ok(Self { stands: true, ..Self::running(context, &arguments, &context.direct(arguments.clone())) });
        }
        let call = Call::read(context, arguments)?;
        let plan = call.plan(&Step::default())?;
        Ok(Self {
            warnings: shim::warnings(&call, &plan),
            policy: call.policy.as_ref().map(|policy| format!("{policy}, on-conflict={}", policy.mode)),
            rule: call.rule.map(|index| index + 1),
            phase: Some(call.invocation.phase),
            stands: plan.unchanged,
            built: plan.built.clone(),
            targets: target_decisions(&call.invocation, &plan),
            ..Self::running(context, &plan.arguments, &call.command(&plan)?)
        })
    }

    /// Starts an explanation with the command that would run.
    fn running(context: &Context, arguments: &[Word], command: &Command) -> Self {
        let is_text = arguments.iter().all(|word| word.to_str().is_ok());
        Self {
            schema: 1,
            nvcc: context.nvcc.path.to_string_lossy().into(),
            args: arguments.iter().map(|word| word.to_string_lossy().into()).collect(),
            args_bytes: if is_text { None } else { Some(arguments.iter().map(|word| word.to_bytes()).collect()) },
            command: command.to_string(),
            ..Self::default()
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.rule.map(|number| format!(" (rule {number})")).unwrap_or_default();
        writeln!(
            formatter,
            "Policy: {}{rule}",
            self.policy.as_deref().unwrap_or("none applies, so the flags are left unchanged")
        )?;
        formatter.write_str(&output::table(self.targets.iter().map(table_row)))?;
        for warning in &self.warnings {
            writeln!(formatter, "Warning: {warning}")?;
        }
        writeln!(formatter, "Command: {}", self.command)
    }
}

fn table_row(decision: &TargetDecision) -> [String; 4] {
    let target = match decision.other_arch() {
        Some(arch) => format!("{} from {arch}", decision.target),
        None => decision.target.clone(),
    };
    [decision.action.to_string(), target, format!("from {}", decision.from), decision.why.clone()]
}
