//! With a cache in front of the shim or behind it, nothing goes stale and an unchanged policy still hits.

use crate::support::{EXACT, Run, Sandbox, Toolkit, tool};

struct Cache {
    sandbox: Sandbox,
    program: String,
}

impl Cache {
    fn new(name: &str) -> Self {
        // sccache cannot follow the steps of nvcc 13.5, with or without the shim.
        let toolkit = Toolkit::named(if name.ends_with("sccache") { "12.9" } else { "13" });
        let program = match name {
            "old ccache" => "old-ccache/bin/ccache".into(),
            "new sccache" => "new-sccache/bin/sccache".into(),
            _ => format!("caches/bin/{name}"),
        };
        Self { sandbox: Sandbox::with(toolkit), program: tool(&program).to_str().unwrap().into() }
    }

    /// A shell with the installed shim active, and a cache of the sandbox's own.
    fn shell(&self, script: &str) -> Run {
        let run = self.sandbox.shell(&format!("eval \"$(nvcc-shim env shim)\"; {script}"));
        run.env("SCCACHE_SERVER_UDS", self.sandbox.path("sccache.socket")).env("SCCACHE_IDLE_TIMEOUT", "120")
    }

    fn run(&self, line: &str) -> Run {
        let run = self.sandbox.tool(&format!("run --strict {line}"));
        run.env("SCCACHE_SERVER_UDS", self.sandbox.path("sccache.socket")).env("SCCACHE_IDLE_TIMEOUT", "120")
    }

    fn hits(&self) -> u64 {
        if self.program.ends_with("sccache") {
            let stats = self.shell(&format!("{} --show-stats --stats-format json", self.program)).ok().json();
            return stats["stats"]["cache_hits"]["counts"]
                .as_object()
                .unwrap()
                .values()
                .filter_map(|count| count.as_u64())
                .sum();
        }
        let stats = self.shell(&format!("{} --print-stats", self.program)).ok().stdout;
        stats
            .lines()
            .filter_map(|line| line.split_once("_cache_hit\t"))
            .map(|(_, count)| count.parse::<u64>().unwrap())
            .sum()
    }

    fn stays_right(&self, in_front: bool) {
        let (sandbox, program) = (&self.sandbox, &self.program);
        let (launcher, front) = if in_front {
            (String::new(), format!("-DCMAKE_CUDA_COMPILER_LAUNCHER={program}"))
        } else {
            (format!("--launcher={program}"), String::new())
        };
        let rebuild = |settings: &str| {
            sandbox.install(&format!("{launcher} {settings}"));
            self.shell("ninja -C build").ok()
        };
        sandbox.project("cmake");
        sandbox.install(&launcher);
        self.shell(&format!("cmake -S cmake -B build -G Ninja {front} && ninja -C build")).ok();
        assert_eq!(sandbox.images("build/plain"), EXACT);
        rebuild("").says(&["no work to do"]);

        let before = self.hits();
        self.shell("ninja -C build clean && ninja -C build").ok();
        assert!(self.hits() > before, "an unchanged policy missed the cache");
        assert_eq!(sandbox.images("build/plain"), EXACT);

        // Only the PTX differs, which the preprocessed text does not show.
        rebuild("--cuda-ptx-architectures=8.0");
        assert_eq!(sandbox.images("build/plain"), "sm_80 sm_90 compute_80");
        let before = self.hits();
        rebuild("");
        assert!(self.hits() > before, "the first policy missed the cache");
        assert_eq!(sandbox.images("build/plain"), EXACT);
        rebuild("--cuda-compute-capabilities=8.6");
        assert_eq!(sandbox.images("build/plain"), "sm_86 compute_90");
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if self.program.ends_with("sccache") {
            self.shell(&format!("{} --stop-server", self.program)).run();
        }
    }
}

#[test]
fn ccache_in_front() {
    Cache::new("ccache").stays_right(true);
}

