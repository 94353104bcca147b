//! Turns symbols into the names that people write.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use std::fmt::{self, Write};

/// Back-references let a short symbol stand for an exponentially long name.
const MAX_NAME_BYTES: usize = 4096;
/// The crate's default is too low for ordinary uses of the standard containers.
const MAX_DEPTH: u32 = 192;

/// What compilers append to the copies and pieces that they make of a function.
const CLONE_MARKS: &[&str] = &[
    "cold",
    "part",
    "isra",
    "constprop",
    "lto_priv",
    "localalias",
    "llvm",
    "__uniq",
    "specialized",
];

/// The name without hash, return type, symbol version or clone suffix, so that all pieces of a
/// function share it. C++ keeps its parameters, which tell overloads apart.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_suffixes(symbol);
    if !is_mangled(symbol) {
        return symbol.to_owned();
    }
    let options = DemangleOptions::new().no_return_type().recursion_limit(MAX_DEPTH);
    rust(symbol)
        .or_else(|| cpp(symbol, &options))
        .or_else(|| cpp(symbol, &options.no_params()))
        .unwrap_or_else(|| symbol.to_owned())
}

pub fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}

pub(super) fn without_suffixes(symbol: &str) -> &str {
    let mut symbol = symbol.split_once('@').map_or(symbol, |(name, _version)| name);
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    loop {
        let unnumbered = match symbol.rsplit_once('.') {
            Some((rest, number)) if is_number(number) => rest,
            _ => symbol,
        };
        match unnumbered.rsplit_once('.') {
            Some((rest, mark)) if !rest.is_empty() && CLONE_MARKS.contains(&mark) => symbol = rest,
            _ => return symbol,
        }
    }
}

fn rust(symbol: &str) -> Option<String> {
    let mut name = BoundedName::default();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(name.0)
}

fn cpp(symbol: &str, options: &DemangleOptions) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(MAX_DEPTH);
    let mut name = BoundedName::default();
    Symbol::new_with_options(symbol, &parsing)
        .ok()?
        .structured_demangle(&mut name, options)
        .ok()?;
    Some(name.0)
}

#[derive(Default)]
struct BoundedName(String);

impl Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_share_the_name_of_their_function() {
        for (symbol, expected) in [
            ("walk.constprop.0.isra.0.cold", "walk"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("main._omp_fn.0", "main._omp_fn.0"),
            ("_ZN5space3fooEibc.part.3", "space::foo(int, bool, char)"),
            ("_ZN3app4walk17h0123456789abcdefE.llvm.42", "app::walk"),
            ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(demangle(symbol), expected);
        }
    }
}
