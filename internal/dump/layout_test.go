package dump

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ulikunitz/xz"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

type files map[string]string

func must(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

func pour(w io.WriteCloser, content string) {
	_, err := io.WriteString(w, content)
	must(err, w.Close())
}

func gzipped(content string) string {
	var b strings.Builder
	pour(gzip.NewWriter(&b), content)
	return b.String()
}

func xzipped(content string) string {
	var b strings.Builder
	w, err := xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&b)
	must(err)
	pour(w, content)
	return b.String()
}

// tar writes the files backwards, since nothing may depend on their order.
func (f files) tar() string {
	var b strings.Builder
	w := tar.NewWriter(&b)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(f))) {
		must(w.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(f[name]))}))
		_, err := io.WriteString(w, f[name])
		must(err)
	}
	must(w.Close())
	return b.String()
}

func (f files) zip(separator string) string {
	var b strings.Builder
	w := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		member, err := w.Create(strings.ReplaceAll(name, "/", separator))
		must(err)
		_, err = io.WriteString(member, f[name])
		must(err)
	}
	must(w.Close())
	return b.String()
}

func (f files) folder(t *testing.T) string {
	dir := t.TempDir()
	for name, content := range f {
		name = filepath.Join(dir, name)
		must(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, []byte(content), 0o600))
	}
	return dir
}

const (
	nodeList = `{"kind": "NodeList", "apiVersion": "v1", "items": [{` + nodeBody + "}]}\n"
	podList  = `{"kind": "PodList", "apiVersion": "v1", "items": [{` + podBody + "}]}\n"
	noise    = `{"level": "not an object"}`
	ghost    = "{kind: Node, metadata: {name: ghost}}"
)

func revised(pod, revision string) string {
	return strings.Replace(pod, "  name: p\n", "  name: p\n  resourceVersion: '"+revision+"'\n", 1)
}

var trees = map[*layout]files{
	mustGather: {
		"mg/image/cluster-scoped-resources/core/nodes/a.yaml":           "---\n" + nodeYAML,
		"mg/image/namespaces/default/core/pods.yaml":                    "---\n" + listYAML(revised(podYAML, "10")),
		"mg/image/namespaces/default/core/secrets.yaml":                 ghost,
		"mg/image/namespaces/default/pods/p/p.yaml":                     revised(strings.Replace(podYAML, "500m", "1", 1), "9"),
		"mg/image/namespaces/default/pods/p/main/main/logs/current.log": ghost,
		"mg/image/namespaces/default/policy/poddisruptionbudgets.yaml":  "---\napiVersion: policy/v1\nitems: []\nkind: PodDisruptionBudgetList\n",
		"mg/image/insights-data/old.tar.gz":                             gzipped(files{"n.yaml": ghost}.tar()),
		"mg/image/etcd_info/member_list.json":                           noise,
		"mg/image/cluster-scoped-resources/core/nodes/._a.yaml":         "\x00",
	},
	clusterInfo: {
		"nodes.json": nodeList, "default/pods.json": podList, "default/p/logs.txt": ghost,
		"default/replication-controllers.json": `{"kind": "ReplicationControllerList", "apiVersion": "v1", "items": []}`,
	},
	supportBundle: {
		"b/cluster-resources/nodes.json":                                    nodeList,
		"b/cluster-resources/pods/default.json":                             "[{" + podBody + "}]",
		"b/cluster-resources/pods/other.json":                               `{"kind": "PodList", "apiVersion": "v1", "items": null}`,
		"b/cluster-resources/pods-errors.json":                              `["forbidden"]`,
		"b/cluster-resources/auth-cani-list/default.json":                   "[" + noise + "]",
		"b/cluster-resources/custom-resources/nodes.longhorn.io/other.yaml": "- " + ghost,
		"b/cluster-info/cluster_version.json":                               noise,
	},
	insights: {"config/node/a.json": "{" + nodeBody + "}", "config/pod/default/p.json": "{" + podBody + "}", "config/version.json": noise},
}

