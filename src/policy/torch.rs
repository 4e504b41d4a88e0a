//! A policy as PyTorch's extension builder must be told it.

use super::{Policy, Sass};
use crate::arch::{Suffix, Target};
use crate::os::joined;

pub const VARIABLE: &str = "TORCH_CUDA_ARCH_LIST";
/// PyTorch refuses any other. The shim replaces the targets anyway, so an earlier one can stand for a missing one.
const KNOWN: [u16; 21] = [35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121];

/// PyTorch knows no `f`, and an `a` that it passed on would trip the protections and cost the policy its PTX.
pub fn list(policy: &Policy) -> Option<String> {
    let ptx = policy.ptx_targets();
    let mut targets = match &policy.sass {
        Sass::TheBuilds => return None,
        Sass::Listed(sass) if sass.is_empty() => ptx.clone(),
        Sass::Listed(sass) => sass.clone(),
    };
    for target in &mut targets {
        let keeps_suffix = target.suffix == Suffix::Specific && ptx.is_empty() && KNOWN.contains(&target.number);
        if !keeps_suffix {
            *target = known(*target);
        }
    }
    targets.sort_unstable();
    targets.dedup();
    let item =
        |target: &Target| target.dotted() + if ptx.iter().any(|&ptx| known(ptx) == *target) { "+PTX" } else { "" };
    (!targets.is_empty()).then(|| joined(targets.iter().map(item), ";"))
}

fn known(target: Target) -> Target {
    let mut known = KNOWN.into_iter().map(Target::plain);
    let compatible = known.clone().rfind(|known| known.sass_runs_on(target.gpu()));
    compatible.or(known.rfind(|known| known.number <= target.number)).unwrap_or(target.gpu())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Mode;

    #[test]
    fn pytorch_gets_only_what_it_knows() {
        for (lists, expected) in [
            ("8.0,9.0/9.0", Some("8.0;9.0+PTX")),
            ("9.0a/", Some("9.0a")),
            ("9.0a,10.0f/highest", Some("9.0;10.0+PTX")),
            ("8.8/8.8", Some("8.6+PTX")),
            ("10.3,10.7a/", Some("10.3")),
            ("90-virtual/", Some("9.0+PTX")),
            ("/9.0", None),
        ] {
            assert_eq!(list(&Policy::spelled(lists, Mode::Replace).unwrap()).as_deref(), expected, "{lists}");
        }
    }
}
