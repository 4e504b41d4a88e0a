//! Compiling and linking a small program for the policy, with the real compiler.

use std::error::Error;
use std::fs;
use std::path::Path;

use crate::causes::{Cause, Messages, Situation, gist};
use crate::os::os_word;
use crate::plan::Step;
use crate::shim::{Call, Context};
use crate::text::shown_path;
use crate::toolkit::HostCompiler;
use crate::toolkit::auto::TRIAL_PROGRAM;

/// Returns what is wrong, if the program does not build.
pub fn problem(context: &Context) -> Option<String> {
    let error = match error_with(context, None) {
        Ok(error) => error?,
        Err(cause) => return Some(format!("a small kernel could not be tried: {cause}")),
    };
    let cause = Cause::of(&error, context.nvcc.version(&context.environment).unwrap_or_default());
    let mut sentences = vec![format!("nvcc cannot build a small kernel: {}.", gist(&error))];
    sentences.extend(cause.and_then(|cause| cause.advice(Situation { error: &error, ..Situation::default() })));
    if cause != Some(Cause::CLibrary) {
        let mut compilers = HostCompiler::on_path(&context.environment).into_iter().map(|compiler| compiler.path);
        let working = compilers.find(|compiler| error_with(context, Some(compiler)).is_ok_and(|error| error.is_none()));
        sentences.push(match working {
            Some(compiler) => format!("It builds with --host-compiler={}", shown_path(&compiler)),
            None => "No other host compiler on PATH builds it; name one that does with --host-compiler".into(),
        });
    }
    Some(sentences.join(" "))
}

/// Returns nvcc's first error.
fn error_with(context: &Context, host_compiler: Option<&Path>) -> Result<Option<String>, Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let (source, program) = (directory.path().join("doctor.cu"), directory.path().join("doctor"));
    fs::write(&source, TRIAL_PROGRAM)?;
    let mut arguments = vec![os_word(source), c"-o", os_word(program)];
    arguments.extend(host_compiler.into_iter().flat_map(|compiler| [c"-ccbin", os_word(compiler)]));
    let call = Call::read(context, arguments)?;
    let output = call.without_launcher(call.plan(&Step::default())?.arguments).output()?;
    if output.status.success() {
        return Ok(None);
    }
    Ok(Some(Messages::new(&output.stderr).reason()))
}
