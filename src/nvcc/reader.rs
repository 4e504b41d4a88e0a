//! Reads argv, the two variables and any options files into an [`Invocation`].

use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use super::arguments::{Arguments, Included, Mark};
use super::options::{OptionRole, Takes, lookup};
use super::options_file::{Budget, MAX_DEPTH};
use super::request::TargetOptions;
use super::tokens::{Brackets, Dialect, Stray, Tokens, split_file, split_list, split_variable, without_quotes};
use super::{APPEND_FLAGS, Invocation, Lto, Origin, PREPEND_FLAGS, Phase, Request, Symbolic};
use crate::arch::{Kind, Version};
use crate::os::{Bytes, Environment, Word, as_path, word};
use crate::text::shown;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{origin}: {stray} in '{text}', which nvcc rejects; close or remove it")]
    Stray { origin: Origin, stray: Stray, text: String },
    #[error("{origin}: '{option}' needs a value; give it one")]
    MissingValue { origin: Origin, option: String },
    #[error("{origin}: '{option}' would take '{value}' as its value, which is not a target; give it one, or remove it")]
    NotATarget { origin: Origin, option: String, value: String },
    #[error(
        "{origin} holds '{option}', on which any nvcc reached directly would die; use the matching NVCC_SHIM_ variable instead"
    )]
    ShimOptionInVariable { origin: Origin, option: String },
    #[error(
        "{origin}: cannot read options file '{name}': {cause}; correct the file or its name, which is relative to the working directory"
    )]
    Unreadable { origin: Origin, name: String, cause: io::Error },
    #[error("{origin} includes '{name}', which is already being read; remove the loop")]
    Loop { origin: Origin, name: String },
    #[error("{origin}: '{name}' is nested deeper than nvcc's limit of {MAX_DEPTH} options files; flatten them")]
    TooDeep { origin: Origin, name: String },
}

/// Returns true if the call may have one of the shim's own options. This is much cheaper than reading the call.
pub fn mentions_shim_option(arguments: &[Word], environment: &Environment) -> bool {
    let variables = [PREPEND_FLAGS, APPEND_FLAGS].into_iter().filter_map(|name| environment.get(name));
    let words = variables
        .flat_map(|value| value.as_bytes().split(u8::is_ascii_whitespace))
        .chain(arguments.iter().map(|word| word.to_bytes()));
    words
        .filter(|word| word.starts_with(b"--cuda-"))
        .filter_map(lookup)
        .any(|(row, _)| matches!(row.role, OptionRole::Capabilities | OptionRole::PtxArchitectures))
}

/// Reads one call. It calls `version` only if the call has text that toolkits split differently.
pub fn read(
    arguments: Vec<Word>,
    environment: &Environment,
    version: &dyn Fn() -> Option<Version>,
) -> Result<Invocation, ReadError> {
    let mut reader = CallReader {
        version,
        call: Invocation::default(),
        targets: TargetOptions::default(),
        language: Language::ByExtension,
        arch_error: None,
        dlto_is_pinned: false,
        open_files: Vec::new(),
        budget: Budget::default(),
    };
    let before = reader.variable(PREPEND_FLAGS, Origin::PrependFlags, environment)?;
    let after = reader.variable(APPEND_FLAGS, Origin::AppendFlags, environment)?;
    let argv = before.len()..before.len() + arguments.len();
    let mut words = arguments;
    words.splice(..0, before);
    words.extend(after);
    let line = reader.read_line(words, &|index| origin_at(index, &argv))?;
    match reader.arch_error.take() {
        Some(error) => Err(error),
        None => Ok(reader.finish(line)),
    }
}

/// Returns where the word at `index` came from. `argv` is the range of the command line's words, which lie between
/// those of the two variables.
fn origin_at(index: usize, argv: &Range<usize>) -> Origin {
    if index < argv.start {
        Origin::PrependFlags
    } else if index < argv.end {
        Origin::CommandLine
    } else {
        Origin::AppendFlags
    }
}

/// What the last `-x` says. It applies to all inputs, wherever it stands.
#[derive(Clone, Copy)]
enum Language {
    ByExtension,
    Cuda,
    Other,
}

