//! The settings files that nobody names.

use crate::support::{EXACT, Sandbox};

const GPUS: &str = "cuda-compute-capabilities";
const USERS: &str = "home/.config/nvcc-shim/config.toml";

#[test]
fn with_a_file_in_place_no_command_needs_an_option() {
    let sandbox = Sandbox::new();
    sandbox.write("nvcc-shim.toml", format!("\u{feff}{GPUS} = 'A100,H100+PTX'\r\nnvcc = 'any'\r\n"));
    let ran =
        sandbox.shell("mkdir below && cd below && nvcc-shim run -- nvcc -c ../plain.cu && nvcc-shim verify .").ok();
    ran.says(&[&format!("SASS 8.0,9.0 and PTX 9.0, from {}", sandbox.at("nvcc-shim.toml")), "PASS"]);
    assert_eq!(sandbox.images("below/plain.o"), EXACT);
    // Under a run, its own GPUs count. A shim reads no such file.
    sandbox.tool("run --gpus 8.6 -- sh -c 'nvcc -c plain.cu && nvcc-shim verify plain.o'").ok().says(&["SASS 8.6"]);
    sandbox.write("nvcc-shim.toml", "broken");
    sandbox.bare("-c plain.cu").ok();
}

#[test]
fn each_value_comes_from_the_highest_layer_that_has_it() {
    let sandbox = Sandbox::new();
    sandbox.write(USERS, format!("{GPUS} = '7.5'\nthreads = 2\ncudart = 'none'\njournal = 'log'"));
    sandbox.write("pyproject.toml", format!("[tool.nvcc-shim]\n{GPUS} = '8.0'\nthreads = 3"));
    sandbox.write("named.toml", "threads = 4");
    let origins = |options: &str| {
        let in_force = &sandbox.tool(&format!("doctor --no-compile --json {options}")).run().json()["in_force"];
        [GPUS, "threads", "cudart"].map(|key| {
            in_force[key]["origin"]
                .as_str()
                .unwrap_or("none")
                .replace(&format!("{}/", sandbox.at("").trim_end_matches('/')), "")
        })
    };
    let users = format!("{USERS}, line 3");
    assert_eq!(origins("--config named.toml"), ["pyproject.toml, line 2", "named.toml, line 1", &users]);
    sandbox.write("nvcc-shim.toml", "threads = 5");
    assert_eq!(origins("--gpus 9.0"), ["--cuda-compute-capabilities", "nvcc-shim.toml, line 1", &users]);
    assert_eq!(origins("--easyconfig=a-1"), ["none"; 3]);
}

#[test]
fn a_projects_file_names_no_program_and_no_path() {
    let sandbox = Sandbox::new();
    for line in ["nvcc = './mine'", "host-compiler = 'mine'", "launcher = 'mine'", "journal = 'log'"] {
        sandbox.write("nvcc-shim.toml", format!("{GPUS} = '8.0'\n{line}"));
        sandbox.tool("run -- true").refuses(&["nvcc-shim.toml, line 2", "may not name a program"]);
    }
}

#[test]
fn of_a_pyproject_only_our_table_matters() {
    let sandbox = Sandbox::new();
    let ours = format!("[tool.nvcc-shim]\n{GPUS} = '8.0'\n");
    for text in [format!("[other]\nbroken = = 1\n{ours}"), format!("{ours}[other]\nbroken\n")] {
        sandbox.write("pyproject.toml", text);
        sandbox.tool("explain -- -c k.cu").ok().says(&["SASS 8.0"]);
    }
    sandbox.write("pyproject.toml", b"requires = ['nvcc-shim' \xff");
    sandbox.tool("explain --gpus 9.0 -- -c k.cu").ok();
    for (line, problem) in [("threads = ", "line 3"), ("gpus = '9.0'", "did you mean cuda-compute-capabilities")] {
        sandbox.write("pyproject.toml", format!("{ours}{line}"));
        sandbox.tool("explain -- -c k.cu").refuses(&["pyproject.toml, line 3", problem]);
    }
}
