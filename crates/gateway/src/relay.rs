//! Copies bytes between two connections, until both directions have ended.

use std::io;

use rustix::net::Shutdown;
use rustix::pipe::{self, PipeFlags, SpliceFlags};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::mpsc;

const BUFFER: usize = 16 * 1024;
const PIPE: usize = 1024 * 1024;

/// While one of these is held, the gateway waits a little before it ends.
pub(crate) type Busy = mpsc::Sender<()>;

/// `busy` is held until all that the sandbox sent has been passed on.
pub(crate) async fn both_ways(inside: TcpStream, outside: TcpStream, busy: Busy) -> io::Result<()> {
    inside.set_nodelay(true).and(outside.set_nodelay(true))?;
    let outward = async {
        let _busy = busy;
        one_way(&inside, &outside).await
    };
    // After an error one way, the other still delivers what it has, such as the reason.
    let (sent, received) = tokio::join!(outward, one_way(&outside, &inside));
    sent.and(received)
}

async fn one_way(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let copied = copy(from, to).await;
    rustix::net::shutdown(to, if copied.is_ok() { Shutdown::Write } else { Shutdown::Both }).ok();
    copied
}

async fn copy(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    // An idle connection has no buffer.
    from.readable().await?;
    let mut buffer = vec![0; BUFFER];
    loop {
        let size = from
            .async_io(Interest::READABLE, || Ok(rustix::io::read(from, &mut buffer[..])?))
            .await?;
        let mut rest = &buffer[..size];
        while !rest.is_empty() {
            rest = &rest
                [to.async_io(Interest::WRITABLE, || Ok(rustix::io::write(to, rest)?)).await?..];
        }
        if size == 0 {
            return Ok(());
        }
        // A pipe costs two descriptors, so only a bulk transfer gets one.
        if size == BUFFER
            && let Ok(pipe) = pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)
        {
            return splice(from, to, pipe).await;
        }
    }
}

/// Moves pages from socket to socket without copying them.
async fn splice(
    from: &TcpStream,
    to: &TcpStream,
    (reader, writer): (std::os::fd::OwnedFd, std::os::fd::OwnedFd),
) -> io::Result<()> {
    pipe::fcntl_setpipe_size(&writer, PIPE).ok();
    loop {
        let fill = || Ok(pipe::splice(from, None, &writer, None, PIPE, SpliceFlags::NONBLOCK)?);
        let mut held = from.async_io(Interest::READABLE, fill).await?;
        if held == 0 {
            return Ok(());
        }
        while held > 0 {
            let drain = || Ok(pipe::splice(&reader, None, to, None, held, SpliceFlags::NONBLOCK)?);
            held -= to.async_io(Interest::WRITABLE, drain).await?;
        }
    }
}
