//! One item of a list as people write it, and what a refused one was probably meant to be.

use super::{Gpu, Suffix, Target, dotted};

/// Reads one item, which must be in lower case. An error's text continues the item: "'8.0+' is an open range".
pub(super) fn target(item: &str) -> Result<Target, String> {
    if let Some(lowest) = item.strip_suffix('+').or(item.strip_prefix(">=")).and_then(|name| one_target(name).ok()) {
        let lowest = lowest.dotted();
        return Err(format!("is an open range; list each GPU, or write {lowest}+PTX to let later ones compile it"));
    }
    let ends = item.split_once('-').or(item.split_once(".."));
    match ends.map(|(first, last)| (one_target(first), one_target(last))) {
        Some((Ok(first), Ok(last))) => {
            Err(format!("is a range; list each GPU in it, such as {},{}", first.dotted(), last.dotted()))
        }
        _ => one_target(item),
    }
}

/// Reads one target, such as `8.6`, `86`, `sm_86` or `9.0a`. The error completes a sentence that starts with the item.
fn one_target(item: &str) -> Result<Target, String> {
    let name = ["sm_", "cc"].into_iter().find_map(|prefix| item.strip_prefix(prefix)).unwrap_or(item);
    let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
    let letter = &name[digits.len()..];
    let target = match digits.split_once('.') {
        Some((major, minor)) => match (number(major), minor.as_bytes()) {
            (Some(3..=99), [b'0'..=b'9']) => Target::parse(format!("{major}{minor}{letter}").as_bytes()),
            (Some(3..=99), [first @ b'0'..=b'9', ..]) if number(minor).is_some() => {
                return Err(format!(
                    "has more than one digit after the point; did you mean {major}.{}{letter}?",
                    char::from(*first)
                ));
            }
            _ => None,
        },
        None => match number(digits) {
            Some(major @ 1..30) => return Err(format!("has no minor version; did you mean {major}.0{letter}?")),
            Some(arch @ 300..) if arch % 10 == 0 => {
                return Err(format!(
                    "looks like a __CUDA_ARCH__ value; did you mean {}{letter}?",
                    Target::plain(arch / 10).dotted()
                ));
            }
            Some(1000..) => None,
            _ => Target::parse(name.as_bytes()),
        },
    };
    match target.ok_or_else(|| not_a_number(item))? {
        target @ Target { number: ..90, suffix: Suffix::Specific } => {
            Err(format!("does not exist: a starts at 9.0; write {}", target.gpu().dotted()))
        }
        target @ Target { number: ..100, suffix: Suffix::Family } => {
            Err(format!("does not exist: f starts at 10.0; write {}", target.gpu().dotted()))
        }
        target => Ok(target),
    }
}

fn number(text: &str) -> Option<u16> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) { text.parse().ok() } else { None }
}

/// Says what is wrong with an item that is no compute capability, and what to write in its place.
fn not_a_number(item: &str) -> String {
    let generation = Gpu::capabilities(|gpu| !gpu.generation.is_empty() && item.starts_with(gpu.generation));
    match generation.first() {
        Some(_) => format!("names different GPUs in different tools; did you mean {}?", dotted(&generation)),
        None if item.starts_with("all") => "depends on the toolkit; list the GPUs, such as 8.0,9.0".into(),
        None => "is not a compute capability, nor a GPU that this version knows; give its number, such as 8.6, \
             which nvidia-smi --query-gpu=compute_cap --format=csv prints"
            .into(),
    }
}
