//! Each rule of the plan, through `explain`.

use crate::support::{POLICY, Sandbox, words};

/// Each row: the lists as `SASS/PTX`, the mode, the call, the target words that nvcc gets, and part of the warning.
/// `sm_90<80` is SASS from another virtual architecture.
#[track_caller]
fn check(rows: &[(&str, &str, &str, &str, &str)]) {
    let sandbox = Sandbox::new();
    for &(lists, mode, call, expected, warning) in rows {
        let (sass, ptx) = lists.split_once('/').unwrap();
        let run = sandbox.tool(&format!("explain --json --on-conflict={mode} -- {call}"));
        let ran = run.setting("CUDA_COMPUTE_CAPABILITIES", sass).setting("CUDA_PTX_ARCHITECTURES", ptx).ok();
        let short = |word: &String| match word
            .strip_prefix("--generate-code=arch=compute_")
            .and_then(|rest| rest.split_once(",code="))
        {
            Some((arch, code)) if code.ends_with(&format!("_{arch}")) => Some(code.to_owned()),
            Some((arch, code)) => Some(format!("{code}<{arch}")),
            None => (word.starts_with("-arch=") || word == "-dlto" || word == "-rdc=true").then(|| word.clone()),
        };
        let arguments = ran.strings("/args");
        let found = if arguments == words(call) && ran.json()["stands"] == true {
            "stands".into()
        } else {
            arguments.iter().filter_map(short).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(found, expected, "{lists} {mode} {call}");
        let warnings = ran.strings("/warnings");
        assert!(
            warnings.len() == usize::from(!warning.is_empty()) && warnings.concat().contains(warning),
            "{lists} {mode} {call}: {warnings:?}"
        );
    }
}

const P: &str = "8.0,9.0/9.0";
const EXACT: &str = crate::support::EXACT;

#[test]
fn each_mode_chooses_its_targets() {
    check(&[
        (P, "replace", "-c k.cu", EXACT, ""),
        (P, "replace", "-c k.cu -arch=all-major G(50,sm_50) G(80,sm_90) G(none,sm_none)", EXACT, ""),
        (P, "narrow", "-c k.cu G(86,sm_90)", "sm_90 compute_90", "nothing for 8.0"),
        (P, "narrow", "-c k.cu -arch=sm_75", EXACT, ""),
        (P, "narrow", "-c k.cu -arch=sm_100", "stands", "no SASS at or above"),
        (P, "merge", "-c k.cu -arch=sm_75 G(80,sm_90)", "sm_75 sm_80 sm_90 compute_75 compute_90", "merge"),
        (P, "merge", "-c k.cu G(80,sm_86)", "sm_80 sm_86<80 sm_90 compute_90", "merge"),
        (P, "merge", "-dlink a.o G(80,[sm_80,sm_120f])", "sm_80 sm_90 sm_120f compute_90", "merge"),
        (P, "keep", "-c k.cu -arch=sm_75", "stands", "keep"),
        (P, "keep", "-c k.cu -arch=native", EXACT, ""),
        (P, "error", "-c k.cu -arch=sm_80 G(90,[sm_90,compute_90])", EXACT, ""),
        (P, "force", "-c k.cu -arch=sm_90a", EXACT, ""),
        ("/", "replace", "-c k.cu -arch=sm_75", "stands", ""),
        ("9.0a,10.0,10.0f/highest", "replace", "-c k.cu", "sm_90a sm_100f compute_100", ""),
    ]);
    Sandbox::new().shim("-c plain.cu -arch=sm_75").setting("ON_CONFLICT", "error").refuses(&[
        "plain.cu",
        "sm_75",
        "command line",
        "[[rule]]",
    ]);
}

#[test]
fn with_only_ptx_set_the_sass_is_the_builds() {
    check(&[
        ("/9.0", "replace", "-c k.cu -arch=sm_86", "sm_86 compute_90", ""),
        ("/9.0", "replace", "-c k.cu", "sm_75 compute_90", ""),
        ("/highest", "replace", "-c k.cu G(80,sm_80) G(80,sm_86)", "sm_80 sm_86<80 compute_86", ""),
        ("/9.0", "replace", "-c k.cu -arch=all-major", "-arch=all-major compute_90", ""),
        ("/none", "replace", "-c k.cu -arch=compute_80", "stands", "no target"),
        ("90-virtual/", "replace", "-dlink a.o", "sm_90 compute_90", "without SASS"),
    ]);
}

#[test]
fn a_and_f_targets_are_never_made_plain() {
    check(&[
        (P, "replace", "-c k.cu G(80,sm_80) G(90a,sm_90a)", "sm_80 sm_90a compute_80", "traps"),
        (P, "replace", "-c k.cu G(80,sm_80) G(90,sm_90a)", "sm_80 sm_90a compute_80", "traps"),
        (P, "replace", "-c k.cu G(80,sm_80) G(90a,compute_90a)", "sm_80 sm_90a compute_80", "traps"),
        (P, "replace", "-c k.cu G(90,sm_90) G(90a,sm_90a)", "sm_80 sm_90 sm_90a compute_90", "traps"),
        (P, "replace", "-c k.cu G(50,sm_50) G(90a,sm_90a)", "sm_80 sm_90a compute_80", "traps"),
        (P, "replace", "-c k.cu G(75,sm_75) G(90a,sm_90a) G(100,sm_100)", "sm_80 sm_90a compute_75", "traps"),
        (P, "replace", "-c k.cu G(80,sm_80) G(100a,sm_100a)", EXACT, ""),
        (
            "10.0f/",
            "replace",
            "-c k.cu G(80,sm_80) G(100a,sm_100a) G(103a,sm_103a)",
            "sm_100f sm_100a sm_103a",
            "traps",
        ),
        ("10.0,10.3/", "replace", "-c k.cu G(80,sm_80) G(100f,sm_100)", "sm_100f", "traps"),
        ("10.3/", "replace", "-c k.cu G(80,sm_80) G(100f,sm_103)", "sm_103f<100f", "traps"),
        ("10.0/", "merge", "-c k.cu G(100,sm_100) G(100f,sm_100f)", "sm_100f", "traps"),
        ("9.0a/", "replace", "-c k.cu G(80,sm_80) G(90a,sm_90a)", "sm_90a", ""),
    ]);
}

#[test]
fn a_specialised_file_gets_nothing_added() {
    check(&[
        (P, "replace", "-c k.cu G(90a,sm_90a) G(100a,sm_100a)", "sm_90a", "force"),
        (P, "replace", "-c k.cu -arch=sm_90a", "sm_90a", "nothing for 8.0"),
        ("9.0,10.0/", "replace", "-c k.cu -arch=sm_90a", "sm_90a compute_90", "specialised"),
        (P, "replace", "-c k.cu G(100a,sm_100a)", "stands", "force"),
        (P, "merge", "-c k.cu G(90a,sm_90a) G(100a,sm_100a)", "sm_90a sm_100a", "specialised"),
    ]);
}

#[test]
fn probes_keep_a_target_that_is_too_new() {
    check(&[
        (P, "replace", "-c /b/CMakeFiles/CMakeScratch/TryCompile-x/src.cu G(999,sm_999)", "stands", "probe"),
        (P, "force", "-c conftest.cu -arch=sm_999", "stands", "probe"),
        (P, "replace", "-c /b/meson-private/tmpx/testfile.cu -arch=sm_999", "stands", "probe"),
        (P, "replace", "-x cu -c /dev/null -arch=sm_999", "stands", "probe"),
        (P, "replace", "-c conftest.cu -arch=sm_52", EXACT, ""),
        (P, "replace", "-c CMakeCUDACompilerId.cu -arch=sm_999", EXACT, ""),
        (P, "replace", "-c /m/CMakeCUDACompilerABI.cu -o CMakeFiles/cmTC_1.dir/a.o -arch=sm_999", EXACT, ""),
        (P, "replace", "-c k.cu -arch=sm_999", EXACT, ""),
    ]);
}

#[test]
fn single_target_outputs_get_one_target() {
    check(&[
        (P, "replace", "-ptx k.cu", "compute_80", ""),
        (P, "replace", "-ptx k.cu -arch=sm_75", "stands", ""),
        (P, "replace", "-ptx k.cu -arch=sm_86", "stands", "nothing for 8.0"),
        (P, "replace", "-ptx k.cu -arch=native", "stands", "-arch=native"),
        (P, "replace", "-optix-ir k.cu -arch=sm_52", "compute_80", ""),
        (P, "force", "-ptx k.cu -arch=sm_75", "compute_80", ""),
        ("9.0a/", "replace", "-ptx k.cu", "compute_90", ""),
        ("9.0a/", "force", "-ptx k.cu -arch=sm_90a", "compute_90a", ""),
        (P, "replace", "-cubin k.cu -arch=all", "sm_80", "nothing for 9.0"),
        (P, "replace", "-cubin k.cu G(86,[sm_86,compute_86])", "sm_80", "nothing for 9.0"),
        (P, "replace", "-dlink -cubin a.o", "sm_80", "nothing for 9.0"),
        (P, "replace", "-fatbin k.cubin -arch=sm_90", "stands", "nothing for 8.0"),
        (P, "replace", "-fatbin k.ptx", "sm_80", "nothing for 9.0"),
        (P, "replace", "-fatbin k.ptx G(86,sm_86) G(100,sm_100)", "sm_90 compute_90", "nothing for 8.0"),
        (P, "replace", "-E k.cu", "sm_90 sm_80 compute_90", ""),
        (P, "replace", "-M -ptx k.cu", EXACT, ""),
        (P, "replace", "--version -arch=sm_75", "stands", ""),
    ]);
}

#[test]
fn lto_survives() {
    check(&[
        (P, "replace", "-dc k.cu -dlto -arch=sm_75", "sm_80 sm_90 lto_80 lto_90 compute_90 -rdc=true", ""),
        (P, "replace", "-dc k.cu G(75,[compute_75,lto_75])", "sm_80 sm_90 lto_80 lto_90 compute_90", ""),
        (P, "replace", "-M k.cu -lto", "sm_80 sm_90 lto_80 lto_90 compute_90 -rdc=true", ""),
        (P, "replace", "-dc k.cu G(90a,lto_90a)", "sm_90a lto_90a", "specialised"),
        (P, "replace", "-dlink a.o -dlto -arch=sm_75", "sm_80 sm_90 compute_90 -dlto", ""),
        (P, "replace", "k.cu -dlto -arch=sm_75", "stands", "one -arch"),
        (P, "replace", "k.cu -dlto", "-arch=sm_80 -dlto", "one -arch"),
        ("9.0/", "replace", "k.cu -dlto -arch=sm_75", "-arch=sm_90 -dlto", ""),
        ("9.0/", "replace", "-ltoir k.cu -dlto -arch=sm_75", "-arch=sm_90 -dlto", ""),
    ]);
}

#[test]
fn the_text_tells_each_target_and_the_command() {
    let ran = Sandbox::new()
        .tool(&format!("explain {POLICY} -- -c 'a b.cu' G(80,sm_80)"))
        .env("NVCC_APPEND_FLAGS", "-arch=compute_75")
        .quietly();
    let lines: Vec<_> = ran.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        lines[..5],
        [
            "Policy: SASS 8.0,9.0 and PTX 9.0, on-conflict=replace",
            "kept sm_80 from the command line in the policy",
            "added sm_90 from the policy in the policy",
            "dropped compute_75 from NVCC_APPEND_FLAGS not in the policy",
            "added compute_90 from the policy in the policy",
        ]
    );
    assert!(lines[5].ends_with("--generate-code=arch=compute_90,code=compute_90 -c 'a b.cu'"));
}
