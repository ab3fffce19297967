//! Measures how long a client has kept us waiting.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, sleep},
};

/// The slowest transfer that is not a stall, in bytes a second.
const MIN_RATE: f64 = 8192.0;

/// Runs while it is the client's turn. Each byte of a body or a reply winds it back, as far as zero, so a
/// slow transfer may take as long as it needs, and a trickle may not.
#[derive(Clone)]
pub struct StallClock(Arc<Mutex<Reading>>);

#[derive(Default)]
struct Reading {
    earlier: Duration,
    running_since: Option<Instant>,
}

impl StallClock {
    pub fn start() -> Self {
        let clock = Self(Arc::default());
        clock.run();
        clock
    }

    pub fn run(&self) {
        self.0.lock().running_since.get_or_insert_with(Instant::now);
    }

    /// Stops it at zero.
    pub fn reset(&self) {
        *self.0.lock() = Reading::default();
    }

    /// `None` while it is our turn.
    pub fn waited(&self) -> Option<Duration> {
        let reading = self.0.lock();
        Some(reading.earlier + reading.running_since?.elapsed())
    }

    pub async fn reaches(&self, limit: Duration) {
        loop {
            let waited = self.waited().unwrap_or_else(|| self.0.lock().earlier);
            if waited >= limit && self.waited().is_some() {
                return;
            }
            // The floor keeps a clock that has stopped just short of the limit from being polled in a spin.
            sleep(limit.saturating_sub(waited).max(Duration::from_millis(100))).await;
        }
    }

    fn stop(&self) {
        let mut reading = self.0.lock();
        if let Some(since) = reading.running_since.take() {
            reading.earlier += since.elapsed();
        }
    }

    fn credit(&self, bytes: usize) {
        let (mut reading, now) = (self.0.lock(), Instant::now());
        let running = reading.running_since.as_mut().map(|since| now - std::mem::replace(since, now));
        let earned = Duration::from_secs_f64(bytes as f64 / MIN_RATE);
        reading.earlier = (reading.earlier + running.unwrap_or_default()).saturating_sub(earned);
    }
}

/// A request's body, or a socket, that reports its progress to a clock.
pub struct Timed<T> {
    inner: T,
    clock: StallClock,
}

impl<T> Timed<T> {
    pub fn new(inner: T, clock: &StallClock) -> Self {
        Self { inner, clock: clock.clone() }
    }

    fn credit_write(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        written.map_ok(|bytes| {
            self.clock.credit(bytes);
            bytes
        })
    }
}

impl Body for Timed<Incoming> {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let polled = Pin::new(&mut self.inner).poll_frame(cx);
        match &polled {
            Poll::Pending => self.clock.run(),
            Poll::Ready(frame) => {
                let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
                self.clock.stop();
                self.clock.credit(data.map_or(0, Bytes::len));
            }
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

/// Reads earn nothing here: a head has to arrive in time however long it is.
impl<T: AsyncRead + Unpin> AsyncRead for Timed<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(cx, buf)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Timed<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.inner).poll_write(cx, buf);
        self.credit_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.inner).poll_write_vectored(cx, bufs);
        self.credit_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
