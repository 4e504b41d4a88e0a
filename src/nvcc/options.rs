//! The table of nvcc's options. It has each flag that matters to the shim, and each option that takes a value, so that
//! no value is mistaken for an option.

use OptionRole::*;

use super::Phase;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// `=value`, or the next word whatever it is.
    Value,
    /// `=value`, or the next word unless it starts with `-`.
    OptionalValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionRole {
    Arch,
    Code,
    Gencode,
    OptionsFile,
    /// The shim's own two options.
    Capabilities,
    PtxArchitectures,
    Stop(Phase),
    DeviceCompile,
    WholeCompile,
    DeviceLink,
    Rdc,
    Dlto,
    /// With this option, `-dlto` cannot be rewritten as `-rdc=true` with `code=lto_NN`.
    PinsDlto,
    DeviceDebug,
    Dependencies,
    /// Like `Dependencies`, but without the system's headers.
    ProjectDependencies,
    DependencyFile,
    Language,
    Output,
    OutputDirectory,
    Library,
    LibraryPath,
    Cudart,
    HostCompiler,
    NvlinkOptions,
    NoDeviceLink,
    DryRun,
    Threads,
    Standard,
    KeepIntermediates,
    /// The option writes or places a file other than the output.
    SideEffect,
    Other,
}

pub struct NvccOption {
    pub long: &'static str,
    pub short: &'static str,
    pub takes: Takes,
    pub role: OptionRole,
}

const fn flag(long: &'static str, short: &'static str, role: OptionRole) -> NvccOption {
    NvccOption { long, short, takes: Takes::Nothing, role }
}

const fn value(long: &'static str, short: &'static str, role: OptionRole) -> NvccOption {
    NvccOption { long, short, takes: Takes::Value, role }
}

const fn optional(long: &'static str, short: &'static str) -> NvccOption {
    NvccOption { long, short, takes: Takes::OptionalValue, role: Other }
}

