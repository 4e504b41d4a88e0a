//! The tables of docs/conflicts.md.

use super::*;
use crate::arch::{Release, Version};
use crate::os::Environment;
use crate::settings::Mode::{self, *};

const P: &str = "8.0,9.0/9.0";
const EXACT: &str = "sm_80 sm_90 compute_90";
const UNCHANGED: &str = "unchanged";

fn words(line: &str) -> Vec<Word> {
    line.split(' ').map(long_form).collect()
}

/// `G(80,sm_90)` is short for `-gencode=arch=compute_80,code=sm_90`.
fn long_form(text: &str) -> Word {
    match text.strip_prefix("G(").and_then(|rest| rest.strip_suffix(')')?.split_once(',')) {
        Some((arch, code)) => word(format!("-gencode=arch=compute_{arch},code={code}")),
        None => word(text),
    }
}

/// Returns `None` for a word that names no target. `sm_90<80` is SASS from another virtual architecture.
fn short_form(word: &str) -> Option<String> {
    match word.strip_prefix("--generate-code=arch=compute_").and_then(|rest| rest.split_once(",code=")) {
        Some((arch, code)) if code.ends_with(&format!("_{arch}")) => Some(code.to_owned()),
        Some((arch, code)) => Some(format!("{code}<{arch}")),
        None if ["-arch=", "-gencode", "-dlto", "-rdc=true"].iter().any(|start| word.starts_with(start)) => {
            Some(word.into())
        }
        None => None,
    }
}

fn planned(lists: &str, mode: Mode, line: &str, facts: Facts) -> Result<Plan, Stop> {
    let release = Release::new(Version(13, 0), Vec::new());
    let call = crate::nvcc::read(words(line), &Environment::default(), &|| Some(release.version)).unwrap();
    plan(&call, Policy::spelled(lists, mode).as_ref(), Facts { release: facts.release.or(Some(&release)), ..facts })
}

/// Returns the target words that nvcc gets, in their short form.
fn target_words(plan: &Plan, line: &str) -> String {
    if plan.unchanged {
        assert_eq!(plan.arguments, words(line));
        return UNCHANGED.into();
    }
    crate::text::joined(plan.arguments.iter().filter_map(|word| short_form(word.to_str().unwrap())), " ")
}

/// A label, the lists as `SASS/PTX`, the mode, the call, the target words that nvcc gets, and part of the warning.
type Row<'a> = (&'a str, &'a str, Mode, &'a str, &'a str, &'a str);

#[track_caller]
fn check_with(facts: Facts, rows: &[Row]) {
    for &(label, lists, mode, line, expected, warning) in rows {
        let plan = planned(lists, mode, line, facts).unwrap();
        assert_eq!(target_words(&plan, line), expected, "{label}");
        let told = crate::text::joined(
            plan.remarks.iter().filter(|remark| remark.topic != Topic::BelowLowest).map(|remark| remark.about("k.cu")),
            "\n",
        );
        assert!(told.contains(warning) && told.is_empty() == warning.is_empty(), "{label}: '{told}'");
    }
}

#[track_caller]
fn check(rows: &[Row]) {
    check_with(Facts::default(), rows);
}

#[test]
fn each_mode_chooses_its_targets() {
    check(&[
        ("no request", P, Replace, "-c k.cu", EXACT, ""),
        (
            "every kind of request",
            P,
            Replace,
            "-c k.cu -arch=all-major G(50,sm_50) G(80,sm_90) G(none,sm_none)",
            EXACT,
            "",
        ),
        ("a floor", P, Narrow, "-c k.cu G(86,sm_90)", "sm_90 compute_90", "nothing for 8.0"),
        ("a floor below the policy", P, Narrow, "-c k.cu -arch=sm_75", EXACT, ""),
        ("a floor above the policy", P, Narrow, "-c k.cu -arch=sm_100", UNCHANGED, "no SASS at or above"),
        (
            "the request joins",
            P,
            Merge,
            "-c k.cu -arch=sm_75 G(80,sm_90)",
            "sm_75 sm_80 sm_90 compute_75 compute_90",
            "merge",
        ),
        ("another virtual architecture", P, Merge, "-c k.cu G(80,sm_86)", "sm_80 sm_86<80 sm_90 compute_90", "merge"),
        ("a link", P, Merge, "-dlink a.o G(80,[sm_80,sm_120f])", "sm_80 sm_90 sm_120f compute_90", "merge"),
        ("the request wins", P, Keep, "-c k.cu -arch=sm_75", UNCHANGED, "keep"),
        ("native requests nothing", P, Keep, "-c k.cu -arch=native", EXACT, ""),
        ("nothing outside", P, Error, "-c k.cu -arch=sm_80 G(90,[sm_90,compute_90])", EXACT, ""),
        ("no protection", P, Force, "-c k.cu -arch=sm_90a", EXACT, ""),
        ("no lists", "/", Replace, "-c k.cu -arch=sm_75", UNCHANGED, ""),
        ("twins in the policy", "9.0a,10.0,10.0f/highest", Replace, "-c k.cu", "sm_90a sm_100f compute_100", ""),
    ]);
}

