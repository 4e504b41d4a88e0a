//! However a build finds nvcc, under `run` it gets the policy.

use crate::support::{EXACT, POLICY, Sandbox, Toolkit};

#[test]
fn an_nvcc_called_by_its_own_path_gets_the_policy_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        let real = sandbox.toolkit.nvcc().display().to_string();
        sandbox.script("debian/nvcc", &format!("exec {real} \"$@\""));
        sandbox.write(
            "dispatcher.c",
            format!("#include <unistd.h>\nint main(int c, char **v) {{ v[0] = \"{real}\"; return execv(*v, v); }}"),
        );
        sandbox.shell("mkdir sdk && gcc dispatcher.c -o sdk/nvcc").ok();
        sandbox.write("Makefile", format!("all:\n\t{real} $(FLAGS)"));
        let flags = "-fatbin plain.cu -arch=sm_75";
        for build in [format!("make 'FLAGS={flags}'"), format!("debian/nvcc {flags}"), format!("sdk/nvcc {flags}")] {
            for nvcc in ["", "--nvcc=any"] {
                sandbox.line("rm -f plain.fatbin").ok();
                sandbox.tool(&format!("run {POLICY} {nvcc} -- {build}")).quietly();
                assert_eq!(sandbox.images("plain.fatbin"), EXACT, "{build} {nvcc}");
                sandbox.tool("report").ok().says(&["1 call "]);
            }
        }
        sandbox.tool(&format!("run {POLICY} --intercept=off -- {real} {flags}")).ok().says(&["no nvcc compile"]);
        assert_eq!(sandbox.images("plain.fatbin"), "sm_75 compute_75");
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn cmake_keeps_the_nvcc_that_it_is_given_and_must_build_under_run_too_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        sandbox.project("cmake");
        let configure =
            format!("cmake -S cmake -B build -G Ninja -DCMAKE_CUDA_COMPILER={}", sandbox.toolkit.nvcc().display());
        sandbox.under_run(&configure).ok().says(&["Run the build under nvcc-shim run too"]);
        sandbox.under_run("ninja -C build plain").quietly();
        assert_eq!(sandbox.images("build/plain"), EXACT);
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn under_any_no_installed_file_names_the_shim_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        sandbox.project("cmake-find-program");
        sandbox.project("cmake");
        let build = "cmake -S cmake-find-program -B one -G Ninja && ninja -C one && cmake --install one --prefix out && \
                     cmake -S cmake -B two -G Ninja -DCMAKE_BUILD_TYPE=Debug && ninja -C two plain && cp two/plain two/CMakeCache.txt out";
        let run = sandbox.tool(&format!("run {POLICY} --nvcc=any -- sh -c '{build}'"));
        run.env("CMAKE_PREFIX_PATH", &sandbox.toolkit.root).ok();
        assert_eq!([sandbox.images("out/lib/plain.o"), sandbox.images("out/plain")], [EXACT; 2]);
        sandbox.line("grep -rl nvcc-shim out").exits(1);
    }
}

#[test]
fn with_no_toolkit_in_sight_the_builds_own_is_used() {
    let sandbox = Sandbox::new();
    let build = format!("sh -c '{} -c plain.cu -arch=sm_75'", Toolkit::named("13").nvcc().display());
    let run = |policy: &str| sandbox.tool(&format!("run {policy} -- {build}")).env("PATH", "/usr/bin:/bin");
    run(POLICY).quietly();
    assert_eq!(sandbox.images("plain.o"), EXACT);
    run("--nvcc=any --cuda-compute-capabilities=7.0,8.0")
        .warns(&["does not get 7.0", "bin/nvcc", "CUDA 13"])
        .says(&["Targets that nvcc lacks"]);
    assert_eq!(sandbox.images("plain.o"), "sm_80");
    run("--nvcc=any --intercept=off --cuda-compute-capabilities=8.0").refuses(&["interception alone"]);
}

#[test]
fn run_inside_run_has_the_inner_policy() {
    let sandbox = Sandbox::new();
    let real = sandbox.toolkit.nvcc();
    for (outer, inner) in [("", ""), ("", "--nvcc=any"), ("--nvcc=any", ""), ("--nvcc=any", "--nvcc=any")] {
        let calls =
            format!("for nvcc in nvcc ${{CUDACXX:-nvcc}} {}; do $nvcc --dryrun -c plain.cu; done", real.display());
        let line =
            format!("run {POLICY} {outer} -- nvcc-shim run --cuda-compute-capabilities=8.6 {inner} -- sh -c '{calls}'");
        let ran = sandbox.tool(&line).ok();
        assert_eq!(
            ran.never_says("sm_90").never_says("nvcc-shim:").stderr.matches("ptxas -arch=sm_86").count(),
            3,
            "{ran}"
        );
    }
}

#[test]
fn other_programs_run_as_before() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "own.c",
        "#include <unistd.h>\n__attribute__((constructor)) void hello(void) { write(2, \"own\\n\", 4); }",
    );
    sandbox.write("main.c", "int main() { return 0; }");
    sandbox.write("options.c", "const char *__asan_default_options() { return \"\"; }");
    sandbox.write("bare.c", "void _start() { __builtin_trap(); }");
    let build = "gcc -shared -fPIC own.c -o own.so && gcc -fsanitize=address main.c -o asan && \
                 gcc -fsanitize=address main.c options.c -o asan2 && gcc -nostdlib -pie bare.c -o bare.out";
    sandbox.shell(build).ok();
    let quiet = |line: &str| sandbox.tool(&format!("run --quiet {POLICY} -- {line}"));
    for program in ["./asan", "./asan2", "env ASAN_OPTIONS=detect_leaks=0 ./asan"] {
        quiet(program).env("ASAN_OPTIONS", "detect_leaks=0").quietly();
    }
    assert_eq!(quiet("./bare.out").run().status, sandbox.line("./bare.out").run().status);
    let real = sandbox.toolkit.nvcc();
    let ran = quiet(&format!("{} --dryrun -c plain.cu", real.display())).env("LD_PRELOAD", sandbox.path("own.so")).ok();
    ran.says(&["own\n#$", "sm_90"]);
}

#[test]
fn where_it_cannot_intercept_run_says_so_once_and_goes_on() {
    let sandbox = Sandbox::new();
    let run =
        sandbox.under_run("sh -c 'nvcc -c plain.cu && nvcc -c floor.cu'").env("XDG_DATA_HOME", sandbox.path("my data"));
    assert_eq!(run.warns(&["own path", "a space"]).stderr.lines().count(), 1);
    assert_eq!(sandbox.images("plain.o"), EXACT);
    sandbox.tool(&format!("install {POLICY} --intercept=on 'my shim'")).refuses(&["a space"]);
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn doctor_says_for_each_nvcc_whether_it_gets_the_policy() {
    let sandbox = Sandbox::new();
    let real = sandbox.toolkit.nvcc().display().to_string();
    for (settings, expected) in [("--intercept=off", false), ("", true), ("--nvcc=any", true)] {
        let json = sandbox.tool(&format!("run {POLICY} {settings} -- nvcc-shim doctor --json")).ok().json();
        let compiler = json["compilers"].as_array().unwrap().iter().find(|compiler| compiler["path"] == *real);
        assert_eq!(compiler.unwrap()["gets_policy"], expected, "{settings}");
        assert_eq!(json["in_force"]["cuda-compute-capabilities"]["value"], "8.0,9.0");
    }
}
