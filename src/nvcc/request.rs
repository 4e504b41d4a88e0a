//! The targets that `-arch`, `-code` and `-gencode` ask for.

use std::fmt;

use super::tokens::{Brackets, split_list, without_quotes};
use super::{Lto, Origin};
use crate::arch::{Image, Kind, Suffix, Target};
use crate::os::Bytes;

/// An `-arch` value that depends on the machine or the toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbolic {
    Native,
    All,
    AllMajor,
}

impl Symbolic {
    fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::All => "all",
            Self::AllMajor => "all-major",
        }
    }

    pub fn parse(value: &[u8]) -> Option<Self> {
        [Self::Native, Self::All, Self::AllMajor].into_iter().find(|symbolic| symbolic.name().as_bytes() == value)
    }
}

impl fmt::Display for Symbolic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "-arch={}", self.name())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Requested {
    pub image: Image,
    pub origin: Origin,
    /// The call does not name it, but `-arch` implies it. `-arch=sm_90a` implies PTX 90a and PTX 90.
    pub implied: bool,
}

#[derive(Debug, Default)]
pub struct Request {
    pub images: Vec<Requested>,
    pub symbolic: Option<(Symbolic, Origin)>,
    /// Values that nvcc would reject whatever its version.
    pub rejected: Vec<(Bytes, Origin)>,
    /// `-gencode` or `-code` was used, which nvcc refuses beside `-dlto`.
    pub lists_codes: bool,
    /// The kind of LTO that the target options ask for, whatever other options say.
    pub(super) lto: Lto,
}

/// The values of `-arch`, `-code` and `-gencode`, in the order of the call.
#[derive(Default)]
pub(super) struct TargetOptions {
    pub arch: Option<(Bytes, Origin)>,
    pub codes: Vec<(Bytes, Origin)>,
    pub gencodes: Vec<(Bytes, Origin)>,
}

impl Request {
    /// Works out the images that a call's `-arch`, `-code` and `-gencode` options ask for.
    pub(super) fn new(options: &TargetOptions) -> Self {
        let mut request = Self { lists_codes: !options.gencodes.is_empty(), ..Self::default() };
        let mut codes_given = false;
        for &(value, origin) in &options.codes {
            let codes = split_list(value, Brackets::Literal).unwrap_or_default();
            codes_given |= !codes.is_empty();
            let arch = options.arch.map_or(&[][..], |(arch, _)| arch);
            request.add_codes(arch, codes.iter().map(Vec::as_slice), value, origin);
        }
        request.lists_codes |= codes_given;
        if !codes_given && let Some((value, origin)) = options.arch {
            request.add_arch(value, origin);
        }
        for &(value, origin) in &options.gencodes {
            match gencode_fields(value) {
                Some((arch, codes)) => request.add_codes(&arch, codes.split(|&byte| byte == b','), value, origin),
                None => request.rejected.push((value, origin)),
            }
        }
        if request.lto == Lto::None && request.named().any(|image| image.kind == Kind::Lto) {
            request.lto = Lto::Code;
        }
        request
    }

    /// Returns the images that the call names explicitly.
    pub fn named(&self) -> impl Iterator<Item = Image> {
        self.images.iter().filter(|requested| !requested.implied).map(|requested| requested.image)
    }

    /// Returns every image that nvcc would build.
    pub fn all(&self) -> impl Iterator<Item = Image> {
        self.images.iter().map(|requested| requested.image)
    }

    /// Returns the lowest virtual architecture that the call names.
    pub fn floor(&self) -> Option<Target> {
        self.named().map(|image| image.from.gpu()).min()
    }

    pub fn is_empty(&self) -> bool {
        self.images.is_empty()
    }

    /// Adds what `-arch=value` asks for when there is no `-code`. For example, `sm_90a` implies `compute_90a` and
    /// `compute_90`.
    fn add_arch(&mut self, value: Bytes, origin: Origin) {
        let Some(image) = Image::parse(value) else {
            match Symbolic::parse(value) {
                Some(symbolic) => self.symbolic = Some((symbolic, origin)),
                None => self.rejected.push((value, origin)),
            }
            return;
        };
        if image.kind == Kind::Lto {
            self.lto = Lto::Arch;
        }
        self.images.push(Requested { image, origin, implied: false });
        let portable = if image.kind == Kind::Lto { Kind::Lto } else { Kind::Ptx };
        if image.kind == Kind::Sass {
            self.images.push(Requested { image: Image::new(portable, image.target), origin, implied: true });
        }
        if !image.target.is_plain() {
            self.images.push(Requested { image: Image::new(portable, image.target.gpu()), origin, implied: true });
        }
    }

    /// Adds an image for each of `codes`, compiled from `arch`. If nvcc would refuse one, the option's `value` is noted
    /// as rejected.
    fn add_codes<'a>(&mut self, arch: &[u8], codes: impl Iterator<Item = &'a [u8]>, value: Bytes, origin: Origin) {
        let from = Image::parse(arch).filter(|arch| arch.kind != Kind::Sass).map(|arch| arch.target);
        let mut accepted = true;
        for code in codes {
            let (Some(from), Some(code)) = (from, Image::parse(code)) else {
                accepted = false;
                continue;
            };
            accepted &= is_compatible(from, code);
            if let Some(image) = built_image(from, code) {
                self.images.push(Requested { image, origin, implied: false });
            }
        }
        if !accepted {
            self.rejected.push((value, origin));
        }
    }
}

/// Returns the `arch` and the `code` of a `-gencode` value. It must have one of each, and nothing else.
fn gencode_fields(value: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let items: Vec<_> = split_list(value, Brackets::Group).ok()?.iter().map(|item| without_quotes(item)).collect();
    if items.len() != 2 {
        return None;
    }
    let arch = items.iter().find_map(|item| item.strip_prefix(b"arch="))?;
    let code = items.iter().find_map(|item| item.strip_prefix(b"code="))?;
    Some((arch.into(), code.into()))
}

/// Returns true if nvcc accepts this `code=` with the virtual architecture `from`.
fn is_compatible(from: Target, code: Image) -> bool {
    match (code.kind, from.suffix) {
        (Kind::Ptx, _) | (_, Suffix::Specific) => from == code.target,
        (Kind::Lto, Suffix::Family) if code.target.is_plain() => false,
        _ => from.ptx_runs_on(code.target),
    }
}

/// Returns the image that nvcc builds. It takes the suffix of `arch=`, so `arch=compute_100f,code=sm_103` builds sm_103f.
fn built_image(from: Target, code: Image) -> Option<Image> {
    let target = code.target.with(code.target.suffix.max(from.suffix));
    let image = if code.kind == Kind::Ptx { Image::ptx(target) } else { Image { target, from, ..code } };
    if from.ptx_runs_on(target) { Some(image) } else { None }
}