#[test]
fn each_gpu_inherits_a_virtual_architecture() {
    for (label, lists, request, expected) in [
        ("what it would have run", P, "-arch=sm_75", "sm_80<75 sm_90<75 compute_75"),
        ("SASS before PTX", "8.6,9.0/", "G(80,sm_80) G(86,compute_86)", "sm_86<80 sm_90<86"),
        ("the image's own source", "9.0/", "G(80,sm_90) G(86,compute_86)", "sm_90<80"),
        ("the highest below", P, "G(75,sm_75) G(86,sm_86)", "sm_80<75 sm_90<86 compute_86"),
        ("its own", P, "-arch=sm_86", "sm_80 sm_90<86 compute_86"),
        ("nvcc's default", P, "-O3", "sm_80<75 sm_90<75 compute_75"),
        ("native", P, "-arch=native", EXACT),
        ("all-major", "8.6,12.1/", "-arch=all-major", "sm_86<80 sm_121<120"),
        ("a dropped target", P, "-arch=sm_61", "sm_80<75 sm_90<75 compute_75"),
        ("the policy's own a", "8.0,9.0a/9.0", "-arch=sm_75", "sm_80<75 sm_90a compute_75"),
        ("PTX alone", "8.0/9.0", "-arch=sm_80", "sm_80 compute_80"),
        ("LTO IR", "9.0/", "-dc G(80,lto_80)", "sm_90<80 lto_90<80"),
        ("one cubin", "9.0/", "-cubin", "sm_90<75"),
        ("one PTX", P, "-ptx", "compute_75"),
    ] {
        check(&[(label, lists, Inherit, &format!("-c k.cu {request}"), expected, "")]);
    }
    check(&[
        ("a protection", "9.0,12.0/", Inherit, "-c k.cu G(80,sm_80) G(90a,sm_90a)", "sm_90a sm_120<80", "could empty"),
        ("a link", P, Inherit, "-dlink a.o -arch=sm_75", EXACT, ""),
    ]);
}

#[test]
fn a_flag_that_needs_the_builds_architecture_keeps_it() {
    let cuda_12 = Release::new(Version(12, 9), Vec::new());
    let (lockstep, in_macro) = ("asks for lockstep warps", "has its target in -D");
    for (label, mode, flags, expected, warning) in [
        ("lockstep", Replace, "G(60,sm_90)", "sm_80<60 sm_90<60 compute_60", lockstep),
        ("for an earlier GPU", Replace, "G(60,sm_70)", "sm_80<60 sm_90<60 compute_60", lockstep),
        ("beside newer code", Replace, "G(60,sm_70) G(90,sm_90)", "sm_80<60 sm_90 compute_90", lockstep),
        ("from a dropped target", Replace, "G(35,sm_70)", "sm_80<50 sm_90<50 compute_50", lockstep),
        ("forced", Force, "G(60,sm_90)", EXACT, ""),
        ("only an old target", Replace, "-arch=sm_60", EXACT, ""),
        ("__CUDA_ARCH__'s value", Replace, "-arch=sm_75 -DBUILT_FOR=750", "sm_80<75 sm_90<75 compute_75", in_macro),
        ("a target's name", Replace, "-arch=sm_75 -DX=1,GPU=sm_75", "sm_80<75 sm_90<75 compute_75", in_macro),
        ("for the host", Replace, "-arch=sm_75 -Xcompiler=-DCUDA_ARCH=75", "sm_80<75 sm_90<75 compute_75", in_macro),
        (
            "a GPU that the build names",
            Replace,
            "G(75,sm_75) G(90,sm_90) -DLEAST=750",
            "sm_80<75 sm_90 compute_90",
            in_macro,
        ),
        ("any short number", Replace, "-arch=sm_75 -DPERCENT=75", EXACT, ""),
        ("not the build's target", Replace, "-arch=sm_75 -DBUILT_FOR=700", EXACT, ""),
        ("nothing to inherit", Replace, "-arch=sm_90 -DBUILT_FOR=900", EXACT, "does not follow the policy"),
        ("a forced macro", Force, "-arch=sm_75 -DBUILT_FOR=750", EXACT, "does not follow the policy"),
    ] {
        let line = format!("-c k.cu {flags}");
        check_with(
            Facts { release: Some(&cuda_12), ..Facts::default() },
            &[(label, P, mode, &line, expected, warning)],
        );
    }
}

