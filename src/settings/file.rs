//! The TOML policy file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::value::nearest;
use super::{GivenSetting, Key, Rule, SettingError, SettingOrigin, Settings};
use crate::text::shown;

const TOOL: &str = "nvcc-shim";
const RULE: &str = "rule";
const EASYCONFIG: &str = "easyconfig";
const NAMES: &str = "names";
const MAX_BYTES: u64 = 1 << 20;

/// The settings and rules of the file itself, or of one `[[easyconfig]]` in it.
#[derive(Debug, Default)]
pub struct Section {
    pub given: Vec<GivenSetting>,
    pub rules: Vec<Rule>,
    /// Patterns for an easyconfig's `NAME-VERSION`.
    names: Vec<String>,
}

impl Section {
    pub fn is_for(&self, easyconfig: &str) -> bool {
        self.names.iter().any(|name| fast_glob::glob_match(name.to_lowercase(), easyconfig.to_lowercase()))
    }
}

/// Returns the top level of the file, and its `[[easyconfig]]` sections. `named_by` is the option or variable that named it.
pub fn read(path: &Path, named_by: &str) -> Result<(Section, Vec<Section>), SettingError> {
    let text = read_text(path).map_err(|cause| SettingError {
        origin: named_by.into(),
        problem: format!("cannot read '{}': {cause}; name a TOML file saved as UTF-8", path.display()),
    })?;
    let document = PolicyFile::new(path, &text);
    let table = DeTable::parse(&text).map_err(|error| document.syntax_error(&error))?;
    let easyconfigs = document.tables(table.get_ref(), EASYCONFIG)?.iter().map(|table| document.easyconfig(table));
    Ok((document.section(table.get_ref(), EASYCONFIG)?, easyconfigs.collect::<Result<_, _>>()?))
}

/// Returns `[tool.nvcc-shim]`, if the file has that. What is wrong with the rest of the file is no error here.
pub fn read_pyproject(path: &Path) -> Result<Option<Section>, SettingError> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    if !text.contains(TOOL) {
        return Ok(None);
    }
    let document = PolicyFile::new(path, &text);
    let (table, errors) = DeTable::parse_recoverable(&text);
    let is_ours = |error: &&toml::de::Error| {
        let lines = text.lines().take(document.line(error.span().map_or(0, |span| span.start)));
        let heading = lines.filter(|line| line.trim_start().starts_with('[')).last();
        heading.is_some_and(|heading| heading.contains(TOOL))
    };
    if let Some(error) = errors.iter().find(is_ours) {
        return Err(document.syntax_error(error));
    }
    let Some(value) = table.get_ref().get("tool").and_then(|tools| tools.get_ref().get(TOOL)) else { return Ok(None) };
    let no_table = || document.error(value.span().start, format!("start the settings with [tool.{TOOL}]"));
    if bytes.len() as u64 == MAX_BYTES {
        return Err(document.error(value.span().start, "the file is larger than 1 MiB; use nvcc-shim.toml"));
    }
    document.section(value.get_ref().as_table().ok_or_else(no_table)?, EASYCONFIG).map(Some)
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(text)
}

