{{/* The part of the config that a process reads only when it starts. JSON strings and lists are valid TOML. */}}
{{- define "paceline.backends" -}}
[broker]
url = {{ toJson .Values.broker.url }}
prefix = {{ toJson .Values.broker.prefix }}
{{- with .Values.broker.caFile }}
ca_file = {{ toJson . }}
{{- end }}

[store]
metrics_table = {{ toJson .Values.store.metricsTable }}
state_table = {{ toJson .Values.store.stateTable }}
{{- with .Values.store.region }}
region = {{ toJson . }}
{{- end }}
{{- with .Values.store.endpoint }}
endpoint = {{ toJson . }}
{{- end }}
{{- end }}

{{- define "paceline.toml" -}}
include = ["tenant-*.toml"]

{{ include "paceline.backends" . }}

[api]
listen = "0.0.0.0:8080"
{{- if .Values.publicUrl }}
public_url = {{ toJson .Values.publicUrl }}
{{- else if .Values.ingress.enabled }}
public_url = "https://{{ .Values.ingress.host }}"
{{- end }}
tokens = [
{{- range .Values.tokens }}
  { token = {{ toJson .token }}, role = {{ toJson .role }}{{ with .tenant }}, tenant = {{ toJson . }}{{ end }} },
{{- end }}
]

{{ .Values.extraConfig }}
{{- end }}

{{/* The data of a ConfigMap that is mounted at /etc/paceline. */}}
{{- define "paceline.files" -}}
{{- $files := dict "paceline.toml" (include "paceline.toml" .) -}}
{{- range $name, $text := .Values.tenants -}}
{{- $_ := set $files (printf "tenant-%s.toml" $name) $text -}}
{{- end -}}
{{- toYaml $files -}}
{{- end }}