#[test]
fn a_repair_changes_only_its_own_gpu_and_the_ptx_that_meets_the_same_guard() {
    let target = |text: &str| crate::arch::Target::parse(text.as_bytes()).unwrap();
    for (gpu, from, lists, expected) in [
        ("90", "80", P, "sm_80 sm_90<80 compute_80"),
        ("80", "75", P, "sm_80<75 sm_90 compute_90"),
        ("90", "90a", P, "sm_80 sm_90a compute_90"),
        ("90", "75", "7.5/8.0,9.0", "sm_75 compute_75"),
        ("103", "90", "10.0f/", "sm_100f"),
    ] {
        let repairs = [Repair { gpu: target(gpu), from: target(from) }];
        check_with(Facts { repairs: &repairs, ..Facts::default() }, &[(gpu, lists, Replace, "-c k.cu", expected, "")]);
    }
}

#[test]
fn with_only_ptx_set_the_sass_is_the_builds() {
    check(&[
        ("SASS from the build", "/9.0", Replace, "-c k.cu -arch=sm_86", "sm_86 compute_90", ""),
        ("nvcc's default", "/9.0", Replace, "-c k.cu", "sm_75 compute_90", ""),
        (
            "highest of the build's",
            "/highest",
            Replace,
            "-c k.cu G(80,sm_80) G(80,sm_86)",
            "sm_80 sm_86<80 compute_86",
            "",
        ),
        ("a symbolic arch", "/9.0", Replace, "-c k.cu -arch=all-major", "-arch=all-major compute_90", ""),
        ("nothing would be left", "/none", Replace, "-c k.cu -arch=compute_80", UNCHANGED, "no target"),
        ("a link needs SASS", "90-virtual/", Replace, "-dlink a.o", "sm_90 compute_90", "without SASS"),
    ]);
}

#[test]
fn a_and_f_targets_are_never_made_plain() {
    check(&[
        (
            "a takes the plain one's place",
            P,
            Replace,
            "-c k.cu G(80,sm_80) G(90a,sm_90a)",
            "sm_80 sm_90a compute_80",
            "could empty",
        ),
        (
            "a from a plain architecture",
            P,
            Replace,
            "-c k.cu G(80,sm_80) G(90,sm_90a)",
            "sm_80 sm_90a compute_80",
            "could empty",
        ),
        ("a as PTX", P, Replace, "-c k.cu G(80,sm_80) G(90a,compute_90a)", "sm_80 sm_90a compute_80", "could empty"),
        (
            "both requested",
            P,
            Replace,
            "-c k.cu G(90,sm_90) G(90a,sm_90a)",
            "sm_80 sm_90 sm_90a compute_90",
            "also got sm_90a",
        ),
        (
            "PTX that the toolkit dropped",
            P,
            Replace,
            "-c k.cu G(50,sm_50) G(90a,sm_90a)",
            "sm_80 sm_90a compute_80",
            "could empty",
        ),
        (
            "PTX from the request",
            P,
            Replace,
            "-c k.cu G(75,sm_75) G(90a,sm_90a) G(100,sm_100)",
            "sm_80 sm_90a compute_75",
            "could empty",
        ),
        ("a for another GPU", P, Replace, "-c k.cu G(80,sm_80) G(100a,sm_100a)", EXACT, ""),
        (
            "a inside a family",
            "10.0f/",
            Replace,
            "-c k.cu G(80,sm_80) G(100a,sm_100a) G(103a,sm_103a)",
            "sm_100f sm_100a sm_103a",
            "also got sm_100a sm_103a",
        ),
        ("f serves its family", "10.0,10.3/", Replace, "-c k.cu G(80,sm_80) G(100f,sm_100)", "sm_100f", "could empty"),
        (
            "f from an earlier member",
            "10.3/",
            Replace,
            "-c k.cu G(80,sm_80) G(100f,sm_103)",
            "sm_103f<100f",
            "could empty",
        ),
        ("f beats its twin", "10.0/", Merge, "-c k.cu G(100,sm_100) G(100f,sm_100f)", "sm_100f", "could empty"),
        ("the policy has it", "9.0a/", Replace, "-c k.cu G(80,sm_80) G(90a,sm_90a)", "sm_90a", ""),
    ]);
}

