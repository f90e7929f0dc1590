// Package rig runs the bellows binary against a real control plane on loopback.
//
// etcd, kube-apiserver, kube-scheduler and kube-controller-manager are the real programs, and so are the controllers of
// Cluster API and OpenShift, which test/controllers builds. The cloud and the kubelets are stand-ins, as awkward as the
// real ones: a node registers before it is usable, and a pod takes a while to start. A test reads:
//
//	c := rig.New(t)
//	machines := c.Machines(rig.ClusterAPI)
//	group := machines.Add(rig.Group{Name: "std", Max: 5})
//	c.Autoscale(c.Identity(rig.ClusterAPI.Role()), "--cloud-provider=clusterapi")
//	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2))
//	c.WaitRunning("web", 2)
//
// Methods fail the test themselves unless they return an error, so call those from the test's goroutine. A test
// also fails if a machine is deleted under a pod, or if a process that it started ends by itself.
//
// A package that uses the rig calls [Main] from its TestMain.
package rig
