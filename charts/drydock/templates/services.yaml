apiVersion: v1
kind: Service
metadata:
  name: {{ include "drydock.name" . }}-api
  labels: {{- include "drydock.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.api.service.annotations }}
spec:
  type: {{ .Values.api.service.type }}
  selector:
    {{- include "drydock.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: api, port: {{ .Values.api.service.port }}, targetPort: api}
{{- if .Values.netboot.url }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "drydock.name" . }}-machines
  labels: {{- include "drydock.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.netboot.service.annotations }}
spec:
  type: {{ .Values.netboot.service.type }}
  {{- if ne .Values.netboot.service.type "ClusterIP" }}
  # An unknown machine is listed with its own address.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "drydock.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: machines, port: {{ .Values.netboot.service.port }}, targetPort: machines}
{{- end }}