static TABLE: &[NvccOption] = &[
    value("gpu-architecture", "arch", Arch),
    value("gpu-code", "code", Code),
    value("generate-code", "gencode", Gencode),
    value("options-file", "optf", OptionsFile),
    value("cuda-compute-capabilities", "", Capabilities),
    value("cuda-ptx-architectures", "", PtxArchitectures),
    value("relocatable-device-code", "rdc", Rdc),
    value("dependency-output", "MF", DependencyFile),
    value("x", "x", Language),
    value("output-file", "o", Output),
    value("library", "l", Library),
    value("library-path", "L", LibraryPath),
    value("cudart", "cudart", Cudart),
    value("compiler-bindir", "ccbin", HostCompiler),
    flag("version", "V", Stop(Phase::Information)),
    flag("help", "h", Stop(Phase::Information)),
    flag("list-gpu-arch", "arch-ls", Stop(Phase::Information)),
    flag("list-gpu-code", "code-ls", Stop(Phase::Information)),
    flag("generate-dependencies", "M", Stop(Phase::Dependencies)),
    flag("generate-nonsystem-dependencies", "MM", Stop(Phase::Dependencies)),
    flag("preprocess", "E", Stop(Phase::Preprocess)),
    flag("ltoir", "ltoir", Stop(Phase::LtoIr)),
    flag("optix-ir", "optix-ir", Stop(Phase::OptixIr)),
    flag("ptx", "ptx", Stop(Phase::Ptx)),
    flag("tilebc", "tilebc", Stop(Phase::TileBytecode)),
    flag("tilecubin", "tilecubin", Stop(Phase::TileCubin)),
    flag("cubin", "cubin", Stop(Phase::Cubin)),
    flag("fatbin", "fatbin", Stop(Phase::Fatbin)),
    flag("tilefatbin", "tilefatbin", Stop(Phase::Fatbin)),
    flag("cuda", "cuda", Stop(Phase::Cuda)),
    flag("compile", "c", Stop(Phase::Compile)),
    flag("lib", "lib", Stop(Phase::Library)),
    flag("run", "run", Stop(Phase::Run)),
    flag("device-c", "dc", DeviceCompile),
    flag("device-w", "dw", WholeCompile),
    flag("device-link", "dlink", DeviceLink),
    flag("dlink-time-opt", "dlto", Dlto),
    flag("lto", "lto", Dlto),
    flag("device-debug", "G", DeviceDebug),
    flag("extensible-whole-program", "ewp", PinsDlto),
    flag("generate-dependencies-with-compile", "MD", Dependencies),
    flag("generate-nonsystem-dependencies-with-compile", "MMD", ProjectDependencies),
    flag("generate-dependency-targets", "MP", SideEffect),
    flag("keep", "keep", KeepIntermediates),
    flag("save-temps", "save-temps", KeepIntermediates),
    flag("no-device-link", "nodlink", NoDeviceLink),
    flag("dryrun", "dryrun", DryRun),
    flag("clean-targets", "clean", DryRun),
    // These would otherwise read as `-l` with a library's name.
    flag("link", "link", Other),
    flag("generate-line-info", "lineinfo", Other),
    optional("Ofast-compile", "Ofc"),
    optional("host-linker-script", "hls"),
    value("apply-controls", "apply-controls", Other),
    value("archive-options", "Xarchive", Other),
    value("archiver-binary", "arbin", Other),
    value("brief-diagnostics", "brief-diag", Other),
    value("compiler-options", "Xcompiler", Other),
    value("compress-mode", "compress-mode", Other),
    value("cudadevrt", "cudadevrt", Other),
    value("default-stream", "default-stream", Other),
    value("define-macro", "D", Other),
    value("dependency-drive-prefix", "ddp", Other),
    value("dependency-target-name", "MT", SideEffect),
    value("device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", Other),
    value("device-stack-protector", "device-stack-protector", Other),
    value("diag-error", "diag-error", Other),
    value("diag-suppress", "diag-suppress", Other),
    value("diag-warn", "diag-warn", Other),
    value("dopt", "dopt", Other),
    value("drive-prefix", "dp", Other),
    value("entries", "e", Other),
    value("fdevice-sanitize", "fdevice-sanitize", Other),
    value("fdevice-time-trace", "fdevice-time-trace", SideEffect),
    value("fdevice-time-trace-granularity", "fdevice-time-trace-granularity", Other),
    value("fmad", "fmad", Other),
    value("fmax-errors", "fmax-errors", Other),
    value("frandom-seed", "frandom-seed", Other),
    value("ftemplate-backtrace-limit", "ftemplate-backtrace-limit", Other),
    value("ftemplate-depth", "ftemplate-depth", Other),
    value("ftz", "ftz", Other),
    value("include-path", "I", Other),
    value("input-drive-prefix", "idp", Other),
    value("jump-table-density", "jtd", Other),
    value("keep-dir", "keep-dir", SideEffect),
    value("libdevice-directory", "ldir", Other),
    value("linker-options", "Xlinker", Other),
    value("machine", "m", Other),
    value("maxrregcount", "maxrregcount", Other),
    value("nvlink-options", "Xnvlink", NvlinkOptions),
    value("nvprune-options", "Xnvprune", Other),
    value("optimization-info", "opt-info", Other),
    value("optimize", "O", Other),
    value("output-directory", "odir", OutputDirectory),
    value("pre-include", "include", Other),
    value("prec-div", "prec-div", Other),
    value("prec-sqrt", "prec-sqrt", Other),
    value("ptxas-options", "Xptxas", Other),
    value("qpp-config", "qpp-config", Other),
    value("run-args", "run-args", Other),
    value("split-compile", "split-compile", Other),
    value("split-compile-extended", "split-compile-extended", Other),
    value("static-global-template-stub", "static-global-template-stub", Other),
    value("std", "std", Standard),
    value("stdlib", "stdlib", Other),
    value("system-include", "isystem", Other),
    value("target-directory", "target-dir", Other),
    value("threads", "t", Threads),
    value("tile-preview", "tile-preview", Other),
    value("tileiras-options", "Xtileiras", Other),
    value("time", "time", SideEffect),
    value("undefine-macro", "U", Other),
    value("version-ident", "dQ", Other),
    value("Werror", "Werror", Other),
    // Not in `nvcc --help`.
    value("all-prefix", "", Other),
    value("cicc-options", "Xcicc", Other),
    value("cicc-prefix", "", Other),
    value("cl-version", "", Other),
    value("cpp-prefix", "", Other),
    value("cuda-api-version", "cuda-api-version", Other),
    value("cudafe-options", "Xcudafe", Other),
    value("cudafe-prefix", "", Other),
    value("device-compilation", "", Other),
    value("export-dir", "dir", Other),
    value("extern-mode", "", Other),
    value("fatbin-options", "Xfatbin", Other),
    value("intern-mode", "", Other),
    value("no-libdevice", "no-libdevice", Other),
    value("nvasm-options", "Xnvasm", Other),
    value("nvdisasm-options", "Xnvdisasm", Other),
    value("nvlink-prefix", "", Other),
    value("nvvm-version", "nvvm-version", Other),
    value("okey", "ok", Other),
    value("ptxas-prefix", "", Other),
    value("sanitize", "sanitize", Other),
    value("tool-name", "tool-name", Other),
    value("use-cubin", "use-cubin", Other),
];

