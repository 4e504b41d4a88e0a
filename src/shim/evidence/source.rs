//! The one test: whether a source loses code between two virtual architectures.
//!
//! It asks the cheapest question first. A scan of the headers may prove the texts the same; if not, they are
//! preprocessed and compared; and only if they differ in a way that could matter is the source compiled again.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use super::files::Files;
use super::findings::{Loss, Unchecked};
use super::queries::{Defines, Queries};
use crate::arch::{Kind, Target};
use crate::binary::{self, Body, Code, Depth, Unit, shows_bodies, unqualified_name};
use crate::nvcc::Invocation;
use crate::os::Bytes;
use crate::source::{
    self, Comparison, LockstepCode, LostLines, MacroTexts, Preprocessed, SourceLine, Suspect, UsedLines,
};
use crate::verdict::{idle_kernels, lost_kernels};

/// `__CUDA_ARCH__` is 100 for it, which is less than any guard asks for.
const OLDEST_GPU: Target = Target::plain(10);

/// Each answer is kept, and so is each failure to get one.
type Answers<T> = RefCell<HashMap<Target, Result<Rc<T>, Unchecked>>>;

pub struct Source<'a> {
    pub name: Bytes,
    invocation: &'a Invocation,
    queries: &'a Queries<'a>,
    files: Files,
    files_read: RefCell<HashMap<Target, Rc<[PathBuf]>>>,
    texts: Answers<Preprocessed>,
    texts_with_defines: Answers<Preprocessed>,
    codes: Answers<Code>,
    uses: Answers<Uses>,
    lockstep: Answers<Option<LockstepCode>>,
}

/// What an unoptimised compile shows.
struct Uses {
    lines: UsedLines,
    kernels: usize,
}

impl<'a> Source<'a> {
    pub fn new(name: Bytes, invocation: &'a Invocation, queries: &'a Queries<'a>) -> Self {
        Self {
            name,
            invocation,
            queries,
            files: Files::default(),
            files_read: RefCell::default(),
            texts: Answers::default(),
            texts_with_defines: Answers::default(),
            codes: Answers::default(),
            uses: Answers::default(),
            lockstep: Answers::default(),
        }
    }

    /// Takes the files that an attempt read for these architectures.
    pub fn learn_files_read(&self, architectures: &[Target], paths: &[PathBuf]) {
        let paths: Rc<[PathBuf]> = paths.into();
        self.files_read.borrow_mut().extend(architectures.iter().map(|&target| (target, paths.clone())));
    }

    /// Takes the images that an attempt made of this source, where they show what their kernels do.
    pub fn learn_unit(&self, unit: &Unit) {
        for stored in &unit.stored {
            let is_readable = stored.image.kind == Kind::Ptx || shows_bodies(stored.image.target.number);
            if let Some(code) = stored.code.as_ref().filter(|code| is_readable && !code.is_debug) {
                self.codes.borrow_mut().entry(stored.image.from).or_insert_with(|| Ok(Rc::new(code.clone())));
            }
        }
    }

    /// Returns what the source has for `before`, and loses for `after`: kernels, lines or lockstep.
    pub fn loss(&self, before: Target, after: Target) -> Result<Option<Loss>, Unchecked> {
        if let Some(loss) = self.loss_in_text(before, after)? {
            return Ok(Some(loss));
        }
        let ends_lockstep = before.keeps_lockstep() && !after.keeps_lockstep();
        Ok(if ends_lockstep { self.lockstep_code(after)?.map(Loss::Lockstep) } else { None })
    }

    /// Returns the kernels or lines that a guard excludes for `after`.
    fn loss_in_text(&self, before: Target, after: Target) -> Result<Option<Loss>, Unchecked> {
        if self.has_same_text(before, after)? {
            return Ok(None);
        }
        if let Some(loss) = self.loss_of_kernels_in_other_text(before, after)? {
            return Ok(Some(loss));
        }
        let suspects = self.suspects(before, after)?;
        if let Some(line) = self.first_in_use(&suspects, before)? {
            return Ok(Some(Loss::Lines(line)));
        }
        // Lines of host code have no line info, but may be all that makes an instance of a kernel.
        if suspects.iter().any(Suspect::needs_line_info) && self.uses(before)?.kernels > self.code(after)?.kernels.len()
        {
            return self.compare_kernels(before, after);
        }
        Ok(None)
    }

