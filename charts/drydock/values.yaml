image:
  # Build it from the Containerfile, and push it to a registry of yours.
  repository: drydock
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

secrets:
  # A Secret with the keys database-url, encryption-key and admin-token. Without one, the three values below make it.
  existing: ""
  # postgresql://USER:PASSWORD@HOST/NAME
  databaseUrl: ""
  # From `openssl rand -base64 32 | tr +/ -_`. The chart never makes one, since the data is lost with it.
  encryptionKey: ""
  # From `openssl rand -hex 32`.
  adminToken: ""

# More of drydock.conf, read after the chart's own part. It is kept in a Secret.
config: ""

# A kubernetes.io/tls Secret, to serve the API over HTTPS. A renewal needs no restart.
tlsSecret: ""

netboot:
  # The URL at which booting machines reach the machines' Service. Setting it opens that Service.
  url: ""
  # A ReadWriteMany claim for images, virtual CDs and boot files, which all pods share. netboot needs one.
  claim: ""
  service:
    type: LoadBalancer
    port: 9001
    annotations: {}

api:
  replicas: 2
  service:
    type: ClusterIP
    port: 9000
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

orchestrator:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

# For both roles, such as the Secret that holds BMCs' passwords or a volume of designs.
envFrom: []
volumes: []
volumeMounts: []
