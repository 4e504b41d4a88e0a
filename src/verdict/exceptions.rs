//! Finding the `[[rule]]` or the journal record that allows a unit other targets than the policy's.

use std::path::{Path, PathBuf};

use super::Criteria;
use super::problem::Problem;
use super::recorded::{Excused, RecordedCall};
use crate::arch::Target;
use crate::binary::{Binary, Form, Role, Unit};
use crate::settings::{Mode, Policy, Rule, absolute};

pub(super) struct Exceptions<'a> {
    binary: &'a Binary,
    criteria: &'a Criteria<'a>,
    excused: Excused,
}

fn is_clean(problems: &[Problem]) -> bool {
    problems.iter().all(Problem::is_harmless)
}

/// Returns true if a rule allows a unit. `problems` are what the unit has when it is judged by that rule's targets.
fn allows(rule: &Rule, problems: &[Problem]) -> bool {
    rule.choice.mode.is_some_and(Mode::defers_to_build)
        || problems.iter().all(|problem| {
            problem.is_harmless() || matches!(problem, Problem::Specialised(_) | Problem::SingleTarget(_))
        })
}

fn excepted(unit: &Unit, why: String) -> Vec<Problem> {
    vec![Problem::Excepted { holds: unit.images(), why }]
}

impl<'a> Exceptions<'a> {
    pub fn new(binary: &'a Binary, criteria: &'a Criteria<'a>) -> Self {
        Self { binary, criteria, excused: Excused::new() }
    }

    /// Returns the unit's problems, allowing for its exception if it has one. `check` judges the unit by one policy.
    pub fn apply(&mut self, unit: &Unit, check: impl Fn(&Policy) -> Vec<Problem>) -> Vec<Problem> {
        let Criteria { settings, policy, recorded, .. } = *self.criteria;
        let (call, source) = (recorded.by_digest(unit), self.source(unit));
        let general = match call {
            Some(RecordedCall { inherits: true, .. }) => check(&policy.clone().with_mode(Mode::Inherit)),
            _ => check(policy),
        };
        let rule = self.rule_for(unit, call, source.as_deref());
        let mut problems = match rule {
            Some(index) => self.problems_under(&settings.rules[index], &check),
            None => general.clone(),
        };
        if is_clean(&general) && is_clean(&problems) {
            return problems;
        }
        if let Some(index) = rule
            && allows(&settings.rules[index], &problems)
        {
            return excepted(unit, format!("rule {} allows", index + 1));
        }
        let call = call.or_else(|| match &source {
            Some(source) => recorded.by_name(unit, source),
            None => recorded.by_targets(unit, &mut self.excused),
        });
        if let Some(call) = call {
            return call.excuses(unit, policy).unwrap_or(problems);
        }
        if source.is_none()
            && let Some(index) = self.rule_with_same_targets(&check)
        {
            return excepted(
                unit,
                format!("rule {} allows (matched by its targets: the file names no source)", index + 1),
            );
        }
        if recorded.has_journal() {
            problems.push(Problem::NotInJournal);
        }
        problems
    }

    /// Runs `check` against the policy that `rule` gives its files.
    fn problems_under(&self, rule: &Rule, check: impl Fn(&Policy) -> Vec<Problem>) -> Vec<Problem> {
        match rule.choice.over(&self.criteria.settings.general).policy() {
            Some(policy) => check(&policy),
            None => Vec::new(),
        }
    }

    /// Returns the first rule whose targets the unit holds exactly. A stripped file names no source, so that is the
    /// only sign that a rule applied.
    fn rule_with_same_targets(&self, check: impl Fn(&Policy) -> Vec<Problem>) -> Option<usize> {
        let mut rules = self.criteria.settings.rules.iter();
        rules.position(|rule| {
            rule.files.iter().any(|glob| glob.is_name_only()) && is_clean(&self.problems_under(rule, &check))
        })
    }

    /// Returns false if a rule gives the unit targets of its own, none of which runs on the GPU.
    pub fn is_meant_for(&self, unit: &Unit, gpu: Target) -> bool {
        let Criteria { settings, recorded, .. } = *self.criteria;
        let rule = self.rule_for(unit, recorded.by_digest(unit), self.source(unit).as_deref());
        let own = rule.map(|index| &settings.rules[index].choice).filter(|choice| choice.capabilities.is_some());
        own.and_then(|choice| choice.over(&settings.general).policy()).is_none_or(|policy| policy.images().runs_on(gpu))
    }

    /// Returns as much of the source's path as the binary shows. `k.cu.o` and `k.o` are both taken to come from `k.cu`.
    fn source(&self, unit: &Unit) -> Option<PathBuf> {
        unit.source.as_ref().map(PathBuf::from).or_else(|| Some(self.namesake(unit)?.file_name()?.into()))
    }

    /// Returns the absolute path of the unit's file, with its member's name below it if that is an archive.
    fn path(&self, unit: &Unit) -> PathBuf {
        let file = absolute(self.criteria.directory, &self.binary.location.as_path());
        unit.member.iter().fold(file, |path, member| path.join(member))
    }

    /// Returns the source that an object is named after. It assumes the object's directory, as most builds mirror the source tree.
    fn namesake(&self, unit: &Unit) -> Option<PathBuf> {
        let is_object = unit.member.is_some() || !matches!(self.binary.form, Form::Linked | Form::Archive);
        if !is_object || unit.role == Role::DeviceLink {
            return None;
        }
        let stem = self.path(unit).with_extension("");
        Some(if stem.extension().is_some() { stem } else { stem.with_extension("cu") })
    }

    /// Returns the index of the first rule that matches the unit's file or its source.
    fn rule_for(&self, unit: &Unit, call: Option<&RecordedCall>, source: Option<&Path>) -> Option<usize> {
        let rules = &self.criteria.settings.rules;
        if rules.is_empty() {
            return None;
        }
        let mut paths = vec![self.path(unit), absolute(self.criteria.directory, &self.binary.location.path)];
        match call.filter(|call| !call.sources.is_empty()) {
            Some(call) => paths.extend(call.sources.iter().map(PathBuf::from)),
            None => {
                paths.extend(self.namesake(unit).into_iter().chain(source.map(|source| absolute("/".as_ref(), source))))
            }
        }
        rules.iter().position(|rule| paths.iter().any(|path| rule.matches(path)))
    }
}
