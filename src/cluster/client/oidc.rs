//! The kubeconfig's `oidc` provider. kube's own ignores proxies and `idp-certificate-authority`, and
//! never stores a new refresh token. Where each is good for one use, that would log kubectl out.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{Request, StatusCode, Uri};
use jiff::{SignedDuration, Timestamp};
use kube::Config;
use kube::config::{Cluster, ExecAuthCluster};
use serde_json::Value;

use super::kubeconfig::{certificates, filled};
use super::login::Credential;
use super::token_store::TokenStore;
use super::{ClientError, plain_client, proxy, root_cause};

/// So that a token does not expire on its way.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";

pub struct Oidc {
    pub settings: HashMap<String, String>,
    pub store: TokenStore,
}

#[derive(Debug, thiserror::Error)]
pub enum OidcError {
    #[error("the kubeconfig has no {0}: log in again")]
    Missing(&'static str),
    #[error("a malformed address or setting: {0}")]
    Request(#[from] hyper::http::Error),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("the issuer is unreachable: {}", root_cause(.0))]
    Unreachable(#[from] kube::Error),
    #[error("the issuer answered {status} {code}: log in again")]
    Refused { status: StatusCode, code: String },
    #[error("the issuer's answer has no valid {0}")]
    Incomplete(&'static str),
    #[error("another program is writing the kubeconfig. If none is, remove {}", .0.display())]
    Locked(PathBuf),
    #[error("cannot store the new refresh token in {}: {}", .0.display(), .1)]
    Store(PathBuf, io::Error),
}

impl Oidc {
    pub async fn credential(&mut self) -> Result<Credential, OidcError> {
        let is_fresh = |it: &Credential| it.expiration_timestamp > Some(Timestamp::now());
        if let Some(credential) = self.stored().filter(is_fresh) {
            return Ok(credential);
        }
        // A refresh token is not spent while its successor could not be stored.
        if let Some(lock) = self.store.foreign_lock() {
            return Err(OidcError::Locked(lock));
        }
        let tokens = self.refresh().await?;
        let id_token = tokens["id_token"].as_str().ok_or(OidcError::Incomplete("id_token"))?;
        self.settings.insert(ID_TOKEN.into(), id_token.into());
        let is_rotated = tokens["refresh_token"].as_str().is_some_and(|new| {
            self.settings.insert(REFRESH_TOKEN.into(), new.into()).is_none_or(|old| old != new)
        });
        let new = [ID_TOKEN, REFRESH_TOKEN].map(|name| (name.into(), self.settings[name].clone()));
        // While the old refresh token works, a read-only kubeconfig loses nothing.
        if let (Err(cause), true) = (self.store.write(new), is_rotated) {
            return Err(OidcError::Store(self.store.file.clone(), cause));
        }
        self.stored().ok_or(OidcError::Incomplete("id_token"))
    }

    fn setting(&self, name: &'static str) -> Result<&str, OidcError> {
        filled(self.settings.get(name)).ok_or(OidcError::Missing(name))
    }

    fn stored(&self) -> Option<Credential> {
        let token = self.setting(ID_TOKEN).ok()?;
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
        let since_1970 = SignedDuration::try_from_secs_f64(seconds).ok()?.checked_sub(MARGIN)?;
        Some(Credential::token(token, Timestamp::from_duration(since_1970).ok()?))
    }

    async fn refresh(&self) -> Result<Value, OidcError> {
        let grant =
            [("grant_type", "refresh_token"), ("refresh_token", self.setting(REFRESH_TOKEN)?)];
        let (id, secret) = (self.setting("client-id")?, self.setting("client-secret").ok());
        let issuer = self.setting("idp-issuer-url")?.trim_end_matches('/');
        let discovery = Request::get(format!("{issuer}/.well-known/openid-configuration"));
        let discovery = self.ask(discovery.body(String::new())?).await?;
        let endpoint = discovery["token_endpoint"].as_str();
        let endpoint = endpoint.ok_or(OidcError::Incomplete("token_endpoint"))?;

        let post =
            || Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = grant.to_vec();
        // An issuer wants the client's secret either in a header or in the form, and does not say which.
        if let Some(secret) = secret {
            let escaped = [id, secret]
                .map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
            let basic = format!("Basic {}", BASE64_STANDARD.encode(escaped.join(":")));
            match self.ask(post().header(AUTHORIZATION, basic).body(encode(&form))?).await {
                Err(OidcError::Refused { .. }) => form.push(("client_secret", secret)),
                answer => return answer,
            }
        }
        form.push(("client_id", id));
        self.ask(post().body(encode(&form))?).await
    }

    async fn ask(&self, request: Request<String>) -> Result<Value, OidcError> {
        let client = plain_client(self.config_for(request.uri())?)?;
        let answer = client.send(request.map(|form| form.into_bytes().into())).await?;
        let status = answer.status();
        let body = answer.into_body().collect_bytes().await?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() {
            return Ok(body);
        }
        // Its `error_description` may quote the token.
        Err(OidcError::Refused { status, code: body["error"].to_string() })
    }

    fn config_for(&self, url: &Uri) -> Result<Config, OidcError> {
        let (scheme, authority) = (url.scheme_str(), url.authority().map(ToString::to_string));
        let origin = Uri::builder().scheme(scheme.unwrap_or("https"));
        let origin = origin.authority(authority.unwrap_or_default()).path_and_query("/");
        let setting = |name| self.setting(name).ok().map(String::from);
        let issuer = Cluster {
            certificate_authority: setting("idp-certificate-authority"),
            certificate_authority_data: setting("idp-certificate-authority-data"),
            ..Cluster::default()
        };
        let issuer = ExecAuthCluster::try_from(&issuer).map_err(ClientError::from)?;

        let mut config = Config::new(origin.build()?);
        config.root_cert =
            issuer.certificate_authority_data.as_deref().map(certificates).transpose()?;
        config.proxy_url = proxy::from_environment(&config.cluster_url)?;
        Ok(config)
    }
}

fn encode(form: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish()
}
