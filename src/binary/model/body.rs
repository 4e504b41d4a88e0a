/// What the code of one kernel in one image does, as far as that shows without running it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Works,
    /// The kernel returns at once.
    Returns,
    /// The kernel traps or fails an assertion, whatever its arguments.
    Traps,
    /// The kernel prints, and writes nothing. That may be a stub's error message, or a hello world.
    Prints,
    /// The kernel has no parameters, and returns at once or traps. CUB adds such a kernel to every file.
    Idles,
    Unknown,
}

impl Body {
    pub fn without_parameters(self) -> Self {
        if matches!(self, Self::Returns | Self::Traps) { Self::Idles } else { self }
    }
}
