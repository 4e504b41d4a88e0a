//! A call is read as nvcc reads it.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{POLICY, Run, Sandbox, Toolkit, repository};

#[test]
fn the_option_table_agrees_with_the_help_of_each_toolkit() {
    // These take a value though the help shows none, or take one only if it does not start with a dash.
    let (unmarked, optional) = (["--dependency-output", "--qpp-config"], ["--Ofast-compile", "--host-linker-script"]);
    for sandbox in Sandbox::each() {
        let help = sandbox.real("--help").ok().stdout;
        let options: Vec<_> =
            help.lines().filter(|line| line.starts_with("--") && line.trim_end().ends_with(')')).collect();
        assert!(options.len() > 100);
        for line in options {
            let fields: Vec<_> = line.split_whitespace().collect();
            let (long, short) = (fields[0], fields[fields.len() - 1].trim_matches(['(', ')']));
            let takes_value = (fields.len() > 2 || unmarked.contains(&long)) && !optional.contains(&long);
            for name in [long, short] {
                let ran = sandbox
                    .tool(&format!("explain --json --on-conflict=keep {POLICY} --"))
                    .args([name, "-arch=sm_86", "k.cu"])
                    .run();
                // An option that reads or checks its value refuses this one, by name.
                let is_swallowed = if ran.status.success() {
                    !ran.json()["targets"].as_array().unwrap().iter().any(|target| target["target"] == "sm_86")
                } else {
                    ran.says(&["'-arch=sm_86'"]);
                    true
                };
                assert_eq!(is_swallowed, takes_value, "{name} in CUDA {}: {ran}", sandbox.toolkit.name);
            }
        }
    }
}

#[derive(serde::Deserialize)]
struct Case {
    argv: Vec<String>,
    env: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
    nvcc: String,
    ok: bool,
    images: Vec<String>,
    error: String,
}

#[test]
fn the_parser_agrees_with_the_recorded_cases_of_each_toolkit() {
    let cases = std::fs::read_to_string(repository("wrapper-tests/data/nvcc-cases.jsonl")).unwrap();
    let (toolkits, mut checked) = (Toolkit::under_test(), 0);
    for line in cases.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let Some(toolkit) = toolkits.iter().find(|toolkit| case.nvcc.starts_with(&toolkit.name)) else { continue };
        let sandbox = Sandbox::with(toolkit.clone());
        sandbox.write("k.cu", "");
        case.files.iter().for_each(|(name, text)| sandbox.write(name, text));
        let given = |run: Run| run.envs(&case.env).args(&case.argv);
        // A setting other than the lists makes the shim read the call, and leave the line standing.
        let standing = given(sandbox.bare("--dryrun").setting("ON_CONFLICT", "keep")).run();
        assert_eq!(standing.status.success(), case.ok, "{line}\n{standing}");
        let explained = given(sandbox.tool("explain --json --on-conflict=keep --")).run();
        if case.ok {
            check_images(&case, &explained.json(), line);
        } else if explained.status.success() {
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            assert!(squeezed(&standing.stderr).contains(&squeezed(&case.error)), "{line}\n{standing}");
            check_rejection(&case, &explained.json(), line);
        } else {
            assert!(standing.stderr.starts_with("nvcc-shim: ") && standing.stderr == explained.stderr, "{standing}");
        }
        checked += 1;
    }
    assert!(checked >= 3);
}

fn check_images(case: &Case, explained: &serde_json::Value, line: &str) {
    let name = |target: &serde_json::Value| match (target["target"].as_str().unwrap(), target["arch"].as_str()?) {
        (target, arch) if target.starts_with("sm_") => Some(format!("sass:{target}<-{arch}")),
        (target, _) if target.starts_with("lto_") => Some(target.replace('_', ":")),
        (target, _) => Some(format!("ptx:{target}")),
    };
    let targets = explained["targets"].as_array().unwrap();
    let is_built = |target: &&serde_json::Value| {
        explained["built"].as_array().is_some_and(|built| built.contains(&target["target"]))
    };
    let mut read: BTreeSet<_> = targets.iter().filter(is_built).filter_map(name).collect();
    let has = |word: &str| case.argv.iter().any(|argument| argument == word);
    if has("-dlto") {
        read = read.into_iter().map(|name| name.replace("sass:sm_80<-compute_80", "lto:80")).collect();
    }
    if explained["built"].is_null() {
        // nvcc's default and `all` are not requests: the shim must see no target in them.
        let names_target = case.argv.iter().any(|word| word.contains("sm_") || word.contains("compute_"));
        assert!(!names_target && case.env.is_empty() && case.files.is_empty(), "{line}");
    } else if !has("-E") {
        assert_eq!(read, case.images.iter().cloned().collect(), "{line}");
    }
}

