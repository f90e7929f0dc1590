package kit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonClusterIDUnknown means that machines from before this start cannot be told from another cluster's.
const ReasonClusterIDUnknown cluster.Reason = "ClusterIDUnknown"

// FixClusterID is the fix for [ReasonClusterIDUnknown].
const FixClusterID = "let Bellows list namespaces"

// Identity tells this cluster's machines from others, by a label that each gets when it is created. The zero value is
// for a dump, and claims none. It has no lock.
type Identity struct {
	// Owner is the label's value for new machines, and the Fleet's Owner. Until the cluster's ID has been read it is a
	// random stand-in: growth goes on, and no machine that this process did not make can pass for ours.
	Owner string
	// Unread is why Owner is still the stand-in.
	Unread error

	standIn string
}

// NewIdentity starts with a stand-in that is made of a random number.
func NewIdentity(random int64) Identity {
	standIn := fmt.Sprintf("unknown-%x", random)
	return Identity{Owner: standIn, standIn: standIn}
}

// Known reports whether the cluster's ID has been read.
func (i *Identity) Known() bool { return i.Owner != i.standIn }

// Observe takes the result of [Cluster.ID]. Once the ID is known, a failure changes nothing.
func (i *Identity) Observe(id string, err error) {
	if err == nil {
		i.Owner, i.Unread = id, nil
	} else if !i.Known() {
		i.Unread = err
	}
}

// Ready fails while a temporary fault hides the cluster's ID, and Fleet should then fail too. Our earlier machines
// would go uncounted, and new ones would get a label that no later run knows.
func (i *Identity) Ready() error {
	if i.Unread == nil || apierrors.IsForbidden(i.Unread) || apierrors.IsNotFound(i.Unread) {
		return nil
	}
	return Fail(cluster.Retry, "reading the cluster's ID: %v", i.Unread)
}

// Made reports whether a label is one that we give to new machines.
func (i *Identity) Made(label string) bool { return label == i.Owner || label == i.standIn }

// OwnerOf returns the Instance.Owner of a machine with this label.
func (i *Identity) OwnerOf(label string) string {
	switch {
	case i.Made(label):
		return i.Owner
	case i.Unread != nil:
		return "" // the label may well be ours, and would pass for another cluster's beside the stand-in
	}
	return label
}

// Warnings has one for the Fleet while the cluster's ID is unknown. The noun is the cloud's word for a machine.
func (i *Identity) Warnings(noun string) []cluster.Finding {
	if i.Unread == nil {
		return nil
	}
	return []cluster.Finding{*Finding(ReasonClusterIDUnknown, FixClusterID,
		"the cluster's ID cannot be read, so a %s from before this start is deleted only if it is a node: %v",
		noun, i.Unread)}
}

// CheckDrained is the last check before a deletion. It fails if one of the machines is a node that is not tainted for
// removal, which means that the caller took it for one that never joined. The cluster may be nil.
func CheckDrained(ctx context.Context, c Cluster, noun string, providerIDs []string) error {
	if c == nil || len(providerIDs) == 0 {
		return nil
	}
	var inUse string
	err := c.EachNode(ctx, func(o *corev1.Node) {
		isDoomed := o.Spec.ProviderID != "" && slices.Contains(providerIDs, o.Spec.ProviderID)
		if isDoomed && cluster.NewNode(o).Taint(cluster.HardTaint) == nil {
			inUse = o.Name
		}
	})
	if err != nil {
		return Fail(cluster.Retry, "listing the nodes: %v", err)
	}
	if inUse != "" {
		return Fail(cluster.Retry, "its %s is the node %s, which has not been drained", noun, inUse)
	}
	return nil
}
