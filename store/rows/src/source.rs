//! Where machine code comes from.

use super::{FileId, LocationId, ModuleId, Text};
use crate::row;
use serde::{Deserialize, Serialize};

row! {
    /// An executable, a library, or a process's generated code.
    #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Module in "modules" {
        pub id: ModuleId,
        /// A file's path, or a name in brackets such as `[vdso]`.
        pub path: String,
        pub build_id: Option<String>,
        pub has_lines: bool,
    }

    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct SourceFile in "files" {
        pub id: FileId,
        /// As the debug info gives it, joined to the compilation directory and normalized.
        pub path: String,
        /// False for standard libraries, system headers and third-party packages.
        pub is_project: bool,
        /// The text at the time of recording, for project files that could be read.
        pub text: Option<String>,
    }

    /// One level of an inline chain.
    #[derive(Debug, Clone, PartialEq, Eq, Hash)]
    pub struct Frame {
        pub function: Option<Text>,
        pub file: Option<FileId>,
        pub line: Option<u32>,
        pub column: Option<u32> as ["col"],
    }

    /// A place in the source, shared by the instructions that were compiled from it.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct Location in "locations" {
        pub id: LocationId,
        pub module: ModuleId,
        /// The demangled machine-code function, into which the frames were inlined.
        pub function: Option<Text>,
        /// The file that defines that function, which tells static ones of one name apart.
        pub function_file: Option<FileId>,
        /// Innermost first; empty without debug info.
        pub frames: Vec<Frame> => not_stored,
    }
}
