//! Guesses, before a command starts, which files it will run. Probes must be in place by then, and
//! markers are looked for only in the output of a program that has them.

use memlens_os::{launch::find_program, perf::Fields};
use memlens_symbols::section_table::SectionTable;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 128;
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// Of one script or argument. Each costs a few `stat` calls.
const MAX_PATHS_TRIED: usize = 4096;
/// Some file systems call every file executable, so a longer one must also lack an ending.
const MAX_PROGRAM_WITH_ENDING_BYTES: u64 = 64 << 20;
const SEARCH_BYTES: usize = 128 << 10;
const SCRIPT_ENDINGS: [&str; 7] = ["py", "sh", "js", "mjs", "rb", "pl", "lua"];
const INTERPRETERS: [&str; 7] = ["sh", "bash", "dash", "python", "perl", "ruby", "node"];
const SYSTEM_LIBRARIES: [&str; 5] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];

/// What a program or script holds that prints llm_rs2's markers. It may put an event's line
/// together from the first two.
const WORDS: [&str; 4] = ["[Profile]", "Event:", "TTFT:", "Avg TBT:"];

/// Which of [`WORDS`] some text has.
#[derive(Debug, Clone, Copy, Default)]
pub struct WordsSeen([bool; WORDS.len()]);

impl WordsSeen {
    pub fn search(mut self, bytes: &[u8]) -> Self {
        for (is_seen, word) in self.0.iter_mut().zip(WORDS) {
            *is_seen = *is_seen || memchr::memmem::find(bytes, word.as_bytes()).is_some();
        }
        self
    }

    /// Only events must be read as soon as they are printed. Results may come late.
    pub fn name_events(self) -> bool {
        self.0[0] && self.0[1]
    }

    pub fn name_markers(self) -> bool {
        self.name_events() || self.0[2] || self.0[3]
    }
}

pub struct Candidate {
    pub path: PathBuf,
    pub file: File,
    /// The command itself or a library of it, as opposed to what a wrapper may start.
    pub is_direct: bool,
    /// It needs a library that was not found.
    pub lacks_library: bool,
    pub has_markers: bool,
    /// It has events to print, and holds them back unless its output is a terminal.
    pub needs_terminal: bool,
}

/// The command, the programs and scripts that its arguments and those scripts name, and their
/// libraries. Data files are left untouched, since reading them would warm the page cache.
pub fn survey(command: &[OsString], with_system_libraries: bool) -> Vec<Candidate> {
    let Some((program, arguments)) = command.split_first() else { return Vec::new() };
    let mut queue: Vec<_> = find_program(program).map(|path| (path, true)).into_iter().collect();
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    if INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) {
        let script = arguments.iter().find(|word| !word.as_encoded_bytes().starts_with(b"-"));
        queue.extend(
            script.map(PathBuf::from).filter(|path| path.is_file()).map(|path| (path, false)),
        );
    }
    for argument in arguments {
        let whole = Some(PathBuf::from(argument)).filter(|path| is_program(path));
        let named = whole.into_iter().chain(named_in(&argument.to_string_lossy(), Path::new(".")));
        queue.extend(named.map(|path| (path, false)));
    }
    let (mut seen, mut found, mut next) = (Vec::new(), Vec::new(), 0);
    while let Some((path, is_direct)) = queue.get(next).cloned().filter(|_| seen.len() < MAX_FILES)
    {
        next += 1;
        let Some(path) = path.canonicalize().ok().filter(|path| !seen.contains(path)) else {
            continue;
        };
        seen.push(path.clone());
        let Ok(file) = File::open(&path) else { continue };
        let directory = path.parent().unwrap_or(Path::new("/"));
        let mut lacks_library = false;
        let (words, needs_terminal) = match SectionTable::read(&file) {
            Ok(elf) => {
                let needed = libraries(&elf, directory, with_system_libraries);
                lacks_library = needed.contains(&None);
                queue.extend(needed.into_iter().flatten().map(|library| (library, is_direct)));
                let words = elf.reader(".rodata").map(words_in).unwrap_or_default();
                (words, words.name_events() && !writes_lines_at_once(&elf))
            }
            Err(_) => {
                let is_short = file.metadata().is_ok_and(|file| file.len() <= MAX_SCRIPT_BYTES);
                let Some(Ok(text)) = is_short.then(|| std::fs::read(&path)) else { continue };
                let named = named_in(&String::from_utf8_lossy(&text), directory);
                queue.extend(named.into_iter().map(|path| (path, false)));
                let words = WordsSeen::default().search(&text);
                (words, words.name_events())
            }
        };
        let has_markers = words.name_markers();
        found.push(Candidate { path, file, is_direct, lacks_library, has_markers, needs_terminal });
    }
    found
}

