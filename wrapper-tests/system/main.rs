//! The slow tests, and those that need what `make test-all` adds: older toolkits, caches, Lmod, EasyBuild and wheels.

mod auto;
mod caches;
mod cmake_routes;
mod cuda_12;
mod data_directory;
mod distributed;
mod easybuild;
mod failing;
mod harmless;
mod host_compilers;
mod images;
mod large;
mod libraries;
mod linkers;
mod loading;
mod lockstep;
mod module_files;
mod old_sources;
mod other_tools;
mod packages;
mod recipes;
mod seeded;
#[path = "../support/mod.rs"]
mod support;
mod thrust;
mod upgrading;
mod vendor_wheels;