    /// Like [`Self::loss`], but it compares only kernels. Towards a lower architecture, nearly every guard drops some lines.
    pub fn loss_of_kernels(&self, before: Target, after: Target) -> Result<Option<Loss>, Unchecked> {
        if self.has_same_text(before, after)? { Ok(None) } else { self.loss_of_kernels_in_other_text(before, after) }
    }

    /// Returns a line in use that differs between a repair's architecture and the GPU's own, other than what `own` loses.
    /// If there is none, the repaired file still agrees with every file that keeps `own`.
    pub fn other_change(&self, repaired: Target, own: Target) -> Result<Option<SourceLine>, Unchecked> {
        if self.has_same_text(repaired, own)? {
            return Ok(None);
        }
        let lost_lines: Vec<_> = self.suspects(repaired, own)?.into_iter().map(|suspect| suspect.line).collect();
        let idle_kernels = self.code(own).ok().map(|code| wholly_idle_kernels(&code));
        let (repaired_text, own_text) = (self.text(repaired)?, self.text(own)?);
        let comparison = Comparison {
            repaired: &repaired_text,
            own: &own_text,
            lost_lines: &lost_lines,
            idle_kernels: idle_kernels.as_ref(),
        };
        let mut changes = comparison.other_changes();
        if idle_kernels.is_none() {
            // Without a compile for `own`, a function that both have is judged by the repair, and a new one is in use.
            changes.in_own.retain(|suspect| changes.in_repaired.iter().all(|other| other.line != suspect.line));
            if let Some(suspect) = changes.in_own.pop() {
                return Ok(Some(suspect.line));
            }
        }
        for (suspects, target) in [(&changes.in_repaired, repaired), (&changes.in_own, own)] {
            if let Some(line) = self.first_in_use(suspects, target)? {
                return Ok(Some(line));
            }
        }
        if !comparison.restores_lines() {
            return Ok(None);
        }
        let [repaired, own, oldest] = [repaired, own, OLDEST_GPU].map(|target| self.text_with_defines(target));
        Ok(comparison.changed_macro(&MacroTexts { repaired: &*repaired?, own: &*own?, oldest: &*oldest? }))
    }

    /// Returns the first code that may need lockstep, when the source is compiled for `target`.
    pub fn lockstep_code(&self, target: Target) -> Result<Option<LockstepCode>, Unchecked> {
        let files = self.files.as_written(&self.paths_read(target)?, self.invocation);
        if files.is_some_and(|files| !source::may_be_written_for_lockstep(&files)) {
            return Ok(None);
        }
        let text = self.text(target)?;
        if !source::may_need_lockstep(&text) {
            return Ok(None);
        }
        let known = Vec::from_iter(self.lockstep.borrow().keys().copied());
        let same = known.into_iter().find(|&other| self.text(other).is_ok_and(|other| other.has_same_code_as(&text)));
        let code = self.remembered(&self.lockstep, same.unwrap_or(target), || {
            let ptx = self.queries.ptx_with_line_info(self.name, target);
            let ptx = ptx.map_err(|error| Unchecked::NoCode(target, error))?;
            Ok(source::lockstep_code(&ptx, |path| self.files.project_path(path)))
        })?;
        Ok((*code).clone())
    }

    /// Returns false only if an attempt has shown that every kernel works for the target.
    pub fn may_have_idle_kernels(&self, target: Target) -> bool {
        match self.codes.borrow().get(&target) {
            Some(Ok(code)) => idle_kernels(code).next().is_some(),
            Some(Err(_)) | None => true,
        }
    }

    pub fn compiles_for(&self, target: Target) -> bool {
        self.code(target).is_ok()
    }

    pub fn line_with_target_list(&self, target: Target) -> Result<Option<SourceLine>, Unchecked> {
        Ok(self.text(target)?.line_with_target_list())
    }

