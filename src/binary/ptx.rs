//! What a PTX text defines.

use std::io::{BufRead, BufReader, Read};

use super::error::{Fault, corrupt};
use super::payload::Payload;
use super::unit::Code;
use crate::arch::{Image, Target, Version};

/// Longer lines are initialisers, and are read in pieces.
const MAX_LINE: u64 = 1 << 20;
const MAX_KERNELS: usize = 1 << 20;

pub struct Ptx {
    pub code: Code,
    pub target: Target,
    pub isa: Version,
}

pub fn read(payload: Payload) -> Result<Ptx, Fault> {
    let mut reader = BufReader::new(payload.reader()?);
    let (mut code, mut target, mut isa) = (Code::default(), None, None);
    let (mut line, mut open_braces, mut awaits_body) = (Vec::new(), 0i64, false);
    while reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).map_err(corrupt)? > 0 {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let text = &text[..memchr::memmem::find(text, b"//").unwrap_or(text.len())];
        let mut words =
            text.split(|byte| byte.is_ascii_whitespace() || b"(),;{".contains(byte)).filter(|word| !word.is_empty());
        let directive = words.find(|word| !matches!(*word, b".visible" | b".weak" | b".common"));
        match (directive.unwrap_or_default(), words.next().unwrap_or_default()) {
            (b".version", version) => isa = isa.or(Version::parse(&String::from_utf8_lossy(version))),
            (b".target", name) => target = target.or(Image::parse(name).map(|image| image.target)),
            (b".entry", _) if code.kernels.len() == MAX_KERNELS => {
                return Err(Fault::Limit(format!("its PTX has more than {MAX_KERNELS} kernels")));
            }
            (b".entry", name) => {
                code.add_kernel(name);
                awaits_body = true;
            }
            (b".func", _) => code.has_functions = true,
            (b".global" | b".const", _) => code.has_variables = true,
            _ => {}
        }
        for &byte in text.iter().take_while(|&&byte| byte != b'"') {
            open_braces += i64::from(byte == b'{') - i64::from(byte == b'}');
            awaits_body &= byte != b'{' && byte != b';';
        }
        line.clear();
    }
    code.kernels.sort_unstable();
    code.kernels.dedup();
    match target.zip(isa) {
        Some(_) if open_braces > 0 || awaits_body => Err(corrupt("its PTX ends inside a function")),
        Some((target, isa)) => Ok(Ptx { code, target, isa }),
        None => Err(corrupt("its PTX has no .version and .target")),
    }
}
