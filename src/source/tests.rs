//! The comparison of texts, on what the preprocessor would print. wrapper-tests/guards.rs asks the real one.

use std::path::Path;

use super::*;
use crate::arch::Target;

/// Reads lines such as `3: x = 1;` as the text of the header `k.h`.
fn header(lines: &[&str]) -> Preprocessed {
    let marked = lines.iter().map(|line| {
        let (number, code) = line.split_once(": ").unwrap();
        format!("# {number} \"k.h\"\n{code}\n")
    });
    parsed(&marked.collect::<String>(), "")
}

/// Reads the preprocessor's `output` for one file, which was `written` so.
fn parsed(output: &str, written: &str) -> Preprocessed {
    let file = |path: &Path| Some(ProjectFile { path: path.into(), text: written.as_bytes().into() });
    Preprocessed::parse(output.as_bytes(), file)
}

/// The same, with the lines inside a function.
fn function(lines: &[&str]) -> Preprocessed {
    header(&[&["1: void fail() { __trap(); }", "2: void f(int *p) {"], lines, &["20: *p = x;", "21: }"]].concat())
}

fn lost(before: &Preprocessed, after: &Preprocessed, oldest: &Preprocessed) -> Option<u32> {
    let comparison = LostLines::between(before, after);
    let first = comparison.suspects(oldest).first().map(|suspect| suspect.line.number);
    assert!(first.is_none() || comparison.excludes_code());
    first
}

#[test]
fn lines_in_a_function_are_lost_unless_a_branch_for_newer_gpus_takes_over() {
    type Lines = &'static [&'static str];
    let rows: [(&str, Lines, Lines, Lines, Option<u32>); 17] = [
        ("a faster branch", &["7: x = slow();"], &["5: x = fast();"], &["7: x = slow();"], None),
        ("nothing takes over", &["5: x = sum();"], &[], &["5: x = sum();"], Some(5)),
        ("the fallback takes over", &["5: x = mma();"], &["7: x = y;"], &["7: x = y;"], Some(5)),
        ("a trap takes over", &["5: x = sum();"], &["7: __trap();"], &["5: x = sum();"], Some(5)),
        ("the project's own trap", &["5: x = sum();"], &["7: fail();"], &["5: x = sum();"], Some(5)),
        ("a disabled assertion", &["5: x = sum();"], &["7: (static_cast<void> (0));"], &["5: x = sum();"], Some(5)),
        ("only a barrier", &["5: x = sum();"], &["7: __syncthreads();"], &["5: x = sum();"], Some(5)),
        ("a bail-out goes", &["5: if (n > 32) {", "6: fail(); return; }"], &[], &[], None),
        ("a bail-out comes", &[], &["5: return;"], &[], Some(5)),
        ("tuning", &["5: const int n = 1024;"], &["7: const int n = 2048;"], &["7: const int n = 2048;"], None),
        ("a result becomes 0", &["5: x = 42;"], &["7: x = 0;"], &["7: x = 0;"], Some(5)),
        ("a macro becomes empty", &["5: x += 1; y = x;"], &["5: ; y = x;"], &["5: x += 1; y = x;"], Some(5)),
        ("a hint goes", &["5: int *__restrict__ q = p;"], &["5: int *q = p;"], &["5: int *q = p;"], None),
        ("the same truth", &["5: if (800 >= 700) x++;"], &["5: if (900 >= 700) x++;"], &[], None),
        (
            "an if turns false",
            &["5: if ((800) < 900) {", "6: x++; }"],
            &["5: if ((900) < 900) {", "6: x++; }"],
            &[],
            Some(5),
        ),
        (
            "an else takes over",
            &["5: if (750 < 800) x++;", "6: else x--;"],
            &["5: if (900 < 800) x++;", "6: else x--;"],
            &[],
            None,
        ),
        ("only gains", &[], &["5: prefetch(p);"], &[], None),
    ];
    for (label, before, after, oldest, expected) in rows {
        assert_eq!(lost(&function(before), &function(after), &function(oldest)), expected, "{label}");
    }
}

#[test]
fn a_declaration_for_old_gpus_may_go_but_a_specialisation_may_not() {
    let nothing = header(&["1: int a;"]);
    let workaround = header(&["1: int a;", "3: double atomicAdd(double *p, double x) { return cas(p, x); }"]);
    let specialisation = header(&["1: int a;", "3: template <> int f<int>() { return 1; }"]);
    let preference = header(&["1: int a;", "3: template <> struct Rounding<float> { static const int mode = 2; };"]);
    assert_eq!(lost(&preference, &nothing, &preference), None);
    assert_eq!(lost(&workaround, &nothing, &workaround), None);
    assert_eq!(lost(&specialisation, &nothing, &specialisation), Some(3));
}

#[test]
fn a_suspect_is_in_use_if_its_function_has_line_info() {
    let (before, after) = (function(&["5: x = sum();"]), function(&[]));
    let suspects = LostLines::between(&before, &after).suspects(&before);
    for (location, is_used) in [("1 20 3", true), ("1 22 3", false), ("2 20 3", false)] {
        let ptx = format!("\t.loc\t{location}\n\t.file\t1 \"k.h\"\n\t.file\t2 \"k.cu\"\n");
        assert_eq!(suspects[0].is_among(&UsedLines::in_ptx(ptx.as_bytes(), |path| Some(path.into()))), is_used);
    }
}

