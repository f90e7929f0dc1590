apiVersion: v1
kind: Pod
metadata:
  annotations:
    prometheus.io/port: '9090'
    prometheus.io/scrape: 'true'
  creationTimestamp: '2026-03-01T12:00:00Z'
  generateName: '@SET@-'
  generation: 1
  labels:
    app: '@SET@'
    pod-template-hash: 7c5ddbdf54
  name: '@POD@'
  namespace: shop
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: ReplicaSet
    name: '@SET@'
    uid: 0b9c1f0e-5f5b-4c0e-9d53-0d1f6a3c7e11
  resourceVersion: '48211907'
  uid: 6f1d2a77-3c0b-4d8e-8a41-@POD@
spec:
  containers:
  - env:
    - name: PORT
      value: '8080'
    - name: LOG_LEVEL
      value: info
    image: registry.example.com/shop/web:1.4.2
    imagePullPolicy: IfNotPresent
    name: web
    ports:
    - containerPort: 8080
      name: http
      protocol: TCP
    readinessProbe:
      failureThreshold: 3
      httpGet:
        path: /ready
        port: 8080
        scheme: HTTP
      periodSeconds: 10
      successThreshold: 1
      timeoutSeconds: 1
    resources:
      limits:
        memory: 1Gi
      requests:
        cpu: 250m
        memory: 1Gi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-x7k2p
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: '@NODE@'
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-x7k2p
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-03-01T12:00:02Z'
    status: 'True'
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: '2026-03-01T12:00:00Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2026-03-01T12:00:09Z'
    status: 'True'
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: '2026-03-01T12:00:09Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2026-03-01T12:00:00Z'
    status: 'True'
    type: PodScheduled
  containerStatuses:
  - allocatedResources:
      cpu: 250m
      memory: 1Gi
    containerID: containerd://3f1c9a6b0d5e47c2a8b91e0f6d3c5a7b9e1f0d2c4b6a8e0f1d3c5b7a9e2f4d6c
    image: registry.example.com/shop/web:1.4.2
    imageID: registry.example.com/shop/web@sha256:9e1f0d2c4b6a8e0f1d3c5b7a9e2f4d6c3f1c9a6b0d5e47c2a8b91e0f6d3c5a7b
    lastState: {}
    name: web
    ready: true
    resources:
      limits:
        memory: 1Gi
      requests:
        cpu: 250m
        memory: 1Gi
    restartCount: 0
    started: true
    state:
      running:
        startedAt: '2026-03-01T12:00:02Z'
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-x7k2p
      readOnly: true
      recursiveReadOnly: Disabled
  hostIP: 10.0.0.7
  hostIPs:
  - ip: 10.0.0.7
  phase: Running
  podIP: 10.244.3.17
  podIPs:
  - ip: 10.244.3.17
  qosClass: Burstable
  startTime: '2026-03-01T12:00:00Z'
