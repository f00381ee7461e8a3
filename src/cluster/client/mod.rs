//! The client, which takes a kubeconfig as kubectl does. kube makes the connections and sends the
//! requests; the modules here cover what it does otherwise than kubectl.

mod error;
mod kubeconfig;
mod kuberc;
mod login;
mod oidc;
mod old_certificate;
mod plugin;
mod program;
mod proxy;
pub mod retry;
mod tidy;
mod token_store;

use std::sync::Arc;
use std::time::Duration;

use hyper::{Request, Response, StatusCode};
use jiff::Timestamp;
use kube::client::Body;
use kube::{Client, Config};
use tokio::sync::Mutex;

use super::{Target, stream};
pub use error::{ClientError, root_cause};
use login::Login;

/// A connection that is silent for this long is closed, in the pool too. Otherwise each dead one
/// there would cost a call its whole timeout. kube hides this closing from a watch, so a watch's own
/// limit comes first.
const CONNECTION_TIMEOUT: Duration = stream::LONGEST_SILENCE.saturating_add(Duration::from_secs(1));

/// Logs in now, so that a person's time in a browser counts against no call's deadline.
pub async fn connect(target: &Target) -> Result<Client, ClientError> {
    let (config, login) = kubeconfig::load(target)?;
    let namespace = config.default_namespace.clone();
    // Before an OIDC issuer's client settles how this process loads keys.
    old_certificate::allow(&config.auth_info);
    let state = Arc::new(Mutex::new(State { login, client: None }));
    let session = Arc::new(Session { config, state });
    session.client().await?;
    let service = tower::service_fn(move |request| {
        let session = Arc::clone(&session);
        async move { retry::send(request, |attempt| session.send(attempt)).await }
    });
    Ok(Client::new(service, namespace))
}

/// Makes a new kube client whenever the credential expires, since one cannot change its certificate.
struct Session {
    config: Config,
    state: Arc<Mutex<State>>,
}

struct State {
    login: Option<Login>,
    /// With when its credential expires.
    client: Option<(Client, Timestamp)>,
}

impl State {
    async fn log_in(&mut self, mut config: Config) -> Result<Client, ClientError> {
        let expires = match &mut self.login {
            Some(login) => login.credential().await?.put_in(&mut config.auth_info),
            None => Timestamp::MAX,
        };
        let client = plain_client(config)?;
        self.client = Some((client.clone(), expires));
        Ok(client)
    }
}

impl Session {
    async fn client(&self) -> Result<Client, ClientError> {
        let mut state = Arc::clone(&self.state).lock_owned().await;
        if let Some((client, expires)) = &state.client
            && Timestamp::now() < *expires
        {
            return Ok(client.clone());
        }
        // It outlives a caller that gives up, or a refresh token could be spent and its successor lost.
        let config = self.config.clone();
        tokio::spawn(async move { state.log_in(config).await }).await?
    }

    async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let client = retry::while_there_is_time(self.client()).await;
        let answer = client.ok_or(ClientError::StillLoggingIn)??.send(request).await;
        let answer = answer.map_err(|error| proxy::blame(&self.config, error))?;
        tracing::debug!(%method, %uri, status = answer.status().as_u16(), "the API server answered");
        // The credential was revoked early, so the next call gets another, unless one is on its way.
        if answer.status() == StatusCode::UNAUTHORIZED
            && let Ok(mut state) = self.state.try_lock()
            && state.login.is_some()
        {
            state.client = None;
        }
        Ok(answer)
    }
}

/// One that sends each request once.
fn plain_client(mut config: Config) -> Result<Client, ClientError> {
    config.default_retry = false;
    config.read_timeout = Some(CONNECTION_TIMEOUT);
    config.reset_reader_on_write = true;
    old_certificate::allow(&config.auth_info);
    Client::try_from(config).map_err(ClientError::from_setup)
}
