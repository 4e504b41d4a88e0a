//! A proof that the project's lines are the same for two architectures, which needs no run of the preprocessor.
//!
//! It takes the files that the compiler really read, and finds every macro that may differ between the two: nvcc's own,
//! those that are defined from one of them, and those that are defined under an `#if` which tests one. If no file of the
//! project uses any, the preprocessor would give the same lines twice.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::tokens::{LINE_END, Token, compare, integer, is_identifier, stands_alone, tokens};
use crate::arch::Target;

const ARCH: Token = b"__CUDA_ARCH__";
/// The macros of `a` and `f` targets start with these.
const FEATURES: [Token; 3] = [b"__CUDA_ARCH_FEAT_", b"__CUDA_ARCH_SPECIFIC__", b"__CUDA_ARCH_FAMILY_SPECIFIC__"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Project,
    Toolkit,
}

enum Directive<'a> {
    If(Vec<Token<'a>>),
    Elif(Vec<Token<'a>>),
    Endif,
    /// Also an `#undef`, which has no body.
    Define {
        name: Token<'a>,
        body: Vec<Token<'a>>,
    },
}

/// The macros that may differ between two architectures.
pub struct TargetMacros<'a> {
    targets: [Target; 2],
    names: HashSet<Token<'a>>,
    /// The same names, for the search by prefix.
    sorted: BTreeSet<Token<'a>>,
}

impl<'a> TargetMacros<'a> {
    /// Returns true if the project's lines are certain to be the same for both targets. False proves nothing.
    pub fn are_unused(files: &'a [(Owner, Vec<u8>)], targets: [Target; 2]) -> bool {
        let mut macros = Self { targets, names: HashSet::default(), sorted: BTreeSet::new() };
        let directives: Vec<_> = files.iter().map(|(_, text)| directives(text)).collect();
        loop {
            let known = macros.names.len();
            for file in &directives {
                macros.add_those_of(file);
            }
            if macros.names.len() == known {
                break;
            }
        }
        let mut projects = files.iter().filter(|(owner, _)| *owner == Owner::Project);
        projects.all(|(_, text)| !macros.is_any_in(&Vec::from_iter(tokens(text))))
    }

    /// Adds the macros of a file whose value may depend on the target, through their bodies or through an `#if` around
    /// them.
    fn add_those_of(&mut self, file: &[Directive<'a>]) {
        // For each `#if` that is open: whether it, or one around it, may choose another branch.
        let mut open: Vec<bool> = Vec::new();
        for directive in file {
            let is_under_a_guard = open.last() == Some(&true);
            match directive {
                Directive::If(condition) => open.push(is_under_a_guard || self.is_any_in(condition)),
                Directive::Elif(condition) => {
                    open.pop();
                    open.push(is_under_a_guard || self.is_any_in(condition));
                }
                Directive::Endif => drop(open.pop()),
                Directive::Define { name, body } => {
                    if !self.names.contains(name) && (is_under_a_guard || self.is_any_in(body)) {
                        self.names.insert(name);
                        self.sorted.insert(name);
                    }
                }
            }
        }
    }

    fn is_any_in(&self, tokens: &[Token]) -> bool {
        (0..tokens.len()).any(|index| is_identifier(tokens[index]) && self.may_differ(tokens, index))
    }

    /// Returns true if the token at `index` may have another value for one target than for the other.
    fn may_differ(&self, tokens: &[Token], index: usize) -> bool {
        let name = tokens[index];
        if name == ARCH {
            return !self.is_same_test_of_arch(&tokens[..index], &tokens[index + 1..]);
        }
        if FEATURES.iter().any(|feature| name.starts_with(feature)) {
            return self.targets.iter().any(|target| !target.is_plain());
        }
        // `_NV_TARGET_BOOL_##name` makes the name of another macro. So may `CONCAT(_NV_TARGET_BOOL_, name)`.
        let may_be_pasted = matches!(tokens.get(index + 1), Some(&(b"##" | b","))) && name.ends_with(b"_");
        self.names.contains(name) || (may_be_pasted && self.has_name_starting(name))
    }

    /// Returns true if a macro that depends on the target has a name that starts with `prefix`.
    fn has_name_starting(&self, prefix: Token) -> bool {
        let is_only_underscores = prefix.iter().all(|&byte| byte == b'_');
        let following = self.sorted.range::<[u8], _>((std::ops::Bound::Included(prefix), std::ops::Bound::Unbounded));
        !is_only_underscores && following.take(1).any(|name| name.starts_with(prefix))
    }

    /// Returns true if the use of `__CUDA_ARCH__` between these tokens gives the same for both targets.
    fn is_same_test_of_arch(&self, before: &[Token], after: &[Token]) -> bool {
        let values = self.targets.map(|target| u64::from(target.number) * 10);
        if values[0] == values[1] || matches!(before, [.., b"defined" | b"ifdef" | b"ifndef"] | [.., b"defined", b"("])
        {
            return true;
        }
        let previous = before.last().copied().filter(|&token| token != b"if" && token != b"elif");
        let [operator, literal, rest @ ..] = after else { return false };
        let Some(literal) = integer(literal) else { return false };
        let [one, other] = values.map(|value| compare(value, operator, literal));
        stands_alone(previous, rest.first().copied()) && one.is_some() && one == other
    }
}

/// Returns the conditionals and macro definitions in a source's text.
fn directives(text: &[u8]) -> Vec<Directive<'_>> {
    let mut directives = Vec::new();
    let mut stream = tokens(text);
    while let Some(first) = stream.next() {
        if first == LINE_END {
            continue;
        }
        let line = stream.by_ref().take_while(|&token| token != LINE_END);
        if first != b"#" {
            line.for_each(drop);
            continue;
        }
        let words: Vec<_> = line.collect();
        directives.extend(match words.as_slice() {
            [b"if" | b"ifdef" | b"ifndef", ..] => Some(Directive::If(words)),
            [b"elif" | b"elifdef" | b"elifndef", ..] => Some(Directive::Elif(words)),
            [b"endif", ..] => Some(Directive::Endif),
            [b"define" | b"undef", name, body @ ..] => Some(Directive::Define { name, body: body.into() }),
            _ => None,
        });
    }
    directives
}
