use std::fs;
use std::path::PathBuf;

use clap_complete::Shell;

use super::Status;

const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions", "nvcc-shim"),
    (Shell::Zsh, "share/zsh/site-functions", "_nvcc-shim"),
    (Shell::Fish, "share/fish/vendor_completions.d", "nvcc-shim.fish"),
];

#[derive(clap::Args)]
pub struct Manual {
    prefix: PathBuf,
}

impl Manual {
    /// `tool` describes the whole command line of this program.
    pub fn execute(self, tool: clap::Command) -> Status {
        self.write(tool).map_err(|cause| {
            format!("cannot write under '{}': {cause}; choose a prefix that you can write to", self.prefix.display())
        })?;
        Ok(0)
    }

    /// Writes the man pages and the shells' completions.
    fn write(&self, mut tool: clap::Command) -> std::io::Result<()> {
        clap_mangen::generate_to(tool.clone(), self.make_directory("share/man/man1")?)?;
        for (shell, place, name) in COMPLETIONS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut tool, "nvcc-shim", &mut script);
            fs::write(self.make_directory(place)?.join(name), script)?;
        }
        Ok(())
    }

    fn make_directory(&self, place: &str) -> std::io::Result<PathBuf> {
        let directory = self.prefix.join(place);
        fs::create_dir_all(&directory)?;
        Ok(directory)
    }
}
