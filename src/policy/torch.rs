//! A policy as PyTorch's extension builder must be told it.

use super::{Policy, PyTorch, Sass};
use crate::arch::list::Capabilities;
use crate::arch::{Gpu, Image, Images, Suffix, Target, Version, ascending};
use crate::nvcc::Invocation;
use crate::os::Environment;
use crate::os::variables::TORCH_LISTS;
use crate::text::joined;

pub const VARIABLE: &str = "TORCH_CUDA_ARCH_LIST";
/// PyTorch gives each nvcc call of an extension one of these.
const MARKS: [&[u8]; 2] = [b"-DTORCH_EXTENSION_NAME", b"-D__CUDA_NO_HALF_OPERATORS__"];

/// For a PyTorch that is not installed yet.
const NEWEST: Version = Version(u16::MAX, 0);

/// The value that activation gave the variable, and the one that the user had.
pub struct Lists {
    pub exported: String,
    pub users: String,
}

impl Lists {
    /// The policy's list, and then each `a` item of the user's. Such an item alone would make every file specialised.
    pub fn new(policy: &Policy, pytorch: Option<&PyTorch>, environment: &Environment) -> Option<Self> {
        let users = Self::active(environment).map_or_else(|| value(environment, VARIABLE), |outer| outer.users);
        let mut items = vec![list(policy, pytorch.map_or(NEWEST, |pytorch| pytorch.version))?];
        for image in images(&users).iter().filter(|image| image.is_sass() && image.target.suffix == Suffix::Specific) {
            let item = image.target.dotted();
            if !items[0].split(';').any(|own| own == item) {
                items.push(item);
            }
        }
        Some(Self { exported: items.join(";"), users })
    }

    /// None if nothing was activated, or the build has set the variable since.
    pub fn active(environment: &Environment) -> Option<Self> {
        let both = value(environment, TORCH_LISTS);
        let (exported, users) =
            both.split_once('|').filter(|(exported, _)| *exported == value(environment, VARIABLE))?;
        Some(Self { exported: exported.into(), users: users.into() })
    }

    /// What the user had in the variable, if a call's request is only what activation put there.
    pub fn behind(call: &Invocation, environment: &Environment) -> Option<Images> {
        let is_pytorchs = || MARKS.iter().any(|mark| call.line.has_word_starting(mark));
        let lists = Self::active(environment).filter(|_| is_pytorchs())?;
        (images(&lists.exported) == call.request.all().collect()).then(|| images(&lists.users))
    }

    pub fn variables(&self) -> [(&'static str, String); 2] {
        [(VARIABLE, self.exported.clone()), (TORCH_LISTS, format!("{}|{}", self.exported, self.users))]
    }
}

fn value(environment: &Environment, name: &str) -> String {
    environment.get(name).unwrap_or_default().to_string_lossy().into()
}

/// What PyTorch asks nvcc for. An item that names a generation is left out.
pub fn images(list: &str) -> Images {
    let items = list.split([';', ' ', ',']).filter_map(|item| item.parse::<Capabilities>().ok());
    items.flat_map(|item| item.sass.into_iter().map(Image::sass).chain(item.ptx.into_iter().map(Image::ptx))).collect()
}

/// PyTorch knows no `f`, and an `a` that it passed on would trip the protections and cost the policy its PTX.
fn list(policy: &Policy, pytorch: Version) -> Option<String> {
    let known = |target| known(target, pytorch);
    let ptx = policy.ptx_targets();
    let mut targets = match &policy.sass {
        Sass::TheBuilds => return None,
        Sass::Listed(sass) if sass.is_empty() => ptx.clone(),
        Sass::Listed(sass) => sass.clone(),
    };
    for target in &mut targets {
        let knows_suffix = pytorch >= if target.number == 90 { Version(2, 2) } else { Version(2, 7) };
        let keeps_suffix =
            target.suffix == Suffix::Specific && knows_suffix && ptx.is_empty() && known(*target) == target.gpu();
        if !keeps_suffix {
            *target = known(*target);
        }
    }
    let targets = ascending(targets);
    let item =
        |target: &Target| target.dotted() + if ptx.iter().any(|&ptx| known(ptx) == *target) { "+PTX" } else { "" };
    (!targets.is_empty()).then(|| joined(targets.iter().map(item), ";"))
}

/// PyTorch refuses any other. The shim replaces the targets anyway, so an earlier one can stand for a missing one.
fn known(target: Target, pytorch: Version) -> Target {
    let mut known = Gpu::capabilities(|gpu| gpu.first_pytorch.is_some_and(|first| first <= pytorch)).into_iter();
    let compatible = known.clone().rfind(|known| known.sass_runs_on(target.gpu()));
    compatible.or(known.rfind(|known| known.number <= target.number)).unwrap_or(target.gpu())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Mode;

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
            assert_eq!(list(&Policy::spelled(lists, Mode::Replace).unwrap(), NEWEST).as_deref(), expected, "{lists}");
        }
        let policy = Policy::spelled("9.0a,10.0a,12.0/", Mode::Replace).unwrap();
        let lists = [1, 5, 6, 7].map(|minor| list(&policy, Version(2, minor)).unwrap());
        assert_eq!(lists, ["9.0", "9.0;9.0a", "9.0a;10.0", "9.0a;10.0a;12.0"]);
    }
}
