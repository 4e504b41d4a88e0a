//! Running the examples of the manual.

use super::Sandbox;

/// Whether `line` is `pattern`, in which `...` stands for any text.
fn fits(pattern: &str, line: &str) -> bool {
    match pattern.split_once("...") {
        None => pattern == line,
        Some((start, rest)) => line
            .strip_prefix(start)
            .is_some_and(|tail| (0..=tail.len()).filter_map(|skip| tail.get(skip..)).any(|tail| fits(rest, tail))),
    }
}

/// A block that starts with a comment is saved under the name in it. Each `$` line of a `console` block is run, and must
/// print what is shown and exit 0. Returns how many there were.
pub fn run_examples(sandbox: &Sandbox, page: &str) -> usize {
    let mut commands = 0;
    for (language, body) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if let Some(("#" | "//", name)) = body.lines().next().and_then(|line| line.split_once(' ')) {
            sandbox.write(name, body);
            if language == "toml" {
                sandbox.tool(&format!("explain --config {name}")).ok();
            }
        }
        for example in format!("\n{body}").split("\n$ ").skip(1).filter(|_| language == "console") {
            let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
            let printed = sandbox
                .shell(&format!("set -o pipefail; exec 2>&1; {command}"))
                .setting("LIBRARIES", "none")
                .ok()
                .stdout;
            let agrees = shown.lines().count() == printed.lines().count()
                && shown.lines().zip(printed.lines()).all(|(pattern, line)| fits(pattern, line));
            assert!(agrees, "{command}\n{printed}");
            commands += 1;
        }
    }
    commands
}
