//! Which `[[rule]]` or journal record speaks for a unit, whose source a binary remembers only in part.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Criteria;
use super::problem::Problem;
use crate::arch::{Built, Image, Kind};
use crate::binary::{Binary, Form, Role, Unit};
use crate::journal::Record;
use crate::nvcc::Phase;
use crate::policy::{Mode, Policy, Rule, absolute};

pub(super) struct Exceptions<'a> {
    binary: &'a Binary,
    criteria: &'a Criteria<'a>,
    /// How many nameless units each record has excused in this file. One compile made only one.
    spent: HashMap<(usize, bool), usize>,
}

/// What is known of where a unit came from.
struct Names {
    /// Paths that it surely has: of its file, its source, and the source that an object is named after.
    paths: Vec<PathBuf>,
    /// The source's file name.
    source: Option<String>,
    /// Whether the directory of the source is known.
    is_located: bool,
}

impl<'a> Exceptions<'a> {
    pub fn new(binary: &'a Binary, criteria: &'a Criteria<'a>) -> Self {
        Self { binary, criteria, spent: HashMap::new() }
    }

    /// The unit's problems once its exception, if it has one, is allowed for. `check` judges it under a policy.
    pub fn apply(&mut self, unit: &Unit, check: impl Fn(&Policy) -> Vec<Problem>) -> Vec<Problem> {
        let names = self.names(unit);
        let settings = self.criteria.settings;
        let excepted = |why: String| vec![Problem::Excepted { holds: unit.images(), why }];
        let is_clean = |problems: &[Problem]| problems.iter().all(Problem::is_harmless);
        let under =
            |rule: &Rule| rule.choice.over(&settings.general).policy().map(|policy| check(&policy)).unwrap_or_default();

        let mut problems = check(self.criteria.policy);
        let breaks_general = !is_clean(&problems);
        if let Some((index, rule)) = settings.rules.iter().enumerate().find(|(_, rule)| names.surely_match(rule)) {
            problems = under(rule);
            let only_specialised = problems.iter().all(|problem| {
                problem.is_harmless() || matches!(problem, Problem::Specialised(_) | Problem::SingleTarget(_))
            });
            if (breaks_general || !is_clean(&problems))
                && (only_specialised || rule.choice.mode.is_some_and(Mode::defers_to_build))
            {
                return excepted(format!("rule {} allows", index + 1));
            }
        }
        if is_clean(&problems) {
            return problems;
        }
        if let Some(reason) = self.recorded(unit, &names) {
            return excepted(format!("the journal records: {reason}"));
        }
        match settings.rules.iter().position(|rule| names.may_match(rule) && is_clean(&under(rule))) {
            Some(index) => excepted(format!(
                "rule {} allows (matched by its targets: the file does not record the source's path)",
                index + 1
            )),
            None => problems,
        }
    }

    fn names(&self, unit: &Unit) -> Names {
        let file = absolute(self.criteria.directory, &self.binary.location.path);
        let mut paths = vec![
            self.binary.location.members.iter().chain(&unit.member).fold(file.clone(), |path, inner| path.join(inner)),
            file,
        ];
        let is_object = unit.role != Role::DeviceLink
            && (unit.member.is_some() || !matches!(self.binary.form, Form::Linked | Form::Archive));
        // `k.cu.o` and `k.o` both come from `k.cu`, and most builds mirror the source's directories.
        let namesake = is_object
            .then(|| paths[0].with_extension(""))
            .map(|stem| if stem.extension().is_some() { stem } else { stem.with_extension("cu") });
        let source = unit.source.as_deref().map(Path::new);
        let is_located = source.is_some_and(Path::is_absolute);
        let name =
            source.or(namesake.as_deref()).and_then(Path::file_name).map(|name| name.to_string_lossy().into_owned());
        paths.extend(namesake.into_iter().chain(source.map(|source| absolute(Path::new("/"), source))));
        Names { paths, source: name, is_located }
    }

    fn recorded(&mut self, unit: &Unit, names: &Names) -> Option<&'a str> {
        let is_link = unit.role == Role::DeviceLink;
        for (index, record) in self.criteria.exceptions.iter().enumerate() {
            let fits_role = if is_link { record.phase.is_link() } else { !record.sources.is_empty() };
            if !fits_role || matches!(&record.built, Built::Images(built) if !holds_as_built(unit, built)) {
                continue;
            }
            let is_named = match names.source.as_deref().filter(|_| !is_link) {
                Some(source) => names.is_made_by(record, source),
                None => {
                    let spent = self.spent.entry((index, is_link)).or_default();
                    *spent += 1;
                    *spent <= record.sources.len().max(1)
                }
            };
            if is_named {
                return record.exception.as_deref();
            }
        }
        None
    }
}

impl Names {
    fn surely_match(&self, rule: &Rule) -> bool {
        let by_name = |name: &str| {
            !self.is_located && rule.files.iter().any(|glob| glob.is_decided_by_name() && glob.matches_name(name))
        };
        self.paths.iter().any(|path| rule.matches(path)) || self.source.as_deref().is_some_and(by_name)
    }

    fn may_match(&self, rule: &Rule) -> bool {
        !self.is_located
            && self.source.as_deref().is_none_or(|name| rule.files.iter().any(|glob| glob.matches_name(name)))
    }

    fn is_made_by(&self, record: &Record, source: &str) -> bool {
        let is_source = |path: &Path| {
            if self.is_located {
                self.paths.iter().any(|own| own == path)
            } else {
                path.file_stem() == Path::new(source).file_stem()
            }
        };
        let is_output = |path: &Path| {
            !record.phase.is_link() && record.phase != Phase::Library && path.file_name() == self.paths[0].file_name()
        };
        record.sources.iter().map(Path::new).any(is_source)
            || record.output.as_deref().map(Path::new).is_some_and(is_output)
    }
}

/// Whether the unit is what the record says was built, so that an old journal excuses nothing new.
fn holds_as_built(unit: &Unit, built: &[Image]) -> bool {
    let gpus = |images: &[Image], kind| {
        images
            .iter()
            .map(|image| image.lto_as_sass())
            .filter(|image| image.kind == kind)
            .map(|image| image.target.number)
            .collect::<BTreeSet<_>>()
    };
    let holds = unit.images();
    gpus(&holds, Kind::Sass) == gpus(built, Kind::Sass) && gpus(&holds, Kind::Ptx).is_subset(&gpus(built, Kind::Ptx))
}
