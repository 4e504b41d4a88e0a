//! `env` for module systems, loaded by the real Lmod.

use crate::support::{POLICY, Sandbox};

#[test]
fn lmod_loads_both_kinds_of_module_file() {
    let sandbox = Sandbox::new();
    let name = "a b[exec touch bad]$HOME{x}]]";
    sandbox.tool(&format!("install {POLICY}")).arg(name).ok();
    let print = |format: &str| sandbox.tool(&format!("env --format {format}")).arg(name).ok().stdout;
    sandbox.write("modules/in-lua.lua", print("lmod"));
    sandbox.write("modules/in-tcl", format!("#%Module\n{}", print("tcl")));
    let expected = format!("{0}/bin/nvcc\n{0}\n8.0;9.0+PTX\n", sandbox.at(name));
    for module in ["in-lua", "in-tcl"] {
        let script = format!(
            "eval \"$(/usr/share/lmod/lmod/libexec/lmod bash load {module})\" && command -v nvcc && printenv CUDA_HOME TORCH_CUDA_ARCH_LIST"
        );
        assert_eq!(sandbox.shell(&script).env("MODULEPATH", sandbox.path("modules")).ok().stdout, expected, "{module}");
    }
    assert!(!sandbox.path("bad").exists());
}

/// Lmod's own translation from Tcl trips over a quote, so this one is for Tcl alone.
#[test]
fn a_quote_stays_text_in_tcl() {
    let sandbox = Sandbox::new();
    let name = "a\"; exec touch bad; \\";
    sandbox.tool(&format!("install {POLICY}")).arg(name).ok();
    let module = sandbox.tool("env --format tcl").arg(name).ok().stdout;
    sandbox.write(
        "module.tcl",
        format!("proc setenv {{name value}} {{}}\nproc prepend-path {{name value}} {{puts $value}}\n{module}"),
    );
    assert_eq!(sandbox.line("tclsh module.tcl").ok().stdout, format!("{}/bin\n", sandbox.at(name)));
}
