/// What the code of one kernel in one image does, as far as that shows without running it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Works,
    /// Returns at once.
    Returns,
    /// Traps or fails an assertion, whatever its arguments.
    Traps,
    /// Prints, and writes nothing. So does hello world.
    Prints,
    /// Has no parameters, and returns at once or traps. So does the kernel that CUB adds to every file.
    Idles,
    Unknown,
}

impl Body {
    pub(super) fn without_parameters(self) -> Self {
        if matches!(self, Self::Returns | Self::Traps) { Self::Idles } else { self }
    }
}
