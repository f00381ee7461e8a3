{{- $name := include "podplacer.name" . -}}
{{- $mountedSecret := include "podplacer.mountedSecret" . -}}
apiVersion: apps/v1
kind: Deployment
{{ include "podplacer.metadata" (list . "") }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "podplacer.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podplacer.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      # A Service named podplacer would inject PODPLACER_* variables, which is where flags are read from.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podplacer
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=[$(POD_IP)]:10250
            - --admin-listen=[$(POD_IP)]:8080
            - --namespace={{ .Release.Namespace }}
            - --watch-label-selector={{ .Values.watchLabelSelector }}
            - --log-level={{ .Values.logLevel }}
            {{- with .Values.defaultTolerationSeconds }}
            - --default-not-ready-toleration-seconds={{ int64 .notReady }}
            - --default-unreachable-toleration-seconds={{ int64 .unreachable }}
            {{- end }}
            {{- if $mountedSecret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --tls-secret={{ $name }}-tls
            - --service={{ $name }}
            - --webhook-config={{ $name }}
            {{- with .Values.tls.certLifetime }}
            - --cert-lifetime={{ . }}
            {{- end }}
            {{- with .Values.tls.caLifetime }}
            - --ca-lifetime={{ . }}
            {{- end }}
            {{- end }}
            {{- if (.Values.reservations).enabled }}
            - --reservations={{ $name }}-reservations
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            # The kubelet's number, because GKE's firewall lets the API server reach it.
            - {name: webhook, containerPort: 10250}
            - {name: admin, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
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
