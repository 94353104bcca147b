//! Builds `programs/tracy/client.cpp` against the real Tracy client, from the crate that ships it.

use crate::{Sandbox, memlens_binary, run, skip};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Command;

/// Releases of `tracy-client-sys`: Tracy 0.10 and 0.15.
pub const OLDEST_TRACY: &str = "0.22.2";
pub const NEWEST_TRACY: &str = "0.31.0";

/// The client must stay on loopback, and must not announce itself.
const DEFINES: [&str; 8] = [
    "-DTRACY_ENABLE",
    "-DTRACY_ONLY_LOCALHOST",
    "-DTRACY_NO_BROADCAST",
    "-DTRACY_NO_SYSTEM_TRACING",
    "-DTRACY_NO_CALLSTACK",
    "-DTRACY_NO_CRASH_HANDLER",
    "-DTRACY_NO_FRAME_IMAGE",
    "-DTRACY_TIMER_FALLBACK",
];

/// Cargo downloads and unpacks a crate that it is asked about.
fn sources(release: &str) -> Option<PathBuf> {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let registries =
        home.or_else(|| Some(std::env::home_dir()?.join(".cargo")))?.join("registry/src");
    let find = || {
        let folders = std::fs::read_dir(&registries).ok()?.flatten();
        let inside = format!("tracy-client-sys-{release}/tracy");
        folders.map(|folder| folder.path().join(&inside)).find(|path| path.is_dir())
    };
    find().or_else(|| {
        let mut ask = Command::new("cargo");
        ask.args(["info", &format!("tracy-client-sys@{release}")])
            .current_dir(std::env::temp_dir());
        ask.output().ok().and_then(|_| find())
    })
}

/// A port on which nothing listens now.
pub fn free_port() -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
    listener.local_addr().expect("it is bound").port().to_string()
}

impl Sandbox {
    /// `None`, and a reported skip, if the crate cannot be had.
    #[track_caller]
    pub fn compile_tracy_client(&self, release: &str) -> Option<String> {
        let Some(sources) = sources(release) else {
            skip(&format!("tracy-client-sys {release} cannot be downloaded"));
            return None;
        };
        // The library takes seconds to build, so it is kept beside the binary.
        let library = memlens_binary().with_file_name(format!("tracy-client-{release}.o"));
        let turn =
            std::fs::File::create(library.with_extension("lock")).expect("a writable folder");
        turn.lock().expect("a lock");
        if !library.exists() {
            let draft = library.with_extension("draft");
            let mut compile = self.command("g++");
            compile.args(["-O1", "-c", "-w"]).args(DEFINES).arg(sources.join("TracyClient.cpp"));
            run(compile.arg("-o").arg(&draft)).success();
            std::fs::rename(draft, &library).expect("a writable folder");
        }
        drop(turn);
        let (headers, library) = (sources.display().to_string(), library.display().to_string());
        let flags = [&DEFINES[..], &["-isystem", &headers, &library, "-ldl"]].concat();
        Some(self.compile("tracy/client.cpp", &flags))
    }

    /// The client, not yet started. It listens on `port`, and waits at its exit to be read.
    pub fn tracy_client_command(&self, words: &[&str], port: &str) -> Command {
        let mut command = self.native_command(words);
        command.env("TRACY_PORT", port).env("TRACY_NO_EXIT", "1");
        command
    }
}
