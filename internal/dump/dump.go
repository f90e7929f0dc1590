// Package dump reads a cluster from files, such as the output of kubectl get.
package dump

import (
	"errors"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Dump is a cluster as some files show it.
type Dump struct {
	// Store holds the objects. The kinds that were seen are Known, and the others Absent.
	Store *cluster.Store
	// Machines are the objects of Cluster API, the Machine API and OpenShift's autoscaler operator.
	Machines []*unstructured.Unstructured
	// Time is the newest timestamp in the objects, or zero if they have none.
	Time time.Time
	// Warnings name what could not be read.
	Warnings []string
}

// Read reads files and folders; "-" is stdin. The namespace is Bellows' own, as for cluster.NewStore.
func Read(paths []string, stdin io.Reader, namespace string) (*Dump, error) {
	return nil, errors.ErrUnsupported
}
