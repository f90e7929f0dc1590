package dump

import (
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// shape lists the members of a JSON object that a snapshot keeps. A nil shape keeps a value whole, and an array's
// applies to each element. A name that ends in a slash stands for every key of that domain.
type shape map[string]shape

func only(names string) shape {
	s := shape{}
	for name := range strings.FieldsSeq(names) {
		s[name] = nil
	}
	return s
}

// and returns a copy that also keeps these members, each in the given shape.
func (s shape) and(names string, inner shape) shape {
	wider := shape{}
	maps.Copy(wider, s)
	for name := range strings.FieldsSeq(names) {
		wider[name] = inner
	}
	return wider
}

// filter moves one value from in to out, without what the shape does not list.
func (s shape) filter(out *jsontext.Encoder, in *jsontext.Decoder) error {
	kind := in.PeekKind()
	if s == nil || kind != '{' && kind != '[' {
		value, err := in.ReadValue()
		if err != nil {
			return err
		}
		return out.WriteValue(value)
	}
	pass := func() error {
		token, err := in.ReadToken()
		if err != nil {
			return err
		}
		return out.WriteToken(token)
	}
	err := pass()
	for err == nil && in.PeekKind() != '}' && in.PeekKind() != ']' {
		if kind == '[' {
			err = s.filter(out, in)
		} else {
			err = s.filterMember(out, in)
		}
	}
	if err != nil {
		return err
	}
	return pass()
}

func (s shape) filterMember(out *jsontext.Encoder, in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	inner, kept := s[name]
	if !kept {
		inner, kept = s[name[:strings.IndexByte(name, '/')+1]]
	}
	if !kept || in.PeekKind() == 'n' {
		return in.SkipValue()
	}
	if err := out.WriteToken(jsontext.String(name)); err != nil {
		return err
	}
	return inner.filter(out, in)
}

// allowed is all that a snapshot holds of each kind. A field that the model comes to read must be added here, and
// TestASnapshotKeepsAllThatTheModelReads fails until it is. The few objects whose pod template the model
// keeps have podTemplate too.
var allowed, podTemplate = func() (map[cluster.Kind]shape, shape) {
	annotations := only(`bellows.io/ cluster-autoscaler.kubernetes.io/ delay-deletion.cluster-autoscaler.kubernetes.io/
		descheduler.alpha.kubernetes.io/ karpenter.sh/do-not-disrupt karpenter.sh/do-not-evict karpenter.sh/do-not-consolidate
		kubernetes.io/config.mirror kubernetes.io/config.source autoscaling.x-k8s.io/consume-provisioning-request
		machine.openshift.io/machine cluster.x-k8s.io/machine cluster.x-k8s.io/cluster-namespace deprecated.daemonset.template.generation
		pv.kubernetes.io/ volume.kubernetes.io/ volume.beta.kubernetes.io/ storageclass.kubernetes.io/ resource.kubernetes.io/
		storage.alpha.kubernetes.io/migrated-plugins scheduling.k8s.io/group-name controller.kubernetes.io/pod-deletion-cost
		deployment.kubernetes.io/desired-replicas deployment.kubernetes.io/max-replicas`)
	meta := only("name namespace uid creationTimestamp deletionTimestamp generation ownerReferences").and("annotations",
		annotations)
	plain := only("apiVersion kind").and("metadata", meta)
	labelled := only("apiVersion kind").and("metadata", meta.and("labels", nil))
	conditions := only("type status reason lastTransitionTime")

	// Of a disk that is attached to a node, the scheduler reads only what names it.
	disks := only("awsElasticBlockStore azureDisk gcePersistentDisk portworxVolume").and("azureFile vsphereVolume",
		shape{}).
		and("cinder iscsi rbd", only("volumeID iqn monitors pool image readOnly"))
	container := only("name image resources restartPolicy restartPolicyRules").and("ports",
		only("containerPort hostPort hostIP protocol")).
		and("volumeMounts", only("bindMountOptions"))
	podSpec := only(`nodeName nodeSelector affinity tolerations topologySpreadConstraints schedulerName schedulingGates schedulingGroup
		priority priorityClassName preemptionPolicy overhead resources resourceClaims hostNetwork hostUsers terminationGracePeriodSeconds
		restartPolicy activeDeadlineSeconds`).
		and("containers initContainers", container).and("ephemeralContainers",
		shape{"volumeMounts": container["volumeMounts"]}).
		and("volumes", disks.and("name persistentVolumeClaim", nil).and("hostPath", shape{}).and("emptyDir",
			only("medium")).
			and("ephemeral", shape{"volumeClaimTemplate": only("spec").and("metadata",
				only("labels").and("annotations", annotations))}))
	containerStatus := only("name restartCount allocatedResources resources").and("state",
		shape{}.and("waiting terminated", only("reason exitCode")))
	podStatus := only(
		"phase reason startTime qosClass nominatedNodeName resourceClaimStatuses allocatedResources resources").
		and("conditions", conditions).and("containerStatuses initContainerStatuses ephemeralContainerStatuses",
		containerStatus)
	replicated := plain.and("spec", only("replicas selector minReadySeconds"))
	template := shape{"metadata": labelled["metadata"], "spec": podSpec}

	return map[cluster.Kind]shape{
		cluster.Nodes: labelled.and("spec", only("providerID taints unschedulable")).
			and("status", only("capacity allocatable addresses images declaredFeatures").and("conditions",
				conditions).and("volumesAttached", only("name"))),
		cluster.Pods:       labelled.and("spec", podSpec).and("status", podStatus),
		cluster.Namespaces: labelled,
		cluster.Services:   plain.and("spec", only("selector")),
		cluster.ConfigMaps: plain.and("data", only("priorities")),

		cluster.ReplicationControllers: replicated,
		cluster.ReplicaSets:            replicated,
		cluster.StatefulSets:           replicated,
		cluster.Jobs:                   plain.and("spec", only("parallelism")),
		cluster.Deployments:            replicated,
		cluster.PodTemplates:           plain,
		cluster.ResourceQuotas:         plain.and("spec", nil).and("status", only("used")),
		cluster.DaemonSets: plain.and("status", only("desiredNumberScheduled")).
			and("spec", shape{"template": template}),
		cluster.PDBs: plain.and("spec", only("selector unhealthyPodEvictionPolicy minAvailable maxUnavailable")).
			and("status", only("observedGeneration disruptionsAllowed currentHealthy desiredHealthy disruptedPods")),
		cluster.PriorityClasses: plain.and("value", nil),

		cluster.Volumes: labelled.and("status", only("phase")).and("spec",
			disks.and("capacity accessModes claimRef storageClassName volumeAttributesClassName volumeMode "+
				"nodeAffinity persistentVolumeReclaimPolicy", nil).
				and("local hostPath", shape{}).and("csi", only("driver volumeHandle"))),
		cluster.VolumeClaims: plain.and("status", only("phase")).
			and("spec", only("accessModes selector resources volumeName storageClassName volumeAttributesClassName "+
				"volumeMode")),
		cluster.StorageClasses:    plain.and("provisioner volumeBindingMode allowedTopologies", nil),
		cluster.CSINodes:          plain.and("spec", shape{"drivers": only("name allocatable")}),
		cluster.CSIDrivers:        plain.and("spec", nil),
		cluster.StorageCapacities: plain.and("nodeTopology storageClassName capacity maximumVolumeSize", nil),
		cluster.VolumeAttachments: plain.and("spec",
			only("attacher nodeName").and("source", only("persistentVolumeName"))).and("status", only("attached")),

		cluster.ResourceClaims: plain.and("spec", shape{"devices": only("requests constraints")}).
			and("status", only("reservedFor").and("allocation",
				only("nodeSelector allocationTimestamp").and("devices", only("results")))),
		cluster.ResourceSlices:   plain.and("spec", nil),
		cluster.DeviceTaintRules: plain.and("spec", only("deviceSelector taint")),
		cluster.DeviceClasses:    plain.and("spec", only("selectors extendedResourceName")),
	}, template
}()
