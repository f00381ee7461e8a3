# Flux v1 in a cluster that also has Windows nodes. See docs/recipes/flux.md.
version: 1
rules:
  - name: flux-v1-linux
    match: {controller: flux-v1}
    nodeSelector: {kubernetes.io/os: linux}

  # Each component can have its own selectors on top.
  - name: flux-v1-daemon
    match: {controller: flux-v1, component: flux}
    nodeSelector: {pool: system}

  - name: flux-v1-memcached
    match: {controller: flux-v1, component: memcached}
    nodeSelector: {pool: cache, disk: ssd}
