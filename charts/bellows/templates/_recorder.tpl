{{/* With recorder.enabled, the release's Deployment runs bellows record, under a role that can only read. */}}

{{- define "bellows.adoptRecorderValues" -}}
{{- $v := .Values }}
{{- with include "bellows.set" (list $v "operator.enabled deschedulerPolicy expanderPriorities serviceMonitor.enabled vpa.enabled") }}
  {{- fail (print "recorder.enabled makes a release that only records, which cannot have: " . ". Give the recorder a release of its own") }}
{{- end }}
{{- $_ := unset $v "podDisruptionBudget" }}
{{- $_ := set $v "replicaCount" 1 }}
{{- $_ := set $v "updateStrategy" (dict "type" "Recreate") }}
{{- $_ := set $v "livenessProbe" dict }}
{{- $volume := dict "name" "recordings" "emptyDir" dict }}
{{- with $v.recorder.existingClaim }}
  {{- $volume = dict "name" "recordings" "persistentVolumeClaim" (dict "claimName" .) }}
{{- else }}
  {{- /* An eviction would take the recording with it. */}}
  {{- $_ := set $v "podAnnotations" (merge dict ($v.podAnnotations | default dict)
        (dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" "karpenter.sh/do-not-disrupt" "true")) }}
{{- end }}
{{- $_ := set $v "extraVolumes" (append ($v.extraVolumes | default list) $volume) }}
{{- $_ := set $v "extraVolumeMounts" (append ($v.extraVolumeMounts | default list) (dict "name" "recordings" "mountPath" "/recordings")) }}
{{- end }}

{{- define "bellows.recorderNotes" -}}
Bellows records this cluster for {{ .Values.recorder.for | default "7d" }}, and changes nothing. At any time, fetch and replay what it has:

  kubectl -n {{ include "bellows.namespace" . }} port-forward deployment/{{ include "bellows.fullname" . }} 8087 &
  curl -fo week.json.gz http://127.0.0.1:8087/
  bellows simulate week.json.gz
{{- end }}
