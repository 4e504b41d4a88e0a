//! sccache in front of nvcc. It would ask for nvcc's steps and run them in its server, where nothing is checked.

use crate::os::supervise::Command;
use crate::os::{as_path, os_word, variables};
use crate::toolkit;

/// Turns `sccache nvcc ...` into `nvcc ...`, and asks the shim that gets this call to run the same sccache behind it.
pub fn move_behind_the_shim(command: &mut Command) {
    let Some(compiler) = command.argv.get(1).map(|word| as_path(word.to_bytes())) else { return };
    let Ok(program) = which::which_in(compiler, command.environment.get("PATH"), ".") else { return };
    if !toolkit::is_named_nvcc(compiler) || (!toolkit::is_shim(&program) && toolkit::is_cache(&program)) {
        return;
    }
    command.environment.set(variables::CACHE_IN_FRONT, as_path(command.program.to_bytes()));
    command.environment.unset(variables::LET_THROUGH);
    command.program = os_word(program);
    command.argv.remove(0);
}
