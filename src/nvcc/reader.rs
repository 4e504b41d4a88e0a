//! From argv, the two variables and options files to an [`Invocation`].

use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use super::line::{Included, Line, Mark};
use super::options::{Role, Takes, lookup};
use super::options_file::{Budget, MAX_DEPTH};
use super::request::TargetOptions;
use super::tokens::{Dialect, Stray, Tokens, split_file, split_list, split_variable, without_quotes};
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

/// Whether the shim's own options could be among the words: a test that needs no parsing.
pub fn mentions_shim_option(arguments: &[Word], environment: &Environment) -> bool {
    let variables = [PREPEND_FLAGS, APPEND_FLAGS].into_iter().filter_map(|name| environment.get(name));
    let words = variables
        .flat_map(|value| value.as_bytes().split(u8::is_ascii_whitespace))
        .chain(arguments.iter().map(|word| word.to_bytes()));
    words
        .filter(|word| word.starts_with(b"--cuda-"))
        .filter_map(lookup)
        .any(|(row, _)| matches!(row.role, Role::Capabilities | Role::PtxArchitectures))
}

/// Reads one call. `version` is asked only for text that toolkits split differently.
pub fn read(
    arguments: Vec<Word>,
    environment: &Environment,
    version: &dyn Fn() -> Option<Version>,
) -> Result<Invocation, ReadError> {
    let mut reader = Reader {
        version,
        call: Invocation::default(),
        targets: TargetOptions::default(),
        all_cuda: None,
        arch_fault: None,
        dlto_is_pinned: false,
        open_files: Vec::new(),
        budget: Budget::default(),
    };
    let variable = |name, origin| {
        environment.get(name).map_or(Ok(Vec::new()), |text| reader.split(split_variable, text.as_bytes(), origin))
    };
    let (before, after) =
        (variable(PREPEND_FLAGS, Origin::PrependFlags)?, variable(APPEND_FLAGS, Origin::AppendFlags)?);
    let argv = before.len()..before.len() + arguments.len();
    let mut words = arguments;
    words.splice(..0, before);
    words.extend(after);
    let origin_of = |index| match index {
        _ if index < argv.start => Origin::PrependFlags,
        _ if index < argv.end => Origin::CommandLine,
        _ => Origin::AppendFlags,
    };
    let line = reader.read_line(words, &origin_of)?;
    reader.arch_fault.take().map_or(Ok(()), Err)?;
    Ok(reader.finish(line))
}

struct Reader<'a> {
    version: &'a dyn Fn() -> Option<Version>,
    call: Invocation,
    targets: TargetOptions,
    /// Whether the last `-x` said `cu`. It covers all inputs, wherever it stands.
    all_cuda: Option<bool>,
    /// What is wrong with the last `-arch`. nvcc does not look at one that a later one beats.
    arch_fault: Option<ReadError>,
    /// Another option needs `-dlto` spelled as it is.
    dlto_is_pinned: bool,
    open_files: Vec<Word>,
    budget: Budget,
}

