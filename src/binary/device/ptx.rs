//! What a PTX text defines.

use std::io::{BufRead, BufReader, Read};

use crate::arch::{Image, Target, Version};
use crate::binary::error::{Fault, corrupt};
use crate::binary::input::payload::Payload;
use crate::binary::{Body, Code};

/// Longer lines are initialisers, and are read in pieces.
const MAX_LINE: u64 = 1 << 20;
const MAX_KERNELS: usize = 1 << 20;
/// These instructions leave no result in memory. Any other is taken to write, because each release of PTX adds some.
const LEAVE_NOTHING: &str = "abs activemask add and bar barrier bfe bfi bra brkpt clz cos cvt cvta div ex2 fence fma \
     griddepcontrol isspacep ldu lg2 lop3 mad max membar min mov mul neg not or popc prmt rcp rem rsqrt selp set setp \
     shf shfl shl shr sin sqrt sub vote xor";
/// These leave no result either, but a kernel may exist just for them: to poll, to sleep or to warm a cache.
const MAY_BE_THE_PURPOSE: &str = "ld nanosleep pmevent prefetch";

pub struct Ptx {
    pub code: Code,
    pub target: Target,
    pub isa: Version,
}

/// Reads a PTX text's target, its ISA version and its kernels, a line at a time.
pub fn read(payload: Payload) -> Result<Ptx, Fault> {
    let mut reader = BufReader::with_capacity(64 << 10, payload.reader()?);
    let (mut parser, mut line) = (Parser::default(), Vec::new());
    while reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).map_err(corrupt)? > 0 {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let comment = memchr::memchr_iter(b'/', text).find(|&at| text.get(at + 1) == Some(&b'/'));
        parser.line(&text[..comment.or(memchr::memchr(b'"', text)).unwrap_or(text.len())]);
        if parser.code.kernels.len() > MAX_KERNELS {
            return Err(Fault::Limit(format!("its PTX has more than {MAX_KERNELS} kernels")));
        }
        line.clear();
    }
    parser.code.sort();
    match parser.target.zip(parser.isa) {
        Some(_) if parser.open_braces > 0 || parser.entry.is_some() => Err(corrupt("its PTX ends inside a function")),
        Some((target, isa)) => Ok(Ptx { code: parser.code, target, isa }),
        None => Err(corrupt("its PTX has no .version and .target")),
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| byte.is_ascii_whitespace() || b"(),;{}".contains(byte)).filter(|word| !word.is_empty())
}

fn is_listed(opcode: &[u8], list: &str) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == opcode)
}

fn reads_a_clock(statement: &[u8]) -> bool {
    words(statement).any(|word| word.starts_with(b"%clock") || word.starts_with(b"%globaltimer"))
}

#[derive(Default)]
struct Parser {
    code: Code,
    target: Option<Target>,
    isa: Option<Version>,
    open_braces: i64,
    /// The kernel that is being read.
    entry: Option<KernelScan>,
}

impl Parser {
    /// Reads one line, without its comment.
    fn line(&mut self, text: &[u8]) {
        if self.open_braces <= 0 {
            self.directive(text);
        }
        let mut start = 0;
        for at in memchr::memchr3_iter(b'{', b'}', b';', text).chain([text.len()]) {
            if let Some(entry) = self.entry.as_mut().filter(|entry| !entry.writes) {
                match self.open_braces {
                    ..=0 => entry.has_parameters |= words(&text[start..at]).any(|word| word == b".param"),
                    _ => entry.take(&text[start..at]),
                }
            }
            start = (at + 1).min(text.len());
            match text.get(at) {
                Some(b'{') => self.open_braces += 1,
                Some(b'}') => self.close_brace(),
                Some(_) if self.open_braces <= 0 => self.entry = None,
                Some(_) => {
                    if let Some(entry) = &mut self.entry {
                        entry.end_statement();
                    }
                }
                None => {}
            }
        }
    }

    /// Takes note of a statement that starts with a dot, such as `.target sm_80` or `.entry k`.
    fn directive(&mut self, text: &[u8]) {
        let mut words = words(text);
        let directive = words.find(|word| !matches!(*word, b".visible" | b".weak" | b".common"));
        match (directive.unwrap_or_default(), words.next().unwrap_or_default()) {
            (b".version", version) => self.isa = self.isa.or(Version::parse(&String::from_utf8_lossy(version))),
            (b".target", name) => {
                self.target = self.target.or(Image::parse(name).map(|image| image.target));
                self.code.is_debug |= words.any(|word| word == b"debug");
            }
            (b".entry", name) => self.entry = Some(KernelScan { name: name.into(), ..KernelScan::default() }),
            (b".func", _) => self.code.has_functions = true,
            (b".global" | b".const", _) => self.code.has_variables = true,
            _ => {}
        }
    }

