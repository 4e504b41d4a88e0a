//! A proof that the project's lines are the same for two architectures, which needs no run of the preprocessor.
//!
//! It takes the files that the compiler really read, and finds every word that may lead to the target: nvcc's own macros,
//! those that are defined from one of them or under an `#if` which tests one, and the pieces from which `##` could make
//! the name of any of these. If the project has none of those words, the preprocessor would give the same lines twice.

use foldhash::{HashMap, HashSet};

use super::directives::{Line, Macro, Owner, WrittenFile, lines, words};
use super::pasting::pieces_of;
use super::tokens::{Token, compare, integer, joined_lines, stands_alone};
use crate::arch::Target;

pub(super) const ARCH: Token = b"__CUDA_ARCH__";
/// The macros of `a` and `f` targets start with these.
const FEATURES: [Token; 3] = [b"__CUDA_ARCH_FEAT_", b"__CUDA_ARCH_SPECIFIC__", b"__CUDA_ARCH_FAMILY_SPECIFIC__"];
/// Under `-std=c++14` this trigraph is a backslash, and may join two lines.
const TRIGRAPH_AT_LINE_END: &[u8] = b"??/\n";

/// Something of the toolkit's that may depend on the target.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    Word(Token<'a>),
    /// One branch of an `#if`, by its number among all branches.
    Branch(usize),
}

/// What depends on what, in the files of one compile.
#[derive(Default)]
struct Dependencies<'a> {
    dependants: HashMap<Node<'a>, Vec<Node<'a>>>,
    project_words: HashSet<Token<'a>>,
    /// The toolkit's macros and branches that test the target themselves, with another result for each.
    differing: Vec<Node<'a>>,
    branches: usize,
}

/// Returns true if the project's lines are certain to be the same for both targets. False proves nothing.
pub fn no_guard_tells_apart(files: &[WrittenFile], targets: [Target; 2]) -> bool {
    let texts: Vec<_> = files.iter().map(|file| (file.owner, joined_lines(&file.text))).collect();
    let mut dependencies = Dependencies::default();
    for (owner, text) in &texts {
        match owner {
            Owner::Toolkit => dependencies.add_toolkit_file(text, targets),
            Owner::Project => {
                if project_file_tests_the_target(text, targets, &mut dependencies.project_words) {
                    return false;
                }
            }
        }
    }
    let own_macros = nvccs_macros(targets);
    !dependencies.reach_the_project(own_macros.iter().map(String::as_bytes))
}

/// Returns true if a file's own words tell the targets apart. Otherwise it has added all of them to `all_words`.
fn project_file_tests_the_target<'a>(text: &'a [u8], targets: [Target; 2], all_words: &mut HashSet<Token<'a>>) -> bool {
    for line in lines(text) {
        let (tokens, differs) = match line {
            Line::Endif => continue,
            Line::If(condition) | Line::Elif(condition) => {
                let differs = tests_the_target(&condition, targets);
                (condition, differs)
            }
            // Here a comparison may become a part of a larger expression.
            Line::Code(tokens) | Line::Include(tokens) => {
                let differs = tokens.iter().any(|token| is_target_macro(token, targets));
                (tokens, differs)
            }
            Line::Define(definition) => {
                (definition.own_words().collect(), tests_the_target(&body_in_use(&definition), targets))
            }
        };
        if differs {
            return true;
        }
        all_words.extend(words(&tokens));
    }
    memchr::memmem::find(text, TRIGRAPH_AT_LINE_END).is_some()
}

/// Returns a macro's body between two tokens that stand for whatever is around its use.
fn body_in_use<'a>(definition: &Macro<'a>) -> Vec<Token<'a>> {
    [&[definition.name][..], &definition.body, &[definition.name]].concat()
}

impl<'a> Dependencies<'a> {
    /// Notes what each macro of a file depends on: the words of its body, and the `#if`s around it.
    fn add_toolkit_file(&mut self, text: &'a [u8], targets: [Target; 2]) {
        let mut open_branches: Vec<Node> = Vec::new();
        for line in lines(text) {
            match line {
                Line::If(condition) => {
                    let branch = self.add_branch(&condition, open_branches.last().copied(), targets);
                    open_branches.push(branch);
                }
                // It is taken only if the branch before it is not.
                Line::Elif(condition) => {
                    let branch = self.add_branch(&condition, open_branches.pop(), targets);
                    open_branches.push(branch);
                }
                Line::Endif => drop(open_branches.pop()),
                Line::Define(definition) => {
                    let node = Node::Word(definition.name);
                    self.add(node, definition.own_words().map(Node::Word).chain(open_branches.last().copied()));
                    if tests_the_target(&definition.body, targets) {
                        self.differing.push(node);
                    }
                }
                Line::Include(_) | Line::Code(_) => {}
            }
        }
    }

