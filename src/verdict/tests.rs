//! A file is spelled as its units, separated by `|`. A unit is an optional role and its images, each with its kernels:
//! `link: sm_80=k,j.returns sm_90=k`. An image with no `=` has one working kernel.

use super::*;
use crate::arch::{Driver, Image, Kind, Target, Version};
use crate::binary::{Binary, Body, Code, Kernel, Role, StoredImage, Unit};
use crate::settings::{Mode, Policy, Settings};
use crate::text::joined;

pub(super) fn unit(text: &str) -> Unit {
    let (role, images) = match text.trim().split_once(':') {
        Some(("link", images)) => (Role::DeviceLink, images),
        Some(("input", images)) => (Role::Relocatable, images),
        Some(("data", images)) => (Role::Embedded, images),
        Some((_, images)) => (Role::Bare, images),
        None => (Role::Whole, text),
    };
    let stored = images.split_whitespace().map(stored_image).collect();
    Unit { role, stored, toolkit: Some(12), unlaunched: ["overload".into()].into(), ..Unit::default() }
}

fn stored_image(text: &str) -> StoredImage {
    let (image, kernels) = text.split_once('=').unwrap_or((text, "k"));
    let mut kernels: Vec<_> = kernels.split_terminator(',').map(kernel).collect();
    kernels.sort_by_key(|kernel| kernel.name.clone());
    let image = Image::spelled(image);
    let code = if image.kind == Kind::Lto { None } else { Some(Code { kernels, ..Code::default() }) };
    let isa = if image.kind == Kind::Ptx { Some(Version(8, 8)) } else { None };
    StoredImage { image, bytes: 1, isa, format_driver: None, code }
}

fn kernel(text: &str) -> Kernel {
    let (name, body) = match text.split_once('.') {
        None => (text, Body::Works),
        Some((name, "returns")) => (name, Body::Returns),
        Some((name, "traps")) => (name, Body::Traps),
        Some((name, "prints")) => (name, Body::Prints),
        Some((name, "idles")) => (name, Body::Idles),
        Some((name, _)) => (name, Body::Unknown),
    };
    Kernel { name: name.into(), body }
}

fn binary(text: &str) -> Binary {
    Binary { units: text.split('|').map(unit).collect(), ..Binary::default() }
}

fn machine(text: &str) -> Machine {
    let (gpu, driver) = text.split_once('@').unwrap_or((text, ""));
    Machine { gpu: Target::parse(gpu.as_bytes()).unwrap(), driver: driver.parse().ok() }
}

#[test]
fn the_kernels_that_are_lost_on_8_0() {
    for (label, text, lost) in [
        ("a guarded body", "sm_80=a,k.returns sm_90=a,k", "k"),
        ("a guarded kernel", "sm_80=a sm_90=a,k", "k"),
        ("a message in place of a body", "sm_80=k.prints sm_90=k", "k"),
        ("without parameters", "sm_80=a,k.idles sm_90=a,k", "k"),
        ("all empty everywhere", "sm_80=cub.idles,k.traps sm_90=cub.idles,k.traps", "k"),
        ("only PTX has the body", "sm_80=a,k.returns compute_90=a,k", "k"),
        ("an unused template", "sm_80=a,k.returns sm_90=a,k.returns", ""),
        ("hello world", "sm_80=k.prints sm_90=k.prints", ""),
        ("CUB's kernel alone", "sm_80=cub.idles sm_70=cub.unknown", ""),
        ("an unknown sibling", "sm_80=a,k.returns sm_70=a.unknown,k.unknown", ""),
        ("an overload that the host does not name", "sm_80=a sm_90=a,overload", ""),
        ("empty for another GPU", "sm_80=k sm_90=k.returns", ""),
    ] {
        assert_eq!(joined(OnGpu::of(&unit(text), Target::plain(80)).unwrap().lost(), " "), lost, "{label}");
    }
}