    /// Returns true if the source preprocesses to the same code for both architectures. If no guard can tell them
    /// apart, nvcc is not asked.
    pub fn has_same_text(&self, before: Target, after: Target) -> Result<bool, Unchecked> {
        let known = self.files_read.borrow().get(&before).cloned();
        let paths = known.map_or_else(|| self.paths_read(after), Ok)?;
        let has_both = [before, after].iter().all(|target| self.texts.borrow().contains_key(target));
        if !has_both && self.no_guard_tells_apart(&paths, [before, after]) {
            return Ok(true);
        }
        Ok(self.text(before)?.has_same_code_as(&*self.text(after)?))
    }

    /// Returns the files that are read for `target`. If no attempt has listed them, this runs the preprocessor.
    fn paths_read(&self, target: Target) -> Result<Rc<[PathBuf]>, Unchecked> {
        if !self.files_read.borrow().contains_key(&target) {
            self.text(target)?;
        }
        Ok(self.files_read.borrow()[&target].clone())
    }

    /// Returns true if a scan of the files at `paths` proves that the project's lines are the same for both targets.
    fn no_guard_tells_apart(&self, paths: &[PathBuf], targets: [Target; 2]) -> bool {
        let is_proved = self
            .files
            .as_written(paths, self.invocation)
            .is_some_and(|files| source::no_guard_tells_apart(&files, targets));
        if is_proved {
            tracing::debug!("no guard tells compute_{} from compute_{}", targets[0], targets[1]);
        }
        is_proved
    }

    /// Compares the kernels of two texts that differ. It skips the second compile unless a kernel may be absent, or does
    /// nothing and may have worked before.
    fn loss_of_kernels_in_other_text(&self, before: Target, after: Target) -> Result<Option<Loss>, Unchecked> {
        let (old, new, code) = (self.text(before)?, self.text(after)?, self.code(after)?);
        let is_free = self.codes.borrow().contains_key(&before);
        let may_lose_a_kernel =
            is_free || old.declares_other_kernels_than(&new) || idle_kernels_may_have_worked(&code, &old, &new);
        if may_lose_a_kernel { self.compare_kernels(before, after) } else { Ok(None) }
    }

    /// Returns the kernels that have a body for `before`, and are empty or missing for `after`.
    fn compare_kernels(&self, before: Target, after: Target) -> Result<Option<Loss>, Unchecked> {
        let lost = lost_kernels(&*self.code(before)?, &*self.code(after)?);
        Ok(if lost.is_empty() { None } else { Some(Loss::Kernels(lost)) })
    }

    /// Returns the lines that `before` compiles and `after` excludes with nothing in their place. They may yet be
    /// unused.
    fn suspects(&self, before: Target, after: Target) -> Result<Vec<Suspect>, Unchecked> {
        let (old, new) = (self.text(before)?, self.text(after)?);
        let comparison = LostLines::between(&old, &new);
        if !comparison.excludes_code() {
            return Ok(Vec::new());
        }
        let suspects = comparison.suspects(&*self.text(OLDEST_GPU)?);
        tracing::debug!("lines that compute_{after} may lose: {suspects:?}");
        Ok(suspects)
    }

    /// Returns the first of the suspect lines that the code for `target` really uses.
    fn first_in_use(&self, suspects: &[Suspect], target: Target) -> Result<Option<SourceLine>, Unchecked> {
        for suspect in suspects {
            if !suspect.needs_line_info() || suspect.is_among(&self.uses(target)?.lines) {
                return Ok(Some(suspect.line.clone()));
            }
        }
        Ok(None)
    }

    /// Returns the source as it is preprocessed for `target`.
    fn text(&self, target: Target) -> Result<Rc<Preprocessed>, Unchecked> {
        if !self.texts.borrow().contains_key(&target)
            && let Some(text) = self.same_text_of_a_neighbour(target)
        {
            self.texts.borrow_mut().insert(target, Ok(text));
        }
        self.remembered(&self.texts, target, || self.preprocess(target, Defines::LeftOut))
    }

    fn text_with_defines(&self, target: Target) -> Result<Rc<Preprocessed>, Unchecked> {
        self.remembered(&self.texts_with_defines, target, || self.preprocess(target, Defines::Kept))
    }

