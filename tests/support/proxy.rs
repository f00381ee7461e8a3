//! A TCP proxy. It stands in for kube-proxy and, when stalled, for a network that hangs.

use std::{io, net::SocketAddr};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::{JoinHandle, JoinSet},
};

use super::RUNTIME;

pub struct Proxy {
    pub address: SocketAddr,
    stalled: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Asks `route` where each new connection goes. One with nowhere to go is closed. As with
    /// kube-proxy, an open connection stays with its backend, whatever `route` says later.
    pub fn start(
        address: SocketAddr,
        mut route: impl FnMut() -> Option<SocketAddr> + Send + 'static,
    ) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind(address));
        let listener = listener.unwrap_or_else(|error| panic!("cannot bind {address}: {error}"));
        let address = listener.local_addr().expect("it is bound");
        let (stalled, gate) = watch::channel(false);
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                if let Some(backend) = route() {
                    connections.spawn(relay(client, backend, gate.clone()));
                }
            }
        });
        Self { address, stalled, task }
    }

    /// A proxy for one backend, on a free port.
    pub fn to(backend: SocketAddr) -> Self {
        Self::start((backend.ip(), 0).into(), move || Some(backend))
    }

    /// Keeps every connection open, and passes nothing on until [`Self::resume`].
    pub fn stall(&self) {
        self.stalled.send_replace(true);
    }

    pub fn resume(&self) {
        self.stalled.send_replace(false);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
        // The address is free only once the task has gone.
        let _ = RUNTIME.block_on(&mut self.task);
    }
}

async fn relay(
    mut client: TcpStream,
    backend: SocketAddr,
    stalled: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut backend = TcpStream::connect(backend).await?;
    client.set_nodelay(true)?;
    backend.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_backend, to_backend) = backend.split();
    tokio::try_join!(
        copy(from_client, to_backend, stalled.clone()),
        copy(from_backend, to_client, stalled),
    )?;
    Ok(())
}

async fn copy(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut stalled: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).await?;
        (stalled.wait_for(|stalled| !stalled).await).map_err(io::Error::other)?;
        if length == 0 {
            return to.shutdown().await;
        }
        to.write_all(&buffer[..length]).await?;
    }
}
