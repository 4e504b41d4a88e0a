//! Whether a call's device code is an exception to the policy, and what a user should hear of it.

use super::macros::target_in_macro;
use super::planner::Planner;
use super::{Reason, Remark, Tie, Topic};
use crate::arch::{Built, Image, Images, Kind, Suffix, ascending, dotted};
use crate::settings::Mode;
use crate::text::joined;

impl Planner<'_> {
    fn makes_device_code(&self) -> bool {
        self.call.makes_device_code() || !self.facts.link_inputs.is_empty()
    }

    /// Returns true if the call makes other device code than the policy's. An inherited virtual architecture does not
    /// count.
    pub(super) fn is_exception(&self, built: &Built) -> bool {
        if self.reasons.iter().all(|reason| matches!(reason, Reason::Inherited { .. })) || !self.makes_device_code() {
            return false;
        }
        match built {
            Built::NvccDecides => true,
            Built::Images(images) => self.comparable(images) != self.comparable(&self.wanted),
        }
    }

    /// Returns the images that count in a comparison with the policy. LTO IR does not, and nor does PTX in a link of objects.
    fn comparable(&self, images: &Images) -> Images {
        let makes_ptx = !self.call.links() || (!self.call.sources.is_empty() && !self.call.lto.is_dlto());
        images.iter().filter(|image| image.is_sass() || (image.kind == Kind::Ptx && makes_ptx)).collect()
    }

    /// Returns what the user should be told about the targets that the call gets.
    pub(super) fn remarks(&self, built: &Built) -> Vec<Remark> {
        let mut remarks = Vec::new();
        if self.is_exception(built) {
            remarks.extend(self.other_targets(built));
        }
        remarks.extend(self.lost_in_link(built));
        if self.call.phase.makes_code() && !self.call.sources.is_empty() {
            remarks.extend(self.tied(built));
            remarks.extend(self.near_miss(built.known()));
            remarks.extend(self.below_lowest(built.known()));
            remarks.extend(self.stale_macro(built.known()));
        }
        remarks
    }

    /// Returns a remark if the file has every target of the policy, and also `a` or `f` SASS that the build asked for.
    fn extra_targets(&self, built: &[Image]) -> Option<Remark> {
        let has_all = self.comparable(&self.wanted).iter().all(|wanted| has_same_name(built, wanted));
        let is_only_guarded =
            Reason::main_ones(&self.reasons).iter().all(|reason| matches!(reason, Reason::Guarded { .. }));
        let extra = joined(built.iter().filter(|&&image| image.is_sass() && !has_same_name(&self.wanted, image)), " ");
        if !has_all || !is_only_guarded || extra.is_empty() {
            return None;
        }
        Some(Remark::new(Topic::Extra, format!("also got {extra}"), "The build asks for that."))
    }

    /// Returns the remark that says what a file gets in place of the policy, and why.
    fn other_targets(&self, built: &Built) -> Option<Remark> {
        if let Some(remark) = self.extra_targets(built.known()) {
            return Some(remark);
        }
        let got = match (built, self.call.request.symbolic) {
            (Built::NvccDecides, Some((symbolic, _))) => format!("what {symbolic} gives"),
            (Built::NvccDecides, None) => "nvcc's default target".into(),
            (Built::Images(images), _) => {
                let mut left_out = self.wanted.sass_gpus();
                left_out.retain(|&gpu| !images.runs_on(gpu));
                if !left_out.is_empty() {
                    format!("{images} and nothing for {}", dotted(&left_out))
                } else if self.call.phase.is_single_target() {
                    // Such an output can never hold the whole policy, and this one runs on every GPU of it.
                    return None;
                } else {
                    images.to_string()
                }
            }
        };
        let reasons = Reason::main_ones(&self.reasons);
        let what = format!("gets {got}, as {}", joined(&reasons, ", and "));
        Some(Remark::new(Topic::OtherTargets, what, reasons.first()?.remedy()))
    }

    /// Returns the remark that says which flag has kept the build's virtual architectures.
    fn tied(&self, built: &Built) -> Option<Remark> {
        let Some(Reason::Tied(tie)) = self.reasons.iter().find(|reason| matches!(reason, Reason::Tied(_))) else {
            return None;
        };
        let remedy = match tie {
            Tie::Lockstep(_) => "Accept that with --on-conflict=inherit, or use force if the code does not need them.",
            Tie::TargetInMacro(_) => {
                "For each GPU's own code, give the build your GPUs through its own option, or use --on-conflict=force."
            }
        };
        let mut gpus = self.wanted.meant_gpus();
        gpus.retain(|&gpu| built.picked(gpu).is_some_and(|image| image.from.gpu() < gpu));
        let kept = ascending(gpus.iter().filter_map(|&gpu| Some(built.picked(gpu)?.from)));
        let kept = joined(kept.into_iter().map(Image::ptx), " and ");
        let what = format!("gets {kept} for {}, as {tie}", dotted(&gpus));
        if gpus.is_empty() { None } else { Some(Remark::new(Topic::Tied, what, remedy)) }
    }

    /// Returns a remark if a macro holds one of the build's targets, and a GPU gets a virtual architecture that the
    /// build does not have: under `force`, or because there is none for it to inherit.
    fn stale_macro(&self, built: &[Image]) -> Option<Remark> {
        let is_the_builds = |image: &Image| self.call.request.all().any(|asked| asked.from.gpu() == image.from.gpu());
        if built.iter().all(is_the_builds) {
            return None;
        }
        Some(Remark::new(
            Topic::TargetInMacro,
            format!("has -D{}, which does not follow the policy", target_in_macro(self.call)?),
            "Give the build the same GPUs through its own option.",
        ))
    }

    /// Returns a remark if the build asks for `100a`, say, and the policy has a plain 10.3. The kernels may need `103a` there.
    fn near_miss(&self, built: &[Image]) -> Option<Remark> {
        if self.policy.mode == Mode::Force {
            return None;
        }
        let asked: Vec<_> = self.call.request.named().map(|image| image.target).collect();
        let plain = built.iter().filter(|image| image.is_sass() && image.target.is_plain()).map(|image| image.target);
        for gpu in plain.filter(|&gpu| !asked.iter().any(|target| target.sass_runs_on(gpu))) {
            if let Some(sibling) =
                asked.iter().find(|target| target.suffix == Suffix::Specific && target.major() == gpu.major())
            {
                let what =
                    format!("asks for sm_{sibling}, which does not run on {}, and gets plain sm_{gpu}", gpu.dotted());
                let specific = gpu.with(Suffix::Specific).dotted();
                let remedy = format!("If its kernels need that, put {specific} in the policy or in a [[rule]].");
                return Some(Remark::new(Topic::NearMiss, what, remedy));
            }
        }
        None
    }

    /// Returns a remark if the file is built for an older GPU than any that its build names.
    fn below_lowest(&self, built: &[Image]) -> Option<Remark> {
        let floor = self.call.request.floor()?;
        let lowest =
            self.wanted.meant_gpus().into_iter().find(|&gpu| built.iter().any(|image| image.target.gpu() == gpu))?;
        if lowest >= floor {
            return None;
        }
        Some(Remark::new(
            Topic::BelowLowest,
            format!("asks for {} and up, and was also built for {}", floor.dotted(), lowest.dotted()),
            "Its authors may never have tried that GPU: test there, or use --on-conflict=narrow.",
        ))
    }
}

/// Returns true if one of `images` has the kind and target of `image`, whatever its virtual architecture.
fn has_same_name(images: &[Image], image: Image) -> bool {
    images.iter().any(|other| (other.kind, other.target) == (image.kind, image.target))
}
