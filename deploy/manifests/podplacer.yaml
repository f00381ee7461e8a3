# Generated from deploy/helm/podplacer by `make manifests`. Do not edit.
---
# Source: podplacer/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podplacer
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  maxUnavailable: 1
  # A replica that never turned ready must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podplacer
      app.kubernetes.io/instance: "podplacer"

---
# Source: podplacer/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podplacer
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
---
# Source: podplacer/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podplacer
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
rules:
  # match.namespaceSelector and inheritFrom.namespaceAnnotations
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # match.owner
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  # inheritFrom.deployment
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  # Kubernetes refuses a Pod whose class does not exist, or whose selector contradicts it.
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  # Keeps caBundle current. The admission policy in guard.yaml refuses any other change.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: ["podplacer"]
    verbs: [get, list, watch, patch]
---
# Source: podplacer/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podplacer
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podplacer
subjects:
  - kind: ServiceAccount
    name: podplacer
    namespace: "podplacer-system"

---
# Source: podplacer/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podplacer
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
rules:
  # Reads policies, and keeps the last good version of each.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Its own Pod tells the seconds of the tolerations that the API server gives every Pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Each replica tells the others which reservations its rules rely on.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, patch, delete]
  # It is created by server-side apply, so the name limits `create` too.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podplacer-tls]
    verbs: [get, list, watch, create, patch, update]
---
# Source: podplacer/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podplacer
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podplacer
subjects:
  - kind: ServiceAccount
    name: podplacer
    namespace: "podplacer-system"
---
# Source: podplacer/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: podplacer
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  selector:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
  ports:
    - {name: webhook, port: 443, targetPort: webhook}

---
# Source: podplacer/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podplacer
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: podplacer
      app.kubernetes.io/instance: "podplacer"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podplacer
        app.kubernetes.io/instance: "podplacer"
    spec:
      serviceAccountName: podplacer
      # The shutdown delay, 10 s to finish the last reviews, and 5 s to spare.
      terminationGracePeriodSeconds: 35
      # A Service named podplacer would inject PODPLACER_* variables, which is where flags are read from.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podplacer
          image: "localhost/podplacer:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=[$(POD_IP)]:10250
            - --admin-listen=[$(POD_IP)]:8080
            - --namespace=podplacer-system
            - --watch-label-selector=podplacer.io/policy=true
            - --log-level=info
            - --lease=podplacer
            - --pod=$(POD_NAME)
            - --tls-secret=podplacer-tls
            - --service=podplacer
            - --webhook-config=podplacer
            - --shutdown-delay=20s
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: webhook, containerPort: 10250}
            - {name: admin, containerPort: 8080}
          # A slow node gets 5 minutes to start it, before the liveness probe counts.
          startupProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 32Mi
      # A preference, so that a one-node cluster still gets both replicas.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podplacer
              app.kubernetes.io/instance: "podplacer"
      nodeSelector:
        kubernetes.io/os: linux

