//! One item of a list as people write it, and what a refused one was probably meant to be.

use super::{Suffix, Target};

const GPU_NAMES: [(&str, &str); 9] = [
    ("maxwell", "5.0,5.2"),
    ("pascal", "6.0,6.1"),
    ("volta", "7.0"),
    ("turing", "7.5"),
    ("ampere", "8.0,8.6"),
    ("ada", "8.9"),
    ("hopper", "9.0"),
    ("blackwell", "10.0,10.3,12.0,12.1"),
    ("rubin", "10.7"),
];

/// Products, the longer of two like names first.
const PRODUCTS: [(&[&str], &str); 11] = [
    (&["p100"], "6.0"),
    (&["v100"], "7.0"),
    (&["t4", "rtx20"], "7.5"),
    (&["a100", "a800", "a30"], "8.0"),
    (&["a10", "a16", "a40", "rtx30"], "8.6"),
    (&["orin"], "8.7"),
    (&["l4", "l20", "rtx40"], "8.9"),
    (&["h100", "h200", "h800", "h20", "gh200"], "9.0"),
    (&["b100", "b200", "gb200"], "10.0"),
    (&["b300", "gb300"], "10.3"),
    (&["rtx50"], "12.0"),
];

/// `item` is in lower case. An error is the rest of a sentence that starts with it.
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

fn one_target(item: &str) -> Result<Target, String> {
    let name = ["sm_", "cc"].into_iter().find_map(|prefix| item.strip_prefix(prefix)).unwrap_or(item);
    let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
    let letter = &name[digits.len()..];
    let number =
        |text: &str| text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse::<u16>().ok()).flatten();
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

fn not_a_number(item: &str) -> String {
    let product = item.replace(['-', '_'], "");
    if let Some((_, number)) = PRODUCTS.iter().find(|(names, _)| names.iter().any(|name| product.starts_with(name))) {
        return format!("is a product, not a compute capability; did you mean {number}?");
    }
    match GPU_NAMES.iter().find(|(name, _)| item.starts_with(name)) {
        Some((_, numbers)) => format!("names different GPUs in different tools; did you mean {numbers}?"),
        None if item.starts_with("all") => "depends on the toolkit; list the GPUs, such as 8.0,9.0".into(),
        None => "is not a compute capability; write a list such as 8.0,9.0a,10.0f".into(),
    }
}
