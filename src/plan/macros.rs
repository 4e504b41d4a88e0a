//! A target that a build has also put in a macro, which no change of targets reaches.

use super::{Plan, Remark, Topic};
use crate::arch::Target;
use crate::nvcc::Invocation;

const TELLING_WORDS: [&str; 3] = ["ARCH", "CAPABILITY", "SM"];

pub fn target_in_macro(call: &Invocation, plan: &Plan) -> Option<Remark> {
    let lowest = *plan.wanted.meant_gpus().first().filter(|_| !plan.unchanged && !call.sources.is_empty())?;
    let is_left_behind = |gpu: Target| gpu != lowest && call.request.named().any(|image| image.target.gpu() == gpu);
    let own = call.line.values_of("define-macro", "D").into_iter().flat_map(items);
    let for_host = call.line.values_of("compiler-options", "Xcompiler").into_iter().flat_map(items);
    let mut definitions = own.chain(for_host.filter_map(|item| item.strip_prefix("-D")));
    let definition = definitions.find(|definition| named_gpus(definition).any(is_left_behind))?;
    Some(Remark::new(
        Topic::TargetInMacro,
        format!("has -D{definition}, which does not follow the policy"),
        "Give the build the same GPUs through its own option.",
    ))
}

/// FindCUDA writes `-Xcompiler ,"-DA=1","-DB=2"`.
fn items(list: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(list).unwrap_or_default().split([',', ' ']).map(|item| item.trim_matches(['"', '\\']))
}

/// What a definition may mean: 100 is 10.0, and 700 is 7.0.
fn named_gpus(definition: &str) -> impl Iterator<Item = Target> {
    let (name, value) = definition.split_once('=').unwrap_or_default();
    let is_telling = name.split('_').any(|word| TELLING_WORDS.iter().any(|telling| word.eq_ignore_ascii_case(telling)));
    let digits =
        value.trim_matches(['"', '\\']).trim_start_matches("sm_").trim_end_matches(['a', 'f']).replace('.', "");
    let number = digits.parse::<u16>().ok().filter(|_| is_telling);
    let tenth = number.filter(|number| number % 10 == 0).map(|number| number / 10);
    number.into_iter().chain(tenth).map(Target::plain)
}
