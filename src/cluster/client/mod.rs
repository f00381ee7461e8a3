//! The client, which takes a kubeconfig as kubectl does. kube makes the connections and sends the
//! requests; the modules here cover what it does otherwise than kubectl.

mod error;
mod kubeconfig;
mod login;
mod oidc;
mod old_certificate;
mod plugin;
mod proxy;
pub mod retry;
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
    let session = Arc::new(Session { config, state: Mutex::new(State { login, client: None }) });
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
    state: Mutex<State>,
}

struct State {
    login: Option<Login>,
    /// With when its credential expires.
    client: Option<(Client, Timestamp)>,
}

impl Session {
    async fn client(&self) -> Result<Client, ClientError> {
        let mut state = self.state.lock().await;
        if let Some((client, expires)) = &state.client
            && Timestamp::now() < *expires
        {
            return Ok(client.clone());
        }
        let mut config = self.config.clone();
        let expires = match &mut state.login {
            Some(login) => login.credential().await?.put_in(&mut config.auth_info),
            None => Timestamp::MAX,
        };
        let client = plain_client(config)?;
        state.client = Some((client.clone(), expires));
        Ok(client)
    }

    async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let answer = self.client().await?.send(request).await;
        let answer = answer.map_err(|error| proxy::blame(&self.config, error))?;
        tracing::debug!(%method, %uri, status = answer.status().as_u16(), "the API server answered");
        if answer.status() == StatusCode::UNAUTHORIZED {
            // The credential was revoked early, so the next call gets another.
            let mut state = self.state.lock().await;
            if state.login.is_some() {
                state.client = None;
            }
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
