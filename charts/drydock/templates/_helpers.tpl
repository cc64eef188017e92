{{/* Leaves room for the longest suffix within a name's 63 characters. */}}
{{- define "drydock.name" -}}
{{- ternary .Release.Name (printf "%s-drydock" .Release.Name) (contains "drydock" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "drydock.selector" -}}
app.kubernetes.io/name: drydock
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "drydock.labels" -}}
{{ include "drydock.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "drydock.conf" -}}
[DEFAULT]
state_dir = /var/lib/drydock
[database]
key_file = /run/drydock/keys/encryption.key
[api]
bind = 0.0.0.0:9000
{{- if .Values.tlsSecret }}
tls_cert_file = /run/drydock/tls/tls.crt
tls_key_file = /run/drydock/tls/tls.key
{{- end }}
[orchestrator]
bind = 0.0.0.0:9000
{{- if .Values.netboot.url }}
[netboot]
bind = 0.0.0.0:9001
url = {{ .Values.netboot.url }}
image_dir = /srv/drydock/images
boot_dir = /srv/drydock/netboot
{{- end }}
{{ .Values.config }}
{{- end -}}
