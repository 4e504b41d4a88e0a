//! The TOML policy file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::value::nearest;
use super::{Given, Key, Rule, SettingError, Source};
use crate::os::shown;

const MAX_BYTES: u64 = 1 << 20;

/// The file's settings and rules. `named_by` is the option or variable that named it.
pub fn read(path: &Path, named_by: &str) -> Result<(Vec<Given>, Vec<Rule>), SettingError> {
    let text = read_text(path).map_err(|cause| SettingError {
        origin: named_by.into(),
        problem: format!("cannot read '{}': {cause}; name a TOML file saved as UTF-8", path.display()),
    })?;
    let document = Document { path, text: &text, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() };
    let table = DeTable::parse(&text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = shown(text.lines().nth(document.line(start) - 1).unwrap_or_default().as_bytes());
        document.error(start, format!("{} in '{line:.100}'; write each setting as key = \"value\"", error.message()))
    })?;
    let (mut given, mut rules) = (Vec::new(), Vec::new());
    for (name, value) in table.get_ref() {
        match (name.get_ref().as_ref(), value.get_ref()) {
            ("rule", DeValue::Array(tables)) => {
                rules = tables.iter().map(|table| document.rule(table)).collect::<Result<_, _>>()?
            }
            ("rule", _) => {
                return Err(document.error(name.span().start, "start each rule with [[rule]], in double brackets"));
            }
            _ => given.push(document.setting(name, value, "rule")?),
        }
    }
    Ok((given, rules))
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(text)
}

struct Document<'a> {
    path: &'a Path,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl Document<'_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }

    fn error(&self, offset: usize, problem: impl ToString) -> SettingError {
        SettingError {
            origin: format!("{}, line {}", self.path.display(), self.line(offset)),
            problem: problem.to_string(),
        }
    }

    /// `other_key` is the one key that is valid here besides the settings.
    fn setting(
        &self,
        name: &Spanned<impl AsRef<str>>,
        value: &Spanned<DeValue>,
        other_key: &'static str,
    ) -> Result<Given, SettingError> {
        let (start, name) = (name.span().start, name.get_ref().as_ref());
        let Some(key) = Key::named(name) else {
            let meant = nearest(name, Key::ALL.iter().map(|key| key.name).chain([other_key]));
            return Err(self.error(start, format!("unknown key '{}'; did you mean {meant}?", name.escape_debug())));
        };
        let items = self.items(value)?;
        let text = match value.get_ref() {
            DeValue::Array(_) if key == Key::PTX && items.is_empty() => "none".into(),
            DeValue::Array(_) if key == Key::LAUNCHER => {
                shlex::try_join(items).map_err(|error| self.error(start, error))?
            }
            DeValue::Array(_) if key != Key::CAPABILITIES && key != Key::PTX => {
                return Err(self.error(start, format!("{name} takes one value, not a list")));
            }
            _ => items.join(","),
        };
        Ok(Given { key, value: text.into(), source: Source::File { path: self.path.into(), line: self.line(start) } })
    }

    /// A value or an array of values, as text. Numbers keep their digits, so that 8.10 is not taken for 8.1.
    fn items<'v>(&'v self, value: &'v Spanned<DeValue>) -> Result<Vec<&'v str>, SettingError> {
        let scalar = |value: &'v Spanned<DeValue>| match value.get_ref() {
            DeValue::String(text) => Ok(text.as_ref()),
            DeValue::Integer(_) | DeValue::Float(_) => Ok(&self.text[value.span()]),
            other => Err(self.error(
                value.span().start,
                format!("found a {} where text belongs; write key = \"value\"", other.type_str()),
            )),
        };
        match value.get_ref() {
            DeValue::Array(items) => items.iter().map(scalar).collect(),
            _ => Ok(vec![scalar(value)?]),
        }
    }

    fn rule(&self, table: &Spanned<DeValue>) -> Result<Rule, SettingError> {
        let mut rule = Rule::default();
        for (name, value) in table.get_ref().as_table().into_iter().flatten() {
            if name.get_ref() == "files" {
                let globs = self.items(value)?.into_iter().filter(|item| !item.is_empty()).map(str::parse);
                rule.files = globs.collect::<Result<_, _>>().map_err(|error| self.error(value.span().start, error))?;
            } else {
                let given = self.setting(name, value, "files")?;
                given.key.set_in(&mut rule.choice, &given.value).map_err(|problem| given.error(problem))?;
            }
        }
        if rule.files.is_empty() {
            return Err(self.error(table.span().start, "this rule names no files; add files = [\"**/name.cu\"]"));
        }
        Ok(rule)
    }
}
