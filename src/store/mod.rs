//! All that this program keeps on disk: the user's data directory, and the layout of a shim directory.
//!
//! Whatever is kept is guarded by [`LockFile`], appears through [`publish`], and is named by a [`CacheKey`].

mod cache;
mod data_directory;
mod error;
mod fetched;
mod key;
mod lease;
mod links;
mod lock;
mod prune;
mod publish;
mod runs;
pub mod shim_directory;
mod uncached;
mod writer;

pub use cache::CacheEntry;
pub use data_directory::{Area, DataDirectory};
pub use error::StoreError;
pub use fetched::{FetchLock, Fetched, NewPart, Part};
pub use key::CacheKey;
pub use lease::Lease;
pub use lock::{LockFile, LockState, Sharing};
pub use prune::Pruner;
pub use publish::{Content, publish};
pub use runs::RunFile;
pub use uncached::UncachedMark;
pub use writer::{Access, Writer};
