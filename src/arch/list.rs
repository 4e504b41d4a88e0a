//! The two target lists, in the spellings that people bring from other tools.

use std::fmt;
use std::str::FromStr;

use super::products;
use super::spelling::target;
use super::{Image, Images, Kind, Target, ascending};

/// The value of `cuda-compute-capabilities`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub sass: Vec<Target>,
    /// From items such as `8.0+PTX` and `80-virtual`.
    pub ptx: Vec<Target>,
    /// The list said `native`. The visible GPUs join `sass` through [`Capabilities::add`].
    pub native: bool,
}

/// The value of `cuda-ptx-architectures`. `none` is the empty list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PtxList {
    pub targets: Vec<Target>,
    pub highest: bool,
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("'{item}' {problem}")]
pub struct ListError {
    item: String,
    problem: String,
}

impl Capabilities {
    /// Adds SASS targets to the list, and leaves out any that nvcc would refuse beside the others.
    pub fn add(&mut self, targets: &[Target]) {
        let images: Images = self.sass.iter().chain(targets).copied().map(Image::sass).collect();
        self.sass = images.without_clashes().targets(Kind::Sass);
    }

    /// Returns the list as a user would write it, with `native` if it had that.
    pub fn as_setting(&self) -> String {
        if self.native && !self.sass.is_empty() { format!("{self},native") } else { self.to_string() }
    }
}

impl FromStr for Capabilities {
    type Err = ListError;

    fn from_str(text: &str) -> Result<Self, ListError> {
        let mut list = Self::default();
        each_item(text, |item| {
            if item == "native" {
                list.native = true;
            } else if let Some(name) = item.strip_suffix("-virtual") {
                list.ptx.push(target(name.strip_prefix("compute_").unwrap_or(name))?);
            } else if let Some(name) = item.strip_prefix("compute_") {
                let meant = target(name)?.dotted();
                return Err(format!(
                    "is PTX to nvcc but SASS too to other tools; write {meant} for SASS, or {meant}+PTX for both"
                ));
            } else if let Some(name) = item.strip_suffix("+ptx") {
                list.sass.push(target(name)?);
                list.ptx.push(target(name)?);
            } else {
                list.sass.push(target(item.strip_suffix("-real").unwrap_or(item))?);
            }
            Ok(())
        })?;
        list.add(&[]);
        Ok(Self { ptx: ascending(list.ptx), ..list })
    }
}

impl FromStr for PtxList {
    type Err = ListError;

    fn from_str(text: &str) -> Result<Self, ListError> {
        let (mut list, mut none) = (Self::default(), false);
        each_item(text, |item| {
            match item {
                "highest" => list.highest = true,
                "none" => none = true,
                "native" => return Err("belongs in cuda-compute-capabilities; write highest here".into()),
                _ if item.ends_with("-real") => {
                    return Err("means SASS; drop -real, or move it to cuda-compute-capabilities".into());
                }
                _ => {
                    let name = item.strip_suffix("-virtual").or(item.strip_suffix("+ptx")).unwrap_or(item);
                    list.targets.push(target(name.strip_prefix("compute_").unwrap_or(name))?);
                }
            }
            if none && list != Self::default() {
                Err("contradicts the rest of the list; write none alone, or leave it out".into())
            } else {
                Ok(())
            }
        })?;
        Ok(Self { targets: ascending(list.targets), ..list })
    }
}

/// Reads the name or the compute capability of one GPU.
pub fn gpu(text: &str) -> Result<Target, ListError> {
    match gpus(text)?[..] {
        [gpu] => Ok(gpu),
        _ => Err(ListError { item: text.into(), problem: "names several GPUs; give one at a time".into() }),
    }
}

/// Reads a list of GPUs. An `a` or `f` suffix is ignored.
pub fn gpus(text: &str) -> Result<Vec<Target>, ListError> {
    let mut gpus = Vec::new();
    each_item(text, |item| target(item).map(|target| gpus.push(target.gpu())))?;
    Ok(ascending(gpus))
}

/// Calls `take` with each item in lower case. The name of a card becomes its compute capability.
///
/// Quotes and brackets count as separators, so that a pasted Python list can be read.
fn each_item(text: &str, mut take: impl FnMut(&str) -> Result<(), String>) -> Result<(), ListError> {
    let parts = text.split([',', ';', '[', ']', '\'', '"', '\n', '\u{feff}']);
    let parts: Vec<Vec<_>> = parts.map(|part| part.split_whitespace().collect()).collect();
    if parts.iter().all(Vec::is_empty) {
        return Err(ListError {
            item: text.escape_debug().to_string(),
            problem: "names no target; write a list such as 8.0,9.0".into(),
        });
    }
    for part in &parts {
        let mut words = &part[..];
        while let [first, ..] = words {
            let product = product_at_start(words)?;
            if let Some((length, _)) = product
                && let Some(number) = words.get(length).and_then(|word| word.parse::<u8>().ok())
            {
                let problem = format!("is ambiguous; write {number}GB for its memory, or a comma before another GPU");
                return Err(ListError { item: words[..=length].join(" "), problem });
            }
            let (length, item) = product.unwrap_or((1, first.to_ascii_lowercase()));
            if let Err(problem) = take(&item) {
                // A word without a dot may be a part of a card's name, so the error quotes the words around it too.
                let item = if first.contains('.') { first.to_string() } else { part.join(" ") };
                return Err(ListError { item, problem });
            }
            words = &words[length..];
        }
    }
    Ok(())
}

