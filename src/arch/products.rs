//! GPUs by their names, as people type them and as `nvidia-smi` prints them.

use std::collections::BTreeSet;

use super::gpus::GPUS;
use super::{Target, ascending};
use crate::text::joined;

/// Words that never change the compute capability.
const IGNORED: &str = "nvidia geforce tesla gpu laptop mobile embedded generation lovelace edition server workstation \
     with max q design ti super d sff pcie superchip tensor core nvgpu developer kit grid mig";
const IGNORED_STARTS: [&str; 3] = ["sxm", "nvl", "hbm"];
/// Words that name no product by themselves. People often glue the first four to the next word.
const BRANDS: [&str; 15] = [
    "geforce",
    "rtx",
    "gtx",
    "pro",
    "quadro",
    "titan",
    "v",
    "jetson",
    "agx",
    "nx",
    "dgx",
    "pascal",
    "ada",
    "blackwell",
    "tesla",
];
const VIRTUAL_BOARDS: [&str; 5] = ["dx", "xm", "d", "x", "l"];
/// A lower number by itself is more likely a target or a `__CUDA_ARCH__` than a card.
const LOWEST_BARE_MODEL: u32 = 1300;

/// Returns the compute capability of a card, or `None` if the name is unknown. If the name fits cards of several
/// capabilities, the error is the rest of a sentence that starts with the name.
pub(super) fn capability(name: &str) -> Option<Result<Target, String>> {
    let (typed, spelling) = (words(name), spelling(name));
    let mut fitting: Vec<_> = driver_names().filter(|(known, _)| self::spelling(known) == spelling).collect();
    if fitting.is_empty() && !typed.is_empty() {
        fitting = products().chain(driver_names()).filter(|(known, _)| words(known) == typed).collect();
    }
    if fitting.is_empty() && may_be_short_for_one(&typed) {
        fitting = products().filter(|(product, _)| words(product).is_superset(&typed)).collect();
    }
    match ascending(fitting.iter().map(|&(_, capability)| capability))[..] {
        [] => None,
        [only] => Some(Ok(only)),
        _ => {
            let each = fitting.iter().map(|(product, capability)| format!("{product} is {}", capability.dotted()));
            Some(Err(format!("is ambiguous: {}; write the whole name, or the number", joined(each, ", "))))
        }
    }
}

/// Returns the cards of the table of GPUs, under the short names that people use.
fn products() -> impl Iterator<Item = (&'static str, Target)> {
    GPUS.iter().flat_map(|gpu| gpu.products().map(|product| (product, gpu.capability)))
}

/// Returns each name that NVIDIA's driver prints, once for each capability that has been sold under it.
fn driver_names() -> impl Iterator<Item = (&'static str, Target)> {
    let rows = include_str!("gpu-names.tsv").lines().filter_map(|line| line.split_once('\t'));
    rows.flat_map(|(name, capabilities)| {
        capabilities
            .split('|')
            .filter_map(move |dotted| Some((name, Target::parse(dotted.replace('.', "").as_bytes())?)))
    })
}

/// Returns a name in lower case, and without the makers' names that people leave out.
fn spelling(name: &str) -> String {
    name.to_ascii_lowercase().trim_start_matches("nvidia ").trim_start_matches("geforce ").into()
}

/// Returns true if these words may be a shortened name, as `3090` is for `RTX 3090`.
fn may_be_short_for_one(typed: &BTreeSet<String>) -> bool {
    let has_only_brands = typed.iter().all(|word| BRANDS.contains(&word.as_str()));
    let has_only_low_numbers =
        typed.iter().all(|word| word.parse::<u32>().is_ok_and(|number| number < LOWEST_BARE_MODEL));
    // The Quadro 6000 is another card than the Quadro RTX 6000.
    !has_only_brands && !has_only_low_numbers && !typed.contains("quadro")
}

/// Returns the words of a name that tell cards apart, in lower case.
fn words(name: &str) -> BTreeSet<String> {
    let name = name.to_ascii_lowercase();
    let is_virtual = name.rsplit_once('-').is_some_and(|(_, last)| {
        is_share_of_memory(last) && last.ends_with(['a', 'b', 'c', 'q']) && !last.ends_with("gb")
    });
    let mut words = BTreeSet::new();
    for mut word in name.split([' ', '\t', '-', '_', '(', ')']) {
        while let Some((brand, rest)) = BRANDS[..4].iter().find_map(|brand| Some((brand, word.strip_prefix(brand)?))) {
            words.insert(brand.to_string());
            word = rest;
        }
        // A virtual GPU's name has a letter for the board, as in `GRID A100D-40C` and `H100XM-80C`.
        let board = if is_virtual { VIRTUAL_BOARDS.iter().find_map(|mark| word.strip_suffix(mark)) } else { None };
        let model = board.filter(|model| model.ends_with(|last: char| last.is_ascii_digit()));
        words.insert(model.or(word.strip_suffix("ti")).unwrap_or(word).into());
    }
    words.retain(|word| !word.is_empty() && !is_ignored(word));
    words
}

