//! Accepts connections, within limits that a stalled client cannot wear down.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The most connections that one port holds. An API server opens one connection for each review in
/// flight.
const MAX_CONNECTIONS: usize = 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a connection may wait for a request's headers, which also closes idle connections. This
/// outlasts the API server's own 90 s, so that podplacer never closes a connection just as a review
/// is sent on it.
const HEADER_TIMEOUT: Duration = Duration::from_mins(2);
/// A connection is not closed to make room until it is this old, as it may still be in its handshake.
const GRACE: Duration = Duration::from_secs(1);
/// How long a connection that must close may take over its last request. The client might never
/// read the answer.
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// The limit of hyper's read buffer for each connection. The default is 400 KiB.
const READ_BUFFER_BYTES: usize = 32 << 10;
/// The size of the buffer between each socket and rustls. Without this buffer, rustls makes a
/// system call for each 4 KiB of a review.
const SOCKET_BUFFER_BYTES: usize = 16 << 10;

pub struct Listener(TcpListener);

/// What the connections of one listening port share.
struct Port {
    router: TowerToHyperService<Router>,
    tls: Option<TlsAcceptor>,
    slots: Arc<Semaphore>,
    /// Tells the connections that never sent a request to close.
    crowded: Notify,
    /// Tells every connection to close, once its request is answered.
    overrun: Notify,
}

/// Raises the limit on open files. Container runtimes may set 1,024, too few for [`MAX_CONNECTIONS`].
pub fn allow_enough_sockets() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(4 * MAX_CONNECTIONS as u64);
    let current = limit.current.map(|current| current.max(wanted));
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, ..limit }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

impl Listener {
    pub async fn bind(address: SocketAddr) -> io::Result<(Self, SocketAddr)> {
        let listener = TcpListener::bind(address).await?;
        let bound = listener.local_addr()?;
        Ok((Self(listener), bound))
    }

    /// Serves `router` until `stop` is cancelled, and then until the requests in flight are
    /// answered.
    pub async fn serve(self, router: Router, tls: Option<TlsAcceptor>, stop: CancellationToken) {
        let port = Arc::new(Port {
            router: TowerToHyperService::new(router),
            tls,
            slots: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            crowded: Notify::new(),
            overrun: Notify::new(),
        });
        let connections = TaskTracker::new();
        let accept = async {
            loop {
                let stream = match self.0.accept().await {
                    Ok((stream, _)) => stream,
                    Err(error) => {
                        // The process is most likely out of file descriptors.
                        tracing::warn!(%error, "cannot accept a connection");
                        port.crowded.notify_waiters();
                        tokio::time::sleep(Duration::from_millis(100)).await;
                        continue;
                    }
                };
                let slot = port.slot().await;
                // Each connection gets its own token, so that connections do not contend for one
                // lock.
                let (port, stop) = (Arc::clone(&port), stop.child_token());
                connections.spawn(async move {
                    port.connection(stream, stop).await;
                    drop(slot);
                });
            }
        };
        stop.run_until_cancelled(accept).await;
        drop(self);
        connections.close();
        connections.wait().await;
    }
}

impl Port {
    /// Takes a slot for a new connection, and closes other connections if no slot is free. Closing
    /// a pooled connection can fail a review that is just being sent on it, so that is the last
    /// resort.
    async fn slot(&self) -> OwnedSemaphorePermit {
        loop {
            // `crowded` comes twice, since a connection younger than `GRACE` ignores it.
            for request_to_close in [&self.crowded, &self.crowded, &self.overrun] {
                if self.slots.available_permits() == 0 {
                    request_to_close.notify_waiters();
                }
                if let Ok(Ok(slot)) = timeout(GRACE, Arc::clone(&self.slots).acquire_owned()).await
                {
                    return slot;
                }
            }
        }
    }

    async fn connection(&self, stream: TcpStream, stop: CancellationToken) {
        let has_asked = AtomicBool::new(false);
        let converse = async {
            stream.set_nodelay(true)?;
            match &self.tls {
                Some(tls) => {
                    let stream = BufReader::with_capacity(SOCKET_BUFFER_BYTES, stream);
                    let stream = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??;
                    self.http(stream, &has_asked, &stop).await
                }
                None => self.http(stream, &has_asked, &stop).await,
            }
        };
        let give_way = async {
            tokio::time::sleep(GRACE).await;
            stop.run_until_cancelled(self.crowded.notified()).await;
            if has_asked.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            result = converse => if let Err(error) = result {
                tracing::debug!(%error, "connection failed");
            },
            () = give_way => {}
        }
    }

    async fn http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        has_asked: &AtomicBool,
        stop: &CancellationToken,
    ) -> io::Result<()> {
        let service = service_fn(|request| {
            has_asked.store(true, Ordering::Relaxed);
            self.router.call(request)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(READ_BUFFER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            result = connection.as_mut() => return result.map_err(io::Error::other),
            _ = stop.run_until_cancelled(self.overrun.notified()) => {}
        }
        connection.as_mut().graceful_shutdown();
        timeout(LAST_ANSWER_TIMEOUT, connection).await?.map_err(io::Error::other)
    }
}
