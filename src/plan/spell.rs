//! Turning the chosen targets into options that nvcc accepts for this kind of call.

use std::cmp::Reverse;

use super::planner::{Decision, Planner};
use super::{Reason, Stop};
use crate::arch::{Built, Image, Images, Kind, Target};
use crate::nvcc::{Edits, Invocation, Lto, Phase, Symbolic};
use crate::settings::Mode;

/// How many targets nvcc accepts for a call. docs/conflicts.md has the same cases under "Phases".
#[derive(Clone, Copy, PartialEq, Eq)]
enum TargetLimit {
    /// One, because the output holds only one, as with `-ptx`.
    OneImage,
    /// The one that a `.ptx` or `.cubin` input was made for: ptxas refuses a lower one, and fatbinary any other.
    Prebuilt,
    /// Any number.
    Fatbin,
    /// One `-arch`: nvcc refuses `-gencode` beside `-dlto`, and `code=lto_NN` without `-rdc`.
    OneArch,
}

/// The target options of a call, and what they build.
pub(super) struct Spelled {
    pub words: Vec<String>,
    pub built: Built,
    pub edits: Edits,
}

fn generate_code(image: Image) -> String {
    format!("--generate-code=arch=compute_{},code={image}", image.from)
}

/// Returns the kind of code in an output that holds one target.
fn output_kind(call: &Invocation) -> Kind {
    match call.phase {
        Phase::LtoIr => Kind::Lto,
        Phase::Ptx | Phase::OptixIr | Phase::TileBytecode => Kind::Ptx,
        _ => Kind::Sass,
    }
}

/// Returns what a call builds if its target options are left unchanged.
pub(super) fn as_requested(call: &Invocation) -> Built {
    let request = &call.request;
    if request.symbolic.is_some() || request.is_empty() {
        return Built::NvccDecides;
    }
    if !call.phase.is_single_target() {
        return Built::Images(request.all().collect());
    }
    Built::Images(match output_kind(call) {
        Kind::Sass => request.named().collect(),
        kind => request.named().map(|image| Image::new(kind, image.from)).collect(),
    })
}

