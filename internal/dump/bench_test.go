package dump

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

// writeLarge writes a List as kubectl does, with thirty pods a node that are as wordy as a server's.
func writeLarge(b *testing.B, format string, nodes int) string {
	b.Helper()
	sample, err := os.ReadFile("testdata/pod.yaml")
	if err != nil {
		b.Fatal(err)
	}
	head := "apiVersion: v1\nitems:\n"
	node := item(nodeYAML, "")
	pod := item(string(sample), "")
	tail := "kind: List\n"
	if format == "json" {
		var indented bytes.Buffer
		if sample, err = yaml.YAMLToJSON(sample); err != nil || json.Indent(&indented, sample, "        ", "    ") != nil {
			b.Fatal("the sample is not valid", err)
		}
		head = `{"apiVersion": "v1", "items": [`
		node = nodeJSON + ","
		pod = indented.String() + ",\n"
		tail = `null], "kind": "List"}`
	}
	f, err := os.Create(filepath.Join(b.TempDir(), "dump"))
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(f)
	write := func(s string) { _, _ = w.WriteString(s) } // Flush reports any error
	write(head)
	for i := range nodes {
		write(strings.NewReplacer(`"a"`, fmt.Sprintf(`"node-%d"`, i), "name: a", fmt.Sprint("name: node-", i)).Replace(node))
	}
	for i := range 30 * nodes {
		write(strings.NewReplacer("@POD@", fmt.Sprint("web-", i), "@SET@", fmt.Sprint("web-", i/20), "@NODE@", fmt.Sprint("node-", i%nodes)).Replace(pod))
	}
	write(tail)
	if w.Flush() != nil || f.Close() != nil {
		b.Fatal("cannot write", f.Name())
	}
	return f.Name()
}

// BenchmarkReadFolder reads a file for each pod, as a must-gather has them.
func BenchmarkReadFolder(b *testing.B) {
	sample, err := os.ReadFile("testdata/pod.yaml")
	if err != nil {
		b.Fatal(err)
	}
	const pods = 3000
	dir := b.TempDir()
	for i := range pods {
		name := fmt.Sprint("web-", i)
		pod := strings.NewReplacer("@POD@", name, "@SET@", "web", "@NODE@", "").Replace(string(sample))
		if err := os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(pod), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		d, err := Options{}.Read([]string{dir}, nil)
		if err != nil {
			b.Fatal(err)
		}
		check(b, "pods", len(d.Store.Snapshot().Pending), pods)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, c := range []struct {
		format string
		nodes  int
	}{{"json", 500}, {"yaml", 500}, {"json", 5000}} {
		b.Run(fmt.Sprintf("%s/%d nodes", c.format, c.nodes), func(b *testing.B) {
			path := writeLarge(b, c.format, c.nodes)
			for b.Loop() {
				d, err := Options{}.Read([]string{path}, nil)
				if err != nil {
					b.Fatal(err)
				}
				check(b, "pods on a node", len(d.Store.Snapshot().Nodes[0].Pods), 30)
			}
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			b.ReportMetric(float64(m.Sys>>20), "MiB-peak")
			if info, err := os.Stat(path); err == nil {
				b.SetBytes(info.Size())
			}
		})
	}
}
