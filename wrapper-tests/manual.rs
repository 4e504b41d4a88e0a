//! The manual says what the program does.

use std::fs;
use std::path::PathBuf;

use crate::support::{Sandbox, repository, run_examples};

fn pages() -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain(["README.md", "CONTRIBUTING.md"].map(repository));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_examples_print_what_they_show() {
    let in_a_sandbox = |(_, page): &(PathBuf, String)| {
        let sandbox = Sandbox::new();
        sandbox.link(repository("cuda-samples"), "cuda-samples");
        run_examples(&sandbox, page)
    };
    assert!(pages().iter().map(in_a_sandbox).sum::<usize>() >= 25);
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
    let options: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next()).collect();
    assert!(options.len() > 15);
    options.iter().for_each(|name| {
        assert!(manual.contains(&format!("`{name}`")) || manual.contains(&format!("`--{name}")), "{name}")
    });
}