#[test]
fn ccache_behind() {
    Cache::new("ccache").stays_right(false);
}

#[test]
fn sccache_in_front() {
    Cache::new("sccache").stays_right(true);
}

#[test]
fn sccache_behind() {
    Cache::new("sccache").stays_right(false);
}

#[test]
fn ccache_under_the_name_nvcc_never_brings_the_shim_back() {
    let Cache { sandbox, program } = &Cache::new("ccache");
    sandbox.link(program, "linked/nvcc");
    sandbox.copy(program, "copied/nvcc");
    for order in [["bare", "linked", "copied"], ["bare", "copied", "linked"], ["linked", "bare", "copied"]] {
        sandbox.write("journal", "");
        let run = sandbox
            .line("nvcc -c plain.cu -arch=sm_75")
            .env("PATH", sandbox.search_path(&order))
            .env("CCACHE_DISABLE", "1");
        run.setting("CUDA_COMPUTE_CAPABILITIES", "8.0,9.0+PTX").setting("JOURNAL", "journal").quietly();
        assert_eq!((&*sandbox.images("plain.o"), sandbox.read("journal").lines().count()), (EXACT, 1), "{order:?}");
    }
}

#[test]
fn an_edit_that_only_one_target_sees_misses_the_cache() {
    let sides = [("", "{} shim/bin/nvcc"), ("--launcher={}", "shim/bin/nvcc")];
    for (name, (launcher, call)) in ["ccache", "old ccache"].into_iter().flat_map(|name| sides.map(|side| (name, side)))
    {
        let cache = Cache::new(name);
        let sandbox = &cache.sandbox;
        sandbox.install(&launcher.replace("{}", &cache.program));
        let compile = |values: [u32; 3]| {
            let [ampere, hopper, host] = values;
            let source = format!(
                "#if __CUDA_ARCH__ == 800\n__device__ int value = {ampere};\n#elif __CUDA_ARCH__ == 900\n\
                 __device__ int value = {hopper};\n#else\n__device__ int value; int host = {host};\n#endif"
            );
            sandbox.write("k.cu", source);
            sandbox.line(&format!("{} -c k.cu -arch=sm_75", call.replace("{}", &cache.program))).quietly();
            cache.hits()
        };
        let hits = [[1, 1, 1], [2, 1, 1], [2, 2, 1], [2, 2, 2], [2, 2, 2]].map(compile);
        assert_eq!(hits, [0, 0, 0, 0, 1], "{name}: {call} {launcher}");
    }
}

#[test]
fn an_edit_that_only_an_a_target_sees_misses_the_cache() {
    let cache = Cache::new("ccache");
    let Cache { sandbox, program } = &cache;
    for value in ["7a1", "7a2"] {
        let body = format!("\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n*p = 0x{value};\n#else\n*p = 1;\n#endif\n");
        sandbox.write("k.cu", format!("__global__ void k(int *p) {{{body}}}"));
        sandbox.tool(&format!("run --cuda-compute-capabilities=9.0a,10.0 -- {program} nvcc -c k.cu")).ok();
        // The disassembly may show the constant as a float, but its encoding has the digits.
        sandbox.line("cuobjdump -sass k.o").ok().says(&[&format!("0x00000{value}")]);
    }
}

#[test]
fn a_loss_fails_what_is_strict_each_time_and_a_clean_file_still_hits() {
    let cache = Cache::new("ccache");
    for (file, status, hits) in [("guarded.cu", 1, 0), ("guarded.cu", 1, 0), ("plain.cu", 0, 0), ("plain.cu", 0, 1)] {
        let compile = format!("{} nvcc -c {file} '-DGUARD=__CUDA_ARCH__>=900' -arch=sm_90", cache.program);
        cache.sandbox.tool(&format!("run --strict --cuda-compute-capabilities=8.0,9.0 -- {compile}")).exits(status);
        let stats = cache.sandbox.line(&format!("{} --print-stats", cache.program)).ok().stdout;
        assert_eq!(stats.contains("_cache_hit\t1"), hits == 1, "{stats}");
    }
}

