{{- $name := include "drydock.name" . }}
{{- $keys := .Values.secrets.existing | default (printf "%s-keys" $name) }}
{{- $scheme := ternary "HTTPS" "HTTP" (not (empty .Values.tlsSecret)) }}
{{- range $role := list "api" "orchestrator" }}
{{- $own := get $.Values $role }}
{{- $port := ternary "api" "monitoring" (eq $role "api") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "drydock.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "drydock.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels:
        {{- include "drydock.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
      annotations:
        # The configuration is read only at the start, so a change must replace the pods.
        checksum/secrets: {{ include (print $.Template.BasePath "/secrets.yaml") $ | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "drydock.selector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $role }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $role }}
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, --role, {{ $role }}]
          env:
            - name: DRYDOCK_DB_URL
              valueFrom:
                secretKeyRef: {name: {{ $keys | quote }}, key: database-url}
          envFrom: {{ toJson $.Values.envFrom }}
          ports:
            - {name: {{ $port }}, containerPort: 9000}
            {{- if and (eq $role "api") $.Values.netboot.url }}
            - {name: machines, containerPort: 9001}
            {{- end }}
          # The port opens once the database has answered and is migrated.
          startupProbe:
            tcpSocket: {port: {{ $port }}}
            periodSeconds: 2
            failureThreshold: 1800
          # Health fails while the database or MAAS is away, which no restart cures. And the API must stay in its
          # Service then, to tell callers to try again and to take machines' reports.
          {{- if eq $role "api" }}
          livenessProbe:
            httpGet: {path: /versions, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /versions, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          {{- else }}
          livenessProbe:
            tcpSocket: {port: monitoring}
          readinessProbe:
            httpGet: {path: /api/v1.0/health, port: monitoring, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          {{- end }}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/drydock, readOnly: true}
            - {name: keys, mountPath: /run/drydock/keys, readOnly: true}
            - {name: state, mountPath: /var/lib/drydock}
            - {name: keys, mountPath: /var/lib/drydock/admin.token, subPath: admin.token, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            {{- if $.Values.tlsSecret }}
            - {name: tls, mountPath: /run/drydock/tls, readOnly: true}
            {{- end }}
            {{- if $.Values.netboot.url }}
            - {name: netboot, mountPath: /srv/drydock}
            {{- end }}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          secret: {secretName: {{ $name }}-config, defaultMode: 288}  # 0440
        - name: keys
          secret:
            secretName: {{ $keys | quote }}
            defaultMode: 288
            items:
              - {key: encryption-key, path: encryption.key}
              - {key: admin-token, path: admin.token}
        - {name: state, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
        {{- if $.Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ $.Values.tlsSecret | quote }}, defaultMode: 288}
        {{- end }}
        {{- if $.Values.netboot.url }}
        - name: netboot
          persistentVolumeClaim:
            claimName: {{ required "netboot.url needs netboot.claim, a volume that all pods share" $.Values.netboot.claim | quote }}
        {{- end }}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
