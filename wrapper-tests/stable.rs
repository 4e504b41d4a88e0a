//! What is promised to stay: every `--help`, and every JSON document. After a deliberate change, run these with
//! `INSTA_UPDATE=always` and read the difference.

use serde_json::Value;

use crate::support::{POLICY, Sandbox};

#[test]
fn help() {
    let sandbox = Sandbox::new();
    let overview = sandbox.tool("--help").ok().stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !name.is_empty())
        .filter(|name| *name != "help")
        .collect();
    assert!(commands.len() >= 9);
    insta::assert_snapshot!("help", overview);
    for command in commands {
        let usage = sandbox.tool(&format!("{command} -h")).env("COLUMNS", "120").ok().stdout;
        assert!(usage.lines().count() <= 32, "{usage}");
        insta::assert_snapshot!(format!("help-{command}"), sandbox.tool(&format!("{command} --help")).ok().stdout);
    }
}

/// Takes out what depends on the machine or on the toolkit's update.
fn steady(value: &mut Value, sandbox: &Sandbox) {
    match value {
        Value::String(text) => {
            let tools = crate::support::tool("").canonicalize().unwrap();
            let places = [
                (sandbox.toolkit.root.clone(), "TOOLKIT"),
                (tools, "TOOLS"),
                (crate::support::tool("venv"), "TOOLS/venv"),
                (sandbox.path(""), "HERE"),
            ];
            for (path, name) in places {
                *text = text.replace(path.to_str().unwrap(), name);
            }
        }
        Value::Number(number) if number.as_u64() > Some(300) => *value = "LARGE".into(),
        Value::Array(items) => items.iter_mut().for_each(|item| steady(item, sandbox)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if name.ends_with("milliseconds") { *field = "TIME".into() } else { steady(field, sandbox) }
            }
        }
        _ => {}
    }
}

#[test]
fn json() {
    let sandbox = Sandbox::new();
    sandbox.install("--journal journal");
    sandbox.installed("-c hopper_bare.cu -arch=sm_90a").ok();
    sandbox.fixture("-c plain.cu G(80,sm_80)");
    sandbox.write("broken.fatbin", "");
    for (name, line) in [
        ("explain", format!("nvcc-shim explain --json {POLICY} -- -c k.cu G(80,sm_80) G(90a,sm_90a)")),
        ("inspect", "nvcc-shim inspect --json --gpu 9.0 --driver 580 plain.o hopper_bare.o broken.fatbin".into()),
        ("verify", format!("nvcc-shim verify --json {POLICY} --journal journal plain.o hopper_bare.o broken.fatbin")),
        ("audit", "nvcc-shim audit --json --gpu 8.0,9.0 plain.o hopper_bare.o broken.fatbin".into()),
        ("report", "nvcc-shim report --json journal".into()),
        ("doctor", format!("nvcc-shim doctor --json {POLICY}")),
        ("env", "nvcc-shim env --format json shim".into()),
        ("journal", "cat journal".into()),
    ] {
        let mut document = sandbox.line(&line).run().json();
        steady(&mut document, &sandbox);
        if name == "doctor" {
            // Which builds bypass the shim depends on whether this machine has /usr/local/cuda.
            document["compilers"] = document["compilers"][0].take();
            document["problems"] = document["problems"].as_array().unwrap().len().into();
        }
        if name == "journal" {
            document["units"] = document["units"].as_array().unwrap().len().into();
        }
        insta::assert_snapshot!(format!("json-{name}"), format!("{document:#}"));
    }
}
