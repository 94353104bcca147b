//! Builds the programs in `tests/programs` into a sandbox.

use crate::{Sandbox, program, run};
use std::path::Path;

impl Sandbox {
    /// Builds `source`, optimized and with debug info, by the usual compiler for its extension.
    /// `flags` come last and so win. Returns the binary's path; its name is the source's stem.
    #[track_caller]
    pub fn compile(&self, source: &str, flags: &[&str]) -> String {
        let path = Path::new(source);
        let compiler = match path.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "S") => "gcc",
            Some("cc" | "cpp") => "g++",
            Some("rs") => "rustc",
            Some("go") => "go",
            _ => panic!("no compiler is known for {source}"),
        };
        let stem = path.file_stem().expect("a name with an extension has a stem");
        self.compile_with(compiler, source, &stem.to_string_lossy(), flags)
    }

    /// Like [`Self::compile`], with the compiler and the output's name chosen.
    #[track_caller]
    pub fn compile_with(
        &self,
        compiler: &str,
        source: &str,
        output: &str,
        flags: &[&str],
    ) -> String {
        let (source, output) = (program(source), self.path(output));
        let mut command = self.command(compiler);
        match compiler {
            "go" => command
                .args(["build", "-o", &output])
                .args(flags)
                .arg(&source)
                .env("CGO_ENABLED", "0")
                // Go keeps its compiled standard library in the cache, and rebuilding it is slow.
                .env("GOCACHE", crate::memlens_binary().with_file_name("go-cache")),
            "rustc" => command
                .args(["--edition=2024", "-Copt-level=2", "-g", &source, "-o", &output])
                .args(flags),
            _ => command.args(["-O2", "-g", "-pthread", &source, "-o", &output]).args(flags),
        };
        run(&mut command).success();
        output
    }
}
