{{- $name := include "podplacer.name" . -}}
{{- $mountedSecret := include "podplacer.mountedSecret" . -}}
{{- $shutdownSeconds := include "podplacer.seconds" .Values.shutdownDelay -}}
apiVersion: apps/v1
kind: Deployment
{{ include "podplacer.metadata" (list . "") }}
  {{- with include "podplacer.selectorText" (.Values.namespaceSelector | default dict) }}
  # Commands read this while podplacer is turned off, or if they may not read the registration.
  annotations:
    podplacer.io/namespace-selector: {{ quote . }}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # Two replicas cannot share a node's ports, so a new one may need an old one's node.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "podplacer.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podplacer.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      # The shutdown delay, 10 s to finish the last reviews, and 5 s to spare.
      terminationGracePeriodSeconds: {{ add $shutdownSeconds 15 }}
      # A Service named podplacer would inject PODPLACER_* variables, which is where flags are read from.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podplacer
          image: {{ include "podplacer.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=[$(POD_IP)]:{{ .Values.ports.webhook }}
            - --admin-listen=[$(POD_IP)]:{{ .Values.ports.admin }}
            - --namespace={{ .Release.Namespace }}
            - --watch-label-selector={{ .Values.watchLabelSelector }}
            - --log-level={{ .Values.logLevel }}
            - --lease={{ $name }}
            - --pod=$(POD_NAME)
            {{- range $key, $seconds := .Values.defaultTolerationSeconds }}
            {{- if not (kindIs "invalid" $seconds) }}
            - --default-{{ kebabcase $key }}-toleration-seconds={{ int64 $seconds }}
            {{- end }}
            {{- end }}
            {{- if $mountedSecret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --tls-secret={{ $name }}-tls
            - --service={{ $name }}
            - --webhook-config={{ include "podplacer.registrationName" . }}
            {{- with .Values.tls.certLifetime }}
            - --cert-lifetime={{ . }}
            {{- end }}
            {{- with .Values.tls.caLifetime }}
            - --ca-lifetime={{ . }}
            {{- end }}
            {{- end }}
            {{- if .Values.reservations.enabled }}
            - --reservations={{ $name }}-reservations
            {{- end }}
            {{- if .Values.drift.enabled }}
            - --drift-interval={{ .Values.drift.interval | default "10m" }}
            {{- with include "podplacer.selectorText" (.Values.namespaceSelector | default dict) }}
            - {{ print "--drift-namespace-selector=" . | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.fallback.enabled }}
            - --fallback={{ $name }}-fallback
            - --fallback-owner={{ include "podplacer.registrationName" . }}
            {{- end }}
            - --shutdown-delay={{ $shutdownSeconds }}s
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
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
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- if $mountedSecret }}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: {{ $mountedSecret | quote }}
      {{- end }}
      # A preference, so that a one-node cluster still gets both replicas.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "podplacer.labels" . | nindent 14 }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" "imagePullSecrets" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
