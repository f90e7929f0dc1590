package rig

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// patience is long because it is only ever spent by a test that fails, or on a machine that is swamped.
	patience = 2 * time.Minute
	poll     = 150 * time.Millisecond
)

// Eventually waits until check returns nil, and otherwise fails the test with the last error.
func (c *Cluster) Eventually(what string, check func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(poll) {
		err := check()
		if err == nil {
			return
		}
		if err := c.Health(); err != nil {
			c.t.Fatalf("waiting for %s: %v", what, err)
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
	}
}

// Consistently fails the test if check returns an error within a time.
func (c *Cluster) Consistently(what string, d time.Duration, check func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(d); time.Now().Before(deadline); time.Sleep(poll) {
		if err := errors.Join(check(), c.Health()); err != nil {
			c.t.Fatalf("expected %s: %v", what, err)
		}
	}
}

// Health is an error if a program has ended that should be running.
func (c *Cluster) Health() error {
	errs := []error{c.plane.health()}
	for _, p := range c.processes {
		if !p.mayEnd {
			errs = append(errs, p.child.obituary())
		}
	}
	return errors.Join(errs...)
}

// Equal is a check that two values are the same.
func Equal[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// WaitNodes waits until the cluster has exactly n nodes.
func (c *Cluster) WaitNodes(n int) {
	c.t.Helper()
	c.Eventually(fmt.Sprint(n, " nodes"), func() error { return Equal(len(c.Nodes()), n) })
}

// WaitRunning waits until a workload has exactly n pods, all running.
func (c *Cluster) WaitRunning(app string, n int) {
	c.t.Helper()
	c.Eventually(fmt.Sprint(n, " running pods of ", app), func() error {
		pods := c.Pods(app)
		for _, p := range pods {
			if p.Status.Phase != corev1.PodRunning || p.DeletionTimestamp != nil {
				return fmt.Errorf("%s is not running", p.Name)
			}
		}
		return Equal(len(pods), n)
	})
}

// WaitUnschedulable waits until the scheduler has refused exactly n pods of a workload.
func (c *Cluster) WaitUnschedulable(app string, n int) {
	c.t.Helper()
	c.Eventually(fmt.Sprint(n, " unschedulable pods of ", app), func() error {
		refused := 0
		for _, p := range c.Pods(app) {
			for _, condition := range p.Status.Conditions {
				if condition.Reason == corev1.PodReasonUnschedulable {
					refused++
				}
			}
		}
		return Equal(refused, n)
	})
}