    /// Counts a `}`. If it ends a kernel, that kernel is added to the code.
    fn close_brace(&mut self) {
        self.open_braces -= 1;
        if self.open_braces <= 0
            && let Some(entry) = self.entry.take()
        {
            self.code.add_kernel(&entry.name, if self.code.is_debug { Body::Unknown } else { entry.body() });
        }
    }
}

/// What the instructions of a kernel have shown so far.
#[derive(Default)]
struct KernelScan {
    name: Vec<u8>,
    has_parameters: bool,
    writes: bool,
    traps: bool,
    prints: bool,
    branches: bool,
    returns: bool,
    may_wait: bool,
    /// The statement is a call, which may span lines, and its callee has not turned out to be `printf` or an assertion.
    is_calling: bool,
    is_mid_statement: bool,
}

impl KernelScan {
    /// Reads a statement, or the part of it that stands on one line.
    fn take(&mut self, text: &[u8]) {
        let mut words = words(text).filter(|word| !word.ends_with(b":")).peekable();
        self.branches |= words.next_if(|word| word.starts_with(b"@")).is_some();
        let mut parts = words.peek().copied().unwrap_or_default().split(|&byte| byte == b'.');
        let opcode = parts.next().unwrap_or_default();
        match opcode {
            b"" => {}
            b"ret" | b"exit" => self.returns = true,
            b"call" => self.is_calling = true,
            b"trap" => self.traps = true,
            b"ld" | b"st" if parts.any(|part| part.starts_with(b"param") || part == b"local") => {}
            // What follows the first line of a call or of a vector is no instruction.
            _ if self.is_mid_statement => {}
            opcode if is_listed(opcode, MAY_BE_THE_PURPOSE) => self.may_wait = true,
            opcode if is_listed(opcode, LEAVE_NOTHING) => self.may_wait |= reads_a_clock(text),
            _ => self.writes = true,
        }
        self.is_mid_statement |= !opcode.is_empty();
        if self.is_calling
            && let Some(callee) = words.find(|word| matches!(*word, b"vprintf" | b"__assertfail"))
        {
            (self.is_calling, self.prints) = (false, true);
            self.traps |= callee == b"__assertfail";
        }
    }

    /// Ends an instruction. A call of anything but `printf` or an assertion counts as a write.
    fn end_statement(&mut self) {
        self.writes |= self.is_calling;
        self.is_mid_statement = false;
    }

    /// Returns what the kernel does, going by the instructions that were seen in it.
    fn body(&self) -> Body {
        let body = if self.writes {
            Body::Works
        } else if self.traps && !self.branches {
            Body::Traps
        } else if self.prints {
            Body::Prints
        } else if self.may_wait || self.traps || !self.returns {
            // A kernel that waits, checks its arguments or loops for ever may be meant to do just that.
            Body::Unknown
        } else {
            Body::Returns
        };
        if self.has_parameters { body } else { body.without_parameters() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_body_is_told() {
        for (label, body, expected) in [
            ("only ret", ".reg .b32 %r<2>;\nret;", Body::Returns),
            ("a comment", "// st.global.u32 [%rd1], 1;\nret;", Body::Returns),
            ("a store", "ld.param.u64 %rd1, [p];\nst.global.u32 [%rd1], 42;\nret;", Body::Works),
            ("a guarded store", "$L1: @%p1 st.v2.u32 [%rd1], {%r1, %r2};", Body::Works),
            ("a trap", "trap;", Body::Traps),
            ("a message", "{\nst.param.b64 [a], %rd1;\ncall.uni (r),\nvprintf,\n(a);\n}\nret;", Body::Prints),
            ("assert(false)", "call.uni __assertfail, (a);", Body::Traps),
            ("an honest assertion", "@%p1 bra $L1;\ncall.uni __assertfail, (a);\n$L1:\nret;", Body::Prints),
            ("another call", "call.uni (r),\n_Z1fv,\n(a);", Body::Works),
            (
                "a tensor core's store",
                "wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [%rd1], {%f1}, 16;",
                Body::Works,
            ),
            ("an instruction of a later release", "teleport.global [%rd1];", Body::Works),
            ("a vector", "mov.b64 {%r1, %r2}, %rd1;\nret;", Body::Returns),
            ("only barriers", "@%p1 bra $L1;\nbar.sync 0;\ngriddepcontrol.wait;\n$L1:\nret;", Body::Returns),
            ("a delay", "$L1:\nmov.u64 %rd1, %clock64;\n@%p1 bra $L1;\nret;", Body::Unknown),
            ("an endless loop", "$L1:\nbra.uni $L1;", Body::Unknown),
        ] {
            let text = format!(".version 8.0\n.target sm_80\n.visible .entry k(\n.param .u64 p\n)\n{{\n{body}\n}}\n");
            assert_eq!(read(Payload::plain(text.as_bytes())).unwrap().code.body_of("k"), Some(expected), "{label}");
            assert!(read(Payload::plain(&text.as_bytes()[..text.len() - 2])).is_err(), "{label}");
        }
    }
}
