//! Then, shape them for the phase: rules 4 and 5.

use super::choose::settled;
use super::{Planner, Reason, Stop};
use crate::arch::{Image, Kind, Target};
use crate::nvcc::{Invocation, Phase, Symbolic};
use crate::policy::Mode;

pub(super) struct Shaped {
    pub words: Vec<String>,
    pub built: Option<Vec<Image>>,
    pub dlto_to_rdc: bool,
}

fn generate_code(image: &Image) -> String {
    format!("--generate-code=arch=compute_{},code={image}", image.from)
}

/// The kind of code in an output that holds one target.
fn output_kind(call: &Invocation) -> Kind {
    match call.phase {
        Phase::LtoIr => Kind::Lto,
        Phase::Ptx | Phase::OptixIr | Phase::TileBytecode => Kind::Ptx,
        _ => Kind::Sass,
    }
}

/// What a line builds when it stands, if its words say.
pub(super) fn standing(call: &Invocation) -> Option<Vec<Image>> {
    let request = &call.request;
    let mut images: Vec<_> = match (call.phase.is_single_target(), output_kind(call)) {
        (false, _) => request.all().collect(),
        (true, Kind::Sass) => request.named().collect(),
        (true, kind) => request.named().map(|image| Image::new(kind, image.from)).collect(),
    };
    images.sort_unstable();
    images.dedup();
    (request.symbolic.is_none() && !images.is_empty()).then_some(images)
}

impl Planner<'_> {
    /// With only PTX set, the SASS that `-arch=all` or `-arch=native` gives is the build's own.
    pub(super) fn keeps_symbolic_arch(&self) -> bool {
        self.policy.sass.is_none() && self.call.request.symbolic.is_some()
    }

    pub(super) fn shape(&mut self, mut images: Vec<Image>) -> Result<Option<Shaped>, Stop> {
        let (call, request) = (self.call, &self.call.request);
        let compiles = !call.sources.is_empty();
        if call.phase.is_single_target() {
            return self.single(&images, Reason::SingleTarget);
        }
        if !call.device_inputs.is_empty() {
            // Where the build itself assembles the input for several targets, none below its lowest is known to work.
            let sass = settled(request.named().filter(|image| image.kind == Kind::Sass).collect());
            let several =
                sass.len() > 1 && (call.device_link || call.device_inputs.iter().all(|input| input.ends_with(b".ptx")));
            if !several {
                return self.single(&images, Reason::PrebuiltInput);
            }
            images.retain(|image| image.target >= sass[0].target);
            self.reasons.push(Reason::PrebuiltInput);
            if !images.iter().any(|image| image.kind == Kind::Sass) {
                return Ok(None);
            }
        }
        let dlto_stays = call.dlto && (call.links() || call.dlto_is_pinned || self.keeps_symbolic_arch());
        if compiles
            && (dlto_stays || request.arch_is_lto && !call.dlto && !call.relocatable && call.phase == Phase::Compile)
        {
            return self.single(&images, Reason::LtoNeedsArch);
        }
        if compiles && (call.dlto || request.named().any(|image| image.kind == Kind::Lto)) {
            let beside = if images.iter().any(|image| image.kind == Kind::Sass) { Kind::Sass } else { Kind::Ptx };
            let lto: Vec<_> =
                images.iter().filter(|image| image.kind == beside).map(|image| image.as_kind(Kind::Lto)).collect();
            images = settled([images, lto].concat());
        }
        let mut order = images.clone();
        if call.phase == Phase::Preprocess {
            let highest =
                (0..order.len()).max_by_key(|&index| (order[index].from, std::cmp::Reverse(order[index].kind)));
            order[..highest.map_or(0, |index| index + 1)].rotate_right(usize::from(highest.is_some()));
        }
        let symbolic =
            request.symbolic.filter(|_| self.keeps_symbolic_arch()).map(|(symbolic, _)| symbolic.to_string());
        let built = symbolic.is_none().then_some(images);
        Ok(Some(Shaped {
            words: symbolic.into_iter().chain(order.iter().map(generate_code)).collect(),
            built,
            dlto_to_rdc: compiles && call.dlto,
        }))
    }

    fn single(&mut self, images: &[Image], reason: Reason) -> Result<Option<Shaped>, Stop> {
        let call = self.call;
        let by_arch = reason == Reason::LtoNeedsArch || (call.dlto && !call.sources.is_empty());
        let kind = output_kind(call);
        let sass: Vec<_> = images.iter().filter(|image| image.kind == Kind::Sass).collect();
        let is_settled = (by_arch || kind == Kind::Lto) && sass.len() == 1 && !self.keeps_symbolic_arch();
        self.reasons.push(reason);
        if !is_settled && self.policy.mode != Mode::Force && self.names_one_target(by_arch)? {
            return Ok(None);
        }
        let lowest = images
            .iter()
            .filter(|image| kind == Kind::Ptx || sass.is_empty() || image.kind == Kind::Sass)
            .map(|image| image.target)
            .min();
        let Some(mut target) = lowest else { return Ok(None) };
        if kind == Kind::Ptx && !call.request.named().any(|image| image.target == target) {
            target = target.gpu();
        }
        let image = Image::new(kind, target);
        // nvlink works from SASS targets, whatever it then writes.
        let spelled = if by_arch && !call.dlto {
            image.as_kind(Kind::Lto)
        } else if by_arch || call.links() && call.sources.is_empty() {
            Image::sass(target)
        } else {
            image
        };
        let word = if by_arch { format!("-arch={spelled}") } else { generate_code(&spelled) };
        let built = if by_arch && !call.phase.is_single_target() { lto_images(target, call.dlto) } else { vec![image] };
        Ok(Some(Shaped { words: vec![word], built: Some(built), dlto_to_rdc: false }))
    }

    /// Whether the line's own target words suit an output with one target, on this toolkit.
    fn names_one_target(&self, by_arch: bool) -> Result<bool, Stop> {
        let request = &self.call.request;
        if !request.rejected.is_empty() || (self.call.dlto && by_arch && request.lists_codes) {
            return Ok(false);
        }
        if let Some((symbolic, _)) = request.symbolic {
            return Ok(request.is_empty() && (symbolic == Symbolic::Native || self.keeps_symbolic_arch() && by_arch));
        }
        let named: Vec<_> = request.named().collect();
        let Some(&first) = named.first() else { return Ok(false) };
        let is_one = match output_kind(self.call) {
            _ if by_arch => named.iter().all(|&image| image == first),
            Kind::Sass
                if self.call.phase == Phase::Cubin
                    || self.call.device_inputs.iter().any(|input| input.ends_with(b".cubin")) =>
            {
                named.iter().all(|&image| image == first && image.kind == Kind::Sass)
            }
            Kind::Lto => named.iter().all(|&image| image == first),
            _ => named.iter().all(|image| image.from == first.from),
        };
        if !is_one {
            return Ok(false);
        }
        named
            .iter()
            .flat_map(|image| [image.target, image.from])
            .try_fold(true, |all, target| Ok(all && self.can_build(target)?))
    }
}

/// What `-arch` gives an LTO build: with `-dlto`, code that its link turns into SASS, and PTX.
fn lto_images(target: Target, dlto: bool) -> Vec<Image> {
    if dlto { vec![Image::sass(target), Image::ptx(target)] } else { vec![Image::new(Kind::Lto, target)] }
}
