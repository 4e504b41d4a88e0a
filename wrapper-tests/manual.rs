//! The manual says what the program does.

use std::fs;
use std::path::PathBuf;

use crate::support::{Sandbox, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let paths =
        fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([repository("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Whether `line` is `pattern`, in which `...` stands for any text.
fn fits(pattern: &str, line: &str) -> bool {
    match pattern.split_once("...") {
        None => pattern == line,
        Some((start, rest)) => line
            .strip_prefix(start)
            .is_some_and(|tail| (0..=tail.len()).filter_map(|skip| tail.get(skip..)).any(|tail| fits(rest, tail))),
    }
}

/// A `toml` block is saved under the name in its first line, and each `$` line of a `console` block is run.
#[test]
fn the_examples_print_what_they_show() {
    let mut commands = 0;
    for (path, text) in pages() {
        let sandbox = Sandbox::new();
        for (language, body) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
            if language == "toml" {
                sandbox.write(body.lines().next().unwrap().trim_start_matches("# "), body);
            }
            for example in format!("\n{body}").split("\n$ ").skip(1).filter(|_| language == "console") {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                let printed = sandbox.shell(&format!("exec 2>&1; {command}")).run().stdout;
                let agrees = shown.lines().count() == printed.lines().count()
                    && shown.lines().zip(printed.lines()).all(|(pattern, line)| fits(pattern, line));
                assert!(agrees, "{}: {command}\n{printed}", path.display());
                commands += 1;
            }
        }
    }
    assert!(commands >= 10);
}

#[test]
fn every_link_leads_somewhere() {
    for (path, text) in pages() {
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target =
                fs::read_to_string(path.with_file_name(file)).unwrap_or_else(|_| panic!("{}: {link}", path.display()));
            assert!(
                heading.is_empty() || target.to_lowercase().contains(&format!("# {}\n", heading.replace('-', " "))),
                "{}: {link}",
                path.display()
            );
        }
    }
}

#[test]
fn every_option_of_verify_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let help = Sandbox::new().tool("verify --help").ok().stdout;
    let options: Vec<_> = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next()).collect();
    assert!(options.len() > 15);
    options.iter().for_each(|name| {
        assert!(manual.contains(&format!("`{name}`")) || manual.contains(&format!("`--{name}")), "{name}")
    });
}

#[test]
fn imports_point_down_the_list_of_modules() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let names = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let modules: Vec<_> = names.filter(|name| repository("src").join(name).is_dir()).collect();
    assert_eq!(modules.len(), fs::read_dir(repository("src")).unwrap().count() - ["lib.rs", "main.rs"].len());
    for (index, module) in modules.iter().enumerate() {
        for file in walkdir::WalkDir::new(repository("src").join(module))
            .into_iter()
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| path.is_file())
        {
            let source = fs::read_to_string(&file).unwrap();
            modules[..index].iter().for_each(|above| {
                assert!(!source.contains(&format!("crate::{above}")), "{} imports {above}", file.display())
            });
        }
    }
}
