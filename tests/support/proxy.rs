//! A TCP proxy. It stands in for kube-proxy and, on request, for a network that hangs.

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
    faults: watch::Sender<Faults>,
    task: JoinHandle<()>,
}

#[derive(Clone, Copy, Default)]
struct Faults {
    stalled: bool,
    /// A connection passes nothing on once this differs from what it was at its start.
    drops: u32,
    only_handshakes: bool,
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
        let (faults, gate) = watch::channel(Faults::default());
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                if let Some(backend) = route() {
                    connections.spawn(relay(client, backend, gate.clone()));
                }
            }
        });
        Self { address, faults, task }
    }

    /// A proxy for one backend, on a free port.
    pub fn to(backend: SocketAddr) -> Self {
        Self::start((backend.ip(), 0).into(), move || Some(backend))
    }

    /// Keeps every connection open, and passes nothing on until [`Self::resume`].
    pub fn stall(&self) {
        self.faults.send_modify(|faults| faults.stalled = true);
    }

    /// Forgets the open connections without closing them, as a NAT does. New ones work.
    pub fn drop_silently(&self) {
        self.faults.send_modify(|faults| faults.drops += 1);
    }

    /// Until [`Self::resume`], a new client completes TLS 1.3 and then gets no answer.
    pub fn pass_only_handshakes(&self) {
        self.faults.send_modify(|faults| faults.only_handshakes = true);
    }

    pub fn resume(&self) {
        self.faults
            .send_modify(|faults| *faults = Faults { drops: faults.drops, ..Faults::default() });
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
    faults: watch::Receiver<Faults>,
) -> io::Result<()> {
    let Faults { drops, only_handshakes, .. } = *faults.borrow();
    let mut backend = TcpStream::connect(backend).await?;
    client.set_nodelay(true)?;
    backend.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_backend, mut to_backend) = backend.split();
    if only_handshakes {
        // The client's hello is all that a server needs to send its half.
        let mut hello = vec![0; 64 * 1024];
        let length = from_client.read(&mut hello).await?;
        to_backend.write_all(&hello[..length]).await?;
        tokio::io::copy(&mut from_backend, &mut to_client).await?;
        return std::future::pending().await;
    }
    tokio::try_join!(
        copy(from_client, to_backend, faults.clone(), drops),
        copy(from_backend, to_client, faults, drops),
    )?;
    Ok(())
}

async fn copy(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut faults: watch::Receiver<Faults>,
    drops: u32,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).await?;
        (faults.wait_for(|now| !now.stalled && now.drops == drops).await)
            .map_err(io::Error::other)?;
        if length == 0 {
            return to.shutdown().await;
        }
        to.write_all(&buffer[..length]).await?;
    }
}
