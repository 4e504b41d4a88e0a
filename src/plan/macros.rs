//! Finds a target that a build has also put in a macro, such as `-DCUDA_ARCH=70`. The shim cannot change that macro.

use crate::arch::Target;
use crate::nvcc::Invocation;
use crate::text::shown;

/// A short number such as 75 is taken for a target only if one of these is a word of the macro's name.
const TARGET_WORDS: [&str; 3] = ["ARCH", "CAPABILITY", "SM"];

/// Returns the first definition, such as `BUILT_FOR=750`, whose value is one of the build's own targets.
pub(super) fn target_in_macro(call: &Invocation) -> Option<String> {
    let own_gpus: Vec<_> = call.request.named().flat_map(|image| [image.target.gpu(), image.from.gpu()]).collect();
    let for_nvcc = call.arguments.values_of("define-macro", "D").into_iter().flat_map(items);
    let for_host = call.arguments.values_of("compiler-options", "Xcompiler").into_iter().flat_map(items);
    let mut definitions = for_nvcc.chain(for_host.map(|item| item.strip_prefix(b"-D").unwrap_or(item)));
    let holds_one = |definition: &&[u8]| named_gpus(definition).iter().any(|gpu| own_gpus.contains(gpu));
    definitions.find(holds_one).map(shown)
}

/// Splits an option's list, even in FindCUDA's spelling: `-Xcompiler ,"-DA=1","-DB=2"`.
fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_quoting = |byte: &&u8| b"\"\\".contains(byte);
    list.split(|byte| b", ".contains(byte)).map(move |item| {
        let item = &item[item.iter().take_while(is_quoting).count()..];
        &item[..item.len() - item.iter().rev().take_while(is_quoting).count()]
    })
}

/// Returns the GPUs that a definition could stand for. `ARCH=100` could be 10.0 as a target, or 1.0 as a `__CUDA_ARCH__`.
fn named_gpus(definition: &[u8]) -> Vec<Target> {
    let definition = String::from_utf8_lossy(definition).to_lowercase();
    let Some((name, value)) = definition.split_once('=').filter(|(name, _)| !name.starts_with('-')) else {
        return Vec::new();
    };
    let has_a_targets_name =
        name.split('_').any(|word| TARGET_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known)));
    let value = value.trim_matches(['"', '\'', '\\', '(', ')']);
    let after_prefix = ["sm_", "sm", "compute_"].iter().find_map(|prefix| value.strip_prefix(prefix));
    let digits = after_prefix.unwrap_or(value).trim_end_matches(['a', 'f', 'u', 'l']);
    let mut gpus = Vec::new();
    if (has_a_targets_name || after_prefix.is_some())
        && let Ok(number) = digits.replace('.', "").parse()
    {
        gpus.push(Target::plain(number));
    }
    if let Ok(arch) = digits.parse::<u16>()
        && arch.is_multiple_of(10)
    {
        gpus.push(Target::plain(arch / 10));
    }
    gpus
}