/// A program's constants can take hundreds of megabytes, so they are searched piece by piece.
fn words_in(mut constants: impl Read) -> WordsSeen {
    let longest = WORDS.iter().map(|word| word.len()).max().unwrap_or(0);
    let (mut words, mut buffer, mut kept) = (WordsSeen::default(), vec![0; SEARCH_BYTES], 0);
    while let Ok(length @ 1..) = constants.read(&mut buffer[kept..]) {
        let end = kept + length;
        words = words.search(&buffer[..end]);
        kept = end.min(longest);
        buffer.copy_within(end - kept..end, 0);
    }
    words
}

/// Rust and Go do so wherever their output goes, unless C code in them prints.
fn writes_lines_at_once(elf: &SectionTable<'_>) -> bool {
    let holds = |name, text: &[u8]| memchr::memmem::find(&elf.contents(name), text).is_some();
    let printers: [&[u8]; 4] = [b"\0printf\0", b"\0__printf_chk\0", b"\0puts\0", b"St4cout"];
    (holds(".comment", b"rustc") || elf.has(".go.buildinfo"))
        && !printers.iter().any(|name| holds(".dynstr", name))
}

fn is_program(path: &Path) -> bool {
    let ending = path.extension().and_then(OsStr::to_str);
    let is_script = ending.is_some_and(|ending| SCRIPT_ENDINGS.contains(&ending));
    let runs = |file: &std::fs::Metadata| {
        let may_be_program = ending.is_none() || file.len() < MAX_PROGRAM_WITH_ENDING_BYTES;
        file.permissions().mode() & 0o111 != 0 && may_be_program
    };
    path.metadata().is_ok_and(|file| file.is_file() && (is_script || runs(&file)))
}

/// The programs whose paths occur in some shell code. One may follow a variable, as in `$DIR/app`.
fn named_in(text: &str, directory: &Path) -> Vec<PathBuf> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`;&|<>(){}=,[]".contains(c));
    let paths =
        words.filter(|word| word.contains(['/', '.'])).take(MAX_PATHS_TRIED).flat_map(|word| {
            let tail = word.split_once('/').map_or(word, |(_, tail)| tail);
            [word.into(), directory.join(word), directory.join(tail), tail.into()]
                .into_iter()
                .find(|path| is_program(path))
        });
    paths.collect()
}

/// `None` for each that is not found.
fn libraries(elf: &SectionTable<'_>, origin: &Path, with_system: bool) -> Vec<Option<PathBuf>> {
    const NEEDED: u64 = 1;
    const SEARCH_PATHS: [u64; 2] = [15, 29];
    let (names, dynamic) = (elf.contents(".dynstr"), elf.contents(".dynamic"));
    let strings = |tags: &[u64]| -> Vec<String> {
        let string = |entry: &[u8]| {
            let [tag, offset] = [0, 1].map(|index| Fields(entry).word_at(index));
            let name = names.get(offset? as usize..)?;
            tags.contains(&tag?).then(|| Fields(name).text())
        };
        dynamic.chunks(16).filter_map(string).collect()
    };
    let (origin, chosen) =
        (origin.to_string_lossy(), std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
    let list = [vec![chosen], strings(&SEARCH_PATHS)].concat().join(":");
    let list = list.replace("${ORIGIN}", "$ORIGIN");
    let listed = list.split(':').filter(|path| !path.is_empty());
    let all = listed.chain(SYSTEM_LIBRARIES.into_iter().filter(|_| with_system));
    let directories: Vec<PathBuf> =
        all.map(|path| path.replace("$ORIGIN", &origin).into()).collect();
    let find = |name: String| {
        let by_path = name.contains('/').then(|| PathBuf::from(&name));
        let searched = directories.iter().map(|path| path.join(&name));
        by_path.into_iter().chain(searched).find(|path| path.is_file())
    };
    strings(&[NEEDED]).into_iter().map(find).collect()
}
