//! What a call made: the digests of its units, and the kernels that the shim's choice of targets cost it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::reference::SecondCompile;
use super::{Call, link_inputs};
use crate::arch::{Image, Images, Target, dotted};
use crate::binary::{self, Depth, Digest, Met, Role, Unit};
use crate::journal::{Remark, Topic};
use crate::nvcc::Symbolic;
use crate::os::supervise::Supervisor;
use crate::os::{counted, shortened};
use crate::plan::Plan;
use crate::policy::torch;
use crate::verdict::{Asked, Loss, losses};

/// PyTorch gives each nvcc call of an extension one of these.
const PYTORCH_MARKS: [&[u8]; 2] = [b"-DTORCH_EXTENSION_NAME", b"-D__CUDA_NO_HALF_OPERATORS__"];

#[derive(Default)]
pub struct Made {
    /// None if the output could not be read.
    pub digests: Option<Vec<Digest>>,
    pub remarks: Vec<Remark>,
}

pub fn read(call: &Call, plan: &Plan, supervisor: &Supervisor) -> Made {
    // A build runs many compilers at once, and a child can be started only while there is no other thread.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    let Some(units) = own_units(call) else { return Made::default() };
    let mut made = Made { digests: Some(units.iter().filter_map(|unit| unit.digest).collect()), remarks: Vec::new() };
    if plan.unchanged || call.invocation.sources.is_empty() {
        return made;
    }
    let gpus = plan.wanted.meant_gpus();
    let asked = asked(call, &gpus);
    let compiled: Vec<_> = units.iter().filter(|unit| unit.role != Role::DeviceLink).collect();
    for (index, unit) in compiled.iter().enumerate() {
        // The units come in the order of the sources.
        let source = call.invocation.sources.get(index).filter(|_| compiled.len() == call.invocation.sources.len());
        let mut reference = SecondCompile { call, source: source.copied(), supervisor };
        made.remarks.extend(remark(&losses(unit, &gpus, &asked, &mut reference)));
    }
    made
}

fn units_in(path: &Path, depth: Depth) -> Option<Vec<Unit>> {
    Some(binary::read(path, Met::Inside, depth).pop()?.ok()?.units)
}

/// The units of the outputs, less those that came from objects and libraries.
fn own_units(call: &Call) -> Option<Vec<Unit>> {
    let invocation = &call.invocation;
    let compiles = !invocation.sources.is_empty() || !invocation.device_inputs.is_empty();
    let outputs = Some(invocation.outputs()).filter(|outputs| !outputs.is_empty())?;
    let read = |path: &PathBuf| units_in(path, if compiles { Depth::Digests } else { Depth::Identities });
    let mut units: Vec<_> = outputs.iter().map(read).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    let is_only_output = !invocation.phase.makes_host_code();
    units.retain(|unit| match unit.role {
        Role::DeviceLink => invocation.links(),
        Role::Whole | Role::Relocatable => compiles || is_only_output,
        Role::Embedded | Role::Bare | Role::Runtime => false,
    });
    let expected = invocation.sources.len() + invocation.device_inputs.len() + usize::from(invocation.links());
    if units.len() > expected || (compiles && invocation.inputs().count() > invocation.sources.len()) {
        let inputs = link_inputs::files(invocation, &call.context.environment);
        let held = inputs.iter().filter_map(|path| units_in(path, Depth::Identities)).flatten();
        let taken_in: HashSet<_> = held.map(|unit| unit.digest).collect();
        units.retain(|unit| !taken_in.contains(&unit.digest));
    }
    // A library that only the host linker found has added some, and nothing tells which.
    (units.len() <= expected).then_some(units)
}

/// What nvcc would have built for these GPUs without the shim.
fn asked(call: &Call, gpus: &[Target]) -> Asked {
    let (context, request) = (call.context, &call.invocation.request);
    let mut images: Images = request.all().collect();
    // What activation put in PyTorch's variable is not the build's asking. What the user had there is.
    if let Some(lists) =
        torch::Lists::active(&context.environment).filter(|lists| torch::images(&lists.exported) == images)
    {
        let is_pytorch = PYTORCH_MARKS.iter().any(|mark| call.invocation.line.has_word_starting(mark));
        let images = if is_pytorch { torch::images(&lists.users) } else { Images::default() };
        return Asked { is_silent: images.is_empty(), images, is_doubtful: !is_pytorch };
    }
    match request.symbolic {
        Some((Symbolic::All, _)) => images.extend(gpus.iter().copied().map(Image::sass)),
        Some((Symbolic::AllMajor, _)) => {
            images.extend(gpus.iter().map(|gpu| Image::sass(Target::plain(gpu.major() * 10))))
        }
        Some((Symbolic::Native, _)) => {}
        None if request.is_empty() => {
            let default = context.nvcc.release(&context.environment).ok().map(|release| release.default_target());
            images.extend(default.map(Image::ptx));
        }
        None => {}
    }
    Asked {
        is_silent: images.is_empty() || (request.is_empty() && request.symbolic.is_none()),
        images,
        is_doubtful: false,
    }
}

fn remark(losses: &[Loss]) -> Option<Remark> {
    let telling = losses.iter().rfind(|loss| loss.works_for.is_some()).or(losses.first())?;
    let gpus: Vec<_> = losses.iter().map(|loss| loss.gpu).collect();
    let count = losses.iter().flat_map(|loss| &loss.kernels).collect::<HashSet<_>>().len();
    let (kernels, example) = (counted(count, "kernel"), shortened(telling.kernels.first()?));
    let remedy = match telling.works_for {
        Some(target) if !target.is_plain() && target.sass_runs_on(telling.gpu) => {
            format!("Its #if needs {0}: put {0} in the policy, or in a [[rule]] for this file.", target.dotted())
        }
        Some(target) if target.ptx_runs_on(telling.gpu) => format!(
            "It has a body for {0}: mend its #if, or give this file SASS and PTX for {0} alone with a [[rule]].",
            target.dotted()
        ),
        Some(target) => format!("It has a body for {}: do not launch it elsewhere, or mend its #if.", target.dotted()),
        None => "Find the target that its #if needs, and give it to this file with a [[rule]].".into(),
    };
    Some(Remark {
        topic: Topic::EmptyKernels,
        what: format!("has {kernels} empty or missing on {}: {example}", dotted(&gpus)),
        remedy,
    })
}
