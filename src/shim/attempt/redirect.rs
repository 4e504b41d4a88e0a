//! Having nvcc write its output under another name.

use std::path::Path;

use crate::nvcc::Invocation;
use crate::os::os_word;
use crate::os::supervise::Command;

/// Makes `command` write to `temporary` what the call names `output`. The dependency file stays as it was. Returns
/// `None` if the output is named in an options file.
pub fn write_to(temporary: &Path, output: &Path, call: &Invocation, command: &mut Command) -> Option<()> {
    match call.output {
        Some(named) => {
            let option = command.argv.iter().position(|word| is_output_option(word.to_bytes(), named))?;
            let is_separate = matches!(command.argv[option].to_bytes(), b"-o" | b"--output-file");
            command.argv.splice(option..=option + usize::from(is_separate), [c"-o", os_word(temporary)]);
        }
        None => command.argv.extend([c"-o", os_word(temporary)]),
    }
    if let Some(dependency_file) = call.dependency_files().first() {
        if call.dependency_file.is_none() {
            command.argv.extend([c"-MF", os_word(dependency_file)]);
        }
        if call.arguments.values_of("dependency-target-name", "MT").is_empty() {
            command.argv.extend([c"-MT", os_word(output)]);
        }
    }
    Some(())
}

fn is_output_option(word: &[u8], output: &[u8]) -> bool {
    matches!(word.strip_suffix(output).unwrap_or(word), b"-o" | b"-o=" | b"--output-file" | b"--output-file=")
}
