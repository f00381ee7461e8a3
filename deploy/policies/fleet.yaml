# Fleet's Jobs go wherever its controller goes. See docs/recipes/fleet.md.
version: 1
rules:
  # The selector, tolerations and node affinity come from the live Deployment, so
  # Fleet's own Helm values stay the one place that says where Fleet runs.
  - name: fleet
    match: {controller: fleet}
    inheritFrom: {deployment: cattle-fleet-system/fleet-controller, affinity: true}

  # Each shard's Jobs also need a node that is labelled with its id.
  - name: fleet-shards
    match: {controller: fleet}
    nodeSelector: {shard: $(shard)}