#[test]
fn a_repaired_object_is_never_stale_and_never_an_unrepaired_one() {
    for (launcher, call) in [("", "{} shim/bin/nvcc"), ("--launcher={}", "shim/bin/nvcc")] {
        let cache = Cache::new("ccache");
        let sandbox = &cache.sandbox;
        let compile = |repair: &str, value: u32, flags: &str| {
            sandbox.install(&format!("--repair={repair} {}", launcher.replace("{}", &cache.program)));
            sandbox.write(
                "k.cu",
                format!("__global__ void k(int *p) {{\n#if __CUDA_ARCH__ < 800\n*p = {value:#x};\n#endif\n}}"),
            );
            cache.shell(&format!("{} -c k.cu -arch=sm_75 {flags}", call.replace("{}", &cache.program))).ok();
            sandbox.line("cuobjdump -sass -arch=sm_90 k.o").ok().stdout.contains(&format!("{value:08x}"))
        };
        assert!(!compile("off", 0x7a1, "") && compile("on", 0x7a1, "") && compile("on", 0x7a2, ""), "{call}");
        let before = cache.hits();
        assert!(compile("on", 0x7a1, "") && cache.hits() > before, "{call}");
        assert!(compile("on", 0x7a3, "-MD -MF k.d") && compile("on", 0x7a4, "-MD -MF k.d"), "{call}");
    }
}

#[test]
fn ccache_in_front_of_the_real_nvcc_never_serves_another_policys_object() {
    for (toolkit, ccache) in [("13", "caches"), ("12.9", "old-ccache")] {
        let (sandbox, ccache) = (Sandbox::with(Toolkit::named(toolkit)), tool(ccache).join("bin/ccache"));
        sandbox.link(&ccache, "linked/nvcc");
        for call in [format!("{} {}", ccache.display(), sandbox.toolkit.nvcc().display()), "linked/nvcc".into()] {
            for (ptx, expected) in [("9.0", EXACT), ("8.0", "sm_80 sm_90 compute_80"), ("9.0", EXACT)] {
                let policy = format!("--nvcc=any --cuda-compute-capabilities=8.0,9.0 --cuda-ptx-architectures={ptx}");
                sandbox.tool(&format!("run {policy} -- {call} -c plain.cu -arch=sm_75")).ok();
                assert_eq!(sandbox.images("plain.o"), expected, "{call}");
            }
        }
    }
}

#[test]
fn a_setting_on_ccaches_command_line_does_not_hide_the_policy() {
    let cache = Cache::new("ccache");
    let Cache { sandbox, program } = &cache;
    let compile = format!("{program} extra_files_to_hash=launch.cuh nvcc -c plain.cu");
    for (gpu, expected) in [("8.0", "sm_80"), ("9.0", "sm_90")] {
        sandbox.tool(&format!("run --nvcc=any --cuda-compute-capabilities={gpu} -- {compile}")).ok();
        assert_eq!(sandbox.images("plain.o"), expected);
    }
}

#[test]
fn sccache_in_front_of_any_real_nvcc_gets_the_policy() {
    let cache = Cache::new("sccache");
    let Cache { sandbox, program } = &cache;
    let compile = format!("{program} {} -c plain.cu -o plain.o -arch=sm_75", sandbox.toolkit.nvcc().display());
    for options in ["", "--nvcc=any"] {
        cache.run(&format!("{} {options} -- {compile}", crate::support::POLICY)).ok();
        assert_eq!(sandbox.images("plain.o"), EXACT);
    }
}

const FOR_8_0_ALONE: &str = "nvcc -c guarded.cu '-DGUARD=__CUDA_ARCH__==800' -arch=sm_80";

