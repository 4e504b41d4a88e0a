/// How a call asks for link-time optimisation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lto {
    #[default]
    None,
    /// `code=lto_NN`, which nvcc takes only for relocatable code.
    Code,
    /// `-arch=lto_NN`, which needs no `-rdc`.
    Arch,
    /// `-dlto`, which nvcc refuses beside `-gencode`. In a compile, `-rdc=true` with `code=lto_NN` means the same.
    Dlto,
    /// `-dlto` beside an option such as `-G` or `-dw`. nvcc then refuses `code=lto_NN`, so `-dlto` must stay.
    DltoOnly,
}

impl Lto {
    pub fn is_dlto(self) -> bool {
        matches!(self, Self::Dlto | Self::DltoOnly)
    }
}
