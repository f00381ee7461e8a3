# On-demand, spot and GPU NodePools, with overflow from spot to on-demand. See docs/recipes/karpenter.md.
version: 1
rules:
  - name: on-demand
    except:
      - podSelector: capacity=spot
      - resource: nvidia.com/gpu
      # A GPU that is claimed through DRA is no resource, so this goes by the claim's name.
      - &claims-gpu
        expression: has(object.spec.resourceClaims) && object.spec.resourceClaims.exists(c, c.name.contains('gpu'))
    nodeSelector: {karpenter.sh/nodepool: on-demand}

  - name: spot
    match: {podSelector: capacity=spot}
    except: [{resource: nvidia.com/gpu}, *claims-gpu]
    tolerations:
      - {key: capacity, value: spot, effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [spot, on-demand]}]
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [spot]}]

  - name: gpu
    match: {resource: nvidia.com/gpu}
    nodeSelector: {karpenter.sh/nodepool: gpu}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

  - name: gpu-claims
    match: *claims-gpu
    nodeSelector: {karpenter.sh/nodepool: gpu}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