/// Returns true for a word of a GPU's name that says nothing about its compute capability.
fn is_ignored(word: &str) -> bool {
    is_share_of_memory(word)
        || IGNORED.split_whitespace().any(|ignored| ignored == word)
        || IGNORED_STARTS.iter().any(|start| word.starts_with(start))
}

/// Returns true for a size such as `80gb`, a virtual GPU's profile as in `A10-24Q`, or a MIG instance such as `1g.5gb`.
fn is_share_of_memory(word: &str) -> bool {
    const MOST_GIGABYTES: u16 = 300;
    let (digits, unit) = word.split_at(word.bytes().take_while(u8::is_ascii_digit).count());
    let Ok(number) = digits.parse::<u16>() else { return false };
    match unit {
        "" => number < 8,
        "gb" | "g" => true,
        "q" | "c" | "a" | "b" => number < MOST_GIGABYTES,
        _ => unit.starts_with("g.") || unit.starts_with("c."),
    }
}

#[cfg(test)]
mod tests {
    use crate::arch::{dotted, list};

    #[test]
    fn names_read_as_they_are_typed_and_printed() {
        for (names, expected) in [
            ("rtx 3090; RTX3080Ti, a1000, 3060, NVIDIA A10G, NVIDIA RTX A2000 12GB", "8.6"),
            ("NVIDIA GeForce RTX 5090, NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "12.0"),
            ("NVIDIA A100-SXM4-80GB, Tesla V100S-PCIE-32GB, NVIDIA H100 80GB HBM3", "7.0,8.0,9.0"),
            ("NVIDIA A10-24Q, GRID A100-1-5C, NVIDIA H100 80GB HBM3 MIG 1g.10gb, GTX 750 Ti", "5.0,8.0,8.6,9.0"),
            ("GRID A100D-40C, GRID A100DX-80C, GRID V100D-32Q, NVIDIA H100XM-80C, NVIDIA H100L-94C", "7.0,8.0,9.0"),
            ("A100 H100 8.6 Quadro RTX 5000 GB10", "7.5,8.0,8.6,9.0,12.1"),
            ("Jetson Orin, Orin (nvgpu), Jetson Orin Nano, Jetson Nano", "5.3,8.7"),
            ("NVIDIA RTX 5000 Ada Generation Laptop GPU, GTX 960M, GTX 960, TITAN V", "5.0,5.2,7.0,8.9"),
        ] {
            assert_eq!(dotted(&list::gpus(names).unwrap()), expected, "{names}");
        }
    }

    #[test]
    fn every_product_reads_as_its_own_row() {
        for gpu in super::GPUS {
            gpu.products().for_each(|name| assert_eq!(list::gpu(name), Ok(gpu.capability), "{name}"));
        }
    }

    #[test]
    fn every_name_of_the_driver_resolves_or_is_called_ambiguous() {
        let rows: Vec<_> = include_str!("gpu-names.tsv").lines().filter_map(|line| line.split_once('\t')).collect();
        assert_eq!(rows.len(), 377);
        for (name, capabilities) in rows {
            match list::gpu(name) {
                Ok(gpu) => assert_eq!(gpu.dotted(), capabilities, "{name}"),
                Err(error) => assert!(capabilities.contains('|') && error.to_string().contains("ambiguous"), "{error}"),
            }
        }
    }

    #[test]
    fn a_name_is_never_guessed() {
        let refusal = |name| list::gpus(name).unwrap_err().to_string();
        assert!(refusal("rtx5000").contains("Quadro RTX 5000 is 7.5, RTX 5000 Ada is 8.9"));
        assert!(refusal("TITAN X").contains("is ambiguous"));
        for name in ["H100 80", "A100 40"] {
            assert!(refusal(name).contains("GB"), "{name}: {}", refusal(name));
        }
        for name in ["Quadro 6000", "GTX TITAN", "GTX TITAN Z", "A1001", "RTX 6090"] {
            assert!(refusal(name).contains("give its number"), "{name}: {}", refusal(name));
        }
    }
}
