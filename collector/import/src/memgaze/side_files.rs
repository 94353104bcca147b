//! Finds a trace's side files and its period, which the trace itself does not name.

use crate::Input;
use std::path::{Path, PathBuf};

const MAX_CONFIG_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub struct SideFiles {
    folder: Option<PathBuf>,
    /// The trace's name without its extensions.
    stem: String,
    /// The `memgaze.config` that `memgaze-run` leaves, if it is about this trace.
    config: String,
}

impl SideFiles {
    pub fn new(trace: &Input) -> Self {
        let Some(path) = trace.path().and_then(|path| std::path::absolute(path).ok()) else {
            return Self::default();
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = uncompressed(&name);
        let config =
            trace.beside("memgaze.config").and_then(|mut c| c.read_all(MAX_CONFIG_BYTES).ok());
        let mut side_files = Self {
            folder: path.parent().map(Path::to_owned),
            stem: name.rsplit_once('.').map_or(name, |(stem, _)| stem).into(),
            config: String::from_utf8_lossy(&config.unwrap_or_default()).into_owned(),
        };
        if side_files.setting("-t").is_some_and(|trace| !Path::new(trace).ends_with(name)) {
            side_files.config.clear();
        }
        side_files
    }

    fn setting(&self, option: &str) -> Option<&str> {
        self.config
            .lines()
            .find_map(|line| line.strip_prefix(option)?.strip_prefix(' '))
            .map(str::trim)
    }

    /// The file with the trace's name, else the one that the configuration names, else the only one
    /// whose name begins as the trace's does, as `app_PTW.hpcstruct` for `app.trace`.
    pub fn file(&self, extension: &str) -> Option<Input> {
        let folder = self.folder.as_ref()?;
        let ending = format!(".{extension}");
        let own =
            ["", ".gz", ".zst"].map(|suffix| folder.join(format!("{}{ending}{suffix}", self.stem)));
        let named = ["-l", "-h", "-c"].into_iter().filter_map(|option| self.setting(option));
        // The paths count from where `memgaze-run` was started, which is above its output.
        let named = named.filter(|path| path.ends_with(&ending)).flat_map(|path| {
            let name = Path::new(path).file_name().unwrap_or_default();
            [folder.join(name), folder.join("..").join(path)]
        });
        let alike = || {
            let is_alike = |name: &str| {
                let stem = uncompressed(name).strip_suffix(&ending)?;
                let rest = stem.strip_prefix(&self.stem)?;
                Some(
                    rest.starts_with(['_', '-', '.'])
                        && !folder.join(format!("{stem}.trace")).exists(),
                )
            };
            let entries = folder.read_dir().ok()?.flatten();
            let mut found =
                entries.filter(|e| is_alike(&e.file_name().to_string_lossy()) == Some(true));
            found.next().filter(|_| found.next().is_none()).map(|entry| entry.path())
        };
        let path = own.into_iter().chain(named).find(|path| path.is_file()).or_else(alike)?;
        Input::new(&path).ok().filter(|input| input.path().is_some())
    }

    /// The loads from one sample to the next; zero for a complete trace.
    pub fn period(&self) -> Option<u64> {
        if self.setting("-m") == Some("pt-time") {
            return None;
        }
        let folder = self.folder.as_ref()?.file_name().unwrap_or_default().to_string_lossy();
        let configured = self.setting("-p").and_then(|period| period.parse().ok());
        configured.or_else(|| period_in(&self.stem)).or_else(|| period_in(&folder))
    }
}

fn uncompressed(name: &str) -> &str {
    name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(name)
}

/// `100000` of `ubench-buf8k-p100000-part1`.
fn period_in(name: &str) -> Option<u64> {
    name.rsplit(['-', '_', '.']).find_map(|word| word.strip_prefix(['p', 'P'])?.parse().ok())
}
