//! Whether the relay's output may have waited in a buffer. The bytes do not tell: a program on a
//! terminal can print two lines before the relay reads one.

use memlens_os::procfs;
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::{Duration, Instant};

/// A look reads `/proc` for every process of the command, and markers can come by the thousand.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub enum Buffering {
    /// The program holds no line back, wherever it prints.
    Never,
    /// The program would, and it got no terminal or was seen in a pipeline.
    Possible,
    /// It has this terminal, but in `app | cat` it prints to a pipe all the same.
    InPipeline { terminal: Metadata, last_look: Option<Instant> },
}

impl Buffering {
    /// A pipeline is remembered, because its writer's last buffer comes when that has exited.
    pub fn is_possible(&mut self) -> bool {
        if let Self::InPipeline { terminal, last_look } = self
            && last_look.is_none_or(|look| look.elapsed() >= BETWEEN_LOOKS)
        {
            *last_look = Some(Instant::now());
            if has_pipeline_into(terminal) {
                *self = Self::Possible;
            }
        }
        matches!(self, Self::Possible)
    }
}

/// Whether one process of the command prints to a pipe that another passes on to `terminal`.
fn has_pipeline_into(terminal: &Metadata) -> bool {
    let is_same = |a: &Metadata, b: &Metadata| (a.dev(), a.ino()) == (b.dev(), b.ino());
    let streams = |pid| ["fd/0", "fd/1"].map(|fd| procfs::path(pid, fd).metadata().ok());
    let command = procfs::family(std::process::id()).into_iter().skip(1);
    let processes: Vec<_> = command.map(streams).collect();
    let is_written = |pipe: &Metadata| {
        processes.iter().filter_map(|[_, output]| output.as_ref()).any(|it| is_same(it, pipe))
    };
    processes.iter().any(|streams| {
        let [Some(input), Some(output)] = streams else { return false };
        is_same(output, terminal) && input.file_type().is_fifo() && is_written(input)
    })
}
