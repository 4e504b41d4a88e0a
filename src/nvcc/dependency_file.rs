//! The Make rule that `-MD` writes.

use std::path::PathBuf;

use crate::os::as_path;

/// Returns the files that the rule's target depends on. nvcc writes one to a line, with a backslash before each space.
pub fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let Some(colon) = memchr::memmem::find(rule, b" : ") else { return Vec::new() };
    let mut paths = Vec::new();
    for line in rule[colon + 3..].split(|&byte| byte == b'\n') {
        let continued = line.strip_suffix(b" \\");
        paths.push(as_path(&unescaped(continued.unwrap_or(line).trim_ascii())).into());
        if continued.is_none() {
            break;
        }
    }
    paths
}

/// Removes the backslash before each space, which a Make rule needs.
fn unescaped(path: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, &byte) in path.iter().enumerate() {
        if !path[index..].starts_with(b"\\ ") {
            bytes.push(byte);
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phony_targets_are_no_prerequisites() {
        let rule = b"k.o : k.cu \\\n    /my\\ project/k.h \\\n    last.h\n\nlast.h:\n";
        assert_eq!(prerequisites(rule), ["k.cu", "/my project/k.h", "last.h"].map(PathBuf::from));
    }
}
