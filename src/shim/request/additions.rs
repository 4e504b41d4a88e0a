//! The arguments that the settings and the toolkit's supplements add to a call.

use std::path::Path;

use super::context::Context;
use crate::activate::include_option;
use crate::arch::Version;
use crate::causes::{Cause, Messages};
use crate::mend::Mending;
use crate::nvcc::Invocation;
use crate::os::supervise::Command;
use crate::os::{Word, as_path, os_word, path_bytes, word};
use crate::store::shim_directory::LINK_ONLY;
use crate::toolkit::{self, HostCompiler, HostDefect};

/// Returns the arguments to put in front of the call's. If one of them is a `-ccbin`, it removes the call's own.
pub fn in_front(context: &Context, call: &mut Invocation) -> Vec<Word> {
    let mut words = Vec::new();
    if !call.chooses_cudart
        && let Some(kind) = context.settings.cudart
    {
        words.push(word(format!("-cudart={kind}")));
    }
    if let Some(compiler) = host_compiler(context, call) {
        call.arguments.take_over_host_compiler();
        words.extend([c"-ccbin", os_word(compiler)]);
    }
    if !call.sources.is_empty()
        && let Some(directory) = &context.nvcc.supplements.host.header_directory
    {
        words.extend([c"-isystem", os_word(directory)]);
    }
    // The dependency file then names this header, so that a new policy makes the build compile again.
    if call.writes_dependencies && !call.sources.is_empty() {
        words.extend(context.policy_header_option());
    }
    words
}

/// Returns the directories of a completed toolkit. They go behind the call's arguments, so that the build's own win.
pub fn behind(context: &Context, call: &Invocation) -> Vec<Word> {
    let supplements = &context.nvcc.supplements;
    let has_nvidias_layout = || context.nvcc.root().is_some_and(|root| root.join("lib64").is_dir());
    // CMake will look for libraries where this link does, and PyPI's own directory has no `libcudart.so`.
    let teaches_cmake = call.identifies_compiler();
    if !supplements.is_completed && (!teaches_cmake || has_nvidias_layout()) {
        return Vec::new();
    }
    let mirror = context.sealed.as_ref().and_then(|sealed| sealed.directory());
    let Some(root) = mirror.as_deref().or(context.nvcc.root()) else { return Vec::new() };
    let mut directories = Vec::new();
    if supplements.roots().any(|root| root.join("include").exists()) {
        // nvcc searches its own headers between the two kinds.
        directories.push((if supplements.pytorch_roots.is_empty() { c"-isystem" } else { c"-I" }, "include"));
        directories.push((c"-isystem", "include/cccl"));
    }
    let mut words = Vec::new();
    // CUDA 13 writes the directories of a link into the program, so the mirror is named only where it may be needed.
    let names_libraries = !call.libraries.is_empty() || call.chooses_cudart || context.settings.cudart.is_some();
    let mirror_has_more = !has_nvidias_layout() || supplements.roots().any(|root| root.join("lib").exists());
    if call.links() && (names_libraries || teaches_cmake) && mirror_has_more {
        directories.extend([(c"-L", "lib"), (c"-L", "lib/stubs")]);
    } else if let Some(own) = context.nvcc.root().filter(|_| call.links() && !has_nvidias_layout()) {
        // PyPI's nvcc 13.0 looks for its runtime in `lib64`.
        words.extend([c"-L", os_word(own.join("lib"))]);
    }
    for (option, place) in directories.into_iter().filter(|(_, place)| root.join(place).exists()) {
        words.extend([option, os_word(root.join(place))]);
    }
    if call.links() {
        words.extend(option_for_driver_stubs(root).into_iter().flat_map(|option| [c"-Xlinker", option]));
    }
    words
}

