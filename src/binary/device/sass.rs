//! Finding out what a small kernel in a cubin does: from its `.nv.info` attributes, or if need be from its opcodes.

use crate::binary::Body;

/// A kernel with more bytes of code than this is no stub.
pub const MAX_STUB: u64 = 1024;
pub const MAX_ATTRIBUTES: u64 = 64 << 10;
const MAX_MESSAGE: usize = 512;
/// An empty kernel sets its stack pointer and exits.
const FIRST_EXIT_OF_EMPTY: u32 = 0x10;
/// A kernel that ends by this offset may hold no more than a bounds check and a barrier, or a trap.
const LAST_EXIT_OF_STUB: u32 = 0x100;

const WITH_LENGTH: u8 = 4;
const EXTERNS: u8 = 0x0f;
const PARAMETER: [u8; 2] = [0x17, 0x45];
const EXIT_OFFSETS: u8 = 0x1c;
const SYSTEM_CALL_OFFSETS: u8 = 0x46;

const INSTRUCTION: usize = 16;
/// The low nine bits of an instruction are its opcode, and bits 12 to 15 its predicate.
const OPCODE: u16 = 0x1ff;
const ALWAYS: u16 = 7;
const TRAP: u16 = 0x15c;
const CALLS: [u16; 2] = [0x143, 0x144];
const EXIT_AND_BRANCH: [u16; 2] = [0x14d, 0x147];
/// ST, STG, and the forms of ATOM, ATOMG and RED.
const WRITES: [u16; 10] = [0x185, 0x186, 0x18a, 0x18b, 0x18e, 0x1a2, 0x1a3, 0x1a6, 0x1a8, 0x1a9];
/// A kernel that only waits has no other opcodes than these. The first ten are moves, constants, index arithmetic and
/// comparisons. The rest are NOP, EXIT, BRA, BAR, WARPSYNC, and the two halves of a programmatic launch.
const LEAVE_NOTHING: [u16; 17] = [
    0x002, 0x182, 0x0b9, 0x1ac, 0x119, 0x1c3, 0x024, 0x010, 0x011, 0x00c, 0x118, 0x14d, 0x147, 0x11d, 0x148, 0x02e,
    0x02d,
];

/// Returns true if an empty kernel can be recognised on this architecture. Below 7.5 and on 8.7 it has a prologue.
pub fn shows_bodies(number: u16) -> bool {
    number >= 75 && number != 87
}

/// The indices of the symbols `__assertfail` and `vprintf`, if the cubin has them.
#[derive(Clone, Copy, Default)]
pub struct SystemCalls {
    pub assertion: Option<u32>,
    pub print: Option<u32>,
}

#[derive(Default)]
pub struct Attributes {
    has_parameters: bool,
    first_exit: Option<u32>,
    last_exit: Option<u32>,
    system_calls: usize,
    asserts: bool,
}

impl Attributes {
    /// Reads a `.nv.info` section. Each attribute has a format byte, a number and a `u16`, which may be the length of a value.
    pub fn read(mut info: &[u8], symbols: SystemCalls) -> Self {
        let (mut attributes, mut externs) = (Self::default(), Vec::new());
        while let Some((&[format, number, low, high], rest)) = info.split_first_chunk() {
            let length = if format == WITH_LENGTH { u16::from_le_bytes([low, high]).into() } else { 0 };
            let Some((value, rest)) = rest.split_at_checked(length) else { break };
            let words = value.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            match number {
                EXIT_OFFSETS => (attributes.first_exit, attributes.last_exit) = (words.clone().min(), words.max()),
                SYSTEM_CALL_OFFSETS => attributes.system_calls = words.count(),
                EXTERNS => externs.extend(words.map(Some)),
                _ => attributes.has_parameters |= PARAMETER.contains(&number),
            }
            info = rest;
        }
        // Relocatable code lists no system calls, only the undefined symbols that it calls.
        attributes.asserts = externs.contains(&symbols.assertion);
        let named = usize::from(attributes.asserts) + usize::from(externs.contains(&symbols.print));
        Self { system_calls: attributes.system_calls.max(named), ..attributes }
    }

    /// Returns `None` if the attributes leave doubt, so that the instructions must be read.
    pub fn body(&self) -> Option<Body> {
        match self.first_exit {
            Some(..=FIRST_EXIT_OF_EMPTY) => Some(self.for_its_parameters(Body::Returns)),
            Some(_) if self.last_exit > Some(LAST_EXIT_OF_STUB) && self.system_calls == 0 => Some(Body::Works),
            _ => None,
        }
    }

