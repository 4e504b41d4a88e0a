//! Each trap that fools a union over the file, built with real nvcc.

use crate::support::{GOOD, Sandbox};

#[test]
fn one_stray_unit_is_found_wherever_it_hides_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        sandbox.fixture(&format!("-c report_arch.cu host_only.cu {GOOD}"));
        sandbox.fixture("-c plain.cu G(80,sm_80)");
        // The link stub has the toolkit's default target.
        sandbox.fixture("report_arch.o host_only.o -o good");
        sandbox.verify("--strict --strict-ptx good").quietly().says(&["PASS: 1 unit in 1 file", "cudart: static"]);

        sandbox.fixture(&format!("report_arch.o plain.o {GOOD} -o stray"));
        let script = "strip stray -o stripped && ar rcs lib.a report_arch.o plain.o && mkdir thin && ar rcsT thin/lib.a report_arch.o plain.o && python3 -m zipfile -c p.whl stripped lib.a plain.cu";
        sandbox.shell(script).ok();
        for (file, name) in [
            ("stray", "stray, from plain.cu"),
            ("stripped", "stripped, kernel"),
            ("lib.a", "lib.a(plain.o)"),
            ("thin/lib.a", "plain.o)"),
            ("p.whl", "p.whl(lib.a)(plain.o)"),
        ] {
            let ran = sandbox.verify(file).exits(1);
            assert!(
                ran.says(&["lacks sm_90", name, "scale(float*, float)", "Remedy"])
                    .never_says("report_arch")
                    .stdout
                    .starts_with("FAIL")
            );
        }
        sandbox.verify("--ignore plain.o --ignore '**/strip*' lib.a p.whl stripped").ok();
        let json = sandbox.verify("--json lib.a").exits(1).json();
        let finding = &json["findings"][0];
        assert_eq!(
            [&json["verdict"], &finding["kind"], &finding["targets"][0], &finding["places"][0]["member"]],
            ["fail", "missing-sass", "sm_90", "plain.o"]
        );
    }
}

#[test]
fn a_device_link_that_dropped_kernels_fails_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        sandbox.fixture("-dc report_arch.cu G(80,sm_80)");
        sandbox.fixture(&format!("-dc hopper_guarded.cu plain.cu {GOOD}"));
        // Nothing launches this kernel, so the linker may drop it from every image.
        sandbox.fixture(&format!("plain.o host_only.cu -Xlinker --defsym=main=0 {GOOD} -o unused"));
        sandbox.verify("--strict unused").ok();
        sandbox.fixture(&format!("-dlink report_arch.o {GOOD} -o empty.o"));
        sandbox.verify("empty.o").exits(1).says(&["empty device-linked image for sm_90", "report_arch(int*)"]);
        sandbox.tool("inspect --gpu 9.0 empty.o").ok().says(&["FAILS", "none of the kernels"]);
        sandbox.fixture(&format!("-dlink report_arch.o hopper_guarded.o {GOOD} -o partial.o"));
        sandbox.verify("partial.o").exits(1).says(&["sm_90 that lacks a kernel", "report_arch(int*)"]);

        // Right inputs, linked for a target that they lack: every name that cuobjdump -all lists is there.
        sandbox.fixture(&format!("-dc report_arch.cu {GOOD}"));
        sandbox.fixture("report_arch.o -arch=sm_75 -o lost");
        sandbox.line("strip lost").ok();
        sandbox.verify("lost").exits(1).says(&["empty device-linked image for sm_75"]);
        sandbox.tool("inspect --gpu 8.0 lost").ok().says(&["FAILS", "left out every kernel"]);
    }
}

#[test]
fn what_warns_fails_only_when_strict_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        for (targets, message, option) in [
            ("G(80,[sm_80,sm_90]) G(90,compute_90)", "sm_90 from compute_80", "--strict"),
            (&*format!("{GOOD} G(86,sm_86)"), "surplus sm_86", "--strict"),
            (&*format!("{GOOD} G(80,compute_80)"), "surplus PTX compute_80", "--strict-ptx"),
        ] {
            sandbox.fixture(&format!("-c plain.cu {targets}"));
            sandbox.verify("plain.o").ok().says(&["warn", message]);
            sandbox.verify(&format!("{option} plain.o")).exits(1).says(&[message]);
        }
        sandbox.verify("--strict plain.o").ok();
        sandbox.fixture("-c plain.cu -arch=sm_80");
        sandbox.verify("--accept-missing-ptx plain.o").exits(1);
        sandbox.verify("--accept-ptx-as-sass plain.o").exits(1);
        sandbox.verify("--accept-ptx-as-sass --accept-missing-ptx plain.o").ok();
    }
}

