//! Builds small programs with real toolchains, and checks their symbols against LLVM and binutils.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod damaged;
mod languages;
mod names;
mod shipping;
mod sources;
mod workshop;
