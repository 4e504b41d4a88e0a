//! Finds a target that a build has also put in a macro, such as `-DCUDA_ARCH=70`. The shim cannot change that macro.

use super::{Plan, Remark, Topic};
use crate::arch::Target;
use crate::nvcc::Invocation;

/// A macro is taken to hold a target if one of these is a word of its name.
const TARGET_WORDS: [&str; 3] = ["ARCH", "CAPABILITY", "SM"];

/// Returns a remark if a macro holds one of the build's own targets, and that is not the policy's lowest GPU.
pub fn target_in_macro(call: &Invocation, plan: &Plan) -> Option<Remark> {
    if plan.unchanged || call.sources.is_empty() {
        return None;
    }
    let lowest = *plan.wanted.meant_gpus().first()?;
    let stale: Vec<_> = call.request.named().map(|image| image.target.gpu()).filter(|&gpu| gpu != lowest).collect();
    let for_nvcc = call.arguments.values_of("define-macro", "D").into_iter().flat_map(items);
    let for_host = call.arguments.values_of("compiler-options", "Xcompiler").into_iter().flat_map(items);
    let mut definitions = for_nvcc.chain(for_host.filter_map(|item| item.strip_prefix("-D")));
    let definition = definitions.find(|definition| named_gpus(definition).iter().any(|gpu| stale.contains(gpu)))?;
    Some(Remark::new(
        Topic::TargetInMacro,
        format!("has -D{definition}, which does not follow the policy"),
        "Give the build the same GPUs through its own option.",
    ))
}

/// Splits an option's list, even in FindCUDA's spelling: `-Xcompiler ,"-DA=1","-DB=2"`.
fn items(list: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(list).unwrap_or_default().split([',', ' ']).map(|item| item.trim_matches(['"', '\\']))
}

/// Returns the GPUs that a definition could stand for. `ARCH=100` could be 10.0 as a target, or 1.0 as a `__CUDA_ARCH__`.
fn named_gpus(definition: &str) -> Vec<Target> {
    let (name, value) = definition.split_once('=').unwrap_or_default();
    if !name.split('_').any(|word| TARGET_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known))) {
        return Vec::new();
    }
    let digits =
        value.trim_matches(['"', '\\']).trim_start_matches("sm_").trim_end_matches(['a', 'f']).replace('.', "");
    match digits.parse::<u16>() {
        Ok(number) if number % 10 == 0 => vec![Target::plain(number), Target::plain(number / 10)],
        Ok(number) => vec![Target::plain(number)],
        Err(_) => Vec::new(),
    }
}
