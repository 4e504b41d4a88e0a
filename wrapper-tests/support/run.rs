use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// A command that hangs fails its test after this long.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Run(pub Command);

impl Run {
    pub fn new(program: impl AsRef<OsStr>, directory: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(directory).env_clear().stdin(Stdio::null());
        Self(command)
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.0.envs(variables);
        self
    }

    pub fn setting(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env(&format!("NVCC_SHIM_{name}"), value)
    }

    pub fn run(mut self) -> Ran {
        let child = self.0.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{:?}: {error}", self.0));
        let process = child.id().to_string();
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let Ok(output) = receiver.recv_timeout(PATIENCE) else {
            Command::new("sh").args(["-c", "kill -9 $0", &process]).status().unwrap();
            panic!("{:?} has not ended after {:?}", self.0, PATIENCE);
        };
        Ran {
            command: format!("{:?}", self.0),
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            raw_stdout: output.stdout,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        let ran = self.run();
        assert_eq!(ran.status.code(), Some(code), "{ran}");
        ran
    }

    #[track_caller]
    pub fn ok(self) -> Ran {
        self.exits(0)
    }

    /// Checks that the command succeeds with nothing on stderr.
    #[track_caller]
    pub fn quietly(self) -> Ran {
        let ran = self.ok();
        assert_eq!(ran.stderr, "", "{ran}");
        ran
    }

    #[track_caller]
    pub fn fails(self) -> Ran {
        let ran = self.run();
        assert!(ran.status.code().is_some_and(|code| code != 0), "{ran}");
        ran
    }

    /// Checks that the command fails with one message from nvcc-shim, and that the message has each of `parts`.
    #[track_caller]
    pub fn refuses(self, parts: &[&str]) {
        let ran = self.fails();
        assert!(
            ran.stderr.starts_with("nvcc-shim: ") && ran.stderr.lines().count() == 1 && ran.stdout.is_empty(),
            "{ran}"
        );
        ran.says(parts);
    }

    /// Checks that the command succeeds with one warning from the shim, and that the warning has each of `parts`.
    #[track_caller]
    pub fn warns(self, parts: &[&str]) -> Ran {
        let ran = self.ok();
        let lines: Vec<_> = ran.stderr.lines().filter(|line| line.starts_with("nvcc-shim: warning: ")).collect();
        assert!(lines.len() == 1 && parts.iter().all(|part| lines[0].contains(part)), "wanted {parts:?} in {ran}");
        ran
    }
}

pub struct Ran {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub raw_stdout: Vec<u8>,
}

impl Ran {
    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        for part in parts {
            assert!(self.stdout.contains(part) || self.stderr.contains(part), "no '{part}' in {self}");
        }
        self
    }

    #[track_caller]
    pub fn never_says(&self, part: &str) -> &Self {
        assert!(!self.stdout.contains(part) && !self.stderr.contains(part), "'{part}' in {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }

    /// Returns the strings of the JSON array at `pointer`.
    #[track_caller]
    pub fn strings(&self, pointer: &str) -> Vec<String> {
        serde_json::from_value(self.json().pointer(pointer).cloned().unwrap_or_default())
            .unwrap_or_else(|error| panic!("{pointer}: {error} in {self}"))
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{:.3000}\n{}\n--- stdout\n{:.6000}\n--- stderr\n{:.6000}",
            self.command, self.status, self.stdout, self.stderr
        )
    }
}