impl Reader<'_> {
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

    fn read_line(&mut self, words: Vec<Word>, origin_of: &dyn Fn(usize) -> Origin) -> Result<Line, ReadError> {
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
            next += usize::from(separate.is_some());
            let value = attached.or(separate);
            let check = || check_target_value(option, value.unwrap_or_default(), separate.is_some(), origin);
            match row.role {
                Role::Arch => self.arch_fault = check().err(),
                Role::Code | Role::Gencode => check()?,
                _ => {}
            }
            let open = (row.takes == Takes::OptionalValue && value.is_none()).then_some(Mark::OpenOption);
            let mark = self.take_option(row.role, option, value.unwrap_or_default(), origin)?;
            marks.extend(mark.or(open).map(|mark| (start..next, mark)));
        }
        Ok(Line { words, marks })
    }

    fn take_option(
        &mut self,
        role: Role,
        option: Bytes,
        value: Bytes,
        origin: Origin,
    ) -> Result<Option<Mark>, ReadError> {
        let call = &mut self.call;
        let comma_list = || value.split(|&byte| byte == b',');
        match role {
            Role::Arch => self.targets.arch = Some((value, origin)),
            Role::Code => self.targets.codes.push((value, origin)),
            Role::Gencode => self.targets.gencodes.push((value, origin)),
            Role::OptionsFile => return self.read_files(value, origin).map(Some),
            Role::Capabilities | Role::PtxArchitectures
                if matches!(origin, Origin::PrependFlags | Origin::AppendFlags) =>
            {
                return Err(ReadError::ShimOptionInVariable { origin, option: shown(option) });
            }
            Role::Capabilities => call.capabilities = Some(value),
            Role::PtxArchitectures => call.ptx_architectures = Some(value),
            Role::Stop(phase) => {
                call.phase = call.phase.earlier(phase);
                self.dlto_is_pinned |= phase.is_single_target();
                call.writes_dependencies |= phase == Phase::Dependencies;
            }
            Role::DeviceCompile | Role::WholeCompile => {
                call.phase = call.phase.earlier(Phase::Compile);
                call.relocatable |= role == Role::DeviceCompile;
                self.dlto_is_pinned |= role == Role::WholeCompile;
            }
            Role::DeviceLink => {
                call.phase = call.phase.earlier(Phase::DeviceLink);
                call.device_link = true;
            }
            Role::Rdc => {
                call.relocatable = value == b"true";
                self.dlto_is_pinned |= !call.relocatable;
            }
            Role::Dlto => call.lto = Lto::Dlto,
            Role::PinsDlto => self.dlto_is_pinned = true,
            Role::DeviceDebug => (call.has_device_debug, self.dlto_is_pinned) = (true, true),
            Role::KeepIntermediates => call.keeps_intermediates = true,
            Role::Dependencies => call.writes_dependencies = true,
            Role::ProjectDependencies => (call.writes_dependencies, call.omits_system_dependencies) = (true, true),
            Role::DependencyFile => call.dependency_file = Some(value),
            Role::Language => self.all_cuda = Some(value == b"cu"),
            Role::Output => call.output = Some(value),
            Role::Library => call.libraries.extend(comma_list()),
            Role::LibraryPath => call.library_paths.extend(comma_list()),
            Role::Cudart => call.chooses_cudart = true,
            Role::HostCompiler => call.host_compiler = Some(value),
            Role::OutputDirectory => call.output_directory = Some(value),
            Role::NvlinkOptions => call.nvlink_options.extend(value.split(|byte| b", ".contains(byte))),
            Role::NoDeviceLink => call.skips_device_link = true,
            Role::DryRun => call.is_dry_run = true,
            Role::Threads => call.threads = Some(value),
            Role::SideEffect | Role::Other => {}
        }
        Ok(match role {
            Role::Arch | Role::Code | Role::Gencode => Some(Mark::Target),
            Role::Capabilities | Role::PtxArchitectures => Some(Mark::ShimOption),
            Role::Dlto => Some(Mark::Dlto),
            Role::Threads => Some(Mark::Threads),
            Role::HostCompiler => Some(Mark::HostCompiler),
            Role::Stop(_) | Role::DeviceCompile | Role::WholeCompile | Role::DeviceLink | Role::Rdc => {
                Some(Mark::Effect)
            }
            Role::Output | Role::OutputDirectory | Role::SideEffect | Role::KeepIntermediates => Some(Mark::Effect),
            Role::Dependencies | Role::ProjectDependencies | Role::DependencyFile => Some(Mark::Effect),
            Role::DeviceDebug => Some(Mark::Effect),
            _ => None,
        })
    }

    fn read_files(&mut self, list: Bytes, origin: Origin) -> Result<Mark, ReadError> {
        let brackets_group =
            list.contains(&b'[') && (self.version)().is_some_and(|version| Dialect::of(version).groups_brackets());
        let items =
            split_list(list, brackets_group).map_err(|stray| ReadError::Stray { origin, stray, text: shown(list) })?;
        items.into_iter().map(|item| self.read_file(item, origin)).collect::<Result<_, _>>().map(Mark::Files)
    }

    fn read_file(&mut self, item: Vec<u8>, origin: Origin) -> Result<Included, ReadError> {
        let path = word(without_quotes(&item));
        let name = || shown(path.to_bytes());
        if self.open_files.contains(&path) {
            return Err(ReadError::Loop { origin, name: name() });
        }
        if self.open_files.len() == MAX_DEPTH {
            return Err(ReadError::TooDeep { origin, name: name() });
        }
        let contents = self.budget.read(as_path(path.to_bytes())).map_err(|cause| ReadError::Unreadable {
            origin,
            name: name(),
            cause,
        })?;
        let words = self.split(split_file, &contents.text, Origin::File(path))?;
        self.open_files.push(path);
        let line = self.read_line(words, &|_| Origin::File(path))?;
        self.open_files.pop();
        Ok(Included { item, consumed: contents.consumed, line })
    }

    fn finish(self, line: Line) -> Invocation {
        let mut call = Invocation { line, request: Request::new(&self.targets), ..self.call };
        call.lto = match call.lto {
            Lto::Dlto if self.dlto_is_pinned => Lto::DltoOnly,
            Lto::Dlto => Lto::Dlto,
            _ => call.request.lto,
        };
        for input in call.line.inputs().map(|input| input.to_bytes()) {
            match self.all_cuda {
                Some(true) => call.sources.push(input),
                None if input.ends_with(b".cu") || input.ends_with(b".cup") => call.sources.push(input),
                None if input.ends_with(b".ptx") || input.ends_with(b".cubin") => call.device_inputs.push(input),
                _ => {}
            }
        }
        call.chooses_cudart |= call.libraries.iter().any(|library| matches!(*library, b"cudart" | b"cudart_static"));
        call
    }
}

/// A bad target is dropped like any other, but not a value that hides another fault: a stray quote, or the next
/// argument, taken because the option's own value is missing.
fn check_target_value(option: &[u8], value: &[u8], is_next_word: bool, origin: Origin) -> Result<(), ReadError> {
    if let Some(stray) = Stray::in_list(value) {
        return Err(ReadError::Stray { origin, stray, text: shown(value) });
    }
    let has = |part: &str| value.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()));
    let names_architecture = Kind::ALL.iter().any(|kind| has(kind.prefix())) && !has(".") && !has("/");
    let target_like =
        value.is_empty() || has("arch=") || has("code=") || names_architecture || Symbolic::parse(value).is_some();
    if value.starts_with(b"-") || (is_next_word && !target_like) {
        return Err(ReadError::NotATarget { origin, option: shown(option), value: shown(value) });
    }
    Ok(())
}