    fn add_branch(&mut self, condition: &[Token<'a>], around: Option<Node<'a>>, targets: [Target; 2]) -> Node<'a> {
        self.branches += 1;
        let branch = Node::Branch(self.branches);
        self.add(branch, words(condition).map(Node::Word).chain(around));
        if tests_the_target(condition, targets) {
            self.differing.push(branch);
        }
        branch
    }

    fn add(&mut self, node: Node<'a>, depends_on: impl Iterator<Item = Node<'a>>) {
        for other in depends_on {
            self.dependants.entry(other).or_default().push(node);
        }
    }

    /// Follows everything that differs, and returns true if that leads to a word of the project.
    fn reach_the_project(&self, nvccs_macros: impl Iterator<Item = Token<'a>>) -> bool {
        let mut reached: HashSet<Node> = self.differing.iter().copied().collect();
        let mut pending = Vec::from_iter(reached.iter().copied());
        for name in nvccs_macros {
            self.reach_pieces_of(name, &mut reached, &mut pending);
        }
        while let Some(node) = pending.pop() {
            if let Node::Word(word) = node {
                if self.project_words.contains(word) {
                    return true;
                }
                self.reach_pieces_of(word, &mut reached, &mut pending);
            }
            let dependants = self.dependants.get(&node).into_iter().flatten();
            pending.extend(dependants.filter(|&&dependant| reached.insert(dependant)));
        }
        false
    }

    /// Marks one piece of each way to paste `name`. A paste needs all its pieces, so any one will do, and the longest
    /// is the least likely to have other uses.
    fn reach_pieces_of(&self, name: Token<'a>, reached: &mut HashSet<Node<'a>>, pending: &mut Vec<Node<'a>>) {
        while let Some(pieces) = pieces_of(name, |piece| self.has_word(piece) && !reached.contains(&Node::Word(piece)))
        {
            let Some(longest) = pieces.into_iter().max_by_key(|piece| piece.len()) else { return };
            reached.insert(Node::Word(longest));
            pending.push(Node::Word(longest));
        }
    }

    fn has_word(&self, word: Token) -> bool {
        self.project_words.contains(word) || self.dependants.contains_key(&Node::Word(word))
    }
}

/// Returns the names of the macros that nvcc defines differently for the two targets.
fn nvccs_macros(targets: [Target; 2]) -> Vec<String> {
    let mut names = Vec::new();
    if targets[0].number != targets[1].number {
        names.push("__CUDA_ARCH__".into());
    }
    for target in targets.iter().filter(|target| !target.is_plain()) {
        names.push(format!("__CUDA_ARCH_FEAT_SM{}_ALL", target.number));
        names.extend(["__CUDA_ARCH_SPECIFIC__".into(), "__CUDA_ARCH_FAMILY_SPECIFIC__".into()]);
    }
    names
}

/// Returns true if nvcc defines the macro `name` differently for the two targets.
fn is_target_macro(name: Token, targets: [Target; 2]) -> bool {
    if name == ARCH {
        return targets[0].number != targets[1].number;
    }
    FEATURES.iter().any(|feature| name.starts_with(feature)) && targets.iter().any(|target| !target.is_plain())
}

/// Returns true if an expression uses one of nvcc's macros, other than in a test that both targets pass or both fail.
fn tests_the_target(tokens: &[Token], targets: [Target; 2]) -> bool {
    tokens.iter().enumerate().any(|(index, &token)| {
        let is_same_test = || token == ARCH && is_same_test_of_arch(&tokens[..index], &tokens[index + 1..], targets);
        is_target_macro(token, targets) && !is_same_test()
    })
}

/// Returns true if the use of `__CUDA_ARCH__` between these tokens gives the same for both targets.
fn is_same_test_of_arch(before: &[Token], after: &[Token], targets: [Target; 2]) -> bool {
    if matches!(before, [.., b"defined" | b"ifdef" | b"ifndef"] | [.., b"defined", b"("]) {
        return true;
    }
    let previous = before.last().copied().filter(|&token| token != b"if" && token != b"elif");
    let [operator, literal, rest @ ..] = after else { return false };
    let Some(literal) = integer(literal) else { return false };
    let [one, other] = targets.map(|target| compare(u64::from(target.number) * 10, operator, literal));
    stands_alone(previous, rest.first().copied()) && one.is_some() && one == other
}
