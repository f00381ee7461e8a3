# Flux v2, with a pool for each shard. See docs/recipes/flux.md.
version: 1
rules:
  # The main instances are those with no shard.
  - name: flux-main
    match: {controller: flux}
    except: {shard: "*"}
    nodeSelector: {pool: system}

  # Any controller run with --watch-label-selector=sharding.fluxcd.io/key=shard1.
  - name: flux-shard1
    match: {controller: flux, shard: shard1}
    nodeSelector: {pool: shard1}
    tolerations:
      - {key: dedicated, value: shard1, effect: NoSchedule}