#[test]
fn findings_under_sass_8_0_and_9_0() {
    for (label, text, expected) in [
        ("exact", "sm_80 sm_90", ""),
        ("a stray object", "sm_80 sm_90 | sm_80", "fail missing-sass"),
        ("emptied by nvprune", "sm_80 sm_90 | ", "fail missing-sass"),
        ("surplus", "sm_75 sm_80 sm_90 compute_90", "warn surplus-sass, warn surplus-ptx"),
        ("an older GPU's paths", "sm_80 sm_90<80", "warn other-virtual-architecture"),
        ("a in place of plain", "sm_80 sm_90a", "note stand-in"),
        ("specialised, alone", "sm_90a", "note specialised, fail gpu-left-out"),
        ("a stub", "sm_80 sm_90 | link: sm_52=", ""),
        ("the stub of a link for PTX alone", "sm_80 sm_90 | link: ", ""),
        ("one finding for each GPU", "sm_80=k.returns sm_90=k.returns", "warn empty-kernel, warn empty-kernel"),
        ("left out by #if", "link: sm_80=a sm_90=a,k | input: sm_80=a sm_90=a,k", "warn empty-kernel"),
        (
            "lost by the link",
            "link: sm_80=a sm_90=a,k | input: sm_80=a sm_90=a | input: sm_90=k",
            "fail missing-sass, fail kernel-missing-from-link",
        ),
        ("a link alone, an instance less", "link: sm_80=_Z1kIiEvv sm_90=_Z1kIiEvv,_Z1kIfEvv", "warn empty-kernel"),
        ("a link alone, a file less", "link: sm_80=a sm_90=a,k", "fail kernel-missing-from-link"),
        ("bare PTX, too new", "sm_80 sm_90 | bare: compute_89=j", "warn embedded-code"),
        ("bare code for each GPU", "bare: sm_80=j | bare: compute_89=j", ""),
        ("a container for each GPU", "data: sm_80 | data: sm_90", ""),
    ] {
        let (policy, settings) = (Policy::spelled("8.0,9.0/", Mode::Replace).unwrap(), Settings::default());
        let criteria = Criteria {
            settings: &settings,
            policy: &policy,
            strictness: Strictness::default(),
            recorded: &Recorded::default(),
            directory: "/".as_ref(),
        };
        let (findings, _) = judge(&binary(text), &criteria);
        let told = findings.iter().map(|finding| format!("{:?} {}", finding.severity, finding.kind).to_lowercase());
        assert_eq!(joined(told, ", "), expected, "{label}");
    }
}

#[test]
fn cells() {
    const LIBRARY: &str = "sm_80 sm_90 | sm_80 | sm_90";
    for (label, text, on, expected) in [
        ("compatible SASS", "sm_80", "86", Support::Runs),
        ("no image", "sm_80", "90", Support::No),
        ("PTX", "sm_80 compute_80", "90", Support::Jit),
        ("LTO IR", "lto_75", "90", Support::Jit),
        ("PTX too new for the driver", "sm_80 compute_80", "90@550", Support::No),
        ("a GPU too new for the driver", "sm_100", "100@535", Support::No),
        ("Orin", "sm_80", "87", Support::Partly),
        ("a stray sm_75", "sm_80 sm_90 | sm_75", "90", Support::Partly),
        ("a stray sm_80", "sm_80 sm_90 | sm_80", "90", Support::Partly),
        ("a library that picks", LIBRARY, "90", Support::Selects),
        ("that library, elsewhere", LIBRARY, "100", Support::No),
        ("a specialised unit", "sm_80 sm_90 | sm_90a", "80", Support::Selects),
        ("only a specialised unit", "sm_90a", "80", Support::No),
        ("a container in data", "sm_80 sm_90 | data: sm_90", "80", Support::Selects),
        ("its only kernel is empty", "sm_80=k.traps sm_90=k", "80", Support::No),
        ("a unit for another GPU", "sm_80 sm_90 | sm_80=j.traps sm_90=j", "80", Support::Runs),
        ("a unit that works nowhere", "sm_80 sm_90 | sm_80=j.traps sm_90=j.traps", "80", Support::Partly),
        ("lost in a link", "link: sm_75= | input: sm_80", "80", Support::No),
    ] {
        assert_eq!(Cell::of(&binary(text), machine(on)).unwrap().outcome, expected, "{label}");
    }
}

#[test]
fn a_row_is_no_only_if_all_its_files_are() {
    for (one, other, expected) in
        [("sm_80", "sm_75", Support::No), ("sm_80", "sm_90", Support::Partly), ("compute_80", "sm_90", Support::Jit)]
    {
        let [one, other] = [one, other].map(|text| Cell::of(&binary(text), machine("90")).unwrap());
        assert_eq!(one.with(other).outcome, expected);
    }
}

#[test]
fn an_old_driver_passes_over_tile_ir_and_refuses_ptx() {
    for (isa, format_driver, error) in [(None, Some(Driver::FOR_TILE_IR), 209), (Some(Version(9, 2)), None, 222)] {
        let mut binary = binary("compute_80");
        binary.units[0].stored[0] = StoredImage { isa, format_driver, ..stored_image("compute_80") };
        let machine = machine("90@580");
        assert_eq!(machine.predict(&machine.load(&binary).next().unwrap()).error, Some(error));
    }
}