    /// Returns what the kernel does, judged by its instructions too.
    pub fn body_with(&self, text: &[u8]) -> Body {
        let instructions = Instructions(text);
        if instructions.count(&WRITES) > 0 || instructions.count(&CALLS) > self.system_calls {
            return Body::Works;
        }
        let is_straight = instructions.are_unconditional(&EXIT_AND_BRANCH);
        let has_no_way_out = self.first_exit.is_none() || (is_straight && instructions.are_unconditional(&[TRAP]));
        let traps = has_no_way_out && instructions.count(&[TRAP]) > 0;
        let asserts = is_straight && self.asserts;
        if traps || asserts {
            self.for_its_parameters(Body::Traps)
        } else if self.first_exit.is_some() && instructions.count(&LEAVE_NOTHING) == text.len() / INSTRUCTION {
            self.for_its_parameters(Body::Returns)
        } else if self.system_calls == 0 {
            // It calls neither printf nor an assertion, so it may be a deliberate endless loop.
            Body::Works
        } else if text.len() <= MAX_MESSAGE {
            Body::Prints
        } else {
            Body::Unknown
        }
    }

    fn for_its_parameters(&self, body: Body) -> Body {
        if self.has_parameters { body } else { body.without_parameters() }
    }
}

struct Instructions<'a>(&'a [u8]);

impl Instructions<'_> {
    fn count(&self, opcodes: &[u16]) -> usize {
        self.with_opcode(opcodes).count()
    }

    /// Returns true if no instruction with one of these opcodes has a predicate.
    fn are_unconditional(&self, opcodes: &[u16]) -> bool {
        self.with_opcode(opcodes).all(|bits| bits >> 12 == ALWAYS)
    }

    /// Returns the low 16 bits of each instruction that has one of these opcodes.
    fn with_opcode(&self, opcodes: &[u16]) -> impl Iterator<Item = u16> {
        let low_bits = self.0.as_chunks::<INSTRUCTION>().0.iter().map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]]));
        low_bits.filter(|bits| opcodes.contains(&(bits & OPCODE)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASSERTION: u32 = 9;

    /// The attributes and the text that ptxas would write for these instructions.
    fn assembled(program: &str) -> (Vec<u8>, Vec<u8>) {
        let (mut text, mut lists) = (Vec::new(), [EXIT_OFFSETS, SYSTEM_CALL_OFFSETS, EXTERNS].map(|n| (n, Vec::new())));
        for name in program.split(' ').filter(|&name| name != "noparam") {
            let offset = (text.len() as u32).to_le_bytes();
            let (start, list): (u16, _) = match name {
                "exit" => (0x794d, Some(0)),
                "@exit" => (0x094d, Some(0)),
                "printf" | "assert" => (0x7343, Some(1)),
                "call" => (0x7343, None),
                "store" => (0x7986, None),
                "trap" => (0x795c, None),
                "loop" => (0x7947, None),
                "barrier" => (0x7b1d, None),
                _ => (0x7b82, None),
            };
            list.into_iter().for_each(|list| lists[list].1.extend(offset));
            lists[2].1.extend((name == "assert").then(|| ASSERTION.to_le_bytes()).into_iter().flatten());
            text.extend(u128::from(start).to_le_bytes());
        }
        let mut info = if program.contains("noparam") { Vec::new() } else { vec![WITH_LENGTH, PARAMETER[0], 0, 0] };
        for (number, value) in lists.into_iter().filter(|(_, value)| !value.is_empty()) {
            info.extend([WITH_LENGTH, number, value.len() as u8, 0].into_iter().chain(value));
        }
        (info, text)
    }

    #[test]
    fn each_kind_of_stub_is_told_from_its_honest_twin() {
        for (program, expected) in [
            ("load exit", Body::Returns),
            ("load load store exit", Body::Works),
            ("load load @exit barrier exit loop", Body::Returns),
            ("load barrier store exit loop", Body::Works),
            ("load trap loop", Body::Traps),
            ("load loop", Body::Works),
            ("load store trap", Body::Works),
            ("load printf trap", Body::Traps),
            ("load printf trap exit", Body::Traps),
            ("load trap exit", Body::Traps),
            ("load load @exit trap", Body::Works),
            ("load printf exit", Body::Prints),
            ("load printf store exit", Body::Works),
            ("load printf call exit", Body::Works),
            ("load assert exit", Body::Traps),
            ("load load @exit assert exit", Body::Prints),
            ("noparam load exit", Body::Idles),
        ] {
            let (info, text) = assembled(program);
            let attributes = Attributes::read(&info, SystemCalls { assertion: Some(ASSERTION), print: None });
            let body = attributes.body().unwrap_or_else(|| attributes.body_with(&text));
            assert_eq!(body, expected, "{program}");
        }
    }
}