#[test]
fn a_trap_is_new_only_if_the_kernel_reaches_a_new_trap_or_value() {
    let text = |limit: &str, body: &str| {
        header(&[
            "1: constexpr int limit() {",
            limit,
            "4: }",
            "5: void k(int *p) {",
            body,
            "9: }",
            "10: void other() {}",
        ])
    };
    let (low, high) = ("2: return 32;", "3: return 64;");
    let (asks, slow, fast) = ("6: if (N > limit()) __trap();", "6: slow(p);", "7: fast(p);");
    for (label, before, after, is_new) in [
        ("a value that it reads", text(high, asks), text(low, asks), true),
        ("a value that it does not read", text(high, slow), text(low, slow), false),
        ("other working code", text(low, slow), text(low, fast), false),
        ("a new trap", text(low, slow), text(low, "7: __trap();"), true),
    ] {
        assert_eq!(may_be_new_traps(&before, &after, &["k".into()]), is_new, "{label}");
    }
}

#[test]
fn a_repair_may_change_no_other_line_that_is_in_use() {
    type Lines = &'static [&'static str];
    const USE: &str = "9: void k(int *p) { *p = tile; f(); S s; }";
    // Line info shows `k` and `f` in use, and nothing from line 10 on.
    let used = UsedLines::in_ptx(b".loc 1 2 0\n.loc 1 4 0\n.loc 1 9 0\n.file 1 \"k.h\"", |path| Some(path.into()));
    let rows: [(&str, Lines, Lines, Option<u32>); 16] = [
        ("a constant", &["2: constexpr int tile = 64;", USE], &["4: constexpr int tile = 256;", USE], Some(2)),
        ("an unused constant", &["2: constexpr int most = 64;", USE], &["4: constexpr int most = 256;", USE], None),
        (
            "a variable on the device",
            &["2: __attribute__((device)) int n = 1;"],
            &["4: __attribute__((device)) int n = 2;"],
            Some(2),
        ),
        ("a type", &["2: using S = float;", USE], &["4: using S = half;", USE], Some(2)),
        ("a member", &["1: struct S {", "5: };", USE], &["1: struct S {", "3: int pad;", "5: };", USE], Some(3)),
        ("an unused class", &["1: struct T {", "5: };", USE], &["1: struct T {", "3: int pad;", "5: };", USE], None),
        ("an alignment", &["2: struct alignas(8) S {};", USE], &["2: struct alignas(16) S {};", USE], Some(2)),
        (
            "a member beside a function",
            &["12: struct S { int a[1]; void g() {} };", USE],
            &["12: struct S { int a[2]; void g() {} };", USE],
            Some(12),
        ),
        (
            "a function's code",
            &["2: int f() { return slow(); }", USE],
            &["4: int f() { return fast(); }", USE],
            Some(2),
        ),
        ("an unused function", &["12: int g() { return slow(); }"], &["14: int g() { return fast(); }"], None),
        (
            "a constexpr function",
            &["12: constexpr int f() { return 1; }", USE],
            &["14: constexpr int f() { return 2; }", USE],
            Some(12),
        ),
        (
            "a loop's head",
            &["2: void f() {", "3: while (n < 4) {", "6: }}"],
            &["2: void f() {", "5: while (n < 8) {", "6: }}"],
            Some(3),
        ),
        ("code that only comes", &["2: void f() {", "6: }"], &["2: void f() {", "4: x = 1;", "6: }"], Some(4)),
        ("a message", &["2: void f() { printf(\"%d\", 800); }"], &["2: void f() { printf(\"%d\", 900); }"], None),
        ("a helper that goes with the lost code", &["2: int helper() { return 1; }", USE], &[USE], None),
        ("an overload that goes", &["2: int f() { return 1; }", USE], &[USE], Some(2)),
    ];
    let in_order = |lines: Lines| {
        let mut lines = lines.to_vec();
        lines.sort_by_key(|line| line.split_once(':').unwrap().0.parse::<u32>().unwrap());
        header(&lines)
    };
    for (label, repaired, own, expected) in rows {
        let (repaired, own, no_kernels) = (in_order(repaired), in_order(own), Default::default());
        let changes = Comparison { repaired: &repaired, own: &own, lost_lines: &[], idle_kernels: Some(&no_kernels) }
            .other_changes();
        let first = changes.in_repaired.iter().chain(&changes.in_own).find(|suspect| suspect.is_among(&used));
        assert_eq!(first.map(|suspect| suspect.line.number), expected, "{label}");
    }
}

