{{- $account := .Values.rbac.serviceAccount }}
{{- if and .Values.rbac.create $account.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "bellows.metadata" (dict "root" . "name" (include "bellows.serviceAccountName" .)
     "annotations" (include "bellows.expand" (list . $account.annotations) | fromYaml)) }}
automountServiceAccountToken: {{ ne $account.automountServiceAccountToken false }}
{{- end }}