    /// Returns the text of the nearest architecture that was compiled together with `target`, if no guard tells the two
    /// apart. A source that knows 8.0 from 7.5 often knows nothing later, so one text serves all of a policy's GPUs.
    fn same_text_of_a_neighbour(&self, target: Target) -> Option<Rc<Preprocessed>> {
        let (files_read, texts) = (self.files_read.borrow(), self.texts.borrow());
        let paths = files_read.get(&target)?;
        let compiled_together = texts.keys().filter(|other| files_read.get(other) == Some(paths));
        let neighbour = *compiled_together.min_by_key(|other| (other.number.abs_diff(target.number), **other))?;
        if self.no_guard_tells_apart(paths, [neighbour, target]) { texts[&neighbour].clone().ok() } else { None }
    }

    /// Runs the preprocessor for `target`, and notes the files that it reads.
    fn preprocess(&self, target: Target, defines: Defines) -> Result<Preprocessed, Unchecked> {
        let text = self.queries.text(self.name, target, defines).map_err(|error| Unchecked::NoText(target, error))?;
        let mut paths = Vec::new();
        let parsed = Preprocessed::parse(&text, |path| {
            paths.push(path.to_owned());
            self.files.project_file(path)
        });
        if paths.is_empty() {
            return Err(Unchecked::NoText(target, "the text has no line markers".into()));
        }
        self.files_read.borrow_mut().entry(target).or_insert(paths.into());
        Ok(parsed)
    }

    /// Returns the kernels that the source has for `target`, from its PTX.
    fn code(&self, target: Target) -> Result<Rc<Code>, Unchecked> {
        self.remembered(&self.codes, target, || {
            let ptx = self.queries.ptx(self.name, target);
            ptx.and_then(|ptx| code_in(&ptx)).map_err(|error| Unchecked::NoCode(target, error))
        })
    }

    /// Returns the lines that the code for `target` uses and its number of kernels, from unoptimised PTX.
    fn uses(&self, target: Target) -> Result<Rc<Uses>, Unchecked> {
        self.remembered(&self.uses, target, || {
            let ptx =
                self.queries.unoptimised_ptx(self.name, target).map_err(|error| Unchecked::NoCode(target, error))?;
            let kernels = code_in(&ptx).map_err(|error| Unchecked::NoCode(target, error))?.kernels.len();
            Ok(Uses { lines: UsedLines::in_ptx(&ptx, |path| self.files.project_path(path)), kernels })
        })
    }

    /// Returns the stored answer for `target`, or else calls `ask` and stores that.
    fn remembered<T>(
        &self,
        answers: &Answers<T>,
        target: Target,
        ask: impl FnOnce() -> Result<T, Unchecked>,
    ) -> Result<Rc<T>, Unchecked> {
        if let Some(answer) = answers.borrow().get(&target) {
            return answer.clone();
        }
        let answer = if self.invocation.reads_stdin() { Err(Unchecked::Stdin) } else { ask().map(Rc::new) };
        answers.borrow_mut().insert(target, answer.clone());
        answer
    }
}

/// Returns true unless the texts show that the idle kernels were idle before too. They can show that only of traps.
fn idle_kernels_may_have_worked(code: &Code, before: &Preprocessed, after: &Preprocessed) -> bool {
    if idle_kernels(code).any(|kernel| kernel.body != Body::Traps) {
        return true;
    }
    let names: BTreeSet<_> = idle_kernels(code).map(|kernel| unqualified_name(&kernel.name)).collect();
    !names.is_empty() && source::may_be_new_traps(before, after, &Vec::from_iter(names))
}

/// Returns the names of the kernels that have no instance which works, without namespaces or template arguments.
fn wholly_idle_kernels(code: &Code) -> BTreeSet<String> {
    let idle: BTreeSet<_> = idle_kernels(code).map(|kernel| &kernel.name).collect();
    let mut names: BTreeSet<_> = idle.iter().map(|name| unqualified_name(name)).collect();
    for working in code.kernels.iter().filter(|kernel| !idle.contains(&kernel.name)) {
        names.remove(&unqualified_name(&working.name));
    }
    names
}

/// Reads the kernels of a PTX text.
fn code_in(ptx: &[u8]) -> Result<Code, String> {
    let binary = binary::read_bytes(ptx, "answer.ptx".as_ref(), Depth::Kernels).map_err(|error| error.to_string())?;
    let stored = binary.and_then(|mut binary| binary.units.pop()?.stored.pop());
    stored.and_then(|stored| stored.code).ok_or_else(|| "nvcc wrote no PTX".into())
}
