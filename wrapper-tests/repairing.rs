//! What a new target breaks is repaired, and what cannot be is told.

use crate::support::{EXACT, GOOD, POLICY, Sandbox};

const CEILING: &str = "guarded.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80";
const HAND_OVER: &str = "__global__ void older(int *p) {
#if __CUDA_ARCH__ < 900
    *p = 1;
#endif
}
#if __CUDA_ARCH__ >= 900
NEWER void newer(int *p) { *p = 2; }
#endif";

/// The result of the check in the latest run's only compile.
fn result(sandbox: &Sandbox) -> String {
    let checks = &sandbox.tool("report --json").ok().json()["checks"];
    checks.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_gpu_that_lost_a_kernel_gets_what_it_inherits_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        let ran = sandbox.tool(&format!("run --strict {POLICY} --journal journal -- nvcc -c {CEILING} -MD"));
        ran.warns(&["guarded.cu", "9.0", "guarded(int*)", "compute_80"]).says(&["Repaired, 1 file"]);
        assert_eq!([sandbox.images("guarded.o"), result(&sandbox)], ["sm_80 sm_90 compute_80", "repaired"]);
        assert!(sandbox.read("guarded.d").contains("launch.cuh"));
        sandbox.command(sandbox.toolkit.cuobjdump()).args(["-sass", "-arch=sm_90", "guarded.o"]).ok().says(&["STG"]);

        sandbox.verify("--strict guarded.o").exits(1);
        sandbox.verify("--strict --strict-kernels --strict-ptx --journal journal guarded.o").ok();
        let report = sandbox.tool("report").ok().stdout;
        sandbox.write("rules.toml", &report[report.find("[[rule]]").unwrap()..]);
        sandbox.verify("--strict --config rules.toml guarded.o").ok();
        let ruled = sandbox.tool(&format!("run {POLICY} --config rules.toml -- nvcc -fatbin {CEILING}"));
        ruled.quietly();
        assert_eq!([sandbox.sources_of("guarded.fatbin", "9.0"), result(&sandbox)], ["compute_80", "clean"]);
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn the_same_settings_give_the_same_code_with_or_without_a_journal() {
    let sandbox = Sandbox::new();
    sandbox.under_run(&format!("nvcc -fatbin {CEILING} -o journal")).ok();
    sandbox.tool(&format!("run --quiet {POLICY} -- nvcc -fatbin {CEILING} -o quiet")).warns(&["was repaired"]);
    sandbox.install("");
    sandbox.installed(&format!("-fatbin {CEILING} -o installed")).warns(&["was repaired"]);
    sandbox.shell("cmp journal quiet && cmp journal installed").ok();
    sandbox.shim(&format!("-fatbin {CEILING} -o bare.fatbin")).quietly();
    assert_eq!(sandbox.images("bare.fatbin"), EXACT);
}

#[test]
fn a_call_execs_if_every_gpu_gets_what_it_would_have_run() {
    let sandbox = Sandbox::new();
    sandbox.install(&format!("--nvcc {}", sandbox.recorder()));
    for (request, execs) in
        [(GOOD, true), ("-arch=all", true), ("-arch=sm_80", false), ("G(80,sm_80)", false), ("", false)]
    {
        let line = crate::support::words(&format!("shim/bin/nvcc -c k.cu {request}"));
        let ran = sandbox.shell("printf $$; exec \"$@\"").arg("sh").args(line).quietly();
        assert_eq!(ran.stdout == sandbox.read("pid"), execs, "{request}");
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn each_kind_of_breakage_is_repaired() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.cuh", "#ifdef OLD\n__global__ void whole(int *p) { *p = 1; }\n#endif");
    sandbox.write("include/old.h", "#if __CUDA_ARCH__ < 800\n#define OLD\n#endif");
    sandbox.write("headers.cu", "#include <old.h>\n#include \"kernel.cuh\"");
    sandbox.write(
        "error.cu",
        "#if __CUDA_ARCH__ >= 900\n#error too new\n#endif\n__global__ void k(int *p) { int unused; *p = 1; }",
    );
    sandbox.write(
        "wmma.cu",
        "#include <mma.h>\nusing namespace nvcuda::wmma;\n__global__ void k(float *p) {\n#if __CUDA_ARCH__ < 800\n\
         fragment<accumulator, 16, 16, 16, float> tile; fill_fragment(tile, 1); store_matrix_sync(p, tile, 16, mem_row_major);\n#endif\n}",
    );
    let below_80 = "guarded.cu -DBESIDE '-DGUARD=__CUDA_ARCH__<800'";
    for (line, told, on_80, on_90) in [
        (&*format!("{below_80} -arch=sm_70"), "compute_70 needs CUDA 9.1 to 12.x", "compute_75", "compute_75"),
        ("headers.cu -Iinclude", "whole(int*)", "compute_75", "compute_75"),
        ("wmma.cu -arch=sm_75", "k(float*)", "compute_75", "compute_75"),
        ("error.cu -arch=sm_80", "too new", "compute_80", "compute_80"),
        (&*format!("-G {CEILING}"), "guarded(int*)", "compute_80", "compute_80"),
        ("guarded.cu -DBESIDE '-DGUARD=__CUDA_ARCH__<900' G(80,sm_80)", "guarded(int*)", "compute_80", "compute_80"),
    ] {
        let ran = sandbox.under_run(&format!("nvcc -fatbin {line} -o k.fatbin")).ok();
        ran.says(&["was repaired", told]);
        assert_eq!(["8.0", "9.0"].map(|gpu| sandbox.sources_of("k.fatbin", gpu)), [on_80, on_90], "{ran}");
        assert_eq!(ran.stderr.matches("\"unused\"").count(), usize::from(line.starts_with("error")), "{ran}");
    }
    sandbox.under_run("nvcc -M error.cu -arch=sm_80").ok().says(&["error.o :"]);

    let for_orin = format!("run --cuda-compute-capabilities=8.7 -- nvcc -fatbin {below_80}");
    sandbox.tool(&for_orin).warns(&["compute_75 for 8.7"]);
}

#[test]
fn a_hand_over_stops_with_both_remedies() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", HAND_OVER);
    sandbox.write("rules.toml", "[[rule]]\nfiles = ['k.cu']\non-conflict = 'force'");
    for flags in ["-fatbin -DNEWER=__global__ -arch=sm_80", "-dc -DNEWER=__device__ G(75,sm_75)"] {
        let compile = || sandbox.under_run(&format!("nvcc k.cu {flags} -o k.out"));
        let stopped = compile().exits(1);
        stopped.says(&["older(int*)", "k.cu:7 would change too", "--on-conflict=inherit", "picks its kernels by GPU"]);
        assert!(!sandbox.path("k.out").exists());
        compile().setting("CONFIG", sandbox.at("rules.toml")).quietly();
        assert_eq!(sandbox.images("k.out"), EXACT);
    }
}

#[test]
fn if_the_repair_fails_too_the_call_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "#if __CUDA_ARCH__ == 750\n#error second\n#elif __CUDA_ARCH__ == 900\n#error first\n#endif");
    sandbox.under_run("nvcc -c k.cu -arch=sm_75 -MD").exits(1).says(&["#error first"]).never_says("second");
    assert!(!sandbox.path("k.d").exists() && !sandbox.path("k.o").exists());

    // Only ptxas refuses the old body, and only for 9.0.
    sandbox.script(
        "fussy/nvcc",
        &format!(
            "case \"$*\" in *compute_80,code=sm_90*) echo error: no >&2; exit 1;; esac\nexec {} \"$@\"",
            sandbox.toolkit.nvcc().display()
        ),
    );
    let ran = sandbox.tool(&format!("run {POLICY} --nvcc fussy/nvcc -- nvcc -fatbin {CEILING}"));
    ran.exits(1).says(&["would have 1 kernel empty or missing on 9.0", "nvcc refuses that", "error: no"]);
    assert!(!sandbox.path("guarded.fatbin").exists());

    // A GPU that the build did not serve could inherit, so it gets no empty kernel either.
    let unserved = "nvcc -fatbin guarded.cu '-DGUARD=__CUDA_ARCH__<900' G(80,sm_80)";
    sandbox.tool(&format!("run {POLICY} --nvcc fussy/nvcc -- {unserved}")).exits(1).says(&["nvcc refuses that"]);
    assert!(!sandbox.path("guarded.fatbin").exists());
}

