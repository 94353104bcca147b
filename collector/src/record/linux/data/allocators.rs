//! Knows allocators, and the functions that only allocate for others, by their symbols.

use memlens_tracer::Size::{Argument, GoArgument, Product};
use memlens_tracer::{Allocator, Style};

/// Of jemalloc, its Rust crate, tcmalloc, mimalloc, snmalloc, rpmalloc and TBB.
const PREFIXES: [&[u8]; 7] = [b"je_", b"_rjem_", b"tc_", b"mi_", b"sn_", b"rp", b"scalable_"];

/// What may follow the size of `operator new`. A pointer would make it a placement.
const NEW_TAILS: [&[u8]; 4] =
    [b"", b"RKSt9nothrow_t", b"St11align_val_t", b"St11align_val_tRKSt9nothrow_t"];

pub(super) fn allocator(symbol: &[u8]) -> Option<Allocator> {
    let returns = |size| Some(Allocator { size, style: Style::Returns });
    if let Some(tail) = symbol.strip_prefix(b"_Znwm").or_else(|| symbol.strip_prefix(b"_Znam")) {
        return returns(Argument(0)).filter(|_| NEW_TAILS.contains(&tail));
    }
    // Newer compilers mangle these.
    let is_rust =
        |name: &[u8]| symbol == name || symbol.starts_with(b"_R") && symbol.ends_with(name);
    if is_rust(b"__rust_alloc") || is_rust(b"__rust_alloc_zeroed") {
        return returns(Argument(0));
    }
    if is_rust(b"__rust_realloc") {
        return returns(Argument(3));
    }
    if symbol == b"runtime.mallocgc" {
        return returns(GoArgument(0));
    }
    // A large block often begins a collection, and `mallocgc` may then return on another thread.
    if symbol == b"runtime.(*mcache).allocLarge" {
        return Some(Allocator { size: GoArgument(1), style: Style::ReturnsSpan });
    }
    let prefixed = PREFIXES.iter().find_map(|prefix| symbol.strip_prefix(*prefix));
    match prefixed.unwrap_or(symbol) {
        b"malloc" | b"valloc" | b"pvalloc" | b"mallocx" => returns(Argument(0)),
        b"calloc" => returns(Product(0, 1)),
        b"realloc" | b"rallocx" | b"aligned_alloc" | b"memalign" => returns(Argument(1)),
        b"reallocarray" => returns(Product(1, 2)),
        b"posix_memalign" => Some(Allocator { size: Argument(2), style: Style::Stores }),
        b"mmap" | b"mmap64" => Some(Allocator { size: Argument(1), style: Style::Maps }),
        b"mremap" => Some(Allocator { size: Argument(2), style: Style::Remaps }),
        _ if prefixed.is_none() => None,
        b"new" | b"newarray" | b"new_nothrow" | b"newarray_nothrow" | b"new_aligned"
        | b"newarray_aligned" | b"zalloc" | b"malloc_small" | b"zalloc_small"
        | b"malloc_aligned" | b"zalloc_aligned" | b"aligned_malloc" => returns(Argument(0)),
        b"mallocn" | b"new_n" | b"calloc_aligned" => returns(Product(0, 1)),
        b"realloc_aligned"
        | b"rezalloc"
        | b"heap_malloc"
        | b"heap_zalloc"
        | b"heap_malloc_aligned" => returns(Argument(1)),
        b"heap_calloc" | b"reallocn" => returns(Product(1, 2)),
        b"heap_realloc" => returns(Argument(2)),
        _ => None,
    }
}

/// Whether a mangled symbol is of a standard library's containers, or named like a wrapper. This
/// only decides how far a stack is followed; the debug info decides which frame names an object.
pub(super) fn is_allocation_helper(symbol: &str) -> bool {
    const STARTS: [&str; 14] = [
        "_IO_",
        "_ZNSt",
        "_ZNKSt",
        "_ZSt",
        "_ZNSs",
        "_ZNSa",
        "_ZZNSt",
        "_ZN9__gnu_cxx",
        "_ZN3std",
        "_ZN4core",
        "_ZN9hashbrown",
        "_ZN4absl",
        "_ZN5boost",
        "_ZN5Eigen",
    ];
    /// The hash of a Rust symbol alone takes about this much, so a shorter symbol is of C.
    const RUST_HASH_BYTES: usize = 20;
    const RUST: [&str; 7] = [
        "$LT$core..",
        "$LT$std..",
        "$u20$core..iter",
        "$LT$hashbrown..",
        "_4core",
        "_3std",
        "_9hashbrown",
    ];
    STARTS.iter().any(|start| symbol.starts_with(start))
        || symbol.contains("alloc")
        || symbol.contains("Alloc")
        || symbol.len() > RUST_HASH_BYTES && RUST.iter().any(|part| symbol.contains(part))
}

/// The paths of other packages begin with a host's name, or at least mostly do.
pub(super) fn is_of_go_standard_library(symbol: &str) -> bool {
    let path = symbol.split(['(', '[']).next().unwrap_or_default();
    !path.starts_with("main.") && path.split_once('/').is_none_or(|(first, _)| !first.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocators_are_told_from_their_lookalikes() {
        let size = |symbol: &str| allocator(symbol.as_bytes()).map(|found| found.size);
        assert_eq!(size("_rjem_calloc"), Some(Product(0, 1)));
        assert_eq!(size("_ZnamSt11align_val_t"), Some(Argument(0)));
        assert_eq!(size("_RNvCs1Y7DaGC1cwg_7___rustc14___rust_realloc"), Some(Argument(3)));
        for symbol in ["_ZnwmPv", "new", "zalloc", "malloc_trim", "__rust_alloc_error_handler"] {
            assert_eq!(size(symbol), None, "{symbol}");
        }
    }
}
