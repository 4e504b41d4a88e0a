//! Whether a call's device code is an exception to the policy, and the line that says so.

use super::planner::Planner;
use crate::arch::{Built, Images, Kind, dotted};
use crate::os::joined;

impl Planner<'_> {
    pub(super) fn is_exception(&self, built: &Built) -> bool {
        if self.reasons.is_empty() || !self.call.makes_device_code() {
            return false;
        }
        match built {
            Built::NvccDecides => true,
            Built::Images(images) => self.comparable(images) != self.comparable(&self.wanted),
        }
    }

    /// LTO IR is the build's affair, and a device link of objects makes no PTX.
    fn comparable(&self, images: &Images) -> Images {
        let makes_ptx = !self.call.links() || (!self.call.sources.is_empty() && !self.call.lto.is_dlto());
        images.iter().filter(|image| image.is_sass() || (image.kind == Kind::Ptx && makes_ptx)).collect()
    }

    pub(super) fn warning(&self, built: &Built) -> Option<String> {
        let got = match (built, self.call.request.symbolic) {
            (Built::NvccDecides, Some((symbolic, _))) => format!("what {symbolic} gives"),
            (Built::NvccDecides, None) => "nvcc's default target".into(),
            (Built::Images(images), _) => {
                let mut left_out = self.wanted.sass_gpus();
                left_out.retain(|&gpu| !images.runs_on(gpu));
                if !left_out.is_empty() {
                    format!("{images} and nothing for {}", dotted(&left_out))
                } else if self.call.phase.is_single_target() {
                    // Such an output can never be the whole policy; what matters is whom it serves.
                    return None;
                } else {
                    images.to_string()
                }
            }
        };
        Some(format!("{} gets {got}: {}", self.call.name(), joined(&self.reasons, "; ")))
    }
}
