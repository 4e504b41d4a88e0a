//! Putting a policy into `TORCH_CUDA_ARCH_LIST`.

use super::{Policy, Sass};
use crate::arch::list::Capabilities;
use crate::arch::{Gpu, Image, Images, Suffix, Target, Version, ascending};
use crate::nvcc::Invocation;
use crate::os::Environment;
use crate::os::variables::TORCH_LISTS;
use crate::toolkit::PyTorch;

pub const VARIABLE: &str = "TORCH_CUDA_ARCH_LIST";
/// PyTorch gives each nvcc call of an extension one of these.
const MARKS: [&[u8]; 2] = [b"-DTORCH_EXTENSION_NAME", b"-D__CUDA_NO_HALF_OPERATORS__"];

/// The value that `run` or `env` gave the variable, and the one that the user had there before.
pub struct Lists {
    pub exported: String,
    pub users: String,
}

impl Lists {
    /// Exports the policy, followed by the user's own `a` targets. Exported alone, those would make every file specialised.
    pub fn new(policy: &Policy, pytorch: Option<&PyTorch>, environment: &Environment) -> Option<Self> {
        let users = Self::active(environment).map_or_else(|| value(environment, VARIABLE), |outer| outer.users);
        // If PyTorch is not installed yet, it is assumed to know every GPU.
        let mut items = vec![list(policy, pytorch.map_or(Version::NEWEST, |pytorch| pytorch.version))?];
        for image in images(&users).iter().filter(|image| image.is_sass() && image.target.suffix == Suffix::Specific) {
            let item = image.target.dotted();
            if !items[0].split(';').any(|own| own == item) {
                items.push(item);
            }
        }
        Some(Self { exported: items.join(";"), users })
    }

    /// Returns `None` if neither `run` nor `env` has set the variable, or if the build has changed it since.
    pub fn active(environment: &Environment) -> Option<Self> {
        let both = value(environment, TORCH_LISTS);
        let (exported, users) =
            both.split_once('|').filter(|(exported, _)| *exported == value(environment, VARIABLE))?;
        Some(Self { exported: exported.into(), users: users.into() })
    }

    /// Returns the user's own list, if PyTorch made this call and it requests exactly the exported targets.
    pub fn behind(call: &Invocation, environment: &Environment) -> Option<Images> {
        let lists = Self::active(environment)?;
        let is_from_pytorch = MARKS.iter().any(|mark| call.arguments.has_word_starting(mark));
        if is_from_pytorch && images(&lists.exported) == call.request.all().collect() {
            Some(images(&lists.users))
        } else {
            None
        }
    }

    pub fn variables(&self) -> [(&'static str, String); 2] {
        [(VARIABLE, self.exported.clone()), (TORCH_LISTS, format!("{}|{}", self.exported, self.users))]
    }
}

fn value(environment: &Environment, name: &str) -> String {
    environment.get(name).unwrap_or_default().to_string_lossy().into()
}

/// Returns the images that PyTorch requests for a value of the variable. It skips items that name a generation.
pub fn images(list: &str) -> Images {
    let items = list.split([';', ' ', ',']).filter_map(|item| item.parse::<Capabilities>().ok());
    items.flat_map(|item| item.sass.into_iter().map(Image::sass).chain(item.ptx.into_iter().map(Image::ptx))).collect()
}

/// Returns the policy as a value that this PyTorch accepts.
///
/// PyTorch knows no `f` target. An `a` target is left out if the policy has PTX, because the shim would take the call for
/// a specialised one, and add no PTX to it.
fn list(policy: &Policy, pytorch: Version) -> Option<String> {
    let ptx = policy.ptx_targets();
    let mut targets = match &policy.sass {
        Sass::TheBuilds => return None,
        Sass::Listed(sass) if sass.is_empty() => ptx.clone(),
        Sass::Listed(sass) => sass.clone(),
    };
    for target in &mut targets {
        let nearest = nearest_known(*target, pytorch);
        let first_with_suffix = if target.number == 90 { Version(2, 2) } else { Version(2, 7) };
        let keeps_suffix = target.suffix == Suffix::Specific
            && pytorch >= first_with_suffix
            && ptx.is_empty()
            && nearest == target.gpu();
        if !keeps_suffix {
            *target = nearest;
        }
    }
    let mut items = Vec::new();
    for target in ascending(targets) {
        let has_ptx = ptx.iter().any(|&ptx| nearest_known(ptx, pytorch) == target);
        items.push(target.dotted() + if has_ptx { "+PTX" } else { "" });
    }
    if items.is_empty() { None } else { Some(items.join(";")) }
}

/// Returns the GPU itself if PyTorch knows it, or else an earlier one. The shim replaces the targets anyway.
fn nearest_known(target: Target, pytorch: Version) -> Target {
    let known = Gpu::capabilities(|gpu| gpu.first_pytorch.is_some_and(|first| first <= pytorch));
    let compatible = known.iter().rfind(|known| known.sass_runs_on(target.gpu()));
    let earlier = known.iter().rfind(|known| known.number <= target.number);
    compatible.or(earlier).copied().unwrap_or(target.gpu())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Mode;

    #[test]
    fn the_users_a_items_stay_also_under_a_second_activation() {
        let policy = Policy::spelled("8.0,9.0/9.0", Mode::Replace).unwrap();
        let mut environment = Environment::default();
        environment.set(VARIABLE, "Turing 8.6;9.0a+PTX");
        for _ in 0..2 {
            let lists = Lists::new(&policy, None, &environment).unwrap();
            assert_eq!((&*lists.exported, &*lists.users), ("8.0;9.0+PTX;9.0a", "Turing 8.6;9.0a+PTX"));
            lists.variables().into_iter().for_each(|(name, value)| environment.set(name, value));
        }
    }

    #[test]
    fn pytorch_gets_only_what_it_knows() {
        for (lists, expected) in [
            ("8.0,9.0/9.0", Some("8.0;9.0+PTX")),
            ("9.0a/", Some("9.0a")),
            ("9.0a,10.0f/highest", Some("9.0;10.0+PTX")),
            ("8.8/8.8", Some("8.6+PTX")),
            ("10.3,10.7a/", Some("10.3;10.7a")),
            ("90-virtual/", Some("9.0+PTX")),
            ("/9.0", None),
        ] {
            assert_eq!(
                list(&Policy::spelled(lists, Mode::Replace).unwrap(), Version::NEWEST).as_deref(),
                expected,
                "{lists}"
            );
        }
        let policy = Policy::spelled("9.0a,10.0a,12.0/", Mode::Replace).unwrap();
        let lists = [1, 5, 6, 7].map(|minor| list(&policy, Version(2, minor)).unwrap());
        assert_eq!(lists, ["9.0", "9.0;9.0a", "9.0a;10.0", "9.0a;10.0a;12.0"]);
    }
}
