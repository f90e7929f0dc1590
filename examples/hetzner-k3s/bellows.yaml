# Bellows in the place of hetzner-k3s's cluster-autoscaler. Edit the lines marked CHANGE.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
  namespace: kube-system
  labels: {app: cluster-autoscaler}
spec:
  replicas: 1
  selector:
    matchLabels: {app: cluster-autoscaler}
  template:
    metadata:
      labels: {app: cluster-autoscaler}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8085"}
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
      # On a master, so that every worker can go.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
        - {key: CriticalAddonsOnly, value: "true", effect: NoExecute}
      containers:
        # hetzner-k3s puts its own image into a container named cluster-autoscaler, and leaves any other alone.
        - name: bellows
          image: registry.example/bellows:v0.1.0 # CHANGE
          command:
            - ./cluster-autoscaler
            - --cloud-provider=hetzner
            - --enforce-node-group-min-size
            - --nodes=0:5:CPX32:FSN1:mycluster-workers # CHANGE: one for each autoscaled pool
            - --scale-down-delay-after-delete=10s
          env:
            - {name: HCLOUD_NETWORK, value: mycluster} # CHANGE
            - {name: HCLOUD_FIREWALL, value: mycluster} # CHANGE
            - {name: HCLOUD_SSH_KEY, value: mycluster} # CHANGE
            - {name: HCLOUD_PUBLIC_IPV4, value: "true"} # CHANGE
            - {name: HCLOUD_PUBLIC_IPV6, value: "true"} # CHANGE
            - {name: HCLOUD_CLUSTER_CONFIG_FILE, value: /etc/bellows/config.json}
            - name: HCLOUD_TOKEN
              valueFrom:
                secretKeyRef: {name: hcloud, key: token}
          volumeMounts:
            - {name: pools, mountPath: /etc/bellows, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 300Mi}
            limits: {memory: 300Mi}
          livenessProbe:
            httpGet: {path: /health-check, port: 8085}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: 8085}
            timeoutSeconds: 5
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        # hetzner-k3s keeps this ConfigMap current. It also adds a volume of its own, named cluster-config.
        - name: pools
          configMap: {name: cluster-autoscaler-config}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-autoscaler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
---
# What follows is generated from internal/rbac by: go test ./test/release -run Rules -update
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler}
rules:
  - {apiGroups: [""], resources: ["nodes"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["pods"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["namespaces"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["services"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["replicationcontrollers"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["replicasets"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["statefulsets"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["daemonsets"], verbs: [list, watch]}
  - {apiGroups: ["batch"], resources: ["jobs"], verbs: [list, watch]}
  - {apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumes"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csinodes"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csidrivers"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csistoragecapacities"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["volumeattachments"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["resourceclaims"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["resourceslices"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["deviceclasses"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["devicetaintrules"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.x-k8s.io"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.volcano.sh"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["nodes"], verbs: [get, update]}
  - {apiGroups: [""], resources: ["pods/eviction"], verbs: [create]}
  - {apiGroups: [""], resources: ["events"], verbs: [create]}
  - {apiGroups: [""], resources: ["pods"], verbs: [get]}
  - {apiGroups: [""], resources: ["pods/status"], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-autoscaler, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: ["configmaps"], resourceNames: [cluster-autoscaler-priority-expander], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["configmaps"], verbs: [create]}
  - {apiGroups: [""], resources: ["configmaps"], resourceNames: [cluster-autoscaler-status], verbs: [get, update]}
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: [create]}
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: [cluster-autoscaler], verbs: [get, update]}
