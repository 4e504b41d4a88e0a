//! What an opened image defines.

use std::sync::Arc;

use cpp_demangle::{DemangleOptions, Symbol};

use crate::binary::Body;
use crate::text::shown;

/// The names of cudadevrt's kernels and of its module all hold this.
pub const RUNTIME_MARK: &str = "cuda_device_runtime_cu";

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The mangled name.
    pub name: Arc<str>,
    pub body: Body,
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    /// These are sorted by name, and do not include cudadevrt's.
    pub kernels: Vec<Kernel>,
    pub has_functions: bool,
    /// The image was built with `-G`, which hides what each kernel does.
    pub is_debug: bool,
    pub has_variables: bool,
    pub has_runtime_kernels: bool,
}

impl Code {
    /// Adds a kernel. One of the CUDA device runtime's own is only noted.
    pub fn add_kernel(&mut self, name: &[u8], body: Body) {
        match String::from_utf8_lossy(name) {
            name if name.contains(RUNTIME_MARK) => self.has_runtime_kernels = true,
            name => self.kernels.push(Kernel { name: name.into(), body }),
        }
    }

    pub fn sort(&mut self) {
        self.kernels.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        self.kernels.dedup_by(|one, other| one.name == other.name);
    }

    pub fn body_of(&self, name: &str) -> Option<Body> {
        let index = self.kernels.binary_search_by(|kernel| (*kernel.name).cmp(name)).ok()?;
        Some(self.kernels[index].body)
    }

    /// Returns true if a kernel works, or if there are kernels and nothing is known of any.
    pub fn may_work(&self) -> bool {
        self.kernels.iter().any(|kernel| kernel.body == Body::Works)
            || (!self.kernels.is_empty() && self.kernels.iter().all(|kernel| kernel.body == Body::Unknown))
    }
}

/// Returns true if a mangled name belongs to Thrust, CUB or a standard library. Each file has its own copy of those.
pub fn is_library_symbol(name: &str) -> bool {
    // `namespace cuda` is also a common name in projects, so only the parts that NVIDIA's library uses count.
    const NAMESPACES: [&str; 6] = ["6thrust", "3cub", "4cuda3std", "4cuda3__", "4cuda3ptx", "9__gnu_cxx"];
    let Some(mangled) = without_prefix(name).strip_prefix("_Z") else { return false };
    // Capitals say what kind of name it is. `St` and `Sa` stand for `std::` and `std::allocator`.
    let (kind, qualified) = mangled.split_at(mangled.bytes().take_while(u8::is_ascii_uppercase).count());
    let is_std = kind.ends_with('S') && qualified.starts_with(['t', 'a']);
    is_std || NAMESPACES.iter().any(|namespace| qualified.starts_with(namespace))
}

/// Removes the prefix that a static kernel has in relocatable code. It differs with each compile.
fn without_prefix(name: &str) -> &str {
    name.strip_prefix("__nv_static_").and_then(|rest| Some(&rest[rest.find("__Z")? + 1..])).unwrap_or(name)
}

pub fn demangled(name: &str) -> String {
    Symbol::new(without_prefix(name))
        .ok()
        .and_then(|symbol| symbol.demangle().ok())
        .unwrap_or_else(|| shown(name.as_bytes()))
}

/// Returns the name that overloads and template instances share: `ns::gemm` for `void ns::gemm<float>(float*)`.
pub fn template_name(name: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let plain = Symbol::new(without_prefix(name)).ok().and_then(|symbol| symbol.demangle_with_options(&options).ok());
    plain.as_deref().unwrap_or(name).split('<').next().unwrap_or_default().into()
}

/// Returns the template name without its namespace: `gemm`.
pub fn unqualified_name(name: &str) -> String {
    template_name(name).rsplit("::").next().unwrap_or_default().into()
}
