//! Opens a connection on which lapin reads the broker through the [`Filter`].
//!
//! lapin takes the type of its stream from its runtime, so wrapping the one means wrapping the other.

use std::{
    io::{self, IoSlice},
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use async_rs::{
    Runtime, Tokio,
    traits::{Executor, Reactor, RuntimeKit},
    util::Task,
};
use futures::{AsyncRead, AsyncWrite, Stream, TryFutureExt};
use lapin::{
    AsyncTcpStream, Connection, ConnectionProperties,
    tcp::{AMQPUriTcpExt, OwnedTLSConfig},
    uri::AMQPUri,
};

use super::{channels::TIMEOUT, filter::Filter};

const READ_AT_ONCE: usize = 64 * 1024;

/// One node, and how to reach it.
#[derive(Clone)]
pub struct Endpoint {
    pub uri: AMQPUri,
    /// Certificates in PEM, which are trusted beside the system's.
    pub authorities: Option<String>,
}

pub async fn connect(endpoint: Endpoint, name: String) -> lapin::Result<Connection> {
    let tls = OwnedTLSConfig { identity: None, cert_chain: endpoint.authorities };
    let tokio = Runtime::tokio_current();
    let open = async move |uri: AMQPUri, _: Runtime<Filtering>| {
        let limit = uri.query.connection_timeout().unwrap_or(TIMEOUT);
        let opened = tokio::time::timeout(limit, uri.connect_with_config_async(tls.as_ref(), &tokio)).await;
        // The filter sits above TLS, so to lapin the stream is a plain one.
        Ok(AsyncTcpStream::Plain(Filtered::new(opened.map_err(io::Error::from)??)))
    };
    let properties = ConnectionProperties::default().with_connection_name(name.into());
    Connection::connector(endpoint.uri, Runtime::new(Filtering(Tokio::current())), open, properties).await
}

type Socket = AsyncTcpStream<<Tokio as Reactor>::TcpStream>;

struct Filtered {
    socket: Socket,
    filter: Filter,
    received: Box<[u8]>,
    /// Filtered frames, of which lapin has read the first `taken` bytes.
    frames: Vec<u8>,
    taken: usize,
}

impl Filtered {
    fn new(socket: Socket) -> Self {
        let received = vec![0; READ_AT_ONCE].into();
        Self { socket, filter: Filter::default(), received, frames: Vec::new(), taken: 0 }
    }
}

impl AsyncRead for Filtered {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        while this.taken == this.frames.len() {
            let count = ready!(Pin::new(&mut this.socket).poll_read(cx, &mut this.received))?;
            if count == 0 {
                return Poll::Ready(Ok(0));
            }
            this.frames.clear();
            this.taken = 0;
            this.filter.feed(&this.received[..count], &mut this.frames);
        }
        let count = buffer.len().min(this.frames.len() - this.taken);
        buffer[..count].copy_from_slice(&this.frames[this.taken..][..count]);
        this.taken += count;
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Filtered {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_close(cx)
    }
}

/// Tokio, with [`Filtered`] for its stream.
#[derive(Debug, Clone)]
struct Filtering(Tokio);

impl RuntimeKit for Filtering {}

impl Executor for Filtering {
    type Task<T: Send + 'static> = <Tokio as Executor>::Task<T>;

    fn block_on<T, F: Future<Output = T>>(&self, future: F) -> T {
        self.0.block_on(future)
    }

    fn spawn<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        future: F,
    ) -> Task<Self::Task<T>> {
        self.0.spawn(future)
    }

    fn spawn_blocking<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        work: F,
    ) -> Task<Self::Task<T>> {
        self.0.spawn_blocking(work)
    }
}

impl Reactor for Filtering {
    type TcpStream = Filtered;
    type Sleep = <Tokio as Reactor>::Sleep;

    /// lapin never calls this, and it cannot be forwarded, since its bound on `H` is private.
    fn register<H>(&self, _: H) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        Err::<Filtered, _>(io::ErrorKind::Unsupported.into())
    }

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.0.sleep(duration)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn tcp_connect_addr(
        &self,
        address: SocketAddr,
    ) -> impl Future<Output = io::Result<Filtered>> + Send + 'static {
        self.0.tcp_connect_addr(address).map_ok(|stream| Filtered::new(AsyncTcpStream::Plain(stream)))
    }
}
