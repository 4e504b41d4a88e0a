//! The decision: an invocation, a policy and facts go in; arguments and reasons come out. No I/O.

mod choose;
mod fates;
mod link;
mod protect;
mod reason;
mod shape;

pub use fates::{Fate, fates};
pub use link::LinkInput;
pub use reason::Reason;

use crate::arch::{Image, Kind, Release, Target};
use crate::nvcc::{Edits, Invocation, Origin};
use crate::os::{Word, joined, word};
use crate::policy::Policy;

/// The steps of `on-conflict=try`. Every other mode has only the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attempt {
    #[default]
    First,
    Narrowed,
    Untouched,
}

#[derive(Clone, Copy, Default)]
pub struct Facts<'a> {
    /// Left out until the planner stops with [`Stop::NeedsRelease`], because it costs a question to nvcc.
    pub release: Option<&'a Release>,
    pub link_inputs: &'a [LinkInput],
    /// Words that the settings add, such as a default `-ccbin`.
    pub additions: &'a [Word],
    pub attempt: Attempt,
}

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("the plan depends on what the toolkit can build")]
    NeedsRelease,
    #[error(
        "{file}: {origin} asks for {image}, which is outside the policy ({policy}), and on-conflict is error; change the build's targets, add a [[rule]], or choose another mode"
    )]
    OutsidePolicy { file: String, origin: Origin, image: Image, policy: String },
}

#[derive(Debug, Default)]
pub struct Plan {
    /// What nvcc gets after argv[0].
    pub arguments: Vec<Word>,
    /// The build's target words are left as they were.
    pub stands: bool,
    /// What the policy asks of this call.
    pub wanted: Vec<Image>,
    /// What the call gets; none where nvcc decides, by its default or for `-arch=native`.
    pub built: Option<Vec<Image>>,
    pub reasons: Vec<Reason>,
    /// The output holds device code, and not the policy's.
    pub is_exception: bool,
    /// The line that tells of the exception, where one is due.
    pub warning: Option<String>,
    pub link_warnings: Vec<String>,
}

/// The targets of a call, or that its line stands.
type Chosen = Option<Vec<Image>>;

/// What the steps of one plan share.
struct Planner<'a> {
    call: &'a Invocation,
    policy: &'a Policy,
    facts: Facts<'a>,
    wanted: Vec<Image>,
    reasons: Vec<Reason>,
}

/// Plans one call. Without a policy, the line stands.
pub fn plan(call: &Invocation, policy: Option<&Policy>, facts: Facts) -> Result<Plan, Stop> {
    let Some(policy) = policy else {
        return Ok(Plan {
            arguments: arguments(call, Vec::new(), facts, Edits::default()),
            stands: true,
            built: shape::standing(call),
            ..Plan::default()
        });
    };
    let mut planner = Planner { call, policy, facts, wanted: Vec::new(), reasons: Vec::new() };
    planner.wanted = planner.wanted_images()?;
    let chosen = planner.choose()?.map(|images| planner.fit_link(images));
    let shaped = match chosen {
        Some(images) => planner.shape(images)?,
        None => None,
    };
    let (stands, built, arguments) = match shaped {
        Some(shaped) => {
            let edits = Edits { drop_targets: true, dlto_to_rdc: shaped.dlto_to_rdc };
            (false, shaped.built, arguments(call, shaped.words.into_iter().map(word).collect(), facts, edits))
        }
        None => (true, shape::standing(call), arguments(call, Vec::new(), facts, Edits::default())),
    };
    let is_exception = !planner.reasons.is_empty()
        && call.makes_device_code()
        && built.as_ref().is_none_or(|built| !planner.is_policy(built));
    let warning = is_exception.then(|| planner.warning(built.as_deref())).flatten();
    let link_warnings = link::warnings(call, built.as_deref().unwrap_or_default(), facts.link_inputs);
    Ok(Plan {
        arguments,
        stands,
        wanted: planner.wanted,
        built,
        reasons: planner.reasons,
        is_exception,
        warning,
        link_warnings,
    })
}

fn arguments(call: &Invocation, mut words: Vec<Word>, facts: Facts, edits: Edits) -> Vec<Word> {
    words.extend(facts.additions);
    call.line.render(edits, &mut words);
    words
}

impl Planner<'_> {
    fn release(&self) -> Result<&Release, Stop> {
        self.facts.release.ok_or(Stop::NeedsRelease)
    }

    /// The policy's own targets are taken on trust, which spares most calls the question.
    fn can_build(&self, target: Target) -> Result<bool, Stop> {
        Ok(self.policy.images().iter().any(|image| image.target == target) || self.release()?.builds(target))
    }

    fn stand<T>(&mut self, reason: Reason) -> Result<Option<T>, Stop> {
        self.reasons.push(reason);
        Ok(None)
    }

    /// LTO IR is the build's affair, and a device link of objects makes no PTX.
    fn is_policy(&self, built: &[Image]) -> bool {
        let sass_only = self.call.links() && (self.call.sources.is_empty() || self.call.dlto);
        let comparable = |images: &[Image]| {
            let mut images: Vec<_> = images
                .iter()
                .copied()
                .filter(|image| image.kind == Kind::Sass || image.kind == Kind::Ptx && !sass_only)
                .collect();
            images.sort_unstable();
            images.dedup();
            images
        };
        comparable(built) == comparable(&self.wanted)
    }

    fn warning(&self, built: Option<&[Image]>) -> Option<String> {
        let (got, left_out) = match built {
            Some(built) => {
                let gpus = self.wanted.iter().filter(|image| image.kind == Kind::Sass).map(|image| image.target.gpu());
                let mut left_out: Vec<_> =
                    gpus.filter(|&gpu| !built.iter().any(|image| image.runs_on(gpu))).map(Target::dotted).collect();
                left_out.dedup();
                // Such an output can never be the whole policy; what matters is whom it serves.
                if self.call.phase.is_single_target() && left_out.is_empty() {
                    return None;
                }
                (joined(built.iter().map(|image| image.described()), " "), left_out)
            }
            None => (
                self.call
                    .request
                    .symbolic
                    .map_or("nvcc's default target".into(), |(symbolic, _)| format!("what {symbolic} gives")),
                Vec::new(),
            ),
        };
        let left_out =
            if left_out.is_empty() { String::new() } else { format!(" and nothing for {}", left_out.join(",")) };
        Some(format!("{} gets {got}{left_out}: {}", self.call.name(), joined(&self.reasons, "; ")))
    }
}
