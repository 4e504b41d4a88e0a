//! The state of each kernel of a unit on one GPU. Every command and the shim use this, so that they agree.

use std::collections::{BTreeSet, HashSet};

use crate::arch::Target;
use crate::binary::{Body, Kernel, StoredImage, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Working,
    Empty,
    /// Another image has it, and the host code can launch it.
    Missing,
    /// The image does not show what the kernel does.
    Unknown,
}

/// The image that the driver picks for a GPU, and its kernels.
pub struct OnGpu<'a> {
    pub image: &'a StoredImage,
    /// These are sorted by name.
    states: Vec<(&'a str, State)>,
    /// The kernels that work in some image of the unit.
    working_somewhere: HashSet<&'a str>,
}

impl<'a> OnGpu<'a> {
    /// Returns `None` if no image of the unit runs on the GPU.
    pub fn of(unit: &'a Unit, gpu: Target) -> Option<Self> {
        let image = unit.picked(gpu)?;
        let all_kernels = unit.stored.iter().flat_map(StoredImage::kernels);
        let working_somewhere: HashSet<_> =
            all_kernels.clone().filter(|kernel| kernel.body == Body::Works).map(|kernel| &*kernel.name).collect();
        let Some(code) = &image.code else { return Some(Self { image, states: Vec::new(), working_somewhere }) };

        let own: HashSet<_> = code.kernels.iter().map(|kernel| &*kernel.name).collect();
        let absent = all_kernels.map(|kernel| &*kernel.name).filter(|name| !own.contains(name));
        let missing: BTreeSet<_> = absent.filter(|name| !unit.unlaunched.contains(*name)).collect();
        let mut states: Vec<_> = missing.into_iter().map(|name| (name, State::Missing)).collect();
        for kernel in &code.kernels {
            states.push((&kernel.name, state_of(kernel, &working_somewhere)));
        }
        states.sort_unstable_by_key(|&(name, _)| name);
        Some(Self { image, states, working_somewhere })
    }

    pub fn in_state(&self, wanted: State) -> impl Iterator<Item = &'a str> {
        self.states.iter().filter(move |&&(_, state)| state == wanted).map(|&(name, _)| name)
    }

    /// Returns the kernels that do nothing, or cannot be launched, on this GPU.
    pub fn not_working(&self) -> impl Iterator<Item = &'a str> {
        self.states.iter().filter(|(_, state)| matches!(state, State::Empty | State::Missing)).map(|&(name, _)| name)
    }

    /// Returns true if some kernel does not work, and none is known to work.
    pub fn is_wholly_empty(&self) -> bool {
        self.not_working().next().is_some() && self.in_state(State::Working).next().is_none()
    }

    pub fn works_on_no_gpu(&self) -> bool {
        self.is_wholly_empty() && self.working_somewhere.is_empty()
    }

    /// Returns the kernels to warn of. It leaves out one that is empty in every image while others work, as that is most
    /// often an unused template.
    pub fn lost(&self) -> Vec<&'a str> {
        let is_all_lost = self.is_wholly_empty() && self.in_state(State::Empty).next().is_some();
        self.not_working().filter(|name| is_all_lost || self.working_somewhere.contains(name)).collect()
    }
}

/// Returns whether a kernel works. One that only prints or idles is empty if another image has a body for it.
fn state_of(kernel: &Kernel, working_somewhere: &HashSet<&str>) -> State {
    match kernel.body {
        Body::Works => State::Working,
        Body::Returns | Body::Traps => State::Empty,
        Body::Prints | Body::Idles if working_somewhere.contains(&*kernel.name) => State::Empty,
        Body::Prints => State::Working,
        Body::Idles | Body::Unknown => State::Unknown,
    }
}