struct PolicyFile<'a> {
    path: &'a Path,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> PolicyFile<'a> {
    fn new(path: &'a Path, text: &'a str) -> Self {
        Self { path, text, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    fn syntax_error(&self, error: &toml::de::Error) -> SettingError {
        let start = error.span().map_or(0, |span| span.start);
        let line = shown(self.text.lines().nth(self.line(start) - 1).unwrap_or_default().as_bytes());
        self.error(start, format!("{} in '{line:.100}'; write each setting as key = \"value\"", error.message()))
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }

    fn error(&self, offset: usize, problem: impl ToString) -> SettingError {
        SettingError {
            origin: format!("{}, line {}", self.path.display(), self.line(offset)),
            problem: problem.to_string(),
        }
    }

    /// Returns the `[[key]]` entries of a table.
    fn tables<'v, 'i>(&self, table: &'v DeTable<'i>, key: &str) -> Result<&'v [Spanned<DeValue<'i>>], SettingError> {
        match table.iter().find(|(name, _)| name.get_ref() == key).map(|(name, value)| (name, value.get_ref())) {
            None => Ok(&[]),
            Some((_, DeValue::Array(tables))) => Ok(tables),
            Some((name, _)) => {
                Err(self.error(name.span().start, format!("start each {key} with [[{key}]], in double brackets")))
            }
        }
    }

    /// Reads the settings and rules of a table. It skips `own_key`, which the caller reads.
    fn section(&self, table: &DeTable, own_key: &'static str) -> Result<Section, SettingError> {
        let other_keys = [RULE, own_key];
        let settings = table.iter().filter(|(name, _)| !other_keys.contains(&name.get_ref().as_ref()));
        Ok(Section {
            given: settings.map(|(name, value)| self.setting(name, value, &other_keys)).collect::<Result<_, _>>()?,
            rules: self.tables(table, RULE)?.iter().map(|table| self.rule(table)).collect::<Result<_, _>>()?,
            names: Vec::new(),
        })
    }

    /// Reads an `[[easyconfig]]` table: the names that it is for, and its settings.
    fn easyconfig(&self, value: &Spanned<DeValue>) -> Result<Section, SettingError> {
        let table = value.get_ref().as_table().ok_or_else(|| self.no_names(value))?;
        let mut section = self.section(table, NAMES)?;
        for (_, value) in table.iter().filter(|(name, _)| name.get_ref() == NAMES) {
            for name in self.items(value)?.into_iter().map(str::trim).filter(|name| !name.is_empty()) {
                fast_glob::validate(name)
                    .map_err(|error| self.error(value.span().start, format!("'{name}' is not a glob: {error}")))?;
                section.names.push(name.into());
            }
        }
        // A mistake must show now, and not on the day when that easyconfig is built.
        for given in &section.given {
            given.apply(&mut Settings::default())?;
        }
        if section.names.is_empty() { Err(self.no_names(value)) } else { Ok(section) }
    }

    fn no_names(&self, easyconfig: &Spanned<DeValue>) -> SettingError {
        self.error(easyconfig.span().start, "this easyconfig has no names; add names = [\"GROMACS-2024*\"]")
    }

    /// Reads one setting. If its name is unknown, the error may also suggest one of `other_keys`.
    fn setting(
        &self,
        name: &Spanned<impl AsRef<str>>,
        value: &Spanned<DeValue>,
        other_keys: &[&'static str],
    ) -> Result<GivenSetting, SettingError> {
        let (start, name) = (name.span().start, name.get_ref().as_ref());
        let Some(key) = Key::named(name) else {
            let known = Key::ALL.iter().map(|key| key.name).chain(other_keys.iter().copied());
            let meant = if name == Key::GPUS_OPTION { Key::CAPABILITIES.name } else { nearest(name, known) };
            return Err(self.error(start, format!("unknown key '{}'; did you mean {meant}?", name.escape_debug())));
        };
        let items = self.items(value)?;
        let text = match value.get_ref() {
            DeValue::Array(_) if [Key::PTX, Key::LIBRARIES].contains(&key) && items.is_empty() => "none".into(),
            DeValue::Array(_) if key == Key::LAUNCHER => {
                shlex::try_join(items).map_err(|error| self.error(start, error))?
            }
            DeValue::Array(_) if ![Key::CAPABILITIES, Key::PTX, Key::LIBRARIES].contains(&key) => {
                return Err(self.error(start, format!("{name} takes one value, not a list")));
            }
            _ => items.join(","),
        };
        Ok(GivenSetting {
            key,
            value: text.into(),
            source: SettingOrigin::File { path: self.path.into(), line: self.line(start) },
        })
    }

    /// Returns the items of an array as text. Any other value counts as one item.
    fn items<'v>(&'v self, value: &'v Spanned<DeValue>) -> Result<Vec<&'v str>, SettingError> {
        match value.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| self.scalar(item)).collect(),
            _ => Ok(vec![self.scalar(value)?]),
        }
    }

    /// Returns a string or a number as text. A number keeps its digits, so that 8.10 is not taken for 8.1.
    fn scalar<'v>(&'v self, value: &'v Spanned<DeValue>) -> Result<&'v str, SettingError> {
        match value.get_ref() {
            DeValue::String(text) => Ok(text.as_ref()),
            DeValue::Integer(_) | DeValue::Float(_) => Ok(&self.text[value.span()]),
            other => {
                let problem = format!("found a {} where text belongs; write key = \"value\"", other.type_str());
                Err(self.error(value.span().start, problem))
            }
        }
    }

    /// Reads a `[[rule]]` table: the files that it is for, and their targets or mode.
    fn rule(&self, table: &Spanned<DeValue>) -> Result<Rule, SettingError> {
        let mut rule = Rule::default();
        for (name, value) in table.get_ref().as_table().into_iter().flatten() {
            if name.get_ref() == "files" {
                let globs = self.items(value)?.into_iter().filter(|item| !item.is_empty()).map(str::parse);
                rule.files = globs.collect::<Result<_, _>>().map_err(|error| self.error(value.span().start, error))?;
            } else {
                let given = self.setting(name, value, &["files"])?;
                given.key.set_in(&mut rule.choice, &given.value).map_err(|problem| given.error(problem))?;
            }
        }
        if rule.files.is_empty() {
            return Err(self.error(table.span().start, "this rule names no files; add files = [\"**/name.cu\"]"));
        }
        Ok(rule)
    }
}
