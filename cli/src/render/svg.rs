//! What all pictures share: safe text, the document round them, and the file that they go to.

use super::{png, text};
use anyhow::{Result, bail};
use std::path::Path;

/// For the content of an element, or a quoted attribute.
pub fn escaped(text: &str) -> String {
    let text = text::printable(text).replace('&', "&amp;").replace('"', "&quot;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], "?")
}

/// On white, so that it can be read on a dark page too.
pub fn document(width: f64, height: f64, body: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"sans-serif\" font-size=\"11\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

/// The picture in the format that the file's name asks for. A name without an extension gets SVG.
pub fn encode(svg: String, path: &Path) -> Result<Vec<u8>> {
    match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" => png::rasterize(&svg),
        Some(extension) if extension != "svg" => bail!(
            "a picture is SVG or PNG, so name it {} or {}",
            path.with_extension("svg").display(),
            path.with_extension("png").display()
        ),
        _ => Ok(svg.into_bytes()),
    }
}
