//! A directory in which to build programs, and two readings of each: ours and LLVM's.

use memlens_rows::{Location, ModuleAddress, ModuleId, SourceFile, Stat, StatCount};
use memlens_symbols::{Contents, ModuleImage, ModuleSymbols, SourceMap};
use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

/// The file name, line and column of each frame, innermost first; 0 where unknown.
pub type Chain = Vec<(String, u32, u32)>;

pub struct Workshop {
    pub path: PathBuf,
    _directory: tempfile::TempDir,
}

impl Workshop {
    /// `None`, after saying so, if one of the tools is not installed.
    pub fn with(tools: &[&str]) -> Option<Self> {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        for tool in ["objdump", "llvm-symbolizer"].iter().chain(tools) {
            if !std::env::split_paths(&search_path).any(|path| path.join(tool).is_file()) {
                return skip(&format!("{tool} is not installed"));
            }
        }
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().canonicalize().unwrap().join("build");
        fs::create_dir(&path).unwrap();
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/symbols/programs");
        for entry in fs::read_dir(programs).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), path.join(entry.file_name())).unwrap();
        }
        Some(Self { path, _directory: directory })
    }

    pub fn run(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.path).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn load(&self, binary: &str) -> ModuleSymbols {
        let path = self.path.join(binary);
        let contents = Contents::File(File::open(&path).unwrap());
        ModuleSymbols::load(ModuleImage { path: path.display().to_string(), root: None, contents })
    }

    pub fn read(&self, binary: &str, addresses: &[u64]) -> Reading {
        Reading::of(&self.load(binary), addresses)
    }

    /// The address and text of each instruction but padding, in the symbols whose demangled names
    /// contain `function`.
    pub fn instructions(&self, binary: &str, function: &str) -> Vec<(u64, String)> {
        let listing = self.run(&format!("objdump -dC --no-show-raw-insn {binary}"));
        let is_wanted = |block: &&str| {
            block.lines().next().is_some_and(|head| head.ends_with(">:") && head.contains(function))
        };
        let parse = |line: &str| {
            let (address, text) = line.trim().split_once(":\t")?;
            let is_padding = ["nop", "int3", "xchg   %ax,%ax"].iter().any(|pad| text.contains(pad));
            (!is_padding).then_some((u64::from_str_radix(address, 16).ok()?, text.to_owned()))
        };
        let blocks = listing.split("\n\n").filter(is_wanted);
        let instructions: Vec<_> = blocks.flat_map(str::lines).filter_map(parse).collect();
        assert!(!instructions.is_empty(), "{binary} has no function {function}");
        instructions
    }

    pub fn addresses(&self, binary: &str, function: &str) -> Vec<u64> {
        self.instructions(binary, function).into_iter().map(|(address, _)| address).collect()
    }

    /// What `llvm-symbolizer` says about each address: function names and positions.
    pub fn llvm(&self, binary: &str, addresses: &[u64]) -> Vec<(Vec<String>, Chain)> {
        let input: String = addresses.iter().map(|address| format!("{address:#x}\n")).collect();
        fs::write(self.path.join("addresses"), input).unwrap();
        let output = self.run(&format!("llvm-symbolizer --basenames --obj={binary} < addresses"));
        let position = |line: &str| {
            let [column, line, file] = line.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
                panic!("not a position: {line}")
            };
            (file.to_owned(), line.parse().unwrap(), column.parse().unwrap())
        };
        let answer = |block: &str| {
            let names = block.lines().step_by(2).map(str::to_owned).collect();
            (names, block.lines().skip(1).step_by(2).map(position).collect())
        };
        let answers: Vec<_> = output.trim_end().split("\n\n").map(answer).collect();
        assert_eq!(answers.len(), addresses.len());
        answers
    }

    /// Every line that LLVM finds in `reference`, we find in `binary`, which has the same code.
    pub fn assert_agrees(&self, binary: &str, reference: &str, function: &str) -> Reading {
        let addresses = self.addresses(reference, function);
        let reading = self.read(binary, &addresses);
        let mut inlined = 0;
        for (index, (_, expected)) in self.llvm(reference, &addresses).iter().enumerate() {
            if expected[0].1 != 0 {
                let known = |frame: &(String, u32, u32)| match frame.1 {
                    0 => Default::default(),
                    _ => frame.clone(),
                };
                let expected: Chain = expected.iter().map(known).collect();
                assert_eq!(reading.chain(index), expected, "{binary} at {:#x}", addresses[index]);
                inlined += usize::from(expected.len() > 1);
            }
        }
        assert!(inlined > 0, "{reference} has no inlined code to compare");
        assert_eq!(reading.stat(Stat::DebugInfoProblems), 0, "{:?}", self.load(binary).problems());
        assert_eq!(reading.stat(Stat::InstructionsWithIncompleteDebugInfo), 0, "{binary}");
        reading
    }

    /// The number of the line that is marked `/* call */`.
    pub fn call_line(&self, source: &str) -> u32 {
        let text = fs::read_to_string(self.path.join(source)).unwrap();
        text.lines().position(|line| line.contains("/* call */")).unwrap() as u32 + 1
    }
}

