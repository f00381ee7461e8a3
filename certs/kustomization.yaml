# The plain manifests, with certificates from cert-manager. A test keeps this equal to the chart with tls.certManager=true.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../deploy/manifests
  - cert-manager.yaml
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/8, value: --tls-secret=podplacer-tls}
      - {op: replace, path: /spec/template/spec/containers/0/args/8, value: --tls-cert=/tls/tls.crt}
      - {op: replace, path: /spec/template/spec/containers/0/args/9, value: --tls-key=/tls/tls.key}
      - {op: remove, path: /spec/template/spec/containers/0/args/10}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts
        value: [{name: tls, mountPath: /tls, readOnly: true}]
      - op: add
        path: /spec/template/spec/volumes
        value: [{name: tls, secret: {secretName: podplacer-cert-manager-tls}}]
  - target: {kind: .*WebhookConfiguration}
    patch: |
      - op: add
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
        value: podplacer-system/podplacer
  # podplacer no longer needs its Secret or its registrations, nor the guard on its right to them.
  - target: {name: podplacer-guard}
    patch: '{$patch: delete, kind: Any, metadata: {name: any}}'
  - target: {kind: Role}
    patch: |
      - {op: test, path: /rules/4/resources/0, value: secrets}
      - {op: remove, path: /rules/4}
  - target: {kind: ClusterRole}
    patch: |
      - {op: test, path: /rules/6/apiGroups/0, value: admissionregistration.k8s.io}
      - {op: remove, path: /rules/6}
