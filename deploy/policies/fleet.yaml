# Fleet's Jobs go wherever its controller goes. See docs/recipes/fleet.md.
version: 1
rules:
  # The selector and tolerations come from the live Deployment, so Fleet's own
  # Helm values stay the one place that says where Fleet runs.
  - name: fleet
    match: {controller: fleet}
    inheritFrom: {deployment: cattle-fleet-system/fleet-controller}

  # A shard's Jobs get its selector on top of the one above.
  - name: fleet-shard1
    match: {controller: fleet, shard: shard1}
    nodeSelector: {disk: ssd}
