//! The document round the parts, with its styles, scripts and content security policy.

use base64::prelude::{BASE64_STANDARD, Engine};
use memlens_report::text::escaped;
use sha2::{Digest, Sha256};

const STYLE: &str = concat!(
    include_str!("assets/page.css"),
    include_str!("assets/tables.css"),
    include_str!("assets/source.css"),
    include_str!("assets/pictures.css")
);
/// An inline module cannot import, so the files of the timeline are joined into one.
const SCRIPTS: [&str; 3] = [
    include_str!("assets/tables.js"),
    include_str!("assets/flame.js"),
    concat!(
        include_str!("assets/timeline-data.js"),
        include_str!("assets/timeline-paint.js"),
        include_str!("assets/timeline.js")
    ),
];

pub struct Page {
    title: String,
    links: String,
    sections: String,
}

impl Page {
    pub fn new(title: String) -> Self {
        Self { title: escaped(&title), links: String::new(), sections: String::new() }
    }

    /// An empty part is left out.
    pub fn add(&mut self, id: &str, title: &str, html: String) {
        if !html.is_empty() {
            self.links += &format!("<a href=\"#{id}\">{title}</a>\n");
            self.sections +=
                &format!("<section id=\"{id}\">\n<h2>{title}</h2>\n{html}</section>\n");
        }
    }

    pub fn bytes(&self) -> usize {
        self.sections.len()
    }

    pub fn finish(self) -> String {
        let Self { title, links, sections } = self;
        // A checkout may have turned the line ends, and browsers turn them back before they hash.
        let [style, scripts @ ..] =
            [STYLE, SCRIPTS[0], SCRIPTS[1], SCRIPTS[2]].map(|text| text.replace('\r', ""));
        let hash =
            |text: &String| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)));
        let (style_hash, script_hashes) = (hash(&style), scripts.each_ref().map(hash).join(" "));
        let scripts =
            scripts.map(|text| format!("<script type=\"module\">{text}</script>\n")).concat();
        let version = env!("CARGO_PKG_VERSION");
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; \
             style-src {style_hash}; script-src {script_hashes}; base-uri 'none'; form-action 'none'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta name=\"color-scheme\" content=\"light dark\">\n\
             <link rel=\"icon\" href=\"data:,\">\n<title>{title} · memlens</title>\n<style>{style}</style>\n\
             </head>\n<body>\n<nav><b>memlens</b>\n{links}</nav>\n<main>\n<h1>{title}</h1>\n{sections}\
             <footer>Written by memlens {version}.</footer>\n</main>\n{scripts}</body>\n</html>\n"
        )
    }
}
