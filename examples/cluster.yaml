# A small cluster, as kubectl get -o yaml would show it, cut to the fields that matter.
#
#   bellows plan examples/cluster.yaml
#
# Two Cluster API groups: four general workers, and a high-memory group that is empty.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: general
  namespace: default
  uid: general
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    bellows.io/hourly-price: "0.19"
spec:
  clusterName: demo
  replicas: 4
  selector: {matchLabels: {pool: general}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: highmem
  namespace: default
  uid: highmem
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "2"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 32Gi
    bellows.io/hourly-price: "0.25"
spec:
  clusterName: demo
  replicas: 0
  selector: {matchLabels: {pool: highmem}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: general-1
  namespace: default
  uid: general-1
  labels: {pool: general}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: general, uid: general, controller: true}]
spec:
  clusterName: demo
  replicas: 4
  selector: {matchLabels: {pool: general}}
---
# worker-1 is busy.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: worker-1
  namespace: default
  labels: {pool: general}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: general-1, uid: general-1, controller: true}]
spec: {clusterName: demo, providerID: "demo://worker-1"}
status: {phase: Running, nodeRef: {name: worker-1}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-1, creationTimestamp: "2026-03-02T08:00:00Z", labels: {kubernetes.io/hostname: worker-1}}
spec: {providerID: "demo://worker-1"}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T08:00:00Z"}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: api, namespace: shop, uid: api}
spec: {replicas: 1, selector: {matchLabels: {app: api}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-1
  namespace: shop
  creationTimestamp: "2026-03-02T08:00:00Z"
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, uid: api, controller: true}]
spec:
  nodeName: worker-1
  containers: [{name: api, resources: {requests: {cpu: "3", memory: 6Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
# worker-2 runs a database whose budget allows no disruption.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: worker-2
  namespace: default
  labels: {pool: general}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: general-1, uid: general-1, controller: true}]
spec: {clusterName: demo, providerID: "demo://worker-2"}
status: {phase: Running, nodeRef: {name: worker-2}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-2, creationTimestamp: "2026-03-02T08:00:00Z", labels: {kubernetes.io/hostname: worker-2}}
spec: {providerID: "demo://worker-2"}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T08:00:00Z"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop, uid: db}
spec: {replicas: 1, selector: {matchLabels: {app: db}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  namespace: shop
  creationTimestamp: "2026-03-02T08:00:00Z"
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]
spec:
  nodeName: worker-2
  containers: [{name: db, resources: {requests: {cpu: 500m, memory: 4Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}
status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
---
# worker-3 runs one small pod that fits elsewhere.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: worker-3
  namespace: default
  labels: {pool: general}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: general-1, uid: general-1, controller: true}]
spec: {clusterName: demo, providerID: "demo://worker-3"}
status: {phase: Running, nodeRef: {name: worker-3}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-3, creationTimestamp: "2026-03-02T08:00:00Z", labels: {kubernetes.io/hostname: worker-3}}
spec: {providerID: "demo://worker-3"}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T08:00:00Z"}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web, namespace: shop, uid: web}
spec: {replicas: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  creationTimestamp: "2026-03-02T08:00:00Z"
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]
spec:
  nodeName: worker-3
  containers: [{name: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
# worker-4 runs a cache on an emptyDir.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: worker-4
  namespace: default
  labels: {pool: general}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: general-1, uid: general-1, controller: true}]
spec: {clusterName: demo, providerID: "demo://worker-4"}
status: {phase: Running, nodeRef: {name: worker-4}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-4, creationTimestamp: "2026-03-02T08:00:00Z", labels: {kubernetes.io/hostname: worker-4}}
spec: {providerID: "demo://worker-4"}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T08:00:00Z"}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: cache, namespace: shop, uid: cache}
spec: {replicas: 1, selector: {matchLabels: {app: cache}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache-1
  namespace: shop
  creationTimestamp: "2026-03-02T08:00:00Z"
  labels: {app: cache}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache, uid: cache, controller: true}]
spec:
  nodeName: worker-4
  containers: [{name: cache, resources: {requests: {cpu: 250m, memory: 2Gi}}}]
  volumes: [{name: scratch, emptyDir: {}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
# This job needs a high-memory node.
apiVersion: batch/v1
kind: Job
metadata: {name: etl, namespace: data, uid: etl}
spec: {parallelism: 1, selector: {matchLabels: {app: etl}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: etl-1
  namespace: data
  creationTimestamp: "2026-03-02T09:29:00Z"
  labels: {app: etl}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: etl, uid: etl, controller: true}]
spec:
  containers: [{name: etl, resources: {requests: {cpu: "2", memory: 24Gi}}}]
status:
  phase: Pending
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, lastTransitionTime: "2026-03-02T09:30:00Z"}]
---
# No group has a node large enough for this one.
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: data, uid: train}
spec: {parallelism: 1, selector: {matchLabels: {app: train}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-1
  namespace: data
  creationTimestamp: "2026-03-02T09:29:00Z"
  labels: {app: train}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: train, controller: true}]
spec:
  containers: [{name: train, resources: {requests: {cpu: "16", memory: 8Gi}}}]
status:
  phase: Pending
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, lastTransitionTime: "2026-03-02T09:30:00Z"}]