/// Where nvcc rejects the form of a target, the shim must have seen it as rejected too, and only there.
fn check_rejection(case: &Case, explained: &serde_json::Value, line: &str) {
    let faults = [
        "keyword",
        "Keyword",
        "missing code",
        "Incompatible code",
        "must be a virtual",
        "not specified",
        "'gpu-code'",
        "--gpu-code",
        "'SM_80'",
        "' sm_86'",
        "sm_80,",
        "sm_80 ",
    ];
    let is_rejected = explained["targets"]
        .as_array()
        .unwrap()
        .iter()
        .any(|target| target["arch"].is_null() && !target["target"].as_str().unwrap().starts_with("-arch="));
    assert_eq!(is_rejected, faults.iter().any(|fault| case.error.contains(fault)), "{line}\n{explained}");
}

#[test]
fn only_the_options_files_that_name_a_target_are_unfolded() {
    let sandbox = Sandbox::new();
    sandbox.write("outer.rsp", "-DA -optf plain.rsp,inner.rsp\r\n\"-DB=two words\"");
    sandbox.write("inner.rsp", "-arch sm_75 -DC");
    sandbox.write("plain.rsp", "-DD");
    let run = sandbox
        .tool("explain --json --cuda-compute-capabilities=8.0 -- -optf=plain.rsp -c --options-file outer.rsp k.cu");
    let ran = run.env("NVCC_PREPEND_FLAGS", "-DFIRST=\"a b\" -arch=sm_86").env("NVCC_APPEND_FLAGS", "-DLAST").ok();
    let expected = "--generate-code=arch=compute_80,code=sm_80|-DFIRST=\"a b\"|-optf=plain.rsp|-c|-DA|--options-file|plain.rsp|-DC|-DB=two words|k.cu|-DLAST";
    assert_eq!(ran.strings("/args").join("|"), expected);
    assert_eq!(sandbox.read("inner.rsp"), "-arch sm_75 -DC");
}

#[test]
fn an_options_file_that_is_a_pipe_still_reaches_nvcc() {
    Sandbox::new()
        .shell(&format!("bare/nvcc {POLICY} --dryrun -c plain.cu -optf <(echo -DFROM_PIPE)"))
        .ok()
        .says(&["FROM_PIPE"]);
}

#[test]
fn removing_a_target_gives_an_optional_value_nothing_to_swallow() {
    Sandbox::new().shim("--dryrun -c -Ofc -arch=sm_75 plain.cu").ok().says(&["plain.cu", "sm_90"]);
}

#[test]
fn an_arch_that_a_later_one_beats_is_not_looked_at() {
    Sandbox::new().shim("--dryrun -c plain.cu -arch x.cu -arch=sm_75").ok().says(&["sm_90"]);
}

#[test]
fn an_offload_record_of_version_2_may_hold_several_images() {
    const HEADER: u64 = 32;
    let sandbox = Sandbox::new();
    let numbers = |numbers: &[u64]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>();
    let (strings, mut entries, mut table, mut data) = (HEADER + 2 * 40, Vec::new(), Vec::new(), b"arch\0".to_vec());
    let start = strings + 2 * 24;
    for (index, target) in ["sm_80", "sm_86"].into_iter().enumerate() {
        sandbox.fixture(&format!("-cubin -rdc=true plain.cu -arch={target}"));
        let (cubin, value) = (std::fs::read(sandbox.path("plain.cubin")).unwrap(), start + data.len() as u64);
        entries.extend(numbers(&[0, strings + 24 * index as u64, 1, value + 6, cubin.len() as u64]));
        table.extend(numbers(&[start, value, 5]));
        data.extend([target.as_bytes(), b"\0", &cubin].concat());
    }
    let header = [&[0x10, 0xff, 0x10, 0xad, 2, 0, 0, 0], &*numbers(&[start + data.len() as u64, HEADER, 2])].concat();
    sandbox.write("record", [header, entries, table, data].concat());
    sandbox.shell("gcc -c -x c /dev/null -o k.o && objcopy --add-section .llvm.offloading=record k.o").ok();
    sandbox.tool("verify --strict --cuda-compute-capabilities=8.0,8.6 k.o").ok().says(&["1 unit"]);
}