pub fn skip<T>(reason: &str) -> Option<T> {
    assert!(std::env::var_os("MEMLENS_NO_SKIP").is_none_or(|value| value != "1"), "{reason}");
    // Unlike `eprintln!`, the handle is not captured by the test runner.
    std::io::stderr().write_all(format!("SKIPPED: {reason}\n").as_bytes()).unwrap();
    None
}

pub struct Reading {
    pub files: Vec<SourceFile>,
    /// One for each address.
    pub locations: Vec<Location>,
    stats: Vec<StatCount>,
}

impl Reading {
    pub fn of(symbols: &ModuleSymbols, addresses: &[u64]) -> Self {
        let mut map = SourceMap::default();
        let ids: Vec<_> = addresses
            .iter()
            .map(|&ip| map.locate(ModuleId(0), symbols, ModuleAddress(ip)))
            .collect();
        let (files, locations, stats) = map.finish();
        Self {
            files,
            locations: ids.iter().map(|id| locations[id.index()].clone()).collect(),
            stats,
        }
    }

    pub fn chain(&self, index: usize) -> Chain {
        let frames = self.locations[index].frames.iter();
        frames
            .map(|frame| {
                let path = frame.file.map_or("", |file| &self.files[file.index()].path);
                let name = path.rsplit('/').next().unwrap().to_owned();
                (name, frame.line.unwrap_or(0), frame.column.unwrap_or(0))
            })
            .collect()
    }

    /// The distinct names of the machine-code functions, `?` for none.
    pub fn functions(&self) -> Vec<&str> {
        let names = self.locations.iter().map(|at| at.function.as_deref().unwrap_or("?"));
        let mut names: Vec<_> = names.collect();
        names.dedup();
        names
    }

    pub fn has_chain(&self, functions: &[&str]) -> bool {
        self.locations.iter().any(|location| {
            let names = location.frames.iter().map(|frame| frame.function.as_deref());
            names.eq(functions.iter().copied().map(Some))
        })
    }

    /// Whether code inlined from a library has this line as its innermost one in the project.
    pub fn charges_library_code_to(&self, line: u32) -> bool {
        self.locations.iter().any(|location| {
            let own = location.frames.iter().position(|frame| {
                frame.file.is_some_and(|file| self.files[file.index()].is_project)
            });
            own.is_some_and(|own| own > 0 && location.frames[own].line == Some(line))
        })
    }

    pub fn project_files(&self) -> Vec<&str> {
        let own = self.files.iter().filter(|file| file.is_project);
        let mut names: Vec<_> = own.map(|file| file.path.rsplit('/').next().unwrap()).collect();
        names.sort_unstable();
        names
    }

    pub fn file(&self, name: &str) -> &SourceFile {
        self.files.iter().find(|file| file.path.ends_with(name)).unwrap()
    }

    pub fn stat(&self, name: Stat) -> u64 {
        self.stats.iter().find(|stat| stat.name == name).map_or(0, |stat| stat.value)
    }
}
