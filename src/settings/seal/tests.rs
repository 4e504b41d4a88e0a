use super::*;
use crate::arch::Version;
use crate::settings::{Mode, Rule};
use crate::text::joined;

fn stored(name: &str) -> Seal {
    let path = format!("{}/wrapper-tests/data/seal-{name}.bin", env!("CARGO_MANIFEST_DIR"));
    Seal::decode(&std::fs::read(path).unwrap()).unwrap().unwrap()
}

fn listed(seal: &Seal) -> String {
    let entries = setting_entries(&seal.settings);
    joined(entries.iter().map(|(name, value)| format!("{name}={}", value.escape_ascii())), " ")
}

#[test]
fn format_1_opens_in_every_mode() {
    for mode in Mode::ALL.into_iter().filter(|&mode| mode != Mode::Inherit) {
        let seal = stored(&format!("format-1-{mode}"));
        let expected = format!(
            "cuda-compute-capabilities=8.0,9.0 cuda-ptx-architectures=highest on-conflict={mode} rule= \
             files=**/hopper/*.cu files=**/*_sm90.cu cuda-compute-capabilities=9.0a,10.0f on-conflict={mode}"
        );
        assert_eq!(listed(&seal), expected);
        let compiler = seal.compiler.unwrap();
        assert_eq!((&*compiler.path, compiler.release.version), ("/opt/cuda/bin/nvcc".as_ref(), Version(13, 0)));
    }
}

#[test]
fn every_setting_survives_from_format_1_to_format_2() {
    let seal = stored("format-1");
    for part in ["=8.0+PTX,9.0a ", "=600.10 ", "=shared ", "=/usr/bin/g++ ", "=/usr/bin/env -v ", "=/var/journal "] {
        assert!(listed(&seal).contains(part), "{part} in {}", listed(&seal));
    }
    assert_eq!(Seal::decode(&seal.encode().unwrap()).unwrap().unwrap(), seal);
    assert_eq!(stored("format-2"), seal);
}

#[test]
fn thousands_of_rules_fit() {
    let mut seal = stored("format-1");
    let rule = seal.settings.rules[0].clone();
    let numbered =
        |index| Rule { files: vec![format!("src/part_{index}/kernel_{index}.cu").parse().unwrap()], ..rule.clone() };
    seal.settings.rules = (0..4000).map(numbered).collect();
    assert_eq!(Seal::decode(&seal.encode().unwrap()).unwrap().unwrap(), seal);
}

#[test]
fn what_a_later_version_adds_is_never_ignored() {
    let payload = postcard::to_allocvec(&vec![("colour", b"green".to_vec())]).unwrap();
    for (format, part) in [(FORMAT, "the setting colour, from a newer"), (3, "format 3, from a newer")] {
        assert!(Seal::from_payload(format, &payload).unwrap_err().to_string().contains(part));
    }
}