/// Finds the longest name of a card at the start of `words`. Returns its number of words, and its compute capability.
fn product_at_start(words: &[&str]) -> Result<Option<(usize, String)>, ListError> {
    const LONGEST_NAME: usize = 10;
    // Every call of the shim reads a list of numbers, which must not cost a search of the table.
    let first = words[0].trim_start_matches("sm_").split(['-', 'a', 'f']).next().unwrap_or_default();
    if first.contains('.') || first.parse::<u8>().is_ok() || ["highest", "none", "native"].contains(&words[0]) {
        return Ok(None);
    }
    for length in (1..=words.len().min(LONGEST_NAME)).rev() {
        let text = words[..length].join(" ");
        let lower = text.to_ascii_lowercase();
        let name = lower.strip_suffix("+ptx").unwrap_or(&lower);
        if let Some(found) = products::capability(name) {
            let gpu = found.map_err(|problem| ListError { item: text, problem })?;
            return Ok(Some((length, gpu.dotted() + &lower[name.len()..])));
        }
    }
    Ok(None)
}

impl fmt::Display for Capabilities {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut items = Vec::new();
        for target in &self.sass {
            items.push(target.dotted() + if self.ptx.contains(target) { "+PTX" } else { "" });
        }
        for target in self.ptx.iter().filter(|target| !self.sass.contains(target)) {
            items.push(target.dotted() + "-virtual");
        }
        if self.native && self.sass.is_empty() {
            items.push("native".into());
        }
        formatter.write_str(&items.join(","))
    }
}

impl fmt::Display for PtxList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut items: Vec<_> = self.targets.iter().map(|target| target.dotted()).collect();
        if self.highest {
            items.push("highest".into());
        }
        formatter.write_str(&if items.is_empty() { "none".into() } else { items.join(",") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dialect_gives_the_same_list() {
        for text in [
            "8.0,9.0a",
            "9.0A; 8.0",
            "80 90a",
            "SM_80,sm_90a",
            "cc80,cc90a",
            "80-real;90a-real",
            ",8.0,,9.0a,8.0\r\n",
            "['8.0', '9.0a']",
            "\u{feff}8.0\t9.0a",
        ] {
            assert_eq!(text.parse::<Capabilities>().unwrap().to_string(), "8.0,9.0a", "{text}");
        }
        assert_eq!(
            "8.0+ptx;90-virtual;10.0,10.0f".parse::<Capabilities>().unwrap().to_string(),
            "8.0+PTX,10.0f,9.0-virtual"
        );
        assert_eq!("HIGHEST compute_80 90-virtual".parse::<PtxList>().unwrap().to_string(), "8.0,9.0,highest");
    }

    #[test]
    fn every_target_reads_back_from_a_lists_own_spelling() {
        for target in (30..1000).map(Target::plain) {
            for (sass, ptx) in [(vec![target], vec![]), (vec![], vec![target]), (vec![target], vec![target])] {
                let list = Capabilities { sass, ptx, native: false };
                assert_eq!(list.as_setting().parse(), Ok(list));
            }
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_the_likely_spelling() {
        for (text, hint) in [
            ("8", "8.0?"),
            ("12", "12.0?"),
            ("8.10", "8.1?"),
            ("Ampere", "8.0,8.6?"),
            ("compute_80", "8.0+PTX"),
            ("1200", "12.0?"),
            ("8.0a", "write 8.0"),
            ("all-major", "list the GPUs"),
            (" , ", "no target"),
            ("8,0", "8.0?"),
            ("8.0-9.0", "is a range"),
            ("7.5+", "7.5+PTX"),
            ("8.0x", "not a compute capability"),
            ("2805", "not a compute capability"),
        ] {
            let error = text.parse::<Capabilities>().unwrap_err().to_string();
            assert!(error.contains(hint), "{text}: {error}");
        }
        assert!(gpu("8.0,9.0").unwrap_err().to_string().contains("several GPUs"));
        assert!("none,8.0".parse::<PtxList>().is_err() && "80-real".parse::<PtxList>().is_err());
    }
}
