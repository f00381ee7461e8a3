# Flux v2, with a pool for each shard. See docs/recipes/flux.md.
version: 1
rules:
  # The main instances are those with no shard.
  - name: flux-main
    match: {controller: flux}
    except: {shard: "*"}
    nodeSelector: {pool: system}

  # A controller run with --watch-label-selector=sharding.fluxcd.io/key=NAME goes to the pool NAME.
  - name: flux-shards
    match: {controller: flux, shard: "*"}
    nodeSelector: {pool: $(shard)}
    tolerations:
      - {key: dedicated, value: $(shard), effect: NoSchedule}
