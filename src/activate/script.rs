//! Printing an activation for a shell, a module system or a program.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::activation::Activation;
use crate::os::Environment;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum ScriptFormat {
    /// For `eval` in a POSIX shell
    Sh,
    /// For a Lua module file
    Lmod,
    /// For a Tcl module file
    Tcl,
    /// One object of names and values
    Json,
}

impl Activation {
    /// Returns the text that sets these variables in a shell or a module file.
    pub fn script(&self, format: ScriptFormat, environment: &Environment) -> Vec<u8> {
        let (prepend, append, set): (Statement, Statement, Statement) = match format {
            ScriptFormat::Sh => (sh_prepend, sh_append, sh_set),
            ScriptFormat::Lmod => (lua_prepend, lua_append, lua_set),
            ScriptFormat::Tcl => (tcl_prepend, tcl_append, tcl_set),
            ScriptFormat::Json => return self.json(environment),
        };
        let items = self.items.iter().flat_map(|(name, item)| prepend(name, item));
        let items = items.chain(self.last_items.iter().flat_map(|(name, item)| append(name, item)));
        items.chain(self.variables.iter().flat_map(|(name, value)| set(name, value))).collect()
    }

    /// JSON cannot say "prepend", so it has the whole new value of each variable.
    fn json(&self, environment: &Environment) -> Vec<u8> {
        let mut activated = environment.clone();
        self.apply(&mut activated);
        let names = self.items.iter().chain(&self.last_items).chain(&self.variables).map(|&(name, _)| name);
        let object = names.map(|name| (name, activated.get(name).unwrap_or_default().to_string_lossy()));
        format!("{:#}\n", object.collect::<serde_json::Value>()).into_bytes()
    }
}

/// Writes one line of a script from a variable's name and a value.
type Statement = fn(&str, &OsStr) -> Vec<u8>;

fn sh_prepend(name: &str, item: &OsStr) -> Vec<u8> {
    line(&format!("export {name}="), &sh_quoted(item), &format!("\"${{{name}:+:${name}}}\""))
}

fn sh_append(name: &str, item: &OsStr) -> Vec<u8> {
    line(&format!("export {name}=\"${{{name}:+${name}:}}\""), &sh_quoted(item), "")
}

fn sh_set(name: &str, value: &OsStr) -> Vec<u8> {
    line(&format!("export {name}="), &sh_quoted(value), "")
}

fn lua_prepend(name: &str, item: &OsStr) -> Vec<u8> {
    line(&format!("prepend_path(\"{name}\", "), &lua_quoted(item), ")")
}

fn lua_append(name: &str, item: &OsStr) -> Vec<u8> {
    line(&format!("append_path(\"{name}\", "), &lua_quoted(item), ")")
}

fn lua_set(name: &str, value: &OsStr) -> Vec<u8> {
    line(&format!("setenv(\"{name}\", "), &lua_quoted(value), ")")
}

fn tcl_prepend(name: &str, item: &OsStr) -> Vec<u8> {
    line(&format!("prepend-path {name} "), &tcl_quoted(item), "")
}

fn tcl_append(name: &str, item: &OsStr) -> Vec<u8> {
    line(&format!("append-path {name} "), &tcl_quoted(item), "")
}

fn tcl_set(name: &str, value: &OsStr) -> Vec<u8> {
    line(&format!("setenv {name} "), &tcl_quoted(value), "")
}

fn line(before: &str, quoted: &[u8], after: &str) -> Vec<u8> {
    [before.as_bytes(), quoted, after.as_bytes(), b"\n"].concat()
}

fn sh_quoted(text: &OsStr) -> Vec<u8> {
    // Quoting fails only on NUL, which no path holds.
    shlex::bytes::try_quote(text.as_bytes()).unwrap_or_default().into_owned()
}

fn lua_quoted(text: &OsStr) -> Vec<u8> {
    double_quoted(text, |byte| format!("\\{byte:03}"))
}

fn tcl_quoted(text: &OsStr) -> Vec<u8> {
    double_quoted(text, |byte| format!("\\{byte:03o}"))
}

/// Escapes every character that Lua or Tcl gives a meaning inside double quotes.
fn double_quoted(text: &OsStr, escape: fn(u8) -> String) -> Vec<u8> {
    let inside = text.as_bytes().iter().flat_map(|&byte| {
        if byte.is_ascii_control() || b"\"\\$[]{}".contains(&byte) { escape(byte).into_bytes() } else { vec![byte] }
    });
    [b'"'].into_iter().chain(inside).chain([b'"']).collect()
}
