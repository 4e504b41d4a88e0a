//! The targets that `-arch`, `-code` and `-gencode` ask for.

use std::fmt;

use super::tokens::{split_list, without_quotes};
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
    /// Brought along by `-arch`, as `-arch=sm_90a` brings PTX 90a and PTX 90.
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
    /// What the target options alone say of LTO.
    pub(super) lto: Lto,
}

/// The values of the three options, in the order met.
#[derive(Default)]
pub(super) struct TargetOptions {
    pub arch: Option<(Bytes, Origin)>,
    pub codes: Vec<(Bytes, Origin)>,
    pub gencodes: Vec<(Bytes, Origin)>,
}

impl Request {
    pub(super) fn new(options: &TargetOptions) -> Self {
        let mut request = Self { lists_codes: !options.gencodes.is_empty(), ..Self::default() };
        let mut codes_given = false;
        for &(value, origin) in &options.codes {
            let codes = split_list(value, false).unwrap_or_default();
            codes_given |= !codes.is_empty();
            let arch = options.arch.map_or(&[][..], |(arch, _)| arch);
            request.add_codes(arch, codes.iter().map(Vec::as_slice), value, origin);
        }
        request.lists_codes |= codes_given;
        if let (Some((value, origin)), false) = (options.arch, codes_given) {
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

    /// The images that the call spells out.
    pub fn named(&self) -> impl Iterator<Item = Image> {
        self.images.iter().filter(|requested| !requested.implied).map(|requested| requested.image)
    }

    /// Every image that nvcc would build.
    pub fn all(&self) -> impl Iterator<Item = Image> {
        self.images.iter().map(|requested| requested.image)
    }

    /// The lowest virtual architecture that the call names.
    pub fn floor(&self) -> Option<Target> {
        self.named().map(|image| image.from.gpu()).min()
    }

    pub fn is_empty(&self) -> bool {
        self.images.is_empty()
    }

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
        let own = (image.kind == Kind::Sass).then_some(image.target);
        let plain = (!image.target.is_plain()).then_some(image.target.gpu());
        self.images.extend(own.into_iter().chain(plain).map(|target| Requested {
            image: Image::new(portable, target),
            origin,
            implied: true,
        }));
    }

    fn add_codes<'a>(&mut self, arch: &[u8], codes: impl Iterator<Item = &'a [u8]>, value: Bytes, origin: Origin) {
        let from = Image::parse(arch).filter(|arch| arch.kind != Kind::Sass).map(|arch| arch.target);
        let mut accepted = true;
        for code in codes {
            let pair = from.zip(Image::parse(code));
            accepted &= pair.is_some_and(|(from, code)| is_compatible(from, code));
            self.images.extend(pair.and_then(|(from, code)| built_image(from, code)).map(|image| Requested {
                image,
                origin,
                implied: false,
            }));
        }
        if !accepted {
            self.rejected.push((value, origin));
        }
    }
}

/// The `arch` and `code` of a `-gencode` value, which must have one of each.
fn gencode_fields(value: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let items: Vec<_> = split_list(value, true).ok()?.iter().map(|item| without_quotes(item)).collect();
    let field = |name: &[u8]| items.iter().find_map(|item| item.strip_prefix(name)).map(<[u8]>::to_vec);
    field(b"arch=").zip(field(b"code=")).filter(|_| items.len() == 2)
}

fn is_compatible(from: Target, code: Image) -> bool {
    match (code.kind, from.suffix) {
        (Kind::Ptx, _) | (_, Suffix::Specific) => from == code.target,
        (Kind::Lto, Suffix::Family) if code.target.is_plain() => false,
        _ => from.ptx_runs_on(code.target),
    }
}

/// A suffix on `arch=` reaches the image: `arch=compute_100f,code=sm_103` builds sm_103f.
fn built_image(from: Target, code: Image) -> Option<Image> {
    let target = code.target.with(code.target.suffix.max(from.suffix));
    let image = if code.kind == Kind::Ptx { Image::ptx(target) } else { Image { target, from, ..code } };
    from.ptx_runs_on(target).then_some(image)
}