#[test]
fn a_specialised_file_gets_nothing_added() {
    check(&[
        ("only the policy's GPUs", P, Replace, "-c k.cu G(90a,sm_90a) G(100a,sm_100a)", "sm_90a", "force"),
        ("implied PTX is dropped", P, Replace, "-c k.cu -arch=sm_90a", "sm_90a", "nothing for 8.0"),
        (
            "implied PTX serves a GPU",
            "9.0,10.0/",
            Replace,
            "-c k.cu -arch=sm_90a",
            "sm_90a compute_90",
            "only for targets that end in a or f",
        ),
        ("for no GPU of the policy", P, Replace, "-c k.cu G(100a,sm_100a)", UNCHANGED, "force"),
        (
            "merged",
            P,
            Merge,
            "-c k.cu G(90a,sm_90a) G(100a,sm_100a)",
            "sm_90a sm_100a",
            "only for targets that end in a or f",
        ),
    ]);
}

#[test]
fn probes_keep_a_target_that_is_too_new() {
    check(&[
        ("CMake", P, Replace, "-c /b/CMakeFiles/CMakeScratch/TryCompile-x/src.cu G(999,sm_999)", UNCHANGED, "probe"),
        ("autoconf, even forced", P, Force, "-c conftest.cu -arch=sm_999", UNCHANGED, "probe"),
        ("Meson", P, Replace, "-c /b/meson-private/tmpx/testfile.cu -arch=sm_999", UNCHANGED, "probe"),
        ("no file", P, Replace, "-x cu -c /dev/null -arch=sm_999", UNCHANGED, "probe"),
        ("a dropped target", P, Replace, "-c conftest.cu -arch=sm_52", EXACT, ""),
        ("compiler identification", P, Replace, "-c CMakeCUDACompilerId.cu -arch=sm_999", EXACT, ""),
        (
            "the ABI check",
            P,
            Replace,
            "-c /m/CMakeCUDACompilerABI.cu -o CMakeFiles/cmTC_1.dir/a.o -arch=sm_999",
            EXACT,
            "",
        ),
        ("no probe", P, Replace, "-c k.cu -arch=sm_999", EXACT, ""),
    ]);
}

#[test]
fn single_target_outputs_get_one_target() {
    check(&[
        ("no request", P, Replace, "-ptx k.cu", "compute_80", ""),
        ("the build's own", P, Replace, "-ptx k.cu -arch=sm_75", UNCHANGED, ""),
        ("above a GPU", P, Replace, "-ptx k.cu -arch=sm_86", UNCHANGED, "nothing for 8.0"),
        ("native", P, Replace, "-ptx k.cu -arch=native", UNCHANGED, "-arch=native"),
        ("a dropped target", P, Replace, "-optix-ir k.cu -arch=sm_52", "compute_80", ""),
        ("forced", P, Force, "-ptx k.cu -arch=sm_75", "compute_80", ""),
        ("PTX is made plain", "9.0a/", Replace, "-ptx k.cu", "compute_90", ""),
        ("unless asked for", "9.0a/", Force, "-ptx k.cu -arch=sm_90a", "compute_90a", ""),
        ("all", P, Replace, "-cubin k.cu -arch=all", "sm_80", "nothing for 9.0"),
        ("two images", P, Replace, "-cubin k.cu G(86,[sm_86,compute_86])", "sm_80", "nothing for 9.0"),
        ("a link", P, Replace, "-dlink -cubin a.o", "sm_80", "nothing for 9.0"),
        ("a cubin input", P, Replace, "-fatbin k.cubin -arch=sm_90", UNCHANGED, "nothing for 8.0"),
        ("a PTX input", P, Replace, "-fatbin k.ptx", "sm_80", "nothing for 9.0"),
        (
            "PTX for several",
            P,
            Replace,
            "-fatbin k.ptx G(86,sm_86) G(100,sm_100)",
            "sm_90 compute_90",
            "nothing for 8.0",
        ),
        ("the highest leads", P, Replace, "-E k.cu", "sm_90 sm_80 compute_90", ""),
        ("dependencies win", P, Replace, "-M -ptx k.cu", EXACT, ""),
    ]);
}