struct CallReader<'a> {
    version: &'a dyn Fn() -> Option<Version>,
    call: Invocation,
    targets: TargetOptions,
    language: Language,
    /// What is wrong with the last `-arch`. nvcc ignores an earlier one, even if it is bad.
    arch_error: Option<ReadError>,
    /// Another option forbids rewriting `-dlto`.
    dlto_is_pinned: bool,
    open_files: Vec<Word>,
    budget: Budget,
}

impl CallReader<'_> {
    /// Splits `NVCC_PREPEND_FLAGS` or `NVCC_APPEND_FLAGS` into words, as nvcc does.
    fn variable(&self, name: &str, origin: Origin, environment: &Environment) -> Result<Vec<Word>, ReadError> {
        match environment.get(name) {
            Some(text) => self.split(split_variable, text.as_bytes(), origin),
            None => Ok(Vec::new()),
        }
    }

    /// Splits text into arguments, as the real compiler would.
    fn split(&self, split: fn(&[u8], Dialect) -> Tokens, text: &[u8], origin: Origin) -> Result<Vec<Word>, ReadError> {
        let [newest, older @ ..] = Dialect::ALL;
        let mut tokens = split(text, newest);
        if Dialect::could_matter(text) && older.iter().any(|&dialect| split(text, dialect) != tokens) {
            tokens = split(text, (self.version)().map_or(newest, Dialect::of));
        }
        let tokens = tokens.map_err(|stray| ReadError::Stray {
            origin,
            stray,
            text: shown(&text[text.len().saturating_sub(200)..]),
        })?;
        Ok(tokens.into_iter().map(word).collect())
    }

    /// Reads the words of a command line or an options file as nvcc does, and marks those that the shim may edit.
    fn read_line(&mut self, words: Vec<Word>, origin_of: &dyn Fn(usize) -> Origin) -> Result<Arguments, ReadError> {
        let mut marks = Vec::new();
        let mut next = 0;
        while let Some(option) = words.get(next).map(|word| word.to_bytes()) {
            let start = next;
            next += 1;
            if !option.starts_with(b"-") || option == b"-" {
                match marks.last_mut() {
                    Some((Range { end, .. }, Mark::Inputs)) if *end == start => *end = next,
                    _ => marks.push((start..next, Mark::Inputs)),
                }
                continue;
            }
            let Some((row, attached)) = lookup(option) else { continue };
            let origin = origin_of(start);
            let following = words.get(next).map(|word| word.to_bytes());
            let separate = match (row.takes, attached) {
                // nvcc rejects a flag with a value, so the word must stay as it is.
                (Takes::Nothing, Some(_)) => continue,
                (Takes::Nothing, None) | (_, Some(_)) => None,
                (Takes::Value, None) => {
                    Some(following.ok_or_else(|| ReadError::MissingValue { origin, option: shown(option) })?)
                }
                (Takes::OptionalValue, None) => following.filter(|word| !word.starts_with(b"-")),
            };
            if separate.is_some() {
                next += 1;
            }
            let lacks_optional_value = row.takes == Takes::OptionalValue && attached.or(separate).is_none();
            let value = attached.or(separate).unwrap_or_default();
            match row.role {
                OptionRole::Arch => self.arch_error = check_target_value(option, value, separate, origin).err(),
                OptionRole::Code | OptionRole::Gencode => check_target_value(option, value, separate, origin)?,
                _ => {}
            }
            if let Some(mark) = self.take_option(row.role, option, value, origin)? {
                marks.push((start..next, mark));
            } else if lacks_optional_value {
                marks.push((start..next, Mark::OpenOption));
            }
        }
        Ok(Arguments { words, marks })
    }

    /// Records what an option says. Returns a mark if the shim may edit that option later.
    fn take_option(
        &mut self,
        role: OptionRole,
        option: Bytes,
        value: Bytes,
        origin: Origin,
    ) -> Result<Option<Mark>, ReadError> {
        let call = &mut self.call;
        match role {
            OptionRole::Arch => self.targets.arch = Some((value, origin)),
            OptionRole::Code => self.targets.codes.push((value, origin)),
            OptionRole::Gencode => self.targets.gencodes.push((value, origin)),
            OptionRole::OptionsFile => return self.read_files(value, origin).map(Some),
            OptionRole::Capabilities | OptionRole::PtxArchitectures
                if matches!(origin, Origin::PrependFlags | Origin::AppendFlags) =>
            {
                return Err(ReadError::ShimOptionInVariable { origin, option: shown(option) });
            }
            OptionRole::Capabilities => call.capabilities = Some(value),
            OptionRole::PtxArchitectures => call.ptx_architectures = Some(value),
            OptionRole::Stop(phase) => {
                call.phase = call.phase.earlier(phase);
                self.dlto_is_pinned |= phase.is_single_target();
                call.writes_dependencies |= phase == Phase::Dependencies;
            }
            OptionRole::DeviceCompile | OptionRole::WholeCompile => {
                call.phase = call.phase.earlier(Phase::Compile);
                call.relocatable |= role == OptionRole::DeviceCompile;
                self.dlto_is_pinned |= role == OptionRole::WholeCompile;
            }
            OptionRole::DeviceLink => {
                call.phase = call.phase.earlier(Phase::DeviceLink);
                call.device_link = true;
            }
            OptionRole::Rdc => {
                call.relocatable = value == b"true";
                self.dlto_is_pinned |= !call.relocatable;
            }
            OptionRole::Dlto => call.lto = Lto::Dlto,
            OptionRole::PinsDlto => self.dlto_is_pinned = true,
            OptionRole::DeviceDebug => {
                call.has_device_debug = true;
                self.dlto_is_pinned = true;
            }
            OptionRole::KeepIntermediates => call.keeps_intermediates = true,
            OptionRole::Dependencies => call.writes_dependencies = true,
            OptionRole::ProjectDependencies => {
                call.writes_dependencies = true;
                call.omits_system_dependencies = true;
            }
            OptionRole::DependencyFile => call.dependency_file = Some(value),
            OptionRole::Language => self.language = if value == b"cu" { Language::Cuda } else { Language::Other },
            OptionRole::Output => call.output = Some(value),
            OptionRole::Library => call.libraries.extend(value.split(|&byte| byte == b',')),
            OptionRole::LibraryPath => call.library_paths.extend(value.split(|&byte| byte == b',')),
            OptionRole::Cudart => call.chooses_cudart = true,
            OptionRole::HostCompiler => call.host_compiler = Some(value),
            OptionRole::OutputDirectory => call.output_directory = Some(value),
            OptionRole::NvlinkOptions => call.nvlink_options.extend(value.split(|byte| b", ".contains(byte))),
            OptionRole::NoDeviceLink => call.skips_device_link = true,
            OptionRole::DryRun => call.is_dry_run = true,
            OptionRole::Threads => call.threads = Some(value),
            OptionRole::Standard => call.standard = Some(value),
            OptionRole::SideEffect | OptionRole::Other => {}
        }
        Ok(mark_for(role))
    }

    /// Reads each file of the comma-separated list that `--options-file` takes.
    fn read_files(&mut self, list: Bytes, origin: Origin) -> Result<Mark, ReadError> {
        let version = if list.contains(&b'[') { (self.version)() } else { None };
        let brackets = version.map_or(Brackets::Literal, |version| Dialect::of(version).brackets);
        let items =
            split_list(list, brackets).map_err(|stray| ReadError::Stray { origin, stray, text: shown(list) })?;
        items.into_iter().map(|item| self.read_file(item, origin)).collect::<Result<_, _>>().map(Mark::Files)
    }

    /// Reads the options file that `item` names. It refuses a file that includes itself, or lies too deep.
    fn read_file(&mut self, item: Vec<u8>, origin: Origin) -> Result<Included, ReadError> {
        let path = word(without_quotes(&item));
        if self.open_files.contains(&path) {
            return Err(ReadError::Loop { origin, name: shown(path.to_bytes()) });
        }
        if self.open_files.len() == MAX_DEPTH {
            return Err(ReadError::TooDeep { origin, name: shown(path.to_bytes()) });
        }
        let contents = self.budget.read(as_path(path.to_bytes()));
        let contents =
            contents.map_err(|cause| ReadError::Unreadable { origin, name: shown(path.to_bytes()), cause })?;
        let words = self.split(split_file, &contents.text, Origin::File(path))?;
        self.open_files.push(path);
        let line = self.read_line(words, &|_| Origin::File(path))?;
        self.open_files.pop();
        Ok(Included { item, consumed: contents.consumed, arguments: line })
    }

    /// Completes the call once all its options are read: its targets, its use of LTO, and which inputs are CUDA
    /// sources.
    fn finish(self, line: Arguments) -> Invocation {
        let mut call = Invocation { arguments: line, request: Request::new(&self.targets), ..self.call };
        call.lto = match call.lto {
            Lto::Dlto if self.dlto_is_pinned => Lto::DltoOnly,
            Lto::Dlto => Lto::Dlto,
            _ => call.request.lto,
        };
        for input in call.arguments.inputs().map(|input| input.to_bytes()) {
            match self.language {
                Language::Cuda => call.sources.push(input),
                Language::ByExtension if input.ends_with(b".cu") || input.ends_with(b".cup") => {
                    call.sources.push(input)
                }
                Language::ByExtension if input.ends_with(b".ptx") || input.ends_with(b".cubin") => {
                    call.device_inputs.push(input)
                }
                _ => {}
            }
        }
        call.chooses_cudart |= call.libraries.iter().any(|library| matches!(*library, b"cudart" | b"cudart_static"));
        call
    }
}