/// Finds the option that `word` spells. If the word also holds the option's value, it returns that too.
pub fn lookup(word: &[u8]) -> Option<(&'static NvccOption, Option<&[u8]>)> {
    match word {
        // These make up most of a long command, and no other option starts with their letters.
        [b'-', b'D' | b'I', _, ..] => None,
        [b'-', b'-', rest @ ..] => {
            let (name, value) = split_at_equals(rest);
            Some((by_long_name(name)?, value))
        }
        [b'-', rest @ ..] => lookup_short(rest),
        _ => None,
    }
}

/// Finds an option by its short name, and returns it with any attached value. `rest` is the word without its dash.
fn lookup_short(rest: &[u8]) -> Option<(&'static NvccOption, Option<&[u8]>)> {
    let (name, value) = split_at_equals(rest);
    if let Some(row) = by_short_name(name) {
        return Some((row, value));
    }
    // These take their value with nothing in between: `-lcuda`, `-Ldir` and `-t4`.
    match rest {
        [b'l' | b'L', value @ ..] => Some((by_short_name(&rest[..1])?, Some(value))),
        [b't', count @ ..] if count.iter().all(u8::is_ascii_digit) => Some((by_short_name(b"t")?, Some(count))),
        _ => None,
    }
}

fn split_at_equals(text: &[u8]) -> (&[u8], Option<&[u8]>) {
    match text.iter().position(|&byte| byte == b'=') {
        Some(equals) => (&text[..equals], Some(&text[equals + 1..])),
        None => (text, None),
    }
}

fn by_long_name(name: &[u8]) -> Option<&'static NvccOption> {
    TABLE.iter().find(|row| row.long.as_bytes() == name)
}

fn by_short_name(name: &[u8]) -> Option<&'static NvccOption> {
    TABLE.iter().find(|row| !row.short.is_empty() && row.short.as_bytes() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_finds_its_own_row() {
        for row in TABLE {
            for (dashes, name) in [("--", row.long), ("-", row.short)].into_iter().filter(|(_, name)| !name.is_empty())
            {
                let word = format!("{dashes}{name}");
                assert!(
                    lookup(word.as_bytes()).is_some_and(|(found, value)| std::ptr::eq(found, row) && value.is_none()),
                    "{word}"
                );
            }
        }
    }

    #[test]
    fn nothing_is_abbreviated_or_respelled() {
        for word in ["--arch=sm_80", "-generate-code", "--gpu-arch=sm_80", "-ARCH", "-", "--", "-=x"] {
            assert!(lookup(word.as_bytes()).is_none(), "{word}");
        }
    }
}