#[test]
fn a_specialised_file_passes_strict_only_as_a_recorded_exception() {
    let sandbox = Sandbox::new();
    sandbox.shim("-c hopper_bare.cu -arch=sm_90a").setting("JOURNAL", "journal").ok();
    sandbox.shim("report_arch.cu hopper_bare.o -o program.out").quietly();
    sandbox.line("strip program.out -o stripped").ok();
    let rule = |glob| {
        format!("[[rule]]\nfiles = ['{glob}']\ncuda-compute-capabilities = '9.0a'\ncuda-ptx-architectures = 'none'")
    };
    sandbox.write("rule.toml", rule("**/hopper_*.cu"));
    sandbox.write("other.toml", rule("**/other.cu"));
    for file in ["program.out", "stripped"] {
        sandbox.verify(file).ok().says(&["note: is specialised", "hopper_bare(int*)"]);
        sandbox.verify(&format!("--strict {file}")).exits(1);
        sandbox.verify(&format!("--strict --journal journal {file}")).ok().says(&["the journal records"]);
        sandbox.verify(&format!("--strict --config rule.toml {file}")).ok().says(&["rule 1 allows"]);
    }
    sandbox.verify("--strict --config other.toml program.out").exits(1);
    sandbox.verify("--journal journal hopper_bare.o").exits(1).says(&["no kernel at all for 8.0"]);
    sandbox.verify("--journal journal --config rule.toml hopper_bare.o").ok().says(&["rule 1 allows"]);
}

#[test]
fn a_journal_excuses_only_what_it_recorded() {
    let sandbox = Sandbox::new();
    sandbox.shim("-c floor.cu -arch=sm_86").setting("ON_CONFLICT", "narrow").setting("JOURNAL", "journal").ok();
    sandbox.fixture("-c plain.cu -arch=sm_90");
    sandbox.fixture(&format!("-c report_arch.cu {GOOD}"));
    sandbox.shell("ar rcs recorded.a report_arch.o floor.o && ar rcs more.a report_arch.o floor.o plain.o").ok();
    sandbox.fixture("report_arch.o floor.o plain.o -Xlinker -s -o stripped");
    sandbox.verify("recorded.a").exits(1);
    sandbox.verify("--strict --journal journal recorded.a").ok();
    sandbox.verify("--journal journal more.a").exits(1).says(&["more.a(plain.o)"]);
    sandbox.verify("--journal journal stripped").exits(1);
    sandbox.fixture("-c floor.cu -arch=sm_89");
    sandbox.line("ar rcs recorded.a floor.o").ok();
    sandbox.verify("--journal journal recorded.a").exits(1);
}

#[test]
fn compression_concatenation_and_embedding_hide_nothing() {
    let sandbox = Sandbox::new();
    for packing in [
        "-concat",
        "-concat -lineinfo",
        "--compress-mode=size",
        "--compress-mode=speed -Xfatbin -compress-all",
        "--compress-mode=none",
        "-G",
    ] {
        sandbox.fixture(&format!("-fatbin plain.cu G(80,[sm_80,sm_90]) G(90,compute_90) {packing}"));
        sandbox
            .verify("--strict plain.fatbin")
            .exits(1)
            .says(&["sm_90 from compute_80", "scale(float*, float)"])
            .never_says("lacks");
    }
    // One container for each architecture, in ordinary data, as vendors and bin2c do it.
    sandbox.fixture("-fatbin plain.cu G(80,sm_80) -o a.fatbin");
    sandbox.fixture("-fatbin plain.cu -arch=sm_90 -o b.fatbin");
    sandbox.shell("bin2c -c -n a a.fatbin > a.c && bin2c -n b b.fatbin > b.c && gcc -shared a.c b.c -o both.so && gcc -shared a.c -o one.so").ok();
    sandbox.verify("--strict both.so").ok().says(&["1 unit"]);
    sandbox.verify("one.so").exits(1).says(&["lacks sm_90"]);
}

#[test]
fn drivers_are_judged() {
    let sandbox = Sandbox::new();
    sandbox.under_run("nvcc report_arch.cu -o program.out").quietly();
    sandbox.verify("--strict --min-driver 580.65.06 program.out").ok().says(&["warn: has PTX that needs driver"]);
    sandbox.verify("--min-driver 570 program.out").exits(1).says(&["SASS that needs driver 580.65.06"]);
    sandbox.under_run("nvcc-shim verify program.out").ok().says(&["SASS 8.0,9.0 and PTX 9.0"]);
    sandbox.tool("verify program.out").exits(2).says(&["no policy"]);
}

#[test]
fn a_directory_is_walked_once_in_order_and_like_findings_are_grouped() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-c plain.cu -arch=sm_75");
    let object = std::fs::read(sandbox.path("plain.o")).unwrap();
    (0..1000).for_each(|index| sandbox.write(format!("tree/{}/{index:03}.o", index / 100), &object));
    sandbox.shell("cd tree && echo text > notes.txt && : > empty.so && mkfifo pipe && ln -s 0/000.o a-link.o && ln 0/001.o z-hard.o && ln -s nowhere dangling && ln -s . loop").ok();
    let ran = sandbox.verify("tree tree/0").exits(1);
    assert!(ran.says(&["FAIL: 1000 of 1000 files", "(1000 places)"]).stdout.lines().count() < 35, "{ran}");
    let json = sandbox.verify("--json tree").exits(1).json();
    let files: Vec<_> = json["files"].as_array().unwrap().iter().map(|file| file["file"].as_str().unwrap()).collect();
    assert!(files.is_sorted() && files[0] == "tree/0/000.o");
    sandbox.verify("--ignore 'tree/[1-9]' --ignore '0?[1-9].o' tree").exits(1).says(&["of 11 files"]);
}