#[test]
fn code_that_a_lower_gpu_cannot_have_fails_and_names_it() {
    let sandbox = Sandbox::new();
    sandbox.under_run("nvcc -c needs_hopper.cu -arch=sm_90").exits(1).says(&["needs Hopper", "not for 8.0", "=try"]);
    sandbox.write("broken.cu", "int broken(");
    sandbox.under_run("nvcc -c broken.cu -arch=sm_90").fails().never_says("=try");
}

#[test]
fn force_error_and_probes_never_repair() {
    let sandbox = Sandbox::new();
    let under = |mode| sandbox.under_run(&format!("nvcc -fatbin {CEILING}")).setting("ON_CONFLICT", mode);
    under("error").exits(1).says(&["would have 1 kernel empty or missing on 9.0", "--on-conflict=inherit"]);
    under("force").warns(&["empty or missing on 9.0"]);
    assert_eq!(sandbox.images("guarded.fatbin"), EXACT);
    sandbox.write("conftest.cu", "#if __CUDA_ARCH__ >= 900\n#error too new\n#endif");
    sandbox.under_run("nvcc -fatbin conftest.cu -arch=sm_80").exits(1);
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn an_output_that_cannot_be_read_is_judged_by_its_source() {
    let sandbox = Sandbox::new();
    for (line, expected) in [
        ("-fatbin -G plain.cu".to_owned(), "clean"),
        ("-fatbin plain.cu -o /dev/null".to_owned(), "clean"),
        ("-c -Xcompiler -flto plain.cu".to_owned(), "clean"),
        ("-fatbin plain.cu -arch=sm_61".to_owned(), "clean"),
        (format!("-c -Xcompiler -flto {CEILING}"), "repaired"),
        (format!("-cuda {CEILING}"), "repaired"),
    ] {
        sandbox.tool(&format!("run --strict {POLICY} -- nvcc {line}")).ok();
        assert_eq!(result(&sandbox), expected, "{line}");
    }
    let to_stdout = format!("nvcc-shim run -q {POLICY} -- nvcc -fatbin {CEILING} -o /dev/stdout > k.fatbin");
    sandbox.shell(&to_stdout).warns(&["was repaired"]);
    assert_eq!(sandbox.sources_of("k.fatbin", "9.0"), "compute_80");
}

#[test]
fn an_unchecked_file_or_a_damaged_journal_fails_what_is_strict() {
    let sandbox = Sandbox::new();
    let from_stdin = format!("nvcc-shim run --strict {POLICY} --journal journal -- nvcc -c -x cu - -o k.o < plain.cu");
    sandbox.shell(&from_stdin).exits(1).says(&["Not checked, 1 file", "stdin", "fails --strict"]);
    assert_eq!(result(&sandbox), "unchecked");
    sandbox.verify("--journal journal k.o").ok().says(&["warn: could not be checked"]);
    sandbox.verify("--strict-kernels --journal journal k.o").exits(1);

    sandbox.tool(&format!("run {POLICY} --journal torn -- nvcc -c plain.cu")).ok();
    sandbox.verify("--strict-kernels --journal torn plain.o").ok();
    sandbox.write("torn", format!("{{\"schema\":1,\"lost\":[\n{}", sandbox.read("torn")));
    sandbox.verify("--strict-kernels --journal torn plain.o").exits(1).says(&["damaged at line 1"]);
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn only_the_source_that_lost_a_kernel_is_named_whatever_else_the_output_holds() {
    let sandbox = Sandbox::new();
    sandbox.fixture(&format!("-c whole_kernel.cu {GOOD}"));
    sandbox.line("ar rcs libk.a whole_kernel.o").ok();
    let hidden = "-Xlinker --whole-archive,libk.a,--no-whole-archive";
    let ran = sandbox.under_run(&format!("nvcc plain.cu {CEILING} {hidden}")).warns(&["guarded.cu was repaired"]);
    ran.says(&["Repaired, 1 file: guarded.cu"]).never_says("plain.cu");
}

#[test]
fn a_link_that_keeps_the_empty_body_of_a_template_is_told() {
    let sandbox = Sandbox::new();
    let template = "template <class T> __global__ void shared(T *p) {\n#if __CUDA_ARCH__ < 900\n*p = 1;\n#endif\n}\n\
                    void LAUNCH() { shared<int><<<1, 1>>>(0); }";
    sandbox.write("k.cu", template);
    sandbox.fixture("-dc k.cu -DLAUNCH=a G(80,[sm_80,sm_90]) -o a.o");
    sandbox.fixture(&format!("-dc k.cu -DLAUNCH=b {GOOD} -o b.o"));
    sandbox.install("");
    sandbox.installed("-dlink -fatbin a.o b.o -o linked.fatbin").warns(&["on 9.0", "shared<int>", "nvlink kept"]);
}

#[test]
fn a_loss_in_the_journal_is_a_finding_and_an_exception_excuses_only_its_own_policy() {
    let sandbox = Sandbox::new();
    let line = "-fatbin guarded.cu -DBESIDE '-DGUARD=__CUDA_ARCH__<800' -arch=sm_75";
    sandbox.shim(line).setting("JOURNAL", "journal").warns(&["on 8.0,9.0"]);
    let mut old: serde_json::Value = sandbox.read("journal").parse().unwrap();
    old.as_object_mut().unwrap().retain(|field, _| !["lost", "check"].contains(&field.as_str()));
    sandbox.write("in-words", old.to_string());
    sandbox.verify("--strict --strict-kernels guarded.fatbin").ok();
    for journal in ["journal", "in-words"] {
        let ran = sandbox.verify(&format!("--strict --strict-kernels --journal {journal} guarded.fatbin")).exits(1);
        ran.says(&["fail: has 1 kernel empty or missing on 9.0", "guarded(int*)"]);
    }

    sandbox.shim("-fatbin plain.cu -arch=sm_75").setting("ON_CONFLICT", "merge").setting("JOURNAL", "journal").ok();
    sandbox.verify("--strict --journal journal plain.fatbin").ok();
    let wider = "--cuda-compute-capabilities=8.0,9.0,10.0 --journal journal plain.fatbin";
    sandbox.verify(wider).exits(1).says(&["lacks sm_100"]);
}

#[test]
fn what_inherit_builds_passes_with_that_mode_or_its_journal() {
    let sandbox = Sandbox::new();
    sandbox
        .shim("-fatbin plain.cu -arch=sm_75")
        .setting("ON_CONFLICT", "inherit")
        .setting("JOURNAL", "journal")
        .quietly();
    assert_eq!(
        [sandbox.images("plain.fatbin"), sandbox.sources_of("plain.fatbin", "9.0")],
        ["sm_80 sm_90 compute_75", "compute_75"]
    );
    for (options, status) in [("", 1), ("--on-conflict=inherit", 0), ("--journal journal", 0)] {
        sandbox.verify(&format!("--strict --strict-ptx {options} plain.fatbin")).exits(status);
    }
}

#[test]
fn an_optimised_program_that_is_linked_in_the_same_call_is_repaired() {
    let sandbox = Sandbox::new();
    sandbox.under_run("nvcc -O3 -arch=sm_80 guarded.cu '-DGUARD=__CUDA_ARCH__<900'").warns(&["was repaired"]);
    assert_eq!(sandbox.sources_of("a.out", "9.0"), "compute_80");
}