#[test]
fn lockstep_code_is_the_projects_own_volatile_access_to_shared_memory_or_its_active_mask() {
    let (own, toolkits, called_by_own) = (".loc 1 7 0", ".loc 2 9 0, inlined_at 2 5 0", ".loc 2 9 0, inlined_at 1 7 0");
    for (location, instruction, expected) in [
        (own, "ld.volatile.shared.f32 %f1, [%r1];", Some(7)),
        (own, "@%p1 st.volatile.u32 [%rd1], %r1;", Some(7)),
        (own, "ld.volatile.global.f32 %f1, [%rd1];", None),
        (own, "ld.shared.f32 %f1, [%r1];", None),
        (called_by_own, "ld.volatile.shared.f32 %f1, [%r1];", None),
        (called_by_own, "activemask.b32 %r1;", Some(7)),
        (toolkits, "activemask.b32 %r1;", None),
    ] {
        let ptx = format!(".shared .b8 s[4];\n{location}\n{instruction}\n.file 1 \"k.cu\"\n.file 2 \"cub.cuh\"");
        let code = lockstep_code(ptx.as_bytes(), |path| if path == "k.cu" { Some(path.into()) } else { None });
        assert_eq!(code.map(|code| code.line.number), expected, "{location} {instruction}");
    }
}

#[test]
fn a_project_that_uses_no_macro_which_differs_is_proved_the_same() {
    const TOOLKIT: &str = "#if __CUDA_ARCH__ >= 900\n#define _NV_HOPPER 1\n#endif\n#define NV_IF(x) _NV_##x\n\
        #define DISPATCH(n) CAT(HANDLE, n)\n#define HANDLE2 _NV_HOPPER\n\
        #define PTX_ARCH __CUDA_ARCH__\n#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700\n#define STABLE\n#endif\n";
    for (project, is_proved) in [
        ("int x; // __CUDA_ARCH__ < 900", true),
        ("#ifdef __CUDA_ARCH__\nSTABLE\n#endif", true),
        ("#if (__CUDA_ARCH__ >= 530)\n#endif", true),
        ("#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#endif", true),
        ("#if __CUDA_ARCH__ < 900\n#endif", false),
        ("#if 1800 - __CUDA_ARCH__ >= 1000\n#endif", false),
        ("#if __CUDA_ARCH__ >= 450 * 2\n#endif", false),
        ("#if __CUDA_ARCH__ >= AMPERE\n#endif", false),
        ("int x = PTX_ARCH;", false),
        ("NV_IF(HOPPER)", false),
        ("#define CAT(a, b) a##b\n#if CAT(__CUDA_, ARCH__) < 900\n#endif", false),
        ("#define CAT(a, b, c) a##b##c\nint x = CAT(PTX, _, ARCH);", false),
        ("DISPATCH(2)", false),
        ("int PTX; CAT(x, y)", true),
        ("// old\r#if __CUDA_ARCH__ < 900\r#endif\r", false),
        ("#if __CUDA_\\\nARCH__ < 900\n#endif", false),
        ("#if __CUDA_\\ \r\nARCH__ < 900\n#endif", false),
        ("#if __CUDA_??/\nARCH__ < 900\n#endif", false),
        ("#if __CUDA_ARCH__ < 01604\n#endif", false),
        ("auto text = u8R\"(\n/*)\";\n#if __CUDA_ARCH__ < 900\n#endif", false),
        ("#define NEW __CUDA_ARCH__ > 700\n#if NEW + 150\n#endif", false),
    ] {
        assert_eq!(is_proved_the_same(TOOLKIT, project), is_proved, "{project}");
    }
}

fn is_proved_the_same(toolkit: &str, project: &str) -> bool {
    let files = [(Owner::Toolkit, toolkit), (Owner::Project, project)].map(|(owner, text)| WrittenFile {
        owner,
        path: "k.h".into(),
        text: text.as_bytes().into(),
    });
    no_guard_tells_apart(&files, [80, 90].map(Target::plain))
}

#[test]
fn a_long_chain_of_macros_is_followed_to_its_end() {
    let chain: String = (0..20_000).map(|link| format!("#define LINK{link}X LINK{}X\n", link + 1)).collect();
    assert!(is_proved_the_same(&chain, "LINK0X"));
    assert!(!is_proved_the_same(&(chain + "#define LINK20000X __CUDA_ARCH__"), "LINK0X"));
}

#[test]
fn a_line_keeps_its_real_file_and_number_whatever_line_directives_say() {
    for name in ["\"<generated>\"", "\"\"", "\"k.cu\""] {
        let written = format!("#line 1 {name}\nvoid f() {{\n#if OLD\n#line 50\nx = sum();\n#endif\n*p = x; }}\n");
        let start = format!("# 1 \"k.cu\"\n# 1 {name}\nvoid f() {{\n");
        let before = parsed(&format!("{start}# 50 {name}\nx = sum();\n\n*p = x; }}\n"), &written);
        let after = parsed(&format!("{start}\n\n\n\n*p = x; }}\n"), &written);
        let suspects = LostLines::between(&before, &after).suspects(&before);
        assert_eq!(
            Vec::from_iter(suspects.iter().map(|suspect| &suspect.line)),
            [&SourceLine { file: "k.cu".into(), number: 5 }]
        );
        assert!(suspects[0].is_among(&UsedLines::default()), "{name}");
    }
}
