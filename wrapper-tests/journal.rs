//! The journal and `report`.

use crate::support::{POLICY, Sandbox, repository};

const CALLS: [&str; 4] = [
    "-c a/k.cu -arch=sm_75",
    "-c b/k.cu -arch=sm_90a",
    "-c 'odd[1].cu' G(80,sm_80) G(90a,sm_90a)",
    "-c far.cu G(100a,sm_100a)",
];

#[test]
fn the_report_sums_up_and_its_rules_make_the_exceptions_explicit() {
    let sandbox = Sandbox::new();
    let recorder = sandbox.recorder();
    for call in CALLS.into_iter().chain(["-c conftest.cu -arch=sm_90a", "--version"]) {
        sandbox.shim(call).setting("NVCC", &recorder).setting("JOURNAL", "journal").ok();
    }
    let text = sandbox.tool("report journal").quietly();
    text.says(&[
        "6 calls (1 while configuring), 3 exceptions",
        "Dropped: sm_75 (1)",
        "Added: sm_80 (1)",
        "b/k.cu got sm_90a: the build asks only",
        "Thrust",
    ]);
    let summary = sandbox.tool("report --json journal").ok().json();
    assert_eq!((&summary["calls"], &summary["dropped"]["compute_75"]), (&6.into(), &1.into()));

    sandbox.write("rules.toml", &text.stdout[text.stdout.find("[[rule]]").unwrap()..]);
    for call in CALLS {
        let explain = |config: &str| sandbox.tool(&format!("explain --json {POLICY} {config} -- {call}")).ok();
        let ruled = explain("--config rules.toml");
        assert_eq!(
            (ruled.strings("/args"), ruled.strings("/warnings")),
            (explain("").strings("/args"), vec![]),
            "{call}"
        );
    }
}

#[test]
fn a_journal_of_schema_1_still_reads_even_with_a_torn_line() {
    let sandbox = Sandbox::new();
    let stored = std::fs::read_to_string(repository("wrapper-tests/data/journal-schema-1.jsonl")).unwrap();
    sandbox.write("journal", format!("\u{feff}{}{}", &stored[..40], stored.replace('\n', "\r\n")));
    sandbox.tool("report journal").ok().says(&["2 calls", "/src/hopper.cu got sm_90a", "1 damaged record"]);
    sandbox.tool("report plain.cu").refuses(&["plain.cu", "not a journal"]);
    sandbox.tool("report absent").refuses(&["absent"]);
}

#[test]
fn a_journal_that_cannot_be_written_never_fails_a_compile() {
    let sandbox = Sandbox::new();
    sandbox.line("mkfifo pipe").ok();
    for journal in ["absent/journal", "bare", "/dev/full", "pipe"] {
        sandbox.shim("--dryrun -c plain.cu").setting("JOURNAL", journal).warns(&["journal", journal]);
    }
}