impl Planner<'_> {
    /// Writes the chosen images as nvcc options. If the call can take only one target, it picks that one.
    pub(super) fn spell(&mut self, mut images: Images) -> Result<Decision<Spelled>, Stop> {
        let limit = self.classify();
        if let Some(lowest) = self.lowest_of_several_for_prebuilt_input() {
            images.retain(|image| image.target >= lowest);
            self.reasons.push(Reason::PrebuiltInput);
            if !images.has(Kind::Sass) {
                return Ok(Decision::Unchanged);
            }
        }
        let reason = match limit {
            TargetLimit::Fatbin => return Ok(Decision::Chosen(self.fatbin(images))),
            TargetLimit::OneImage => Reason::SingleTarget,
            TargetLimit::Prebuilt => Reason::PrebuiltInput,
            TargetLimit::OneArch => Reason::LtoNeedsArch,
        };
        self.reasons.push(reason);
        self.single(&images, limit)
    }

    /// Returns what limits the number of targets that this call can build.
    fn classify(&self) -> TargetLimit {
        let call = self.call;
        if call.phase.is_single_target() {
            return TargetLimit::OneImage;
        }
        if !call.device_inputs.is_empty() && self.lowest_of_several_for_prebuilt_input().is_none() {
            return TargetLimit::Prebuilt;
        }
        match call.lto {
            Lto::None | Lto::Code => TargetLimit::Fatbin,
            Lto::Dlto if !call.links() && !self.keeps_symbolic_arch() => TargetLimit::Fatbin,
            Lto::Arch if call.relocatable || call.phase != Phase::Compile => TargetLimit::Fatbin,
            _ if call.sources.is_empty() => TargetLimit::Fatbin,
            Lto::Dlto | Lto::DltoOnly | Lto::Arch => TargetLimit::OneArch,
        }
    }

    /// Returns the build's lowest target, if it assembles a prebuilt input for several. No lower target is known to work.
    fn lowest_of_several_for_prebuilt_input(&self) -> Option<Target> {
        let call = self.call;
        let is_assembled = call.device_link || call.device_inputs.iter().all(|input| input.ends_with(b".ptx"));
        if call.device_inputs.is_empty() || call.phase.is_single_target() || !is_assembled {
            return None;
        }
        match call.request.named().collect::<Images>().without_clashes().targets(Kind::Sass)[..] {
            [lowest, _, ..] => Some(lowest),
            _ => None,
        }
    }

    /// Writes a `-gencode` option for each image, and adds LTO IR if the build asks for LTO.
    fn fatbin(&self, mut images: Images) -> Spelled {
        let call = self.call;
        let compiles = !call.sources.is_empty();
        if compiles && call.lto != Lto::None {
            let beside = if images.has(Kind::Sass) { Kind::Sass } else { Kind::Ptx };
            images.extend(images.clone().of_kind(beside).map(|image| image.as_kind(Kind::Lto)));
        }
        let mut order = images.to_vec();
        if call.phase == Phase::Preprocess {
            // nvcc preprocesses for the first target alone, and the highest one sees the most code.
            let highest = images.iter().max_by_key(|image| (image.from, Reverse(image.kind)));
            order.sort_by_key(|&image| Some(image) != highest);
        }
        let mut spelled = Spelled {
            words: order.into_iter().map(generate_code).collect(),
            built: Built::Images(images),
            edits: Edits { drop_targets: true, dlto_to_rdc: compiles && call.lto.is_dlto(), only_flags: false },
        };
        if self.keeps_symbolic_arch()
            && let Some((symbolic, _)) = call.request.symbolic
        {
            spelled.words.insert(0, symbolic.to_string());
            spelled.built = Built::NvccDecides;
        }
        spelled
    }

    /// Chooses the one target of a call: the build's own if that is usable, or else the lowest of `chosen`.
    fn single(&self, chosen: &Images, limit: TargetLimit) -> Result<Decision<Spelled>, Stop> {
        if self.keeps_its_own_target(chosen, limit)? {
            return Ok(Decision::Unchanged);
        }
        let served = self.served_by_link_inputs(chosen);
        Ok(match self.lowest_image(served.as_ref().unwrap_or(chosen)) {
            Some(image) => Decision::Chosen(self.spell_single(image, limit)),
            None => Decision::Unchanged,
        })
    }

    /// Returns true if a call that can take only one target should keep the one that the build names.
    fn keeps_its_own_target(&self, chosen: &Images, limit: TargetLimit) -> Result<bool, Stop> {
        if self.policy.mode == Mode::Force {
            return Ok(false);
        }
        // The link of this LTO IR will get the same policy. If that has one target, the IR must be for it.
        let makes_lto = self.needs_arch_option(limit) || output_kind(self.call) == Kind::Lto;
        if makes_lto && chosen.of_kind(Kind::Sass).count() == 1 && !self.keeps_symbolic_arch() {
            return Ok(false);
        }
        // The inputs of a link may have got the policy, and so have nothing for the target that the build names.
        let mut named = self.call.request.named();
        if self.served_by_link_inputs(chosen).is_some() && named.any(|image| !self.inputs_serve(image.target)) {
            return Ok(false);
        }
        self.build_names_one_target(limit)
    }

    /// Returns the chosen SASS for which every input of a link has code. Returns `None` if there is none, or no input.
    fn served_by_link_inputs(&self, chosen: &Images) -> Option<Images> {
        let served: Images = chosen.of_kind(Kind::Sass).filter(|image| self.inputs_serve(image.target)).collect();
        if self.facts.link_inputs.is_empty() || served.is_empty() { None } else { Some(served) }
    }

    fn needs_arch_option(&self, limit: TargetLimit) -> bool {
        limit == TargetLimit::OneArch || (self.call.lto.is_dlto() && !self.call.sources.is_empty())
    }

    /// Returns the image that serves the most GPUs. PTX loses its `a` or `f`, unless the build asks for exactly that target.
    fn lowest_image(&self, images: &Images) -> Option<Image> {
        let (lowest, kind) = (images.iter().min_by_key(|image| image.target)?, output_kind(self.call));
        if kind != Kind::Ptx {
            return Some(images.of_kind(Kind::Sass).next().unwrap_or(lowest).as_kind(kind));
        }
        let target = if lowest.from.is_plain() { lowest.from } else { lowest.target };
        let is_requested = self.call.request.named().any(|image| image.target == target);
        Some(Image::ptx(if is_requested { target } else { target.gpu() }))
    }

    /// Writes the option for a call that takes only one target. Some such calls need `-arch` in place of `-gencode`.
    fn spell_single(&self, image: Image, limit: TargetLimit) -> Spelled {
        let (call, target) = (self.call, image.target);
        let output = if self.needs_arch_option(limit) { Image::new(image.kind, target) } else { image };
        let (word, built) = if !self.needs_arch_option(limit) {
            // nvlink works from SASS targets, whatever it then writes.
            let spelled = if call.links() && call.sources.is_empty() { Image::sass(target) } else { output };
            (generate_code(spelled), vec![output])
        } else if !call.lto.is_dlto() {
            (format!("-arch=lto_{target}"), vec![Image::new(Kind::Lto, target)])
        } else if limit == TargetLimit::OneImage {
            (format!("-arch=sm_{target}"), vec![output])
        } else {
            // The result is LTO IR, which its link turns into SASS, and PTX.
            (format!("-arch=sm_{target}"), vec![Image::sass(target), Image::ptx(target)])
        };
        let edits = Edits { drop_targets: true, ..Edits::default() };
        Spelled { words: vec![word], built: Built::Images(built.into()), edits }
    }

    /// Returns true if the build's own target options suit an output with one target, and this toolkit has that target.
    fn build_names_one_target(&self, limit: TargetLimit) -> Result<bool, Stop> {
        let (call, request) = (self.call, &self.call.request);
        let by_arch = self.needs_arch_option(limit);
        if !request.rejected.is_empty() || (call.lto.is_dlto() && by_arch && request.lists_codes) {
            return Ok(false);
        }
        if let Some((symbolic, _)) = request.symbolic {
            let is_usable =
                (symbolic == Symbolic::Native && !self.facts.shows_gpus) || (self.keeps_symbolic_arch() && by_arch);
            return Ok(request.is_empty() && is_usable);
        }
        let named: Images = request.named().collect();
        let Some(&first) = named.first() else { return Ok(false) };
        let is_cubin = call.phase == Phase::Cubin || call.device_inputs.iter().any(|input| input.ends_with(b".cubin"));
        let is_one = match output_kind(call) {
            _ if by_arch => named.len() == 1,
            Kind::Lto => named.len() == 1,
            Kind::Sass if is_cubin => named.len() == 1 && first.is_sass(),
            _ => named.iter().all(|image| image.from == first.from),
        };
        if !is_one {
            return Ok(false);
        }
        for image in named.iter() {
            if !self.can_build(image.target)? || !self.can_build(image.from)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
