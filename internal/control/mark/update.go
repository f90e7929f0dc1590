package mark

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// conflictTries is how often Update tries to write a Node that others keep changing.
const conflictTries = 5

// ErrNodeGone says that the Node has been deleted, whether or not another has its name.
var ErrNodeGone = errors.New("the node is gone")

// API is the part of the API server that Update needs.
type API interface {
	GetNode(ctx context.Context, name string) (*corev1.Node, error)
	UpdateNode(ctx context.Context, n *corev1.Node) (*corev1.Node, error)
}

// Update edits the live Node, and writes it if that changed anything. It returns the Node as the server has it,
// where that is known.
func Update(
	ctx context.Context, api API, name string, uid types.UID, edit func(*corev1.Node) error,
) (*corev1.Node, error) {
	for try := 1; ; try++ {
		live, err := api.GetNode(ctx, name)
		if apierrors.IsNotFound(err) || err == nil && live.UID != uid {
			return nil, ErrNodeGone
		} else if err != nil {
			return nil, err
		}
		edited := live.DeepCopy()
		if err := edit(edited); err != nil || equality.Semantic.DeepEqual(live, edited) {
			return live, err
		}
		written, err := api.UpdateNode(ctx, edited)
		if err == nil {
			return written, nil
		}
		if !apierrors.IsConflict(err) || try == conflictTries {
			return nil, err
		}
	}
}
