//! Fetched toolkits stay, wherever the data directory is seen and whichever release left it.

use crate::auto::{bare_machine, fetched};
use crate::support::{Sandbox, tool};

const AUTO: &str = "--nvcc=auto --cuda-compute-capabilities=9.0";
const PARTS: &str = "nvcc-shim/fetched/.parts";

fn build() -> String {
    format!("nvcc-shim run --strict {AUTO} -- nvcc report_arch.cu")
}

/// With no client at hand, a build shows that nothing needs fetching again.
#[track_caller]
fn builds_and_loses_nothing(sandbox: &Sandbox, before: &str) {
    let script = format!("{before} sh -c '! nvcc-shim fetched --remove typo && {}'", build());
    bare_machine(sandbox, "nothing", &script).ok().says(&["nothing named 'typo'"]);
}

#[test]
fn one_of_release_0_4_opens_under_a_second_path_and_after_a_move() {
    let sandbox = Sandbox::new();
    let old = tool("released-0.4/bin/nvcc-shim");
    // That release has no such setting, and fetches each library that a source mentions.
    let first = format!(
        "unset NVCC_SHIM_LIBRARIES; rm libraries.cu; {0} run {AUTO} -- true && {0} install {AUTO} shim",
        old.display()
    );
    bare_machine(&sandbox, "pip", &first).ok();
    let names = fetched(&sandbox);
    // Listing has made the link relative, so the one of 0.4 is put back.
    let absolute_again = format!("cd home/.local/share/nvcc-shim/fetched; ln -sfn $(readlink -f {0}) {0}", names[0]);
    sandbox.shell(&absolute_again).ok();

    // A container sees the directory as a volume, and not the host's path, while a build on the host goes on.
    sandbox.write("volume/.keep", "");
    let container = "mount --bind home/.local/share volume && mount -t tmpfs none home && exec env XDG_DATA_HOME=$PWD/volume \"$@\"";
    sandbox.script("tool/container", &format!("exec unshare -rm sh -c '{container}' sh \"$@\""));
    builds_and_loses_nothing(&sandbox, "container");
    let at_once = format!("nvcc-shim run {AUTO} -- sh -c 'container nvcc-shim prune --days 0 && nvcc report_arch.cu'");
    bare_machine(&sandbox, "nothing", &at_once).ok().says(&["Freed"]).never_says(&names[0]);
    sandbox.installed("-c plain.cu").ok();

    sandbox.line("mv home/.local/share moved").ok();
    builds_and_loses_nothing(&sandbox, "XDG_DATA_HOME=$PWD/moved");
    let links_by_path = sandbox.shell("find moved/nvcc-shim/fetched -lname '/*'; find moved -lname \"$PWD/moved/*\"");
    assert_eq!(links_by_path.ok().stdout, "");
    assert_eq!(sandbox.line(&format!("ls moved/{PARTS}")).ok().stdout.lines().count(), 1);
}

#[test]
fn without_locks_two_first_runs_leave_one_toolkit() {
    let sandbox = Sandbox::new();
    sandbox.build_without_locks();
    // This may be the fetch of another machine.
    let unfinished = format!("home/.local/share/{PARTS}/other/unfinished");
    sandbox.write(&unfinished, "");
    let twice = format!("without-locks {0} -o one & without-locks {0} -o two && wait $!", build());
    bare_machine(&sandbox, "pip", &twice).ok();
    assert!(fetched(&sandbox).len() == 1 && sandbox.path(unfinished).exists());
    builds_and_loses_nothing(&sandbox, "without-locks");
}

#[test]
fn a_toolkit_stays_while_it_is_needed_and_a_cmake_tree_gets_over_its_removal() {
    let sandbox = Sandbox::with_project("cmake-native");
    let cmake = format!("nvcc-shim run {AUTO} -- {}", tool("venv/bin/cmake").display());
    let with_pip = |script: &str| bare_machine(&sandbox, "pip", script);
    with_pip(&format!("nvcc-shim install {AUTO} shim && nvcc-shim prune --days 0")).ok().never_says("  cuda-13");
    sandbox.installed("-c plain.cu").ok();
    with_pip(&format!("nvcc-shim run {AUTO} -- nvcc-shim fetched --remove all"))
        .exits(2)
        .says(&["a running build uses"]);

    with_pip(&format!("{cmake} -S cmake-native -B build && nvcc-shim fetched --remove all")).ok();
    with_pip(&format!("{cmake} --build build")).fails().says(&["cmake --fresh"]);
    with_pip(&format!("{cmake} --fresh -S cmake-native -B build && {cmake} --build build")).ok();

    sandbox.tool("prune --days 0").ok().says(&["cuda-13", "Freed"]);
    assert!(fetched(&sandbox).is_empty());
}
