//! Turns SVG into PNG, with fonts of its own so that every machine draws the same picture.

use anyhow::{Context, Result, bail};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::fontdb::{Database, Source};
use resvg::usvg::{Options, Tree};
use std::path::Path;
use std::sync::Arc;

/// Sharp on dense screens and in print.
const SCALE: f32 = 2.0;
/// A larger picture is scaled down to this, which takes 160 MB.
const MOST_PIXELS: f32 = 40e6;

/// The picture in the format that the file's name asks for. A name without an extension gets SVG.
pub fn encode(svg: String, path: &Path) -> Result<Vec<u8>> {
    match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" => rasterize(&svg),
        Some(extension) if extension != "svg" => bail!(
            "a picture is SVG or PNG, so name it {} or {}",
            path.with_extension("svg").display(),
            path.with_extension("png").display()
        ),
        _ => Ok(svg.into_bytes()),
    }
}

pub fn rasterize(svg: &str) -> Result<Vec<u8>> {
    let options = Options { fontdb: Arc::new(fonts()), ..Options::default() };
    let tree = Tree::from_str(svg, &options).context("cannot draw the picture")?;
    let size = tree.size();
    let scale = SCALE.min((MOST_PIXELS / (size.width() * size.height())).sqrt());
    let [width, height] = [size.width(), size.height()].map(|side| (side * scale).ceil() as u32);
    let mut pixels = Pixmap::new(width, height)
        .with_context(|| format!("cannot draw a picture of {width} by {height} pixels"))?;
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
    pixels.encode_png().context("cannot encode the picture")
}

fn fonts() -> Database {
    let mut fonts = Database::new();
    for face in [dejavu::sans::regular(), dejavu::sans::bold()] {
        fonts.load_font_source(Source::Binary(Arc::new(face)));
    }
    fonts.set_sans_serif_family("DejaVu Sans");
    // Any family that is missing falls back to this one.
    fonts.set_serif_family("DejaVu Sans");
    fonts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_drawn_whatever_font_it_asks_for() {
        let svg = "<svg xmlns='http://www.w3.org/2000/svg' width='30' height='20'>\
                   <text y='15' font-family='Verdana'>M</text></svg>";
        let pixels = Pixmap::decode_png(&rasterize(svg).unwrap()).unwrap();
        assert_eq!((pixels.width(), pixels.height()), (60, 40));
        assert!(pixels.pixels().iter().any(|pixel| pixel.is_opaque()));
    }
}
