//! Refreshes the token of a kubeconfig's `oidc` provider.
//!
//! kube's own provider never stores a new refresh token. Where each is good for one use, that would
//! log kubectl out (<https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/auth/oidc.rs#L188-L198>).
//! It also ignores proxies and `idp-certificate-authority`
//! (<https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/auth/oidc.rs#L324-L339>).

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{Request, Uri};
use jiff::{SignedDuration, Timestamp};
use kube::Config;
use kube::config::{Cluster, ExecAuthCluster};
use serde_json::Value;

use super::credential::Credential;
use super::error::OidcError;
use super::tidy::{certificates, filled, tidy};
use super::token_store::{Settings, TokenStore};
use super::{ClientError, plain_client, proxy};

/// How much earlier than its stated time a token counts as expired, so that none expires on its way.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";

pub struct Oidc {
    pub settings: Settings,
    pub store: TokenStore,
}

impl Oidc {
    /// The stored ID token while it is valid. After that, a new one, which is stored too.
    pub async fn credential(&mut self) -> Result<Credential, OidcError> {
        if let Some(credential) = self.fresh() {
            return Ok(credential);
        }
        // The kubeconfig is locked and opened first, so that a refresh token is spent only if its
        // successor can be stored.
        let unstorable = |cause| OidcError::Store(self.store.file.clone(), cause);
        let mut edit = self.store.edit().map_err(unstorable)?;
        // kubectl may have refreshed the tokens since podplacer first read them.
        self.settings.clone_from(edit.settings().map_err(unstorable)?);
        if let Some(credential) = self.fresh() {
            return Ok(credential);
        }
        let tokens = self.refresh().await?;
        for (setting, field) in [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")] {
            if let Some(token) = tokens[field].as_str().filter(|token| !token.is_empty()) {
                self.settings.insert(setting.into(), token.into());
            }
        }
        edit.save(&self.settings).map_err(unstorable)?;
        let credential = self.stored().filter(|_| tokens["id_token"].is_string());
        credential.ok_or(OidcError::Incomplete("id_token"))
    }

    /// The stored ID token, unless it has expired.
    fn fresh(&self) -> Option<Credential> {
        self.stored().filter(|token| token.expiration_timestamp > Some(Timestamp::now()))
    }

    fn setting(&self, name: &'static str) -> Result<&str, OidcError> {
        filled(self.settings.get(name)).ok_or(OidcError::Missing(name))
    }

    /// The stored ID token, with the expiry that its own claims state.
    fn stored(&self) -> Option<Credential> {
        let token = self.setting(ID_TOKEN).ok()?;
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
        let since_1970 = SignedDuration::try_from_secs_f64(seconds).ok()?.checked_sub(MARGIN)?;
        Some(Credential::token(token, Timestamp::from_duration(since_1970).ok()?))
    }

    /// Spends the refresh token, and returns the issuer's answer with the new tokens.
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
                .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
            let basic = format!("Basic {}", BASE64_STANDARD.encode(escaped.join(":")));
            match self.ask(post().header(AUTHORIZATION, basic).body(encode(&form))?).await {
                Err(OidcError::Refused { .. }) => form.push(("client_secret", secret)),
                answer => return answer,
            }
        }
        form.push(("client_id", id));
        self.ask(post().body(encode(&form))?).await
    }

    /// Sends a request to the issuer, and returns the JSON of a successful answer.
    async fn ask(&self, request: Request<String>) -> Result<Value, OidcError> {
        let client = plain_client(self.config_for(request.uri())?)?;
        let answer = client.send(request.map(|form| form.into_bytes().into())).await?;
        let status = answer.status();
        let body = answer.into_body().collect_bytes().await?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() {
            return Ok(body);
        }
        // Only the error's code is kept, since its `error_description` may quote the token.
        Err(OidcError::Refused { status, code: body["error"].to_string() })
    }

    /// How to connect to the issuer's server at `url`: through which proxy, and trusting which CA.
    fn config_for(&self, url: &Uri) -> Result<Config, OidcError> {
        let (scheme, authority) = (url.scheme_str(), url.authority().map(ToString::to_string));
        let origin = Uri::builder().scheme(scheme.unwrap_or("https"));
        let origin = origin.authority(authority.unwrap_or_default()).path_and_query("/");
        let setting = |name: &str| self.settings.get(name).cloned();
        let issuer = Cluster {
            certificate_authority: setting("idp-certificate-authority"),
            certificate_authority_data: setting("idp-certificate-authority-data"),
            ..Cluster::default()
        };
        let issuer = tidy(&issuer, &self.store.file);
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
