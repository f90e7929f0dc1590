apiVersion: v2
name: bellows
description: Keeps a Kubernetes cluster the right size, and says why. A drop-in for the charts of cluster-autoscaler and the descheduler.
type: application
version: 0.1.0
# The image's default tag, here and in make push.
appVersion: v0.1.0
home: https://github.com/bellows-autoscaler/bellows
keywords: [autoscaling, cluster-autoscaler, descheduler]
