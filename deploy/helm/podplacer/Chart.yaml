apiVersion: v2
name: podplacer
description: Puts each controller, shard and build on the nodes meant for it
type: application
version: 0.3.0
appVersion: 0.3.0
# The registration needs matchConditions. The "-0" admits versions such as 1.30.4-gke.1.
kubeVersion: ">=1.30.0-0"
keywords: [admission, webhook, scheduling]
