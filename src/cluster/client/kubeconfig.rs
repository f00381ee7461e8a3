//! Finds the cluster and the user in the kubeconfig files.
//!
//! kube parses the files, but its loader is not used. That fails on a `KUBECONFIG` that names a
//! missing file (<https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/config/file_config.rs#L533>),
//! and on a `NO_PROXY` with a trailing comma
//! (<https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/config/no_proxy.rs#L139>).

use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig, KubeconfigError};

use super::login::Login;
use super::tidy::{certificates, filled, tidy};
use super::{ClientError, proxy};
use crate::cluster::Target;

/// A kubeconfig, with the path that it was read from.
type KubeconfigFile = (PathBuf, Kubeconfig);

/// Reads the configuration for `target`, from the kubeconfig or else from the Pod's own account.
/// A [`Login`] comes with it if the credential expires. Otherwise the configuration holds that too.
pub fn load(target: &Target) -> Result<(Config, Option<Login>), ClientError> {
    let named: Vec<_> = match (&target.kubeconfig, env::var_os("KUBECONFIG")) {
        (Some(path), _) => vec![path.clone()],
        (None, list) => env::split_paths(&list.unwrap_or_default())
            .filter(|path| !path.as_os_str().is_empty())
            .collect(),
    };
    let at_home = [env::home_dir().unwrap_or_default().join(".kube/config")];
    let paths = if named.is_empty() { &at_home[..] } else { &named };
    let loaded = read(paths).and_then(|files| choose(&files, target.context.as_deref()));
    // A kubeconfig that was asked for and is broken must not lead to some other cluster.
    if !named.is_empty() || target.context.is_some() {
        return loaded;
    }
    loaded.or_else(|error| Config::incluster().map(|config| (config, None)).or(Err(error)))
}

/// Reads the kubeconfigs at `paths`. A missing file is passed over, unless all are missing.
fn read(paths: &[PathBuf]) -> Result<Vec<KubeconfigFile>, ClientError> {
    let mut files = Vec::new();
    for path in paths {
        match Kubeconfig::read_from(path) {
            Ok(file) => files.push((path.clone(), file)),
            Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(unreadable(path, error)),
        }
    }
    if files.is_empty() {
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        return Err(ClientError::NoKubeconfig(paths.join(" or ")));
    }
    Ok(files)
}

fn unreadable(path: &Path, error: KubeconfigError) -> ClientError {
    match error {
        // kube's message would quote the lines around the fault, and so perhaps a key:
        // https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/config/file_config.rs#L579
        KubeconfigError::Parse(cause) => ClientError::Malformed(path.into(), cause),
        error => error.into(),
    }
}

/// The configuration of the context with this name, or of the current context. Where several files
/// define the same entry, the first file wins.
fn choose(
    files: &[KubeconfigFile],
    context: Option<&str>,
) -> Result<(Config, Option<Login>), ClientError> {
    let each = || files.iter().map(|(_, file)| file);
    let missing = |kind, name: &str| ClientError::NoEntry { kind, name: name.into() };

    let current = || each().find_map(|file| filled(file.current_context.as_ref()));
    let name = context.or_else(current).ok_or(ClientError::NoCurrentContext)?;
    let context = each().flat_map(|file| &file.contexts).find(|named| named.name == name);
    let context =
        context.and_then(|named| named.context.as_ref()).ok_or(missing("context", name))?;

    let name = &context.cluster;
    let cluster = files.iter().find_map(|(path, file)| {
        let named = file.clusters.iter().find(|named| named.name == *name)?;
        Some(tidy(&named.cluster, path))
    });
    let cluster = ExecAuthCluster::try_from(&cluster.flatten().ok_or(missing("cluster", name))?)?;

    let mut config = configure(&cluster)?;
    if let Some(namespace) = filled(context.namespace.as_ref()) {
        config.default_namespace = namespace.into();
    }
    let mut users =
        files.iter().flat_map(|(path, file)| file.auth_infos.iter().map(move |user| (path, user)));
    let Some((path, user)) = users.find(|(_, user)| Some(&user.name) == context.user.as_ref())
    else {
        return Ok((config, None));
    };
    config.auth_info = tidy(&user.auth_info, path).unwrap_or_default();
    if config.cluster_url.scheme_str() != Some("https") {
        config.auth_info = without_credentials(config.auth_info);
    }
    let login = Login::take_from(&mut config.auth_info, cluster, path, &user.name)?;
    Ok((config, login))
}

/// What kubectl sends of a user over plain HTTP: only whom to impersonate, which matters behind
/// `kubectl proxy`. kube would send the token or password in clear text:
/// <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/builder.rs#L323>.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate: user.impersonate,
        impersonate_uid: user.impersonate_uid,
        impersonate_groups: user.impersonate_groups,
        impersonate_user_extra: user.impersonate_user_extra,
        ..AuthInfo::default()
    }
}

/// How to connect to `cluster`, as yet without a user.
fn configure(cluster: &ExecAuthCluster) -> Result<Config, ClientError> {
    let authority = cluster.certificate_authority_data.as_deref().filter(|pem| !pem.is_empty());
    let server = cluster.server.as_ref().ok_or(KubeconfigError::MissingClusterUrl)?;
    // kubectl takes a bare `host:port` for plain HTTP.
    let scheme = if server.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{server}").parse().map_err(KubeconfigError::ParseClusterUrl)?;

    let mut config = Config::new(url);
    config.root_cert = authority.map(certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.proxy_url = match &cluster.proxy_url {
        Some(url) => Some(proxy::parse(url, "the kubeconfig's proxy-url")?),
        None => proxy::from_environment(&config.cluster_url)?,
    };
    Ok(config)
}