#[test]
fn lto_survives() {
    check(&[
        (
            "dlto becomes rdc",
            P,
            Replace,
            "-dc k.cu -dlto -arch=sm_75",
            "sm_80 sm_90 lto_80 lto_90 compute_90 -rdc=true",
            "",
        ),
        ("code=lto", P, Replace, "-dc k.cu G(75,[compute_75,lto_75])", "sm_80 sm_90 lto_80 lto_90 compute_90", ""),
        ("dependencies", P, Replace, "-M k.cu -lto", "sm_80 sm_90 lto_80 lto_90 compute_90 -rdc=true", ""),
        ("specialised", P, Replace, "-dc k.cu G(90a,lto_90a)", "sm_90a lto_90a", "only for targets that end in a or f"),
        ("a link keeps dlto", P, Replace, "-dlink a.o -dlto -arch=sm_75", "sm_80 sm_90 compute_90 -dlto", ""),
        ("one command", P, Replace, "k.cu -dlto -arch=sm_75", UNCHANGED, "one -arch"),
        ("one command, no request", P, Replace, "k.cu -dlto", "-arch=sm_80 -dlto", "one -arch"),
        ("one target in the policy", "9.0/", Replace, "k.cu -dlto -arch=sm_75", "-arch=sm_90 -dlto", ""),
        ("LTO IR alone", "9.0/", Replace, "-ltoir k.cu -dlto -arch=sm_75", "-arch=sm_90 -dlto", ""),
    ]);
}

#[test]
fn the_error_mode_refuses_what_is_outside_the_policy() {
    for line in ["-c k.cu -arch=sm_75", "-c k.cu G(86,compute_86)"] {
        assert!(matches!(planned(P, Error, line, Facts::default()), Err(Stop::OutsidePolicy { .. })), "{line}");
    }
}

#[test]
fn try_narrows_and_then_leaves_the_targets_unchanged() {
    for (fallback, expected) in [(Fallback::Narrowed, "sm_90 compute_90"), (Fallback::Unchanged, UNCHANGED)] {
        let facts = Facts { fallback, ..Facts::default() };
        check_with(facts, &[("a fallback", P, Try, "-c k.cu -arch=sm_86", expected, "nvcc failed")]);
    }
}

#[test]
fn a_link_fits_its_inputs() {
    for (held, row) in [
        ("sm_80 sm_90", ("a fit", P, Replace, "-dlink a.o", EXACT, "")),
        ("sm_80", ("a misfit", P, Replace, "-dlink a.o", EXACT, "sm_90 without the kernels of a.o")),
        ("sm_80 sm_90a", ("an a input", P, Replace, "-dlink a.o", "sm_80 sm_90a compute_90", "a.o holds sm_90a")),
        ("sm_100f", ("an f input", "10.3/", Replace, "-dlink a.o", "sm_103f", "a.o holds sm_100f")),
    ] {
        let inputs = [LinkInput { name: "a.o".into(), images: Images::spelled(held) }];
        check_with(Facts { link_inputs: &inputs, ..Facts::default() }, &[row]);
    }
}

#[test]
fn an_ordinary_call_asks_nvcc_nothing() {
    let call = crate::nvcc::read(words("-c k.cu -arch=sm_52"), &Environment::default(), &|| None).unwrap();
    assert!(plan(&call, Policy::spelled(P, Replace).as_ref(), Facts::default()).is_ok());
}

#[test]
fn an_a_target_for_a_sibling_gpu_is_pointed_out() {
    check(&[
        ("10.3", "10.3/", Replace, "-c k.cu G(80,sm_80) G(100a,sm_100a)", "sm_103", "put 10.3a in the policy"),
        ("a plain one serves it", "10.3/", Replace, "-c k.cu G(100,sm_100) G(100a,sm_100a)", "sm_103", ""),
        ("another generation", "8.0/", Replace, "-c k.cu G(80,sm_80) G(100a,sm_100a)", "sm_80", ""),
    ]);
}

#[test]
fn a_link_to_one_cubin_takes_a_target_that_its_inputs_have() {
    let inputs = [LinkInput { name: "k.o".into(), images: Images::spelled("sm_80 sm_90") }];
    check_with(
        Facts { link_inputs: &inputs, ..Facts::default() },
        &[
            ("they lack the build's", P, Replace, "-dlink -cubin -arch=sm_75 k.o", "sm_80", "nothing for 9.0"),
            ("they have it", P, Replace, "-dlink -cubin -arch=sm_90 k.o", UNCHANGED, "nothing for 8.0"),
        ],
    );
}