/// Returns the words of the remedies: those that go in front of the call's own, and those that go behind.
pub fn for_mending(mending: &Mending, call: &Invocation) -> (Vec<Word>, Vec<Word>) {
    let in_front = mending.include_directories.iter().flat_map(|directory| [c"-I", os_word(directory)]).collect();
    let mut behind: Vec<_> = mending.first_headers.iter().filter_map(|header| include_option(header)).collect();
    behind.extend(mending.library_directories.iter().flat_map(|directory| [c"-L", os_word(directory)]));
    if let Some(standard) = mending.standard {
        behind.push(word(format!("-std=c++{standard}")));
        // The host compiler would obey this one.
        let for_host = call.arguments.values_of("compiler-options", "Xcompiler").join(&b' ');
        for dialect in ["c++", "gnu++"] {
            if memchr::memmem::find(&for_host, format!("-std={dialect}").as_bytes()).is_some() {
                behind.push(word(format!("-Xcompiler=-std={dialect}{standard}")));
            }
        }
    }
    if mending.shares_template_kernels {
        behind.push(c"-static-global-template-stub=false");
    }
    (in_front, behind)
}

/// Returns the linker's option by which it finds `libcuda.so.1` for another library that needs it, if there is no driver.
pub fn option_for_driver_stubs(shim_directory: &Path) -> Option<Word> {
    let stubs = shim_directory.join(LINK_ONLY);
    // nvcc splits the value of `-Xlinker` at commas, and hands it to a shell.
    let is_plain = path_bytes(&stubs)
        .iter()
        .all(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"/._-+@=".contains(byte));
    if !is_plain || !stubs.exists() || toolkit::has_driver() {
        return None;
    }
    Some(word([b"-rpath-link=", path_bytes(&stubs)].concat()))
}

/// Returns the host compiler to use in place of the call's. A build keeps its own unless nvcc would fail with that.
fn host_compiler<'a>(context: &'a Context, call: &Invocation) -> Option<&'a Path> {
    let setup = &context.nvcc.supplements.host;
    let setting = context.settings.host_compiler.as_deref().map(Path::new);
    let working = setup.compiler.as_deref().or(setting)?;
    let builds = call.host_compiler.map(as_path).or(context.environment.get("NVCC_CCBIN").map(Path::new));
    if setup.defect_of_default.is_some() && fails_under_cpp11(builds.or(setting), context, call) {
        return Some(working);
    }
    let for_unnamed = if setup.defect_of_default == Some(HostDefect::Fails) { Some(working) } else { setting };
    match builds {
        None => for_unnamed,
        Some(builds) if builds != working && is_refused(builds, context, call) => for_unnamed.or(Some(working)),
        Some(_) => None,
    }
}

/// Returns true if the call asks for C++11, and its compiler is too new for that. `None` is nvcc's default.
fn fails_under_cpp11(compiler: Option<&Path>, context: &Context, call: &Invocation) -> bool {
    let for_host = call.arguments.values_of("compiler-options", "Xcompiler");
    let is_cpp11 = match call.standard {
        Some(standard) => standard == b"c++11",
        None => for_host.iter().any(|options| memchr::memmem::find(options, b"++11").is_some()),
    };
    let Some(compiler) = compiler.filter(|_| is_cpp11) else { return is_cpp11 };
    let newest = context.nvcc.version(&context.environment).ok().and_then(Version::newest_gcc_for_cpp11);
    let compiler = HostCompiler::named(compiler, &context.environment);
    compiler.zip(newest).is_some_and(|(compiler, newest)| compiler.version.0 > newest)
}

/// Returns true if a host compiler does not exist, or nvcc would refuse it. A header of the toolkit decides that, so
/// this preprocesses it.
fn is_refused(compiler: &Path, context: &Context, call: &Invocation) -> bool {
    let Some(program) = HostCompiler::program(compiler, &context.environment) else { return true };
    let allowing = [&b"-allow-unsupported-compiler"[..], b"--allow-unsupported-compiler"];
    if allowing.iter().any(|option| call.arguments.has_word_starting(option)) {
        return false;
    }
    let links = toolkit::links_for_mirror(&context.nvcc, &context.environment);
    let Some(header) = toolkit::file_in_mirror(&links, "include/crt/host_config.h") else { return false };
    let argv = vec![os_word(program), c"-E", c"-xc++", c"-D__CUDACC__", c"-o/dev/null", os_word(header)];
    let Ok(answer) = Command::new(argv, context.environment.clone()).output() else { return false };
    Cause::of_failure(&Messages::new(&answer.stderr), Version::default()) == Some(Cause::HostCompiler)
}
