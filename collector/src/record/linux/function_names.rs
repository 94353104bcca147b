//! Refuses a `--function` that the command cannot have, before the command runs.

use crate::probes::survey::{Candidate, survey};
use crate::{RecordError, Target};
use memlens_symbols::section_table::SectionTable;
use memlens_symbols::{CodeTables, code_named};

/// With these a program runs code that cannot be known beforehand.
const LOADERS: [&str; 17] = [
    "dlopen",
    "dlmopen",
    "execl",
    "execle",
    "execlp",
    "execv",
    "execve",
    "execveat",
    "execvp",
    "execvpe",
    "fexecve",
    "posix_spawn",
    "posix_spawnp",
    "popen",
    "system",
    "syscall.runtime_BeforeFork",
    "syscall.Exec",
];
/// These define or use some of those, but load no code of the user's unasked.
const RUNTIMES: [&str; 6] = ["libc.so", "libc-", "libdl", "libgomp", "libomp", "ld-"];

/// Of an entry of `.dynsym`, which begins with the place of its name.
const SYMBOL_BYTES: usize = 24;

pub fn check(target: &Target, names: &[String]) -> Result<(), RecordError> {
    let (Target::Command(command), false) = (target, names.is_empty()) else { return Ok(()) };
    let files = survey(command, true);
    if files.is_empty()
        || files.iter().any(may_run_other_code)
        || std::env::var_os("LD_PRELOAD").is_some()
    {
        return Ok(());
    }
    let mut missing = names.to_vec();
    for Candidate { file, .. } in &files {
        let found = code_named(file, &missing);
        let mut numbers = 0..;
        missing
            .retain(|_| numbers.next().is_some_and(|number| found.iter().all(|it| it.0 != number)));
        if missing.is_empty() {
            return Ok(());
        }
    }
    Err(RecordError::NoFunction {
        name: missing.remove(0),
        program: command[0].display().to_string(),
    })
}

fn may_run_other_code(candidate: &Candidate) -> bool {
    let name = candidate.path.file_name().unwrap_or_default().to_string_lossy();
    if RUNTIMES.iter().any(|runtime| name.starts_with(runtime)) {
        return false;
    }
    let Ok(elf) = SectionTable::read(&candidate.file) else { return true };
    let is_loader = |symbol: &[u8]| LOADERS.iter().any(|loader| loader.as_bytes() == symbol);
    // A linker may keep a name as the end of a longer one, so the symbols must say which they are.
    let (strings, symbols) = (elf.contents(".dynstr"), elf.contents(".dynsym"));
    let name = |symbol: &[u8]| {
        let start = u32::from_le_bytes(*symbol.first_chunk()?) as usize;
        strings.get(start..)?.split(|&byte| byte == 0).next()
    };
    let mut has_loader = symbols.chunks_exact(SYMBOL_BYTES).filter_map(name).any(is_loader);
    CodeTables::of_file(&candidate.file).each_function(|symbol, _| has_loader |= is_loader(symbol));
    has_loader || candidate.lacks_library
}