func TestEveryLayoutInEveryWrapping(t *testing.T) {
	for l, tree := range trees {
		verify := func(wrapping string, d *Dump, err error) {
			if err != nil {
				t.Fatalf("%.20s, %s: %v", l.lacks, wrapping, err)
			}
			check(t, wrapping, append(d.Warnings, summary(d)), []string{l.lacks, oneOfEach})
		}
		d, err := Options{}.Read([]string{tree.folder(t)}, nil)
		verify("folder", d, err)
		for wrapping, packed := range map[string]string{
			"tar": tree.tar(), "tar.gz": gzipped(tree.tar()), "tar.xz": xzipped(tree.tar()), "zip": tree.zip("/"), "zip from Windows": tree.zip(`\`),
			"tar.gz in a zip": files{"case/dump.tgz": gzipped(tree.tar())}.zip("/"),
			"joined":          gzipped(files{"README": ""}.tar()) + gzipped(tree.tar()),
		} {
			d, err = read(packed)
			verify(wrapping+" in a pipe", d, err)
			d, err = Options{}.Read([]string{filepath.Join(files{"dump": packed}.folder(t), "dump")}, nil)
			verify(wrapping, d, err)
		}
	}
}

func logOf(content string) string {
	return logStart + "c of pod default/p ====\n" + content + logEnd + "c of pod default/p ====\n"
}

var streams = map[string]*layout{
	nodeList + logOf(ghost+"\n---\n\x00\xff"+logEnd+"d of pod x/y ====\n{") + logOf("") + podList + signOff + "standard output\n": clusterInfo,
	nodeYAML + logOf(strings.Repeat("a: b: c\n", 10_000)) + "---\n" + podYAML:                                                     clusterInfo,

	`{"NodeList": [{"Node": {` + nodeBody + `}, "Pods": [null, {` + podBody + `}]}, {"Node": null, "Pods": null}], "UnscheduledPodsCanBeScheduled": null,
	  "TemplateNodes": {"g": {"Node": {"metadata": {"name": "template"}}}}, "StartTimestamp": "2026-01-01T00:00:00Z"}`: snapshotz,
}

func TestLayoutsOfOneStream(t *testing.T) {
	for input, l := range streams {
		for _, saved := range []string{input, strings.ReplaceAll(input, "\n", "\r\n"), gzipped(input)} {
			d := mustRead(t, saved)
			check(t, "result", append(d.Warnings, summary(d)), []string{l.lacks, oneOfEach})
		}
	}
}

func TestALogIsCutWhereverTheBufferEnds(t *testing.T) {
	for pad := 32<<10 - 100; pad < 32<<10+10; pad++ {
		input := strings.Repeat(" ", pad-1) + "\n" + logOf(strings.Repeat("x", pad-50)+"\n") + "kind: Pod\n"
		if _, err := read(input); err == nil || !strings.Contains(err.Error(), "line 5: Pod: metadata.name is missing") {
			t.Fatalf("at %d: %v", pad, err)
		}
	}
}

func TestAnUnreadableMemberIsNamedAndTheRestUsed(t *testing.T) {
	tree := maps.Clone(trees[mustGather])
	tree["mg/image/namespaces/x/core/pods.yaml"], tree["beside.json"] = "a: b: c", noise
	tree["mg/timestamp"] = "2026-08-03 12:11:56.91501602 +0200 CEST m=+1.65\n2026-08-03 12:14:00.1 +0200 CEST m=+125\n"
	d := mustRead(t, tree.tar())
	check(t, "cluster", summary(d), oneOfEach)
	check(t, "time", d.Time, time.Date(2026, 8, 3, 10, 14, 0, 0, time.UTC))
	if len(d.Warnings) != 3 || !strings.Contains(d.Warnings[0], "pods.yaml: line 1") || !strings.Contains(d.Warnings[1], "beside.json: line 1") {
		t.Errorf("warnings: %q", d.Warnings)
	}

	whole := files{"z.yaml": nodeYAML + podYAML, "a.log": strings.Repeat("x", 4096)}.tar()
	d = mustRead(t, whole[:len(whole)-3000])
	if summary(d) != oneOfEach || len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0], "cut short") {
		t.Errorf("half an archive gives %s, %q", summary(d), d.Warnings)
	}
}

func TestAControllerThatALayoutMissedIsNotCalledGone(t *testing.T) {
	const sets = `{"kind": "ReplicaSetList", "apiVersion": "apps/v1", "items": []}`
	owned := strings.Replace(podList, `"name": "p"`, `"name": "p", "ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": true}]`, 1)
	for input, want := range map[string]cluster.Access{nodeList + sets + owned: cluster.Known, nodeList + sets + owned + logOf(""): cluster.Partial} {
		check(t, "access", mustRead(t, input).Store.Snapshot().Access[cluster.ReplicaSets], want)
	}
}

func TestArchivesPastALimitAreRefused(t *testing.T) {
	nested := nodeYAML
	for range maxLayers {
		nested = gzipped(nested)
	}
	mustRead(t, nested)
	header := func(name string, size int64) string {
		var b bytes.Buffer
		must(tar.NewWriter(&b).WriteHeader(&tar.Header{Name: name, Size: size, Format: tar.FormatGNU}))
		return b.String()
	}
	for input, want := range map[string]error{
		gzipped(nested):                  errNested,
		files{"n.json.gz": nested}.tar(): errNested,
		header("a.log", maxUnpacked+1):   errUnpacked,
		header("pods.json", maxFile+1):   errLargeFile,
		gzipped(header("a.log", maxFile)) + strings.Repeat(gzipped(string(make([]byte, 8<<20))), 200): errRatio,
	} {
		if _, err := read(input); err == nil || !strings.Contains(err.Error(), want.Error()) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func FuzzArchives(f *testing.F) {
	for _, tree := range trees {
		f.Add(tree.tar())
		f.Add(tree.zip("/"))
		f.Add(gzipped(tree.tar()))
		f.Add(xzipped(tree.tar()))
	}
	sample, err := os.ReadFile("testdata/snapshot-v1.json")
	must(err)
	f.Add(string(sample))
	for input := range streams {
		f.Add(input[:min(len(input), 2000)])
	}
	f.Fuzz(func(t *testing.T, input string) {
		var messages []string
		if d, err := read(input); err != nil {
			messages = []string{err.Error()}
		} else {
			messages = d.Warnings
		}
		if strings.ContainsAny(strings.Join(messages, ""), "\n\x1b") {
			t.Errorf("a message is not one plain line: %q", messages)
		}
	})
}
