//! The standard streams, each served by a thread that starts with the server. Tokio's own start
//! their threads on first use, and panic or wait for ever if none can be had.

use std::io::{self, ErrorKind, Read, Write};
use std::thread::{Builder, JoinHandle};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::runtime::Handle;

pub const PIPE_BYTES: usize = 64 << 10;

/// Its thread is never joined: a read cannot be cancelled, and an editor need not close the stream.
pub fn input(runtime: Handle) -> io::Result<DuplexStream> {
    let (mut pipe, input) = duplex(PIPE_BYTES);
    spawn("input", move |buffer| {
        loop {
            match io::stdin().read(buffer) {
                Ok(0) => return Ok(()),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                length => runtime.block_on(pipe.write_all(&buffer[..length?]))?,
            }
        }
    })?;
    Ok(input)
}

/// The thread ends when the stream is dropped and all of it is written.
pub fn output(runtime: Handle) -> io::Result<(DuplexStream, JoinHandle<io::Result<()>>)> {
    let (output, mut pipe) = duplex(PIPE_BYTES);
    let thread = spawn("output", move |buffer| {
        while let length @ 1.. = runtime.block_on(pipe.read(buffer))? {
            io::stdout().write_all(&buffer[..length])?;
            io::stdout().flush()?;
        }
        Ok(())
    })?;
    Ok((output, thread))
}

fn spawn(
    name: &str,
    copy: impl FnOnce(&mut [u8]) -> io::Result<()> + Send + 'static,
) -> io::Result<JoinHandle<io::Result<()>>> {
    Builder::new().name(name.into()).spawn(|| copy(&mut vec![0; PIPE_BYTES])).map_err(|cause| {
        let resource = memlens_store::Resource::Threads;
        io::Error::other(memlens_store::Error::Exhausted { resource, cause: cause.to_string() })
    })
}