#[test]
fn a_file_is_repaired_with_sccache_in_front_or_behind() {
    for cache in ["sccache", "new sccache"].map(Cache::new) {
        let Cache { sandbox, program } = &cache;
        for route in [format!("-- {program}"), format!("--launcher={program} --")] {
            for (gpus, output) in [("9.0", ""), ("9.0", "-o guarded.o"), ("8.0,9.0", "-o=guarded.o")] {
                let ran =
                    cache.run(&format!("--cuda-compute-capabilities={gpus} {route} {FOR_8_0_ALONE} -MD {output}"));
                ran.warns(&["was repaired with compute_80 for 9.0"]);
                assert_eq!(sandbox.sources_of("guarded.o", "9.0"), "compute_80", "{route}");
                assert!(sandbox.read("guarded.d").starts_with("guarded.o : "));
                sandbox.shell("rm guarded.o guarded.d && ! ls -A | grep nvcc-shim").ok();
            }
            cache
                .run(&format!("--cuda-compute-capabilities=8.6,9.0 --on-conflict=inherit {route} {FOR_8_0_ALONE}"))
                .quietly();
            assert_eq!(sandbox.sources_of("guarded.o", "8.6"), "compute_80");
        }
        sandbox.install("");
        assert!(cache.hits() > 0);
    }
}

#[test]
fn a_compile_that_sccache_replays_is_unchecked() {
    for cache in ["sccache", "new sccache"].map(Cache::new) {
        let uncaught =
            |settings| cache.run(&format!("--intercept=off {settings} -- {} {FOR_8_0_ALONE}", cache.program));
        uncaught("--cuda-compute-capabilities=9.0").exits(1).says(&["Not checked, 1 file", "--launcher=sccache"]);
        cache.sandbox.tool("report").ok().says(&[" unchecked"]).never_says("clean");
        uncaught("--cuda-compute-capabilities=8.0").quietly();
        uncaught("--cuda-compute-capabilities=8.0,9.0 --on-conflict=inherit").fails().says(&["--launcher=sccache"]);
    }
}

#[test]
fn sccaches_server_writes_no_object_after_the_shim_is_killed() {
    let cache = Cache::new("new sccache");
    let Cache { sandbox, program } = &cache;
    sandbox.install(&format!("--launcher={program}"));
    let killed = "nvcc -c plain.cu -arch=sm_75 & until sccache -s | grep '^Compile requests executed *1'; do sleep 0.01; done; kill -KILL $!";
    cache.shell(&format!("sccache() {{ {program} \"$@\"; }}; sccache --start-server; {killed}; until ls -A | grep 'plain\\.o'; do sleep 0.1; done")).ok();
    assert!(!sandbox.path("plain.o").exists());
}

#[test]
fn ccache_keeps_its_own_settings_and_its_host_objects() {
    let cache = Cache::new("ccache");
    let (sandbox, ccache) = (&cache.sandbox, &cache.program);
    sandbox.install("");
    sandbox.write("home/.config/ccache/ccache.conf", format!("extra_files_to_hash = {}", sandbox.at("extra")));
    sandbox.write("host.cpp", "#include <value.h>\nint value = VALUE;");
    let (host, device) = (
        format!("{ccache} g++ -c host.cpp -isystem system -MMD"),
        format!("{ccache} {} -c plain.cu", sandbox.toolkit.nvcc().display()),
    );
    let hits_after = |run: Run| {
        run.ok();
        cache.hits()
    };
    sandbox.write("extra", "1");
    sandbox.write("system/value.h", "#define VALUE 1");
    assert_eq!([sandbox.line(&host), sandbox.under_run(&host)].map(hits_after), [0, 1]);
    sandbox.write("system/value.h", "#define VALUE 2");
    assert_eq!([&host, &device, &device].map(|line| hits_after(sandbox.under_run(line))), [1, 1, 2]);
    sandbox.write("extra", "2");
    assert_eq!([&host, &device].map(|line| hits_after(sandbox.under_run(line))), [2, 2]);
}
