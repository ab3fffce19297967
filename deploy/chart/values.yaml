# See docs/kubernetes.md. ci/ has a full example.

image:
  repository: paceline # where you pushed the image that the Dockerfile builds
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# These become the sections of paceline.toml. A change to `broker` or `store` restarts the pods.
broker:
  url: ${file:/secrets/paceline-broker/url} # or a list, for a cluster
  prefix: paceline
  caFile: "" # certificates trusted beside the system's, such as /secrets/paceline-broker/ca.pem
store:
  region: "" # default: AWS_REGION
  endpoint: "" # leave empty for AWS
  metricsTable: ai_metrics
  stateTable: paceline
publicUrl: "" # default: https://<ingress.host>, if the Ingress is enabled
tokens:
  - { token: "${file:/secrets/paceline-api/operator-token}", role: operator }
extraConfig: "" # more TOML for the main file, such as [scheduler]

# File name to TOML text, as from `--set-file tenants.acme=acme.toml`. Running pods pick up changes.
tenants: {}

# What every workload starts from. Each workload below, and each pool, can override these keys.
# Maps are merged. `secrets`, `env` and `envFrom` are added to, and other lists are replaced.
defaults:
  replicas: 2
  secrets: [paceline-broker] # existing Secrets, each mounted at /secrets/<name>/
  env: []
  envFrom: []
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }
  serviceAccount:
    name: "" # an existing one; by default the chart makes one for each workload
    annotations: {}
  podAnnotations: {}
  podLabels: {}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: { type: RuntimeDefault }
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: { drop: [ALL] }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  maxUnavailable: 1 # of the disruption budget
  autoscaling: # for workers, when keda.enabled; `replicas` is then the minimum
    maxReplicas: 10
    jobsPerReplica: 500

setup: # a hook that runs `paceline setup` before each install and upgrade
  enabled: true

scheduler: {} # one replica is active, and the others stand by

api:
  secrets: [paceline-api]

# A pool serves only its `tenants`, which the shared workers then leave alone:
#   pools: { large: { tenants: [acme], replicas: 4 } }
slotWorker:
  resources:
    limits: { memory: 1536Mi } # jq's child processes can take 1 GiB at worst
  pools: {}
roomWorker:
  pools: {}

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  paths: [/]
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

keda:
  enabled: false
  prometheusUrl: ""
  # PromQL matchers that pick this release's schedulers. By default, the labels that the ServiceMonitor gives.
  matchers: ""
  authenticationRef: {}
