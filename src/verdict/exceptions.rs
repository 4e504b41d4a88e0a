//! Which `[[rule]]` or journal record speaks for a unit.

use std::path::{Path, PathBuf};

use super::Criteria;
use super::problem::Problem;
use super::recorded::{Excused, Maker};
use crate::arch::Target;
use crate::binary::{Binary, Form, Role, Unit};
use crate::policy::{Mode, Policy, Rule, absolute};

pub(super) struct Exceptions<'a> {
    binary: &'a Binary,
    criteria: &'a Criteria<'a>,
    excused: Excused,
}

fn is_clean(problems: &[Problem]) -> bool {
    problems.iter().all(Problem::is_harmless)
}

/// Whether a unit with these problems under the rule's own targets is what the rule asks for.
fn allows(rule: &Rule, problems: &[Problem]) -> bool {
    let is_as_ruled = |problem: &Problem| {
        problem.is_harmless() || matches!(problem, Problem::Specialised(_) | Problem::SingleTarget(_))
    };
    rule.choice.mode.is_some_and(Mode::defers_to_build) || problems.iter().all(is_as_ruled)
}

impl<'a> Exceptions<'a> {
    pub fn new(binary: &'a Binary, criteria: &'a Criteria<'a>) -> Self {
        Self { binary, criteria, excused: Excused::new() }
    }

    /// The unit's problems once its exception, if it has one, is allowed for. `check` judges it under a policy.
    pub fn apply(&mut self, unit: &Unit, check: impl Fn(&Policy) -> Vec<Problem>) -> Vec<Problem> {
        let Criteria { settings, policy, recorded, .. } = *self.criteria;
        let excepted = |why: String| vec![Problem::Excepted { holds: unit.images(), why }];
        let under =
            |rule: &Rule| rule.choice.over(&settings.general).policy().map(|policy| check(&policy)).unwrap_or_default();
        let (maker, source) = (recorded.by_digest(unit), self.source(unit));
        let rule = self.rule_for(unit, maker, source.as_deref()).map(|index| (index + 1, &settings.rules[index]));

        let general = match maker {
            Some(Maker { inherits: true, .. }) => check(&policy.clone().with_mode(Mode::Inherit)),
            _ => check(policy),
        };
        let mut problems = rule.map_or_else(|| general.clone(), |(_, rule)| under(rule));
        if is_clean(&general) && is_clean(&problems) {
            return problems;
        }
        if let Some((number, _)) = rule.filter(|(_, rule)| allows(rule, &problems)) {
            return excepted(format!("rule {number} allows"));
        }
        let maker = maker.or_else(|| match &source {
            Some(source) => recorded.by_name(unit, source),
            None => recorded.by_targets(unit, &mut self.excused),
        });
        if let Some(maker) = maker {
            return maker.excuses(unit, policy).unwrap_or(problems);
        }
        // A stripped file names no source. Having a rule's very targets is then the only sign.
        let fits = |rule: &Rule| rule.files.iter().any(|glob| glob.is_name_only()) && is_clean(&under(rule));
        if let Some(index) = settings.rules.iter().position(fits).filter(|_| source.is_none()) {
            return excepted(format!("rule {} allows (matched by its targets: the file names no source)", index + 1));
        }
        problems.extend(recorded.has_journal().then_some(Problem::NotInJournal));
        problems
    }

    /// Returns false if a rule gives the unit targets of its own, none of which runs on the GPU.
    pub fn is_meant_for(&self, unit: &Unit, gpu: Target) -> bool {
        let Criteria { settings, recorded, .. } = *self.criteria;
        let rule = self.rule_for(unit, recorded.by_digest(unit), self.source(unit).as_deref());
        let own = rule.map(|index| &settings.rules[index].choice).filter(|choice| choice.capabilities.is_some());
        own.and_then(|choice| choice.over(&settings.general).policy()).is_none_or(|policy| policy.images().runs_on(gpu))
    }

    /// As much of the source's path as the binary tells. `k.cu.o` and `k.o` both come from `k.cu`.
    fn source(&self, unit: &Unit) -> Option<PathBuf> {
        unit.source.as_ref().map(PathBuf::from).or_else(|| Some(self.namesake(unit)?.file_name()?.into()))
    }

    fn path(&self, unit: &Unit) -> PathBuf {
        let file = absolute(self.criteria.directory, &self.binary.location.as_path());
        unit.member.iter().fold(file, |path, member| path.join(member))
    }

    /// The source that an object is named after, in the object's directory: most builds mirror the source's.
    fn namesake(&self, unit: &Unit) -> Option<PathBuf> {
        let is_object = unit.member.is_some() || !matches!(self.binary.form, Form::Linked | Form::Archive);
        let stem = (is_object && unit.role != Role::DeviceLink).then(|| self.path(unit).with_extension(""))?;
        Some(if stem.extension().is_some() { stem } else { stem.with_extension("cu") })
    }

    /// A pattern with a directory in it needs a path to match, so a bare file name meets only those without.
    fn rule_for(&self, unit: &Unit, maker: Option<&Maker>, source: Option<&Path>) -> Option<usize> {
        let rules = &self.criteria.settings.rules;
        if rules.is_empty() {
            return None;
        }
        let mut paths = vec![self.path(unit), absolute(self.criteria.directory, &self.binary.location.path)];
        match maker.filter(|maker| !maker.sources.is_empty()) {
            Some(maker) => paths.extend(maker.sources.iter().map(PathBuf::from)),
            None => {
                paths.extend(self.namesake(unit).into_iter().chain(source.map(|source| absolute("/".as_ref(), source))))
            }
        }
        rules.iter().position(|rule| paths.iter().any(|path| rule.matches(path)))
    }
}