---
# Source: podplacer/templates/registration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "podplacer"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
  annotations:
    # AKS would otherwise edit each namespaceSelector, and the next server-side apply would conflict.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: enabled.podplacer.io
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podplacer
        namespace: "podplacer-system"
        port: 443
        path: /mutate
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "podplacer-system"]}
        - {key: podplacer.io/placement, operator: In, values: [enabled]}
    # Every Pod of a DaemonSet has this label. An outage must not even delay those: a CNI may be among them.
    objectSelector:
      matchExpressions:
        - {key: pod-template-generation, operator: DoesNotExist}
  - name: required.podplacer.io
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podplacer
        namespace: "podplacer-system"
        port: 443
        path: /mutate
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "podplacer-system"]}
        - {key: podplacer.io/placement, operator: In, values: [required]}
    matchConditions:
      # A Pod that has its node already is never placed, so an outage must not block it. A mirror Pod has a nodeName too.
      - name: may-need-placing
        expression: >-
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') &&
          object.spec.?template.orValue(object).?spec.?nodeName.orValue('') == ''
  # Places a workload that has the label of a DaemonSet's Pod, but no DaemonSet.
  - name: lookalike.podplacer.io
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podplacer
        namespace: "podplacer-system"
        port: 443
        path: /mutate
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "podplacer-system"]}
        - {key: podplacer.io/placement, operator: In, values: [enabled]}
    objectSelector:
      matchExpressions:
        - {key: pod-template-generation, operator: Exists}
    matchConditions:
      - name: not-a-daemonset-pod
        expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
  # Lets a placed Job be applied again, even after its namespace opts out.
  # It fails open, so that an outage never blocks an update or a deletion.
  - name: reapply.podplacer.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podplacer
        namespace: "podplacer-system"
        port: 443
        path: /mutate
    rules:
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "podplacer-system"]}
    matchConditions:
      - name: has-a-record
        expression: "[oldObject, object].exists(job, 'podplacer.io/applied' in job.spec.template.?metadata.?annotations.orValue({}))"
  # The same for a Pod. Pods are updated often, so a namespace must have the label, with any value.
  - name: reapply-pod.podplacer.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podplacer
        namespace: "podplacer-system"
        port: 443
        path: /mutate
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "podplacer-system"]}
        - {key: podplacer.io/placement, operator: Exists}
    matchConditions:
      - name: has-a-record
        expression: "[oldObject, object].exists(pod, 'podplacer.io/applied' in pod.metadata.?annotations.orValue({}))"
      # Controllers update their Pods all the time, and rarely in these fields.
      - name: not-an-ordinary-update-of-an-owned-pod
        expression: >-
          size(oldObject.metadata.?ownerReferences.orValue([])) == 0 ||
          ['nodeSelector', 'tolerations', 'affinity', 'schedulerName', 'runtimeClassName', 'overhead',
          'priorityClassName', 'priority', 'preemptionPolicy', 'topologySpreadConstraints']
          .exists(field, object.spec[?field] != oldObject.spec[?field])
  # It only warns, so it fails open, and soon.
  - name: preview.podplacer.io
    failurePolicy: Ignore
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: podplacer
        namespace: podplacer-system
        path: /preview
        port: 443
    sideEffects: None
    timeoutSeconds: 2
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - podplacer-system
      - key: podplacer.io/placement
        operator: In
        values:
        - enabled
        - required
    matchConditions:
      # Scaling a workload, or any other edit that leaves its Pods as they are, never waits for podplacer.
      - name: has-a-new-template
        expression: >-
          request.operation == 'CREATE' ||
          ['template', 'jobTemplate'].exists(field, object.spec[?field] != oldObject.spec[?field])
---
# Source: podplacer/templates/registration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: "podplacer"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
  annotations:
    # AKS would otherwise edit each namespaceSelector, and the next server-side apply would conflict.
    admissions.enforcer/disabled: "true"
webhooks:
  # It fails open, so that a repair is never blocked.
  - name: policy.podplacer.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podplacer
        namespace: "podplacer-system"
        port: 443
        path: /validate-policy
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "podplacer-system"
    objectSelector:
      matchLabels:
        podplacer.io/policy: "true"
    # objectSelector also matches the old object, and one that loses its label is no longer a policy.
    matchConditions:
      - name: still-a-policy-0
        expression: "object.metadata.?labels[?'podplacer.io/policy'] == optional.of('true')"

---
# Source: podplacer/templates/guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podplacer-guard
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  matchConditions:
    - name: is-podplacer
      expression: "request.userInfo.?username.orValue('') == 'system:serviceaccount:podplacer-system:podplacer'"
  validations:
    - message: podplacer's account may change only the caBundle of a registration
      reason: Forbidden
      # Fields are compared by their keys, so that those of a later Kubernetes are covered too.
      expression: |-
        request.operation == 'UPDATE' &&
        ['labels', 'annotations', 'ownerReferences', 'finalizers'].all(field,
          dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]) &&
        object.?webhooks.orValue([]).map(hook, hook.name) == oldObject.?webhooks.orValue([]).map(hook, hook.name) &&
        object.?webhooks.orValue([]).all(now, oldObject.webhooks.exists(before,
          size(dyn(now)) == size(dyn(before)) &&
          dyn(now).all(field, field == 'clientConfig' || dyn(now)[?field] == dyn(before)[?field]) &&
          [now, before].all(hook, dyn(hook.clientConfig).all(field,
            field == 'caBundle' || dyn(now.clientConfig)[?field] == dyn(before.clientConfig)[?field]))))
---
# Source: podplacer/templates/guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podplacer-guard
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  policyName: podplacer-guard
  validationActions: [Deny]
