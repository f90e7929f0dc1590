package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// writeLargeDump writes a List as kubectl does: one Cluster API group, and thirty pods a node as wordy as a server's.
func writeLargeDump(b *testing.B, nodes int) string {
	b.Helper()
	var pod bytes.Buffer
	sample, err := os.ReadFile("../dump/testdata/pod.yaml")
	if err == nil {
		sample, err = yaml.YAMLToJSON(sample)
	}
	if err != nil || json.Indent(&pod, sample, "        ", "    ") != nil {
		b.Fatal("the sample is not valid", err)
	}
	f, err := os.Create(filepath.Join(b.TempDir(), "dump.json"))
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(f)
	fmt.Fprintf(w, `{"apiVersion": "v1", "items": [{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineSet", "metadata": {"name": "g", "annotations": {
		"cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "1", "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "5000"}},
		"spec": {"replicas": %d}}`, nodes)
	for i := range nodes {
		fmt.Fprintf(w, `,{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-%[1]d", "labels": {"kubernetes.io/hostname": "node-%[1]d"}},
			"spec": {"providerID": "x://%[1]d"}, "status": {"allocatable": {"cpu": "16", "memory": "64Gi"}}},
			{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "spec": {"providerID": "x://%[1]d"}, "status": {"phase": "Running", "nodeRef": {"name": "node-%[1]d"}},
			"metadata": {"name": "m-%[1]d", "ownerReferences": [{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineSet", "name": "g", "controller": true}]}}`, i)
	}
	for i := range 30 * nodes {
		fmt.Fprintln(w, ",", strings.NewReplacer("@POD@", fmt.Sprint("web-", i), "@SET@", fmt.Sprint("web-", i/20), "@NODE@", fmt.Sprint("node-", i%nodes)).Replace(pod.String()))
	}
	fmt.Fprint(w, `], "kind": "List"}`)
	if w.Flush() != nil || f.Close() != nil {
		b.Fatal("cannot write", f.Name())
	}
	return f.Name()
}

// BenchmarkPlanOnADump reports the process's peak, so run one size at a time.
func BenchmarkPlanOnADump(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, "nodes"), func(b *testing.B) {
			path := writeLargeDump(b, nodes)
			var out bytes.Buffer
			for b.Loop() {
				out.Reset()
				root := newRoot()
				root.SetOut(&out)
				root.SetArgs([]string{"plan", "-o", "json", path})
				if err := root.Execute(); err != nil {
					b.Fatal(err)
				}
			}
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			var got struct {
				Summary struct{ Pods int }
				Remove  []string
			}
			if err := json.Unmarshal(out.Bytes(), &got); err != nil || got.Summary.Pods != 30*nodes {
				b.Fatalf("the plan has %+v: %v", got.Summary, err)
			}
			b.ReportMetric(float64(m.Sys>>20), "MiB-peak")
			b.ReportMetric(float64(len(got.Remove)), "removals")
			if info, err := os.Stat(path); err == nil {
				b.SetBytes(info.Size())
			}
		})
	}
}
