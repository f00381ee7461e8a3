//! The cluster client, which takes a kubeconfig as kubectl does. kube makes the connections and
//! sends the requests.
//!
//! Each module here keeps a promise of "Reaching the cluster" in `docs/troubleshooting.md` that kube
//! does not keep, and links to the line of kube 5.3.0 that it works around. When kube changes that
//! line, see whether the workaround can go.

mod credential;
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

use super::Target;
pub use error::{ClientError, root_cause};
use login::Login;

/// How long a connection may be silent before it is closed, even an idle one in the pool. Otherwise
/// each dead connection there would cost a call its whole timeout.
///
/// A watch's own limit must be shorter, because kube hides this timeout from a watch:
/// <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/mod.rs#L391>.
pub const CONNECTION_TIMEOUT: Duration = Duration::from_secs(18);

/// Makes a client for the cluster that `target` names. The login happens now, so that a person's
/// time in a browser counts against no call's deadline.
pub async fn connect(target: &Target) -> Result<Client, ClientError> {
    let (config, login) = kubeconfig::load(target)?;
    let namespace = config.default_namespace.clone();
    // This must precede the login: a client for an OIDC issuer would fix how the process loads keys.
    old_certificate::allow(&config.auth_info);
    let state = Arc::new(Mutex::new(LoginState { login, client: None }));
    let session = Arc::new(Session { config, state });
    session.client().await?;
    let service = tower::service_fn(move |request| {
        let session = Arc::clone(&session);
        async move { retry::send(request, |attempt| session.send(attempt)).await }
    });
    Ok(Client::new(service, namespace))
}

/// Sends requests with a credential that is still valid. The session makes a new kube client when
/// the credential expires, because a kube client only notes when its certificate will:
/// <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/builder.rs#L427>.
struct Session {
    config: Config,
    state: Arc<Mutex<LoginState>>,
}

struct LoginState {
    /// Where the next credential comes from. `None` if the credential never changes.
    login: Option<Login>,
    /// The client that has the latest credential. `None` once the API server has refused that.
    client: Option<Client>,
}

impl LoginState {
    async fn log_in(&mut self, mut config: Config) -> Result<Client, ClientError> {
        let expires = match &mut self.login {
            Some(login) => login.credential().await?.put_in(&mut config.auth_info),
            None => None,
        };
        let client = plain_client(config)?.with_valid_until(expires);
        self.client = Some(client.clone());
        Ok(client)
    }
}

impl Session {
    /// A client whose credential has not expired, after a new login if need be.
    async fn client(&self) -> Result<Client, ClientError> {
        let mut state = Arc::clone(&self.state).lock_owned().await;
        if let Some(client) = &state.client
            && client.valid_until().is_none_or(|expires| Timestamp::now() < expires)
        {
            return Ok(client.clone());
        }
        // The login is a task of its own, so that it goes on when its caller gives up. Otherwise a
        // refresh token could be spent, and its successor lost.
        let config = self.config.clone();
        tokio::spawn(async move { state.log_in(config).await }).await?
    }

    async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let client = retry::while_there_is_time(self.client()).await;
        let answer = client.ok_or(ClientError::StillLoggingIn)??.send(request).await;
        let answer = answer.map_err(|error| proxy::blame(&self.config, error))?;
        tracing::debug!(%method, %uri, status = answer.status().as_u16(), "the API server answered");
        // A 401 means that the credential was revoked early, so the next call logs in again. If the
        // state is locked, a login is already under way.
        if answer.status() == StatusCode::UNAUTHORIZED
            && let Ok(mut state) = self.state.try_lock()
            && state.login.is_some()
        {
            state.client = None;
        }
        Ok(answer)
    }
}

/// A kube client that sends each request once, and leaves retries to [`retry`].
fn plain_client(mut config: Config) -> Result<Client, ClientError> {
    config.default_retry = false;
    config.read_timeout = Some(CONNECTION_TIMEOUT);
    config.reset_reader_on_write = true;
    old_certificate::allow(&config.auth_info);
    Client::try_from(config).map_err(ClientError::Setup)
}
