//! Thrust and CUB, which take long to compile.

use crate::support::{Sandbox, Toolkit};

#[test]
fn their_kernels_get_no_warning_from_any_command() {
    Sandbox::new().builds_without_a_warning(&["thrust_and_cub"]);
}

#[test]
fn a_file_is_repaired_unless_it_shares_their_names() {
    let sandbox = Sandbox::new();
    let total =
        "LINKAGE int total(thrust::device_ptr<int> values) { return *values; }\nint first() { return total({}); }";
    sandbox.write("k.cu", format!("#include <thrust/device_ptr.h>\n#include \"guarded.cu\"\n{total}"));
    let compile = |linkage| format!("nvcc -c k.cu -DLINKAGE={linkage} '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80");
    sandbox.under_run(&compile("static")).warns(&["was repaired"]);
    sandbox.under_run(&compile("extern")).exits(1).says(&["the name of total(", "--on-conflict=inherit"]);
}

#[test]
fn an_old_instruction_beside_a_shared_name_stops_and_inherit_links() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    let shared = "#include <thrust/device_ptr.h>\nvoid fill(thrust::device_ptr<int>)";
    sandbox.write("old.cu", format!("{shared} {{}}\n__global__ void k(int *p) {{ *p = __shfl(*p, 1); }}"));
    sandbox.write("main.cu", format!("{shared};\nint main() {{ fill({{}}); }}"));
    let build = "run --cuda-compute-capabilities=8.0 -- sh -c 'for f in old main; do nvcc -c -arch=sm_60 $f.cu || exit; done; nvcc old.o main.o'";
    sandbox.tool(build).exits(1).says(&[
        "old.cu does not compile for 8.0",
        "the name of fill(",
        "--on-conflict=inherit",
    ]);
    sandbox.tool(build).setting("ON_CONFLICT", "inherit").ok();
}
