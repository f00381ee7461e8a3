//! Image names, which may leave out Docker Hub's registry and its `library/`.

pub const DOCKER_HUB: &str = "docker.io/";

/// The longer ways to write `image`, if it is on Docker Hub.
pub fn full_names(image: &str) -> Vec<String> {
    let path = match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", path)) => path,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => return vec![],
        _ if image.is_empty() => return vec![],
        _ => image,
    };
    let official = (!path.contains('/')).then(|| format!("{DOCKER_HUB}library/{path}"));
    official.into_iter().chain([format!("{DOCKER_HUB}{path}")]).collect()
}