/// Returns the mark for an option that the shim may have to edit, or `None` if it always passes as it is.
fn mark_for(role: OptionRole) -> Option<Mark> {
    match role {
        OptionRole::Arch | OptionRole::Code | OptionRole::Gencode => Some(Mark::Target),
        OptionRole::Capabilities | OptionRole::PtxArchitectures => Some(Mark::ShimOption),
        OptionRole::Dlto => Some(Mark::Dlto),
        OptionRole::Threads => Some(Mark::Threads),
        OptionRole::Standard => Some(Mark::Standard),
        OptionRole::HostCompiler => Some(Mark::HostCompiler),
        OptionRole::Stop(_)
        | OptionRole::DeviceCompile
        | OptionRole::WholeCompile
        | OptionRole::DeviceLink
        | OptionRole::Rdc
        | OptionRole::DeviceDebug
        | OptionRole::Output
        | OptionRole::OutputDirectory
        | OptionRole::SideEffect
        | OptionRole::KeepIntermediates
        | OptionRole::Dependencies
        | OptionRole::ProjectDependencies
        | OptionRole::DependencyFile => Some(Mark::Effect),
        _ => None,
    }
}

/// Refuses the value of a target option if dropping it would hide another mistake.
///
/// The shim drops a bad target like any other. But a stray quote is an error, and so is an option that lacks its value and
/// takes the next argument instead. `separate` is the value if it was an argument of its own.
fn check_target_value(option: &[u8], value: &[u8], separate: Option<&[u8]>, origin: Origin) -> Result<(), ReadError> {
    if let Some(stray) = Stray::in_list(value) {
        return Err(ReadError::Stray { origin, stray, text: shown(value) });
    }
    if value.starts_with(b"-") || separate.is_some_and(|value| !looks_like_a_target(value)) {
        return Err(ReadError::NotATarget { origin, option: shown(option), value: shown(value) });
    }
    Ok(())
}

/// Returns true if `value` could be meant as the value of `-arch`, `-code` or `-gencode`.
fn looks_like_a_target(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value).to_ascii_lowercase();
    let names_architecture = Kind::ALL.iter().any(|kind| text.contains(kind.prefix())) && !text.contains(['.', '/']);
    value.is_empty()
        || text.contains("arch=")
        || text.contains("code=")
        || names_architecture
        || Symbolic::parse(value).is_some()
}
