//! What each fuzz target does with its bytes. None may panic, hang or run away with memory.

use std::io::Read;

use nvcc_shim::arch::list::{Capabilities, PtxList};
use nvcc_shim::binary::Depth;
use nvcc_shim::nvcc::tokens;
use nvcc_shim::settings::Seal;
use nvcc_shim::{arch, binary, settings, verdict};

pub fn tokenisers(data: &[u8]) {
    for dialect in tokens::Dialect::ALL {
        for split in [tokens::split_variable, tokens::split_file] {
            assert!(split(data, dialect).unwrap_or_default().concat().len() <= data.len());
        }
        let _ = tokens::split_list(data, dialect.brackets);
    }
}

/// A list that parses must read back from its own spelling.
pub fn target_lists(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    if let Ok(list) = text.parse::<Capabilities>() {
        assert_eq!(list.as_setting().parse(), Ok(list));
    }
    if let Ok(list) = text.parse::<PtxList>() {
        assert_eq!(list.to_string().parse(), Ok(list));
    }
    let _ = (text.parse::<arch::Driver>(), arch::list::gpu(&text), arch::Image::parse(data));
}

/// The bytes as a section, and as a payload, which the checksum would otherwise keep the fuzzer away from.
pub fn seal(data: &[u8]) {
    let _ = Seal::decode(data);
    for format in [1, 2] {
        let Ok(seal) = Seal::from_payload(format, data.get(32..).unwrap_or_default()) else { continue };
        seal.settings.choices().for_each(|choice| drop(choice.to_string()));
        if let Ok(section) = seal.encode() {
            assert_eq!(Seal::decode(&section).unwrap().unwrap().encode().unwrap(), section);
        }
    }
}

/// Fatbins, and the objects and archives around them.
pub fn fatbin(data: &[u8]) {
    // A thin archive would name files of this machine.
    if memchr::memmem::find(data, b"!<thin>").is_none() {
        read_and_judge(data, "fuzz.obj");
    }
}

pub fn cubin(data: &[u8]) {
    if !data.starts_with(b"!<") {
        read_and_judge(data, "fuzz.ptx");
    }
}

/// Saved container images, and the other archives that are read as a stream.
pub fn image(data: &[u8]) {
    if memchr::memmem::find(data, b"!<thin>").is_none() {
        let path = std::env::temp_dir().join(format!("nvcc-shim-fuzz-{}.tar", std::process::id()));
        std::fs::write(&path, data).unwrap();
        for depth in [Depth::Headers, Depth::ForGpus(&[])] {
            binary::read(&path, binary::Reached::Named, depth);
        }
        std::fs::remove_file(path).unwrap();
    }
}

fn read_and_judge(data: &[u8], name: &str) {
    let _ = binary::read_dynamic(data);
    let general = settings::Choice::from_options(Some(b"8.0,9.0"), Some(b"9.0")).unwrap();
    let (policy, settings) = (general.policy().unwrap(), settings::Settings { general, ..Default::default() });
    let criteria = verdict::Criteria {
        settings: &settings,
        policy: &policy,
        strictness: Default::default(),
        recorded: &Default::default(),
        directory: "/".as_ref(),
    };
    const GPUS: [arch::Target; 1] = [arch::Target::plain(90)];
    let machine = verdict::Machine { gpu: GPUS[0], driver: "580".parse().ok() };
    for depth in [Depth::Headers, Depth::ForGpus(&GPUS), Depth::Digests] {
        if let Ok(Some(binary)) = binary::read_bytes(data, name.as_ref(), depth) {
            verdict::judge(&binary, &criteria);
            verdict::Cell::of(&binary, machine);
            machine.load(&binary).for_each(|loading| drop(machine.predict(&loading)));
        }
    }
}

/// Whatever the crate unpacks, the stream unpacks to the same bytes.
pub fn lz4(block: &[u8]) {
    let mut ours = Vec::new();
    let result = binary::lz4::Lz4Stream::new(block).read_to_end(&mut ours);
    if let Ok(theirs) = lz4_flex::block::decompress(block, 255 * block.len()) {
        assert!(result.is_ok() && ours == theirs);
    }
}
