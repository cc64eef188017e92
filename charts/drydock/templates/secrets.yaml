apiVersion: v1
kind: Secret
metadata:
  name: {{ include "drydock.name" . }}-config
  labels: {{- include "drydock.labels" . | nindent 4 }}
data:
  drydock.conf: {{ include "drydock.conf" . | b64enc }}
{{- if not .Values.secrets.existing }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "drydock.name" . }}-keys
  labels: {{- include "drydock.labels" . | nindent 4 }}
  annotations:
    # The database outlives the release, and cannot be opened without its key.
    helm.sh/resource-policy: keep
data:
  {{- range $key, $value := dict "database-url" "databaseUrl" "encryption-key" "encryptionKey" "admin-token" "adminToken" }}
  {{ $key }}: {{ get $.Values.secrets $value | required (printf "set secrets.existing, or secrets.%s" $value) | toString | b64enc | quote }}
  {{- end }}
{{- end }}
