{{- include "bellows.prepare" . }}
{{- $account := .Values.rbac.serviceAccount }}
{{- if and $account.create (or .Values.rbac.create $account.evenWithoutRoles) }}
apiVersion: v1
kind: ServiceAccount
{{ include "bellows.metadata" (dict "root" . "name" (include "bellows.serviceAccountName" .)
     "annotations" (include "bellows.expand" (list . $account.annotations) | fromYaml)) }}
automountServiceAccountToken: {{ ne $account.automountServiceAccountToken false }}
{{- end }}
